import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfTransformer

from boundnet.preprocessing.binning import choose_bin_edges
from boundnet.preprocessing.derived import CALENDAR_FIELDS, CalendarFeatures, derive_features
from boundnet.preprocessing.derived_fitter import DerivedFeatureFitter
from boundnet.preprocessing.matrix import convert_table, infer_schema
from boundnet.preprocessing.text import compute_tf_idf, count_terms

ROW_COUNT = 4000


def make_fitter(frame, y):
    schema, matrix = infer_schema(frame)
    rows = np.arange(len(y))
    return DerivedFeatureFitter(matrix, schema, rows, lambda: y[:, None], None, lambda: rows)


def fit_transforms(frame, y):
    return make_fitter(frame, y).fit_transforms(set(), screens_interactions=True)


def test_calendar_fields_agree_with_pandas():
    seconds = np.random.default_rng(0).integers(-(10**10), 10**10, 50_000)
    times = pd.to_datetime(seconds, unit="s")
    expected = [
        times.month,
        times.day,
        times.day_of_week,
        times.hour + times.minute / 60 + times.second / 3600,
    ]
    actual = derive_features([CalendarFeatures((0,), CALENDAR_FIELDS)], np.append(seconds, np.nan)[:, None])
    np.testing.assert_allclose(actual[:-1], np.column_stack(expected), atol=1e-9)
    assert np.isnan(actual[-1]).all()


def test_bin_edges_survive_a_dominant_value():
    values = np.r_[np.zeros(9200), np.arange(1, 801)]
    assert np.unique(np.quantile(values, np.linspace(0, 1, 17))).size < 4
    assert choose_bin_edges(*np.unique(values, return_counts=True), 16).size == 17


def test_target_encoding_of_random_ids_earns_nothing_out_of_fold():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"id": rng.integers(0, 1500, ROW_COUNT).astype(str)})
    y = rng.normal(size=ROW_COUNT)
    assert fit_transforms(frame, y) == ([], {0})

    (fitted,), _ = fit_transforms(frame, rng.normal(size=1500)[frame["id"].astype(int)])
    cross_fitted = make_fitter(frame, y).cross_fit(fitted.transform)[:, 0]
    in_sample = pd.Series(y).groupby(frame["id"]).transform("mean")
    assert abs(np.corrcoef(cross_fitted, y)[0, 1]) < 0.05 < 0.5 < np.corrcoef(in_sample, y)[0, 1]


def test_target_encoding_is_the_smoothed_mean_with_entries_for_missing_and_unseen():
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 50, ROW_COUNT)
    frame = pd.DataFrame({"shop": codes.astype(str)}).mask(codes[:, None] == 0)
    y = rng.normal(size=50)[codes] + rng.normal(size=ROW_COUNT)
    (fitted,), _ = fit_transforms(frame, y)
    matrix = convert_table(pd.DataFrame({"shop": ["7", None, "new"]}), infer_schema(frame)[0])[0]
    standardized = (y - y.mean()) / y.std()
    expected = [standardized[codes == code].sum() / (np.sum(codes == code) + 5) for code in (7, 0, -1)]
    np.testing.assert_allclose(derive_features([fitted.transform], matrix)[:, 0], expected)


@pytest.mark.parametrize("has_interaction", [False, True])
def test_pair_is_encoded_only_if_it_interacts(has_interaction):
    rng = np.random.default_rng(0)
    first, second = rng.integers(0, 20, (2, ROW_COUNT))
    effects = rng.normal(size=(20, 20))
    y = effects[first, second] if has_interaction else effects[0, first] + effects[1, second]
    frame = pd.DataFrame({"first": first, "second": second}).astype(str)
    assert len(fit_transforms(frame, y + rng.normal(size=ROW_COUNT))[0]) == has_interaction


@pytest.mark.parametrize("is_smooth", [False, True])
def test_repeated_number_is_encoded_only_if_bins_miss_its_effect(is_smooth):
    rng = np.random.default_rng(0)
    values = rng.integers(0, 200, ROW_COUNT)
    y = np.sin(values / 30) if is_smooth else rng.normal(size=200)[values]
    fitted = fit_transforms(pd.DataFrame({"amount": values}), y + 0.3 * rng.normal(size=ROW_COUNT))[0]
    assert len(fitted) == (not is_smooth)


def test_tf_idf_agrees_with_scikit_learn():
    counts = count_terms(["the flight was late, very late", "the crew was great", "late again"])
    buckets = np.unique(counts.indices).astype(np.int64)
    oracle = TfidfTransformer(sublinear_tf=True).fit(counts[:, buckets])
    expected = oracle.transform(counts[:, buckets]).toarray()
    np.testing.assert_allclose(compute_tf_idf(counts, buckets, oracle.idf_).toarray(), expected)


@pytest.mark.parametrize(("training_dtype", "dtype"), [(np.float64, np.float32), (np.float32, np.float64)])
def test_repeated_numbers_match_across_float_precisions(training_dtype, dtype):
    rng = np.random.default_rng(0)
    cents = rng.integers(0, 200, ROW_COUNT)
    prices = (cents / 100)[:, None]
    (fitted,), _ = fit_transforms(prices.astype(training_dtype), rng.normal(size=200)[cents])
    expected = derive_features([fitted.transform], prices.astype(training_dtype))
    np.testing.assert_array_equal(derive_features([fitted.transform], prices.astype(dtype)), expected)
    assert expected.std() > 0.5
