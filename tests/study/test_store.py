import functools
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from boundnet import BoundedMLPClassifier
from boundnet.study import compare, load_results, paired_differences
from tests.study.estimators import NaiveBayes

FORMAT_1 = Path(__file__).parent / "format-1"
TIME_COLUMNS = ["seconds", "cpu_seconds"]


def run_comparison(iris, store, **overrides):
    methods = {"bayes": NaiveBayes(), "network": BoundedMLPClassifier((3,), bounds=(-1, 2), max_iter=5)}
    parameters = {"methods": methods, "X": iris[0], "y": iris[1], "folds": 2, "repeats": 2}
    return compare(**(parameters | overrides), store=store)


def test_resuming_a_finished_study_runs_no_trial(iris, tmp_path):
    first = run_comparison(iris, tmp_path)
    updates = []
    pd.testing.assert_frame_equal(
        run_comparison(iris, tmp_path, verbose=lambda *update: updates.append(update)), first
    )
    pd.testing.assert_frame_equal(load_results(tmp_path), first)
    assert updates == [(1, "4 of 4 trials were stored already")]


@pytest.mark.parametrize(
    "corrupt",
    [lambda text: text[:-1], lambda text: text[:-40], lambda text: text[:30] + b"\0\xff" * 9 + text[48:]],
    ids=["no-newline", "truncated", "invalid-bytes"],
)
def test_corrupt_record_is_rerun(iris, tmp_path, corrupt):
    expected = run_comparison(iris, tmp_path)
    trials = tmp_path / "trials.jsonl"
    trials.write_bytes(corrupt(trials.read_bytes()))
    assert len(load_results(tmp_path)) == 6
    resumed = run_comparison(iris, tmp_path)
    pd.testing.assert_frame_equal(resumed.drop(columns=TIME_COLUMNS), expected.drop(columns=TIME_COLUMNS))
    pd.testing.assert_frame_equal(load_results(tmp_path), resumed)


def test_changed_parameters_or_data_raise_and_preserve_the_store(iris, tmp_path):
    first = run_comparison(iris, tmp_path)
    X, y = iris
    list_bounds_methods = {
        "bayes": NaiveBayes(),
        "network": BoundedMLPClassifier((3,), bounds=[-1, 2], max_iter=5),
    }
    for overrides, message in (
        ({"folds": 3}, "folds: was 2, is now 3"),
        ({"repeats": 3}, "repeats / bayes: was 2, is now 3"),
        ({"random_state": 1}, "seed: was 0, is now 1"),
        ({"groups": np.arange(150) // 2}, "the folds changed"),
        ({"X": X + (np.arange(600).reshape(150, 4) == 7) * 1e-9}, "the data changed"),
        ({"y": y[::-1]}, "the data changed"),
        ({"methods": {"bayes": NaiveBayes()}}, r"is now \['bayes'\]"),
        ({"methods": list_bounds_methods}, "network / bounds"),
    ):
        with pytest.raises(ValueError, match=f"other parameters or data.*{message}"):
            run_comparison(iris, tmp_path, **overrides)
    pd.testing.assert_frame_equal(load_results(tmp_path), first)


def test_function_parameter_is_identified_by_its_code(iris, tmp_path):
    def make_methods(function):
        return [make_pipeline(FunctionTransformer(function), LogisticRegression())]

    run_comparison(iris, tmp_path, methods=make_methods(lambda X: X / 2))
    run_comparison(iris, tmp_path, methods=make_methods(lambda X: X / 2))
    with pytest.raises(ValueError, match="func"):
        run_comparison(iris, tmp_path, methods=make_methods(lambda X: X / 3))


def test_unpicklable_parameter_is_accepted(iris, tmp_path):
    halve = FunctionTransformer(functools.partial(lambda divisor, X: X / divisor, 2))
    assert (
        run_comparison(iris, tmp_path, methods=[make_pipeline(halve, NaiveBayes())])["accuracy"].min() > 0.9
    )


def test_locked_store_rejects_writers_and_allows_readers(iris, tmp_path):
    row_counts = []

    def start_second_writer(fraction, message):
        with pytest.raises(BlockingIOError, match="Another study is running"):
            run_comparison(iris, tmp_path)
        row_counts.append(len(load_results(tmp_path)))

    assert len(run_comparison(iris, tmp_path, verbose=start_second_writer)) == 8
    assert row_counts == [0, 2, 4, 6, 8]


@pytest.mark.parametrize("name", ["study.json", "trials.jsonl"])
def test_unrecognized_files_are_not_modified(iris, tmp_path, name):
    (tmp_path / name).write_text('{"mine": 1}')
    with pytest.raises(ValueError, match="holds no boundnet study"):
        run_comparison(iris, tmp_path)
    assert (tmp_path / name).read_text() == '{"mine": 1}'


def test_format_1_opens():
    """The directory is as the first release wrote it, killed during its last trial. Never regenerate it."""
    results = load_results(FORMAT_1)
    assert results["method"].tolist() == ["aann"] * 4 + ["broken"] * 2
    assert results["stop"].tolist() == ["max_iterations"] * 4 + ["failed"] * 2
    assert results["epochs"].tolist()[:5] == [5, 5, 5, 5, pd.NA]
    assert results["pooled_accuracy"][0] == pytest.approx(results["accuracy"][:2].mean())
    assert paired_differences(results)["baseline"].tolist() == ["aann"]


def test_later_format_version_raises(tmp_path):
    directory = shutil.copytree(FORMAT_1, tmp_path / "study")
    header = json.loads((directory / "study.json").read_text())
    (directory / "study.json").write_text(json.dumps(header | {"version": 99}))
    with pytest.raises(ValueError, match=r"format 99.*Upgrade"):
        load_results(directory)


def test_changed_column_names_or_captured_values_raise(iris, tmp_path):
    def make_parameters(names, power):
        step = FunctionTransformer(lambda X: X**power)
        return {
            "X": pd.DataFrame(iris[0], columns=list(names)),
            "methods": [make_pipeline(step, NaiveBayes())],
        }

    run_comparison(iris, tmp_path, **make_parameters("abcd", 1))
    with pytest.raises(ValueError, match="the data changed"):
        run_comparison(iris, tmp_path, **make_parameters("dcba", 1))
    with pytest.raises(ValueError, match="func"):
        run_comparison(iris, tmp_path, **make_parameters("abcd", 2))


def test_failed_trial_is_retried_on_resume(iris, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(NaiveBayes, "before_fit", lambda *_: 1 / 0)
        assert (run_comparison(iris, tmp_path)["stop"] == "failed").sum() == 4
    resumed = run_comparison(iris, tmp_path)
    assert "failed" not in set(resumed["stop"])
    pd.testing.assert_frame_equal(load_results(tmp_path), resumed)
