"""Every fitted estimator can be saved, loaded and exported, and then predicts as it did."""

import numpy as np
import pandas as pd
import pytest

from boundnet import (
    BoundedMLPClassifier,
    BoundedMLPClassifierCV,
    BoundedMLPRegressor,
    BoundedMLPRegressorCV,
    export_c,
    export_onnx,
    load,
    save,
)
from boundnet.files.model_file.record import index_transforms
from boundnet.preprocessing.derived import CalendarFeatures, TargetEncoding, TextScores
from tests.files.export.runners import make_export_input, run_c, run_onnx
from tests.files.synthetic import predict_outputs

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

ESTIMATORS = {
    BoundedMLPClassifier: {"max_iter": 10},
    BoundedMLPRegressor: {"max_iter": 10},
    BoundedMLPClassifierCV: {"cv": 2, "max_networks": 2},
    BoundedMLPRegressorCV: {"cv": 2, "max_networks": 2},
}
SOLVERS = ["lbfgs", "adam"]
# Each pool is a dtype and the values that a column of that dtype draws from.
VALUE_POOLS = [
    ("str", ["UK", "FR", "", "uk", "nan", " ", "01"]),
    ("str", [f"id {index}" for index in range(200)]),
    ("category", [3, 1, 20]),
    ("category", pd.cut([1, 2, 3], [0, 1, 2, 3]).tolist()),
    (object, ["a", 1, 2.5, True, pd.Timestamp("2024-01-01")]),
    (float, [0.0, 1.5, -1e12, 1e-9]),
    ("Int64", [0, 7, 2**60]),
    ("boolean", [True, False]),
    ("datetime64[s]", pd.date_range("2024-01-01", periods=5).tolist()),
    ("datetime64[s]", pd.date_range("1965-01-01", periods=200, freq="100003min").tolist()),
    ("str", [f"part {index} of the {index % 7} spare parts" for index in range(200)]),
    (float, (np.arange(40) + 0.1).tolist()),
    ("timedelta64[s]", pd.to_timedelta([0, 1, 90], "min").tolist()),
]
PATTERNS = ["constant", "nearly constant", "one missing", "all missing", "one present", "rare", "uniform"]


def draw_column(rng, row_count):
    dtype, pool = VALUE_POOLS[rng.integers(len(VALUE_POOLS))]
    pool = np.array(pool, object)[rng.permutation(len(pool))]
    values = np.full(row_count, pool[0], object)
    row_index = rng.integers(row_count)
    match rng.choice(PATTERNS):
        case "nearly constant":
            values[row_index] = pool[1]
        case "one missing":
            values[row_index] = None
        case "all missing":
            values[:] = None
        case "one present":
            values[np.arange(row_count) != row_index] = None
        case "rare":
            values[rng.choice(row_count, 4)] = rng.choice(pool, 4)
        case "uniform":
            values = rng.choice(np.append(pool, None), row_count)
    return pd.Series(values, dtype=object).astype(dtype)


def assert_round_trips(estimator, X, directory):
    expected = predict_outputs(estimator, X)
    save(estimator, directory / "saved.model")
    loaded = load(directory / "saved.model")
    np.testing.assert_array_equal(predict_outputs(loaded, X), expected)
    if any(isinstance(transform, TextScores) for transform in index_transforms(loaded.model_)):
        with pytest.raises(ValueError, match="free text"):
            export_c(loaded, directory / "model.c")
        return
    values = make_export_input(loaded, X)
    c_outputs = run_c(export_c(loaded, directory / "model.c"), loaded, values)[1]
    np.testing.assert_allclose(c_outputs, expected, rtol=1e-5, atol=1e-5)
    pytest.importorskip("onnx")
    onnx_outputs = run_onnx(export_onnx(loaded, directory / "model.onnx"), loaded, values)[1]
    np.testing.assert_allclose(onnx_outputs, expected, rtol=1e-5, atol=1e-5)


def fit_estimator(estimator_class, X, rng, **parameters):
    estimator = estimator_class(
        hidden_layer_sizes=2, random_state=0, **ESTIMATORS[estimator_class] | parameters
    )
    is_classifier = "Classifier" in estimator_class.__name__
    y = np.arange(len(X)) % rng.integers(2, 4) if is_classifier else rng.normal(size=len(X))
    return estimator.fit(X, y)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("estimator_class", ESTIMATORS)
def test_estimator_fitted_on_a_random_degenerate_frame_round_trips(estimator_class, seed, tmp_path):
    rng = np.random.default_rng([seed, list(ESTIMATORS).index(estimator_class)])
    row_count = rng.choice([12, 90])
    column_count = rng.choice([1, 3, 12])
    X = pd.DataFrame({f"column {index}": draw_column(rng, row_count) for index in range(column_count)})
    parameters = {"scaling": ["robust", "standard", "minmax"][seed], "solver": rng.choice(SOLVERS).item()}
    assert_round_trips(fit_estimator(estimator_class, X, rng, **parameters), X, tmp_path)


def draw_informative_frame(rng, has_text, row_count=900):
    """Return dates, identifiers and repeated numbers, and a signal that depends on each value."""
    codes = rng.integers(rng.integers(60, 120, 3), size=(row_count, 3))
    effects = rng.normal(size=(120, 3))[codes, [0, 1, 2]]
    start = pd.Timestamp(rng.choice(["1960-02-01", "2023-12-01"]).item(), tz=rng.choice([None, "Asia/Tokyo"]))
    X = pd.DataFrame(
        {
            "date": start + pd.to_timedelta(rng.integers(10**8, size=row_count), "s"),
            "identifier": [f"id {code}" for code in codes[:, 0]],
            "repeated": codes[:, 1] * rng.choice([0.1, 1e-7, 12345.678]),
        }
    )
    if has_text:
        X["text"] = [f"order {index} of part p{code}" for index, code in enumerate(codes[:, 2])]
    return X.mask(rng.random(X.shape) < 0.03), effects[:, : 2 + has_text].sum(axis=1)


@pytest.mark.parametrize(("solver", "has_text"), [("adam", False), ("lbfgs", False), ("adam", True)])
@pytest.mark.parametrize("estimator_class", ESTIMATORS)
@pytest.mark.filterwarnings("ignore::boundnet.UnseenCategoryWarning")
def test_estimator_with_derived_features_round_trips(estimator_class, solver, has_text, tmp_path):
    rng = np.random.default_rng([list(ESTIMATORS).index(estimator_class), SOLVERS.index(solver), has_text])
    X, signal = draw_informative_frame(rng, has_text)
    y = np.digitize(signal, [-0.5, 0.5]) if "Classifier" in estimator_class.__name__ else np.exp(signal / 2)
    estimator = estimator_class(
        hidden_layer_sizes=2, solver=solver, random_state=0, **ESTIMATORS[estimator_class]
    )
    estimator.fit(X[50:], y[50:])
    expected_types = {CalendarFeatures, TargetEncoding, *[TextScores] * has_text}
    assert set(map(type, index_transforms(estimator.model_))) == expected_types
    assert_round_trips(estimator, X[:100], tmp_path)


@pytest.mark.parametrize("estimator_class", ESTIMATORS)
def test_constant_nearly_constant_and_all_missing_text_columns_round_trip(estimator_class, tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"x": rng.normal(size=200), "constant": "UK", "empty": pd.Series([None] * 200, dtype="str")}
    )
    for name, last_value in {"rare": "FR", "blank": "", "missing": None}.items():
        X[name] = ["UK"] * 199 + [last_value]
    assert_round_trips(fit_estimator(estimator_class, X, rng), X, tmp_path)
