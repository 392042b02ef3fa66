"""Both exports against `predict`."""

import dataclasses

import numpy as np
import pandas as pd
import pytest

from boundnet import BoundedMLPClassifier, BoundedMLPRegressor, BoundedMLPRegressorCV, export_c, load
from boundnet.files.export import c_source, quantized
from boundnet.losses.links import LINKS
from boundnet.network.activations import ACTIVATIONS
from boundnet.preprocessing.encoder import TransformType
from tests.files.export.runners import SANITIZER_FLAGS, assert_agrees, run_c
from tests.files.synthetic import (
    ESTIMATOR_NAMES,
    VERSION1_DIRECTORY,
    get_fitted_estimator,
    make_dataset,
    make_test_rows,
)

pytestmark = pytest.mark.filterwarnings("ignore::boundnet.UnseenCategoryWarning")


def test_each_backend_supports_every_transform_activation_and_link():
    onnx_graph = pytest.importorskip("boundnet.files.export.onnx_graph")
    for backend in (onnx_graph, c_source):
        assert set(backend.TRANSFORMS) == set(TransformType)
        assert set(backend.ACTIVATIONS) == set(ACTIVATIONS)
        assert set(backend.INVERSE_LINKS) == set(LINKS)


@pytest.mark.parametrize("name", ESTIMATOR_NAMES)
def test_default_export_agrees_on_missing_unseen_and_outlying_values(run_export, name):
    estimator = load(VERSION1_DIRECTORY / f"{name}.model")  # These files cover every code path.
    X = make_test_rows(estimator)
    assert_agrees(run_export(estimator, X), estimator, X)


@pytest.mark.parametrize("name", ESTIMATOR_NAMES)
def test_float64_export_agrees_on_extreme_values(run_export, name):
    X = make_test_rows(get_fitted_estimator(name), outlier_magnitude=1e300)
    assert_agrees(
        run_export(get_fitted_estimator(name), X, dtype="float64"), get_fitted_estimator(name), X, 1e-11
    )


@pytest.mark.parametrize(
    ("name", "bits"), list(zip(ESTIMATOR_NAMES, [8, 16, None, 8, 16, None, 8], strict=True))
)
def test_float32_and_quantized_exports_agree_with_the_quantized_estimator(run_export, name, bits):
    X = make_test_rows(get_fitted_estimator(name), outlier_magnitude=1e25)
    expected = quantized(get_fitted_estimator(name), bits) if bits else get_fitted_estimator(name)
    assert_agrees(run_export(get_fitted_estimator(name), X, bits=bits, dtype="float32"), expected, X)


@pytest.mark.parametrize(
    ("unit", "offset", "target_unit", "target_offset"),
    [(1, 1.7e9, 1, 0), (1e-200, 0, 1, 0), (1e200, 0, 1e-100, 0), (1, 0, 1, 1e8), (1, 0, 1e100, 0)],
)
def test_export_agrees_with_large_offsets_and_extreme_units(
    run_export, unit, offset, target_unit, target_offset
):
    X, signal = make_dataset()
    X = X[["size", "age"]] * unit + offset
    estimator = BoundedMLPRegressorCV(hidden_layer_sizes=3, cv=2, random_state=0)
    estimator.fit(X, signal * target_unit + target_offset)
    assert_agrees(run_export(estimator, X), estimator, X)


def test_linear_model_agrees_with_constant_and_empty_columns(run_export):
    X = make_dataset()[0].assign(constant=1e300, empty=np.nan)
    estimator = BoundedMLPRegressor((), bounds=1, max_iter=20, random_state=0).fit(X, make_dataset()[1])
    X = X.assign(constant=np.resize([1e300, 0, -1.7e308], len(X)), empty=2.0)
    assert_agrees(run_export(estimator, X), estimator, X)


@pytest.mark.parametrize("name", ["softmax", "monotone", "paper"])
def test_extreme_raw_predictions_give_valid_probabilities(run_export, name):
    estimator = load(VERSION1_DIRECTORY / f"{name}.model")
    estimator.model_ = dataclasses.replace(
        estimator.model_, ensemble_weights=estimator.model_.ensemble_weights * 1e5
    )
    X = make_test_rows(estimator)
    assert_agrees(run_export(estimator, X, dtype="float64"), estimator, X, 1e-8)


def test_names_and_categories_are_escaped(run_export):
    strings = [
        "*/ x /*",
        '"; y',
        "??/",
        "a\\",
        "two\nlines\r",
        "日本語",
        "\x01" + "7",
        "",
        "%s {{ 1 }}",
        "é" * 3000,
    ]
    strings += ["prediction", "nan", "Add_3", "constant_0"]
    rng = np.random.default_rng(0)
    X = pd.DataFrame({name: rng.choice(np.array(strings, object), 150) for name in strings})
    estimator = BoundedMLPClassifier(3, bounds=2, max_iter=10, random_state=0).fit(X, X["??/"])
    assert_agrees(run_export(estimator, X[:20]), estimator, X[:20])


@pytest.mark.parametrize(("name", "bits"), [("average", None), ("softmax", 8)])
def test_c_export_passes_the_sanitizers(tmp_path, name, bits):
    estimator = load(VERSION1_DIRECTORY / f"{name}.model")
    exported = export_c(estimator, tmp_path / "model.c", bits=bits)
    X = make_test_rows(estimator, outlier_magnitude=1e300)
    results = run_c(exported, estimator, X, flags=["-O1", *SANITIZER_FLAGS])
    assert_agrees(results, quantized(estimator, bits) if bits else estimator, X)
