"""A synthetic dataset, and fitted estimators that together use every transform, activation and link."""

import functools
from pathlib import Path

import numpy as np
import pandas as pd

from boundnet import BoundedMLPClassifier, BoundedMLPClassifierCV, BoundedMLPRegressor, BoundedMLPRegressorCV

VERSION1_DIRECTORY = Path(__file__).parent / "model_file" / "version1"
VERSION1_PATHS = sorted(VERSION1_DIRECTORY.glob("*.model"))
VERSION2_DIRECTORY = VERSION1_DIRECTORY.with_name("version2")
VERSION2_PATHS = sorted(VERSION2_DIRECTORY.glob("*.model"))
ESTIMATOR_NAMES = ("average", "two_targets", "counts", "linear", "softmax", "monotone", "paper")


def make_dataset(row_count=240, seed=0):
    """Return X, with numeric and categorical columns and 5% missing values, and a signal that uses each."""
    rng = np.random.default_rng(seed)
    shop_codes = rng.integers(40, size=row_count)
    color_codes = rng.integers(3, size=row_count)
    X = pd.DataFrame(
        {
            "size": rng.normal(10, 3, row_count),
            "colour": np.array(["blue", "grün", "red"], object)[color_codes],
            "age": rng.exponential(5, row_count),
            "shop": [f"shop {index}" for index in shop_codes],
        }
    )
    signal = (
        (X["size"] - 10) / 3
        - np.log1p(X["age"])
        + color_codes / 2
        + np.sin(shop_codes)
        + rng.normal(1, 0.2, row_count)
    )
    return X.mask(rng.random(X.shape) < 0.05), signal.to_numpy()


def make_test_rows(estimator, outlier_magnitude=1e6):
    """Return 40 new rows, with unseen categories and, in the last ten, outliers of that magnitude."""
    X = make_dataset(40, seed=1)[0]
    X.loc[:3, "colour"] = "mauve"
    X.loc[2:5, "shop"] = "shop 999"
    X.loc[6] = np.nan
    X.loc[30:34, "size"] = outlier_magnitude * np.array([1, -1, 1, -1, 0.01])
    X.loc[33:, "age"] = outlier_magnitude * np.array([3, 1, -1, 2, -2, 0.01, -0.01])
    return X[list(estimator.feature_names_in_)]


@functools.cache
def get_fitted_estimator(name):
    """Return the fitted estimator for one of `ESTIMATOR_NAMES`. It is cached: do not modify it."""
    X, signal = make_dataset()
    X_numeric = X[["size", "age"]]
    class_indices = np.digitize(signal, [-0.5, 0.5])
    single_parameters = {"hidden_layer_sizes": (3,), "bounds": 2.0, "max_iter": 25, "random_state": 0}
    ensemble_parameters = {"hidden_layer_sizes": (3,), "cv": 2, "max_networks": 4, "random_state": 0}
    estimator, X, y = {
        "average": (
            BoundedMLPRegressorCV(**ensemble_parameters),
            X,
            pd.Series(100 + 20 * signal, name="price"),
        ),
        "two_targets": (
            BoundedMLPRegressor(
                **single_parameters | {"hidden_layer_sizes": (4, 3)}, activation="relu", scaling="standard"
            ),
            X_numeric,
            np.column_stack([signal, 1000 * signal**2]),
        ),
        "counts": (
            BoundedMLPRegressor(**single_parameters, loss="poisson", scaling="minmax"),
            X,
            np.round(np.exp(signal / 2)),
        ),
        "linear": (
            BoundedMLPRegressor(**single_parameters, activation="identity", scaling=None),
            X_numeric,
            signal,
        ),
        "softmax": (
            BoundedMLPClassifierCV(**ensemble_parameters),
            X,
            np.array(["high", "low", "mittel"])[class_indices],
        ),
        "monotone": (
            BoundedMLPClassifier(**single_parameters, monotonic_cst={"size": 1, "age": -1}),
            X_numeric,
            signal > 0,
        ),
        "paper": (
            BoundedMLPClassifier(**single_parameters, activation="logistic", loss="squared_error"),
            X_numeric,
            10 * class_indices,
        ),
    }[name]
    return estimator.fit(X, y)


def make_orders(row_count=2000, seed=0):
    """Return X, whose columns give each kind of derived feature, and a signal that uses each."""
    rng = np.random.default_rng(seed)
    seconds = rng.integers(1_600_000_000, 1_700_000_000, row_count)
    shop_codes = rng.integers(36, size=row_count)
    product_codes = (shop_codes + rng.integers(4, size=row_count)) % 20
    price_codes = rng.integers(150, size=row_count)
    word_codes = rng.integers(12, size=(row_count, 4))
    X = pd.DataFrame(
        {
            "time": pd.to_datetime(seconds, unit="s"),
            "shop": [f"shop {code}" for code in shop_codes],
            "product": [f"product {code}" for code in product_codes],
            "price": price_codes + 0.99,
            "review": [" ".join(f"word{code}" for code in codes) for codes in word_codes],
        }
    )
    signal = (
        (X["time"].dt.day_of_week.to_numpy() >= 5)
        + np.sin(shop_codes)
        + np.sin(7.0 * shop_codes * product_codes)
        + np.sin(price_codes**2.0)
        + (word_codes == 0).sum(axis=1)
    )
    return X.mask(rng.random(X.shape) < 0.02), signal


def make_test_orders(estimator):
    """Return 60 new rows of `make_orders`, with unseen and missing values in every column."""
    X = make_orders(60, seed=1)[0]
    X.loc[:2, "shop"] = "shop 999"
    X.loc[2:4, "product"] = "product 999"
    X.loc[4:7, "price"] = [-1.0, 0.0, 50.5, 1e6]
    X.loc[8, "review"] = "words that were never seen"
    X = X.mask(np.eye(len(X), X.shape[1], -10, dtype=bool))
    return X[list(estimator.feature_names_in_)]


@functools.cache
def fit_on_orders(*columns):
    """Return a small ensemble fitted on `columns` of `make_orders`. It is cached: do not modify it."""
    X, signal = make_orders()
    estimator = BoundedMLPRegressorCV(hidden_layer_sizes=3, solver="adam", cv=2, random_state=0)
    return estimator.fit(X[list(columns)], signal)


def predict_outputs(estimator, X):
    """Return the probabilities of a classifier, or the predictions of a regressor."""
    return estimator.predict_proba(X) if hasattr(estimator, "classes_") else estimator.predict(X)
