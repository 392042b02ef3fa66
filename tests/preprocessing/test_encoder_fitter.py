import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from boundnet.preprocessing.encoder import TransformType
from boundnet.preprocessing.encoder_fitter import EncoderFitter
from boundnet.preprocessing.encoder_kernel import EncoderKernel
from boundnet.preprocessing.schema import Schema
from boundnet.preprocessing.statistics import WeightedColumnStatistics


def encode_rows(encoder, matrix):
    panels = np.empty((len(matrix), len(encoder.column), 1))
    EncoderKernel(encoder, matrix.shape[1], 1).encode_rows(matrix, panels)
    return panels[:, :, 0]


def fit_encoder(matrix, row_indices=None, scaling="robust", bin_count=0):
    row_indices = np.arange(len(matrix)) if row_indices is None else row_indices
    schema = Schema((None,) * matrix.shape[1])
    fitter = EncoderFitter(matrix, schema, row_indices, None, (), np.empty((len(matrix), 0)), set())
    return fitter.fit_encoder(scaling, bin_count)


@given(st.lists(st.tuples(st.integers(-50, 50), st.integers(1, 4)), min_size=1, max_size=30))
def test_integer_weights_equal_repeated_rows(pairs):
    values, counts = np.array(pairs, float).T
    statistics = WeightedColumnStatistics(values[None], counts)
    repeated_values = np.repeat(values, counts.astype(int))
    levels = [0.0, 0.25, 0.5, 0.75, 1.0]
    np.testing.assert_array_equal(
        statistics.compute_quantiles(levels)[0], np.quantile(repeated_values, levels, method="inverted_cdf")
    )
    np.testing.assert_allclose(
        np.ravel(statistics.compute_mean_and_deviation()),
        [repeated_values.mean(), repeated_values.std()],
        atol=1e-9,
    )


@pytest.mark.parametrize(
    ("scaling", "oracle"), [("standard", StandardScaler()), ("minmax", MinMaxScaler((-1, 1)))]
)
def test_scaling_matches_scikit_learn_and_uses_only_training_rows(scaling, oracle):
    X = np.random.default_rng(0).gamma(2, size=(90, 4)) * [1e-6, 1, 1e3, 1e9]
    train = np.arange(0, 90, 2)
    result = encode_rows(fit_encoder(X, train, scaling), X)
    np.testing.assert_allclose(result, oracle.fit(X[train]).transform(X), atol=1e-12)


def test_robust_inputs_are_unit_invariant_and_bounded_for_outliers():
    X = np.random.default_rng(0).normal(size=(200, 2))
    X[0] = 1e200
    X[1:150, 1] = 0.0
    inputs = encode_rows(fit_encoder(X, bin_count=4), X)
    assert np.abs(inputs).max() < 6
    assert np.all(inputs[1:, :2].std(axis=0) > 0.5)
    np.testing.assert_allclose(inputs.mean(axis=0), 0, atol=1e-12)
    np.testing.assert_allclose(encode_rows(fit_encoder(X * 1e-90, bin_count=4), X * 1e-90), inputs, atol=1e-9)


def test_constant_and_empty_columns_are_ignored_and_missing_values_get_an_indicator():
    X = np.array([[5.0, np.nan, 1.0], [5.0, np.nan, np.nan], [5.0, np.nan, 3.0]])
    encoder = fit_encoder(X)
    inputs = encode_rows(encoder, np.array([[9.0, 4.0, np.nan], [-2.0, np.nan, 2.0]]))
    np.testing.assert_array_equal(inputs[:, :2], 0)
    assert inputs[0, 2] == 0
    assert encoder.column[encoder.transform_type == TransformType.MISSING_INDICATOR].tolist() == [2]
    assert inputs[0, 3] > inputs[1, 3]


def test_robust_scale_follows_a_long_tail_and_rare_indicators_but_not_a_sentinel():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60_000, 22))
    is_tail = rng.random(60_000) < 0.2
    X[:, 0] = np.where(is_tail, rng.uniform(1, 100, 60_000), 1e-3 * X[:, 0])
    X[is_tail, 1] = 999_999
    X[:, 2:] = np.eye(60_000, 20)
    inputs = encode_rows(fit_encoder(X), X)
    assert inputs[is_tail, 0].std() > 0.5 < inputs[~is_tail, 1].std()
    assert np.all(np.ptp(inputs[:, 2:], axis=0) > 1)


def test_unscaled_encoder_ignores_a_column_with_no_training_values():
    X = np.array([[1.0, np.nan], [2.0, np.nan], [3.0, 7.0]])
    encoder = fit_encoder(X, np.arange(2), scaling=None)
    np.testing.assert_array_equal(encode_rows(encoder, X), [[1, 0], [2, 0], [3, 0]])
