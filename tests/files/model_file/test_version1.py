"""Files of format version 1, which every release must read. Never regenerate them."""

import json

import numpy as np
import pandas as pd
import pytest

from boundnet import load, save
from boundnet.files.model_file import read_about
from boundnet.files.model_file.container import read_container
from boundnet.losses.links import LINKS
from boundnet.network.activations import ACTIVATIONS
from boundnet.preprocessing.derived import TargetEncoding
from boundnet.preprocessing.encoder import TransformType
from tests.files.synthetic import (
    VERSION1_DIRECTORY,
    VERSION1_PATHS,
    make_dataset,
    make_test_rows,
    predict_outputs,
)

pytestmark = pytest.mark.filterwarnings("ignore::boundnet.UnseenCategoryWarning")


@pytest.mark.parametrize("path", VERSION1_PATHS, ids=lambda path: path.stem)
def test_version1_file_gives_the_recorded_predictions(path):
    recorded = json.loads((VERSION1_DIRECTORY / "expected.json").read_text())
    estimator = load(path)
    X = pd.DataFrame(recorded["rows"])
    expected = recorded[path.stem]
    assert type(estimator).__name__ == expected.pop("estimator")
    assert read_about(path) == {"data": "synthetic"}
    if hasattr(estimator, "classes_"):
        assert estimator.predict(X).tolist() == expected.pop("predict")
    for method, values in expected.items():  # The summation order depends on the processor.
        np.testing.assert_allclose(getattr(estimator, method)(X), values, rtol=1e-10)


def test_version1_files_cover_every_transform_activation_and_link():
    models = [load(path).model_ for path in VERSION1_PATHS]
    members = [member for model in models for member in model.members]
    assert {code for member in members for code in member.encoder.transform_type} == set(TransformType)
    assert {member.activation for member in members} == set(ACTIVATIONS)
    assert {model.link for model in models} == set(LINKS)
    assert {type(transform) for member in members for transform in member.encoder.derived} == {TargetEncoding}


@pytest.mark.parametrize("path", VERSION1_PATHS, ids=lambda path: path.stem)
def test_migrated_model_is_saved_as_version2_with_identical_predictions(path, tmp_path):
    estimator = load(path)
    save(estimator, tmp_path / "saved.model")
    with read_container(tmp_path / "saved.model") as (description, _):
        assert description["version"] == 2
    X = make_test_rows(estimator)
    np.testing.assert_array_equal(
        predict_outputs(load(tmp_path / "saved.model"), X), predict_outputs(estimator, X)
    )


@pytest.mark.parametrize("name", ["average", "softmax"])
def test_version1_ensemble_keeps_its_solver(name):
    estimator = load(VERSION1_DIRECTORY / f"{name}.model")
    assert (estimator.solver, estimator.preset) == ("lbfgs", type(estimator)().preset)


@pytest.mark.parametrize("solver", ["lbfgs", "adam"])
def test_warm_start_resumes_from_a_migrated_target_encoding(solver):
    estimator = load(VERSION1_DIRECTORY / "counts.model")
    (previous,) = estimator.model_.members
    X, signal = make_dataset()
    y = np.round(np.exp(signal / 2))
    initial_score = estimator.score(X, y)
    (member,) = estimator.set_params(warm_start=True, solver=solver, max_iter=5).fit(X, y).model_.members
    assert len(member.encoder.derived) == 1
    assert member.encoder is previous.encoder
    assert not np.array_equal(member.weights, previous.weights)
    assert estimator.score(X, y) > initial_score - 0.05
