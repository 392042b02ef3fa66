"""The keys and values of stored format 1. A failure here means that stored studies would no longer resume."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

from boundnet import BoundedMLPClassifier, BoundedMLPRegressor
from boundnet.study import compare
from tests.study.estimators import NaiveBayes

X = pd.DataFrame({"color": ["red", "blue", "green"] * 4, "size": np.arange(12.0)})
FIT_KEYS = {"train_rows", "test_rows", "seconds", "cpu_seconds", "stop"}
NETWORK_KEYS = {"epochs", "evaluations", "loss", "largest_weight", "reached_goal"}
AANN_KEYS = {"projection_epochs", "horizon_changes"}


@pytest.mark.parametrize(
    ("network_class", "y", "score_names", "hashes"),
    [
        (BoundedMLPClassifier, ["b", "a"] * 6, {"accuracy", "f1"}, ("c09fc8470b12a389", "3bb1f352098056ad")),
        (
            BoundedMLPRegressor,
            np.arange(12) % 5 / 4,
            {"rmse", "mae"},
            ("6fa016eac52fd2d9", "539e2fcb4fa3fc0f"),
        ),
    ],
)
def test_stored_keys_and_hashes_are_those_of_format_1(tmp_path, network_class, y, score_names, hashes):
    methods = {
        "aann": network_class((2,), solver="aann", bounds=1, max_iter=2, error_goal=0),
        "dummy": "trivial",
    }
    compare(methods, X, y, folds=2, repeats=1, store=tmp_path)

    header = json.loads((tmp_path / "study.json").read_text())
    assert list(header) == ["format", "version", "boundnet", "tables"]
    assert (header["format"], header["version"]) == ("boundnet-study", 1)
    description = header["tables"]["data"]
    assert list(description) == ["rows", "data", "folds", "seed", "splits", "repeats", "methods"]
    assert (description["data"], description["splits"]) == hashes
    first_step = description["methods"]["dummy"]["parameters"]["steps"][1]
    assert first_step == ["tuple", "_numbersandtext", {"class": "_NumbersAndText", "parameters": {}}]

    network, dummy = map(json.loads, (tmp_path / "trials.jsonl").read_text().splitlines())
    assert list(network) == ["table", "method", "repeat", "pooled", "fits"]
    assert network["pooled"].keys() == score_names
    assert network["fits"][0].keys() == score_names | FIT_KEYS | NETWORK_KEYS | AANN_KEYS
    assert dummy["fits"][0].keys() == score_names | FIT_KEYS
    assert (network["fits"][0]["stop"], dummy["fits"][0]["stop"]) == ("max_iterations", "finished")


def _init_with_preset(self, preset="balanced"):
    self.preset = preset


@pytest.mark.parametrize("wrap", [lambda estimator: estimator, make_pipeline], ids=["plain", "pipeline"])
def test_added_parameter_resumes_only_at_its_default(iris, tmp_path, wrap):
    def run_comparison(estimator):
        return compare([wrap(estimator)], *iris, folds=2, repeats=1, store=tmp_path)

    stored = run_comparison(NaiveBayes())
    later_release = type("NaiveBayes", (NaiveBayes,), {"__init__": _init_with_preset})
    pd.testing.assert_frame_equal(run_comparison(later_release()), stored)
    with pytest.raises(ValueError, match="preset: was not set, is now 'fast'"):
        run_comparison(later_release(preset="fast"))
