import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb
from matplotlib.image import imread

from boundnet.cli import main
from boundnet.report.figures import COLORS
from boundnet.study import load_results

TARGET = "<b>kind</b>"


@pytest.fixture
def table_path(tmp_path):
    rng = np.random.default_rng(0)
    size = rng.normal(size=90).round(3)
    color = rng.choice(["red", "blue"], 90)
    kind = np.where(size + (color == "red") + rng.normal(0, 0.3, 90) > 0.5, "yes", "no")
    pd.DataFrame({"size": size, "color": color, TARGET: kind}).to_csv(tmp_path / "t.csv", index=False)
    return tmp_path / "t.csv"


def run_compare(table_path, *options, methods="aann:2,linear,trivial"):
    small_study = ["--folds", "2", "--repeats", "2", "--jobs", "1"]
    return main(
        [
            "compare",
            str(table_path),
            "--target",
            TARGET,
            "--methods",
            methods,
            *small_study,
            *map(str, options),
        ]
    )


def test_compare_writes_its_results_and_rejects_another_study_in_the_directory(table_path, tmp_path, capsys):
    out = tmp_path / "study"
    assert run_compare(table_path, "--out", out, "--json") == 0
    printed = json.loads(capsys.readouterr().out)
    accuracy = {row["method"]: row["accuracy"] for row in printed["summary"]}
    assert min(accuracy["aann:2"], accuracy["linear"]) > 0.8 > accuracy["trivial"]
    written = pd.read_csv(out / "results.csv")
    assert written["accuracy"].tolist() == pytest.approx(load_results(out)["accuracy"].tolist())
    assert written.groupby("method")["pooled_accuracy"].mean().to_dict() == pytest.approx(accuracy)
    page = (out / "index.html").read_text()
    assert TARGET not in page
    assert "&lt;b&gt;kind" in page
    pixels = imread(out / "profiles.png")[..., :3]
    assert all(
        np.isclose(pixels, to_rgb(color)).all(axis=-1).any() for color in COLORS[:3]
    )  # One per method.

    assert run_compare(table_path, "--out", out, "--hidden", "3") == 1
    assert "hidden_layer_sizes" in capsys.readouterr().err
    assert (out / "index.html").read_text() == page


def test_compare_reports_a_failing_method_beside_the_others(table_path, capsys):
    assert run_compare(table_path, "--loss", "log_loss", methods="lm,linear") == 0
    assert "Warning: lm failed in 4 fits. ValueError" in capsys.readouterr().out
    assert run_compare(table_path, "--loss", "log_loss", methods="lm") == 1
    assert "No method completed" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("methods", "options", "message"),
    [
        ("svm", [], "There is no method 'svm'"),
        ("aann", ["--activation", "sigmoid"], "logistic"),
        ("linear,boundnet", ["--hidden", "4"], "Name a solver"),
    ],
)
def test_compare_rejects_invalid_methods_before_any_work(
    table_path, tmp_path, capsys, methods, options, message
):
    assert run_compare(table_path, "--out", tmp_path / "study", *options, methods=methods) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "study").exists()


def test_files_that_no_study_wrote_are_not_replaced(table_path, tmp_path, capsys):
    (tmp_path / "index.html").write_text("mine")
    assert run_compare(table_path, "--out", tmp_path) == 1
    assert "index.html exists and is not recognized" in capsys.readouterr().err
    assert (tmp_path / "index.html").read_text() == "mine"
