"""Exports of calendar features and target encodings, against pandas, dicts and `predict`."""

import numpy as np
import pandas as pd
import pytest

from boundnet import BoundedMLPRegressor, export_c, export_onnx
from boundnet.files.export import quantized
from boundnet.files.model_file.record import index_transforms
from boundnet.model.record import Member, Model
from boundnet.preprocessing.derived import CALENDAR_FIELDS, CalendarFeatures, TargetEncoding
from boundnet.preprocessing.encoder import Encoder
from boundnet.preprocessing.schema import Schema
from tests.files.export.runners import SANITIZER_FLAGS, assert_agrees, make_export_input, run_c
from tests.files.synthetic import fit_on_orders, make_orders, make_test_orders

pytestmark = pytest.mark.filterwarnings("ignore::boundnet.UnseenCategoryWarning")
MISSING_OUTPUT = -99.0
NUMERIC_SCHEMA = Schema((None,))
EXPORTABLE_COLUMNS = ("time", "shop", "product", "price")


def make_identity_estimator(transform, schema=NUMERIC_SCHEMA):
    """Return an estimator that predicts the outputs of `transform`, with `MISSING_OUTPUT` for NaN."""
    count = transform.output_count
    ones = np.ones(count)
    zeros = np.zeros(count)
    columns = len(schema.categories) + np.arange(count)
    encoder = Encoder(columns, 0 * columns, zeros, ones, ones, zeros, MISSING_OUTPUT * ones, (transform,))
    weights = np.eye(count + 1, count).ravel()
    member = Member(encoder, "identity", (count, count), weights, weights, weights, ones, zeros)
    estimator = BoundedMLPRegressor()
    estimator.model_ = Model(schema, (member,), np.ones(1), "linear", is_target_1d=False)
    return estimator


def make_index_encoding(keys, columns=(0,), radix=0.0):
    """Return a target encoding whose value is the row index of its table."""
    return TargetEncoding(columns, radix, np.array(keys, float), np.arange(len(keys) + 2.0)[:, None])


def test_calendar_features_match_pandas_around_every_midnight(run_export):
    years = (1600, 1900, 1969, 2000, 2039, 2100)
    days = np.concatenate([np.datetime64(f"{year}-01-01") + np.arange(367) for year in years])
    seconds = (days.astype("M8[s]").astype(np.int64)[:, None] + [-1, 0]).ravel()
    times = pd.DatetimeIndex(seconds.astype("M8[s]"))
    expected = np.column_stack([times.month, times.day, times.day_of_week, seconds % 86_400 / 3600])
    estimator = make_identity_estimator(CalendarFeatures((0,), CALENDAR_FIELDS))
    actual = run_export(estimator, np.append(seconds, np.nan)[:, None])[1]
    np.testing.assert_array_equal(actual, [*expected, [MISSING_OUTPUT] * 4])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("key_count", [1, 15, 16, 256, 300])
def test_lookup_finds_every_key_and_no_other_value(run_export, key_count, dtype):
    keys = 0.1 * np.arange(key_count) - 0.7
    X = np.concatenate([keys, keys + 0.05, [-1e30, np.inf, -np.inf, np.nan]])[:, None]
    expected = [*range(key_count), *[key_count] * (key_count + 3), key_count + 1]
    actual = run_export(make_identity_estimator(make_index_encoding(keys)), X, dtype=dtype)[1]
    np.testing.assert_array_equal(actual.ravel(), expected)


def test_pair_keys_above_the_float32_integers_stay_exact(run_export):
    categories = tuple(f"{code:04}" for code in range(5000))
    keys = 4999 * 5001 + np.arange(4)
    assert len(set(keys.astype(np.float32))) < 4
    transform = make_index_encoding(keys, (0, 1), 5001.0)
    estimator = make_identity_estimator(transform, Schema((categories, categories)))
    X = np.array([["4999", second] for second in (*categories[:5], "unseen", None)], object)
    assert run_export(estimator, X, dtype="float32")[1].ravel().tolist() == [0, 1, 2, 3, 4, 4, 5]


def test_new_transform_is_exported_without_backend_changes(run_export):
    class Remainder:
        columns = (0,)
        output_count = 1

        def compute(self, operations, value):
            return [value - operations.floor(value / 3.0) * 3.0]

    X = np.arange(-5, 5, 0.5)[:, None]
    np.testing.assert_array_equal(run_export(make_identity_estimator(Remainder()), X)[1], X % 3)


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        (EXPORTABLE_COLUMNS, {}),
        (EXPORTABLE_COLUMNS, {"bits": 8}),
        (EXPORTABLE_COLUMNS[1:], {"dtype": "float32", "bits": 16}),
    ],
)
def test_ensemble_with_derived_features_agrees(run_export, columns, options):
    estimator = fit_on_orders(*columns)
    read_columns = {
        frozenset(columns[i] for i in item.columns) for item in index_transforms(estimator.model_)
    }
    assert read_columns >= {frozenset(["shop"]), frozenset(["price"]), frozenset(["shop", "product"])}
    X = make_test_orders(estimator)
    expected = quantized(estimator, options["bits"]) if "bits" in options else estimator
    assert_agrees(run_export(estimator, make_export_input(estimator, X), **options), expected, X)


def test_c_export_of_derived_features_passes_the_sanitizers(tmp_path):
    estimator = fit_on_orders(*EXPORTABLE_COLUMNS)
    X = make_test_orders(estimator)
    exported = export_c(estimator, tmp_path / "model.c")
    results = run_c(exported, estimator, make_export_input(estimator, X), flags=["-O1", *SANITIZER_FLAGS])
    assert_agrees(results, estimator, X)


@pytest.mark.parametrize(
    "transform",
    [CalendarFeatures((0,), ("weekday",)), make_index_encoding([1e9, 1e9 + 1]), make_index_encoding([1e39])],
)
def test_float32_raises_if_it_cannot_hold_a_date_or_key(run_export, transform):
    with pytest.raises(ValueError, match=r'float32 cannot hold .* "x0" .* in float64'):
        run_export(make_identity_estimator(transform), [[0.0]], dtype="float32")


def test_auto_dtype_is_float64_if_a_number_is_a_key(tmp_path):
    pytest.importorskip("onnx")
    estimator = make_identity_estimator(make_index_encoding([0.1, 0.2]))
    assert export_onnx(estimator, tmp_path / "model.onnx").dtype == "float64"


def test_text_scores_raise_with_the_remedy(run_export, tmp_path):
    with pytest.raises(ValueError, match=r'"review" as free text.*Drop the column.*categorical_features'):
        run_export(fit_on_orders(*make_orders(1)[0]), None)
    assert not list(tmp_path.iterdir())


def test_text_column_without_scores_is_ignored(run_export):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=60), "note": [f"a{i} b{i} c{i} d{i}" for i in range(60)]})
    estimator = BoundedMLPRegressor(2, bounds=1, max_iter=10, random_state=0).fit(X, X["x"])
    assert estimator.model_.schema.text_columns == (1,)
    assert_agrees(run_export(estimator, make_export_input(estimator, X)), estimator, X)
