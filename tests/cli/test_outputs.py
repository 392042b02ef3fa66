"""The rule for outputs: a command replaces only its own unmodified earlier output, unless --overwrite."""

import os
import shutil
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from boundnet import save
from boundnet.cli import main, options
from boundnet.cli.outputs import track_outputs
from boundnet.files.atomic import atomic_write
from tests.files.synthetic import get_fitted_estimator, make_dataset

TABLE_SUFFIXES = [".csv", ".tsv", ".xlsx", ".parquet"]
TRAIN = "train rows.csv --target price --hidden 2 --bounds 1 --max-iter 5 --folds 0"
COMPARE = "compare rows.csv --target price --methods trivial --folds 2 --repeats 1 --jobs 1"
PREDICT = "predict price.model rows.csv"
REPORT = b"<html><body>\n<footer>Made by boundnet 0.1.0.</footer>\n</body>\n</html>\n"


@pytest.fixture(autouse=True)
def input_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, signal = make_dataset(30)
    X.assign(id=range(30), price=100 + 20 * signal).to_csv("rows.csv", index=False)
    save(get_fitted_estimator("average"), "price.model")


@pytest.fixture
def delete_records(record_directory):
    """Return a function after which the outputs look like those of another machine or an earlier release."""
    return lambda: shutil.rmtree(record_directory, ignore_errors=True)


def get_exit_status(command):
    return main(command.split())


def read_files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture
def assert_rejected(capsys):
    def check_command(command, message="--overwrite"):
        capsys.readouterr()
        files_before = read_files()
        assert get_exit_status(command) == 1
        output, error = capsys.readouterr()
        assert (output, len(error.splitlines())) == ("", 1)  # No note or progress line: no work started.
        assert message in error
        assert read_files() == files_before

    return check_command


@pytest.mark.parametrize(
    ("command", "path"),
    [
        (f"{TRAIN} --out other.csv", "other.csv"),
        (f"{TRAIN} --report page.html", "page.html"),
        ("evaluate price.model rows.csv --report page.html", "page.html"),
        ("inspect price.model --report page.html", "page.html"),
        *((f"{PREDICT} --out book{suffix}", f"book{suffix}") for suffix in TABLE_SUFFIXES),
        ("export price.model --out main.c", "main.c"),
        ("export price.model --out main.c", "main.h"),
        ("export price.model --out other.onnx", "other.onnx"),
        (f"{COMPARE} --out .", "results.csv"),
        ("reproduce --quick --data-dir . --out .", "figure-1.png"),
    ],
)
def test_an_unrelated_file_is_not_replaced(assert_rejected, command, path):
    Path(path).write_text("a,b\n1,2\n")
    assert_rejected(command, f"{path} exists and is not")


@pytest.mark.parametrize(
    ("command", "paths"),
    [
        (f"{TRAIN} --out m", ["m"]),
        ("inspect price.model --report page.html", ["page.html"]),
        *((f"{PREDICT} --copy id --out book{suffix}", [f"book{suffix}"]) for suffix in TABLE_SUFFIXES),
        ("export price.model --out main.c", ["main.c", "main.h"]),
        ("export price.model --out m.onnx", ["m.onnx"]),
        (f"{COMPARE} --out .", ["results.csv", "index.html", "profiles.png"]),
    ],
)
def test_overwrite_replaces_any_file_and_a_rerun_replaces_the_output(delete_records, command, paths):
    if command.endswith(".onnx"):
        pytest.importorskip("onnx")
    for path in paths:
        Path(path).write_bytes(b"unrelated")
    assert get_exit_status(f"{command} --overwrite") == 0
    assert b"unrelated" not in read_files().values()
    delete_records()
    assert get_exit_status(command) == 0


@pytest.mark.parametrize(
    "command",
    [
        f"{PREDICT} --out rows.csv",
        f"{PREDICT} --out link.csv",
        f"{TRAIN} --out rows.csv",
        f"{TRAIN} --out m --report m",
        "inspect price.model --report price.model",
    ],
)
def test_overwrite_never_replaces_an_input_or_another_output(assert_rejected, command):
    os.link("rows.csv", "link.csv")
    assert_rejected(f"{command} --overwrite", "would replace")


@pytest.mark.skipif(not Path("/dev/stdin").exists(), reason="needs /dev/stdin")
def test_overwrite_never_replaces_the_file_on_standard_input(assert_rejected):
    saved_descriptor = os.dup(0)
    try:
        with open("rows.csv") as file:
            os.dup2(file.fileno(), 0)
        assert_rejected("predict price.model - --out rows.csv --overwrite", "would replace")
    finally:
        os.dup2(saved_descriptor, 0)
        os.close(saved_descriptor)


def test_predict_replaces_its_output_whatever_the_earlier_options():
    for more_options in ("--copy-all", "--coverage 0.5 --copy id", ""):
        assert get_exit_status(f"{PREDICT} --out p.csv {more_options}") == 0
    assert list(pd.read_csv("p.csv")) == ["prediction", "lower_90", "upper_90"]


def test_an_empty_file_is_replaced():
    Path("p.csv").touch()
    assert get_exit_status(f"{PREDICT} --out p.csv") == 0


def test_an_unwritable_cache_directory_does_not_stop_a_command(record_directory):
    record_directory.rmdir()
    record_directory.touch()
    assert [get_exit_status(f"{PREDICT} --out p.csv") for _ in range(2)] == [0, 0]


@pytest.mark.parametrize(
    ("command", "path"), [(f"{PREDICT} --out p.csv", "p.csv"), ("export price.model --out m.c", "m.c")]
)
def test_an_output_with_one_edited_digit_is_not_replaced(assert_rejected, command, path):
    assert get_exit_status(command) == 0
    head, _, tail = Path(path).read_bytes().rpartition(b"1")
    Path(path).write_bytes(head + b"2" + tail)
    assert_rejected(command, "has been modified")


def test_a_failed_run_with_overwrite_does_not_record_the_file(assert_rejected):
    Path("p.csv").write_text("a,b\n1,2\n")
    assert get_exit_status("predict price.model absent.csv --out p.csv --overwrite") == 1
    assert_rejected(f"{PREDICT} --out p.csv")


@pytest.mark.parametrize(
    ("content", "is_output"),
    [
        ("prediction\n1.5\n", True),
        ("prediction,lower_80,upper_80,id\n1.5,,,7\n", True),
        ("prediction,probability_a,probability_b\na,0.75,0.25\n", True),
        ("prediction_a,prediction_b,lower_90_a,upper_90_a,lower_90_b,upper_90_b\n1,2,0,2,1,3\n", True),
        ("prediction,size,colour,age,shop\n1.5,2,red,3,shop 1\n", False),  # A training file.
        ("size,prediction\n2,1.5\n", False),
        ("prediction,lower_90,upper_90,comment\n1.5,1,2,checked\n", False),
        ("prediction,lower_90,upper_90\n1.5,1,2\nTotal,1,2\n", False),
        ("prediction,lower_90,upper_90\n1.5,1,2,checked\n", False),
    ],
)
def test_predictions_without_a_record_are_recognized_by_content(assert_rejected, content, is_output):
    Path("p.csv").write_text(content)
    if is_output:
        assert get_exit_status(f"{PREDICT} --copy-all --out p.csv") == 0
    else:
        assert_rejected(f"{PREDICT} --copy-all --out p.csv")


def test_a_workbook_without_a_record_and_with_an_added_sheet_is_not_replaced(assert_rejected, delete_records):
    assert get_exit_status(f"{PREDICT} --out p.xlsx") == 0
    workbook = openpyxl.load_workbook("p.xlsx")
    workbook.create_sheet("analysis").append(["=AVERAGE(table!A:A)"])
    workbook.save("p.xlsx")
    delete_records()
    assert_rejected(f"{PREDICT} --out p.xlsx")


def test_train_does_not_replace_a_model_saved_from_python(assert_rejected):
    assert_rejected(f"{TRAIN} --out price.model")


def test_a_report_does_not_replace_a_model_or_the_report_of_another_command(assert_rejected):
    assert get_exit_status(f"{TRAIN} --out m") == 0
    assert_rejected(f"{TRAIN} --report m")
    with track_outputs("train"):
        options.check_outputs([], report=Path("page.html"))
        with atomic_write("page.html") as file:
            file.write(REPORT)
    assert_rejected("inspect m --report page.html", "is a report from train, not a report from inspect")


def test_a_study_does_not_replace_a_foreign_file_beside_its_trials(assert_rejected):
    shutil.copytree(Path(__file__).parents[1] / "study" / "format-1", "study")
    Path("study/index.html").write_bytes(REPORT)
    Path("study/results.csv").write_text("a,b\n1,2\n")
    assert_rejected(f"{COMPARE} --out study", "results.csv exists")
