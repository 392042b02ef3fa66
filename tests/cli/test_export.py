import json

import pytest

from boundnet import save
from boundnet.cli.app import main
from boundnet.files.export import quantized
from tests.files.export.runners import assert_agrees, open_onnx
from tests.files.synthetic import get_fitted_estimator, make_dataset


@pytest.fixture(autouse=True)
def input_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, signal = make_dataset(seed=1)
    X.assign(price=100 + 20 * signal).to_csv("rows.csv", sep=";", decimal=",", index=False)
    save(get_fitted_estimator("average"), "price.model")


def test_export_reports_the_size_and_the_scores_around_quantization(tmp_path, capsys):
    assert (
        main(["export", "price.model", "--out", "price.c", "--bits", "8", "--data", "rows.csv", "--json"])
        == 0
    )
    printed = capsys.readouterr()
    X, signal = make_dataset(seed=1)
    result = json.loads(printed.out)
    for stage, estimator in {
        "before": get_fitted_estimator("average"),
        "after": quantized(get_fitted_estimator("average"), 8),
    }.items():
        assert result["scores"][stage]["r2"] == pytest.approx(estimator.score(X, 100 + 20 * signal), abs=1e-9)
    assert result["paths"] == ["price.c", "price.h"]
    assert "typedef signed char weight;" in (tmp_path / "price.c").read_text()
    assert all(text in printed.err for text in (f"{result['size']:,} bytes", "In 8 bits", "--hidden 16"))


def test_the_suffix_selects_onnx():
    pytest.importorskip("onnx")
    save(estimator := get_fitted_estimator("paper"), "paper.model")
    assert main(["export", "paper.model", "--out", "paper.onnx", "--dtype", "float64"]) == 0
    X = make_dataset()[0][["size", "age"]].to_numpy()
    assert_agrees(open_onnx("paper.onnx").run(None, {"X": X}), estimator, X)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["price.model", "--out", "price.bin"], "must end in .onnx or .c"),
        (["price.model", "--out", "price.c", "--bits", "4"], "8 or 16"),
        (["price.model", "--out", "price.c", "--data", "absent.csv"], "absent.csv"),
        (["price.h", "--out", "price.c"], "would replace"),
        (["rows.csv", "--out", "price.c"], "not a boundnet model"),
    ],
)
def test_invalid_arguments_print_one_line_and_write_nothing(tmp_path, capsys, arguments, message):
    assert main(["export", *arguments]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert sorted(path.name for path in tmp_path.iterdir()) == ["price.model", "rows.csv"]
