import numpy as np
import pytest

from boundnet import BoundedMLPRegressor, BoundedMLPRegressorCV
from boundnet.files.export import quantized
from tests.files.synthetic import get_fitted_estimator, make_dataset

pytestmark = pytest.mark.filterwarnings("ignore::boundnet.UnseenCategoryWarning")


@pytest.mark.parametrize("bits", [8, 16])
def test_each_unit_and_input_has_its_own_scale_and_the_original_is_unchanged(bits):
    estimator = get_fitted_estimator("two_targets")
    original_coefs = [matrix.copy() for matrix in estimator.coefs_]
    quantized_estimator = quantized(estimator, bits)
    max_integer = 2 ** (bits - 1) - 1
    for index, exact in enumerate(original_coefs):
        scales = np.abs(exact).max(axis=0) / max_integer
        if index == 0:
            scales = scales * np.abs(exact / scales).max(axis=1, keepdims=True) / max_integer
        np.testing.assert_array_equal(estimator.coefs_[index], exact)
        np.testing.assert_allclose(
            quantized_estimator.coefs_[index] / scales, np.rint(exact / scales), atol=1e-9
        )
    for exact, rounded in zip(estimator.intercepts_, quantized_estimator.intercepts_, strict=True):
        np.testing.assert_array_equal(rounded, exact)


def test_input_with_small_weights_keeps_its_effect():
    X = np.random.default_rng(0).normal(size=(50, 3)) * [1, 1, 1000]
    estimator = BoundedMLPRegressor(4, scaling=None, activation="identity", max_iter=1, bounds=1).fit(
        X, X[:, 0]
    )
    estimator.coefs_[0][:] = np.random.default_rng(1).normal(size=(3, 4)) / [[1], [1], [1000]]
    np.testing.assert_allclose(quantized(estimator, 8).coefs_[0][2], estimator.coefs_[0][2], atol=2e-5)


@pytest.mark.parametrize("bits", [8, 16])
def test_quantization_preserves_monotonicity_of_an_adam_ensemble_with_bins(bits):
    X, signal = make_dataset()
    estimator = BoundedMLPRegressorCV(solver="adam", preset="fast", monotonic_cst={"size": 1}, random_state=0)
    estimator.fit(X, np.sin(2 * signal) + signal)
    grid = X.loc[np.repeat(range(20), 100)].assign(size=np.tile(np.linspace(-5, 25, 100), 20))
    differences = np.diff(quantized(estimator, bits).predict(grid).reshape(20, 100))
    assert differences.min() >= -1e-12
    assert differences.max() > 1e-3


@pytest.mark.parametrize("bounds", [0.3, (0, None), (0.1003, 0.7), (-0.05, 0.9), (0, 0)])
def test_quantized_weights_stay_within_bounds(bounds):
    estimator = BoundedMLPRegressor(8, bounds=bounds, max_iter=20, random_state=0).fit(*make_dataset())
    (member,) = quantized(estimator, 8).model_.members
    assert np.all((member.lower - 1e-12 <= member.weights) & (member.weights <= member.upper + 1e-12))


@pytest.mark.parametrize("seed", range(3))
def test_quantization_preserves_monotonicity(seed):
    X, signal = make_dataset(seed=seed)
    estimator = BoundedMLPRegressor((6, 4), bounds=3, monotonic_cst=[1, -1], max_iter=40, random_state=seed)
    quantized_estimator = quantized(
        estimator.fit(X[["size", "age"]].to_numpy(), np.sin(2 * signal) + signal), 8
    )
    rng = np.random.default_rng(seed)
    rows = 10 * rng.standard_cauchy((2000, 2))
    assert np.all(
        quantized_estimator.predict(rows + [1, -1] * rng.exponential(size=(2000, 2)))
        >= quantized_estimator.predict(rows) - 1e-12
    )
