"""Build an estimator from a method name: a solver, boundnet's ensemble, or a scikit-learn baseline."""

import contextlib
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn import dummy, ensemble, linear_model, neural_network
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import TransformedTargetRegressor, make_column_selector, make_column_transformer
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from boundnet import BoundedMLPClassifier, BoundedMLPClassifierCV, BoundedMLPRegressor, BoundedMLPRegressorCV
from boundnet._common.validation import check_choice
from boundnet.losses.registry import select_loss
from boundnet.network.activations import ACTIVATIONS
from boundnet.optimize import METHODS
from boundnet.preprocessing.derived import CALENDAR_FIELDS, CalendarFeatures, derive_features
from boundnet.preprocessing.matrix import convert_table, infer_schema
from boundnet.training.config import ADAM

DEFAULT_METHODS = ("boundnet", "lbfgs", "aann", "mlp", "forest", "boosting", "linear")

# Each entry holds the factories of the classifier and of the regressor.
_BASELINES = {
    "mlp": (neural_network.MLPClassifier, neural_network.MLPRegressor),
    "forest": (ensemble.RandomForestClassifier, ensemble.RandomForestRegressor),
    "boosting": (ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor),
    "linear": (lambda: linear_model.LogisticRegression(max_iter=1000), linear_model.RidgeCV),
    "trivial": (dummy.DummyClassifier, dummy.DummyRegressor),
}
_METHOD_NAMES = ("boundnet", ADAM, *METHODS, *_BASELINES)
_MAX_CATEGORY_COUNT = 50
_MAX_TEXT_COMPONENT_COUNT = 100


class _TextEmbedding:
    """Latent semantic analysis of term counts: the leading singular vectors of their TF-IDF matrix."""

    def __init__(self, counts: Any) -> None:
        buckets, document_counts = np.unique(counts.indices, return_counts=True)
        is_repeated = document_counts > 1
        self._buckets = buckets[is_repeated] if is_repeated.sum() > 1 else buckets
        component_count = min(_MAX_TEXT_COMPONENT_COUNT, self._buckets.size, counts.shape[0])
        self._pipeline = make_pipeline(
            TfidfTransformer(sublinear_tf=True), TruncatedSVD(component_count, random_state=0)
        ).fit(counts[:, self._buckets])

    def transform(self, counts: Any) -> np.ndarray:
        """Return the components of `counts`, of shape (rows, components)."""
        return self._pipeline.transform(counts[:, self._buckets])


class SchemaTransformer(TransformerMixin, BaseEstimator):
    """Converts `X` under its schema to the float and string columns that scikit-learn's encoders take.

    A datetime adds its calendar fields, and free text is replaced by its embedding, so that a baseline has
    the information that boundnet has.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        matrix: Any
        self.schema_, matrix = infer_schema(X)
        self.embeddings_ = {
            index: _TextEmbedding(matrix.get_term_counts(index, matrix[:, index]))
            for index in self.schema_.text_columns
        }
        return self

    def transform(self, X: Any) -> pd.DataFrame:
        matrix: Any = convert_table(X, self.schema_)[0]
        calendars = [
            CalendarFeatures((index,), CALENDAR_FIELDS)
            for index, column_type in enumerate(self.schema_.column_types or ())
            if column_type == "datetime"
        ]
        blocks = [np.asarray(matrix), derive_features(calendars, matrix)]
        for index, embedding in self.embeddings_.items():
            blocks.append(embedding.transform(matrix.get_term_counts(index, matrix[:, index])))
        frame = pd.DataFrame(np.hstack(blocks), copy=False).drop(columns=list(self.embeddings_))
        categorical = [index for index, names in enumerate(self.schema_.categories) if names is not None]
        return frame.astype(dict.fromkeys(categorical, str)).rename(columns=str)


# The names of private classes in stored format 1. In lowercase, they are also the names of pipeline steps.
STORED_CLASS_NAMES: dict[type, str] = {SchemaTransformer: "_NumbersAndText"}


def make_named_estimator(
    name: str,
    is_classification: bool,
    network_parameters: Mapping[str, Any] | None = None,
    preset: str | None = None,
) -> Any:
    """Return the estimator for a method name such as "forest", "lbfgs" or "aann:2".

    `network_parameters` applies to the single networks, which are the methods named after a solver. Its
    "loss", and `preset`, apply to the ensemble.
    """
    base_name, separator, bounds_text = (part.strip().lower() for part in name.partition(":"))
    loss = (network_parameters or {}).get("loss", "auto")
    select_loss(loss, class_count=2 if is_classification else 0)
    if base_name in (ADAM, *METHODS):
        bounds = _parse_bounds(name, bounds_text) if separator else "auto"
        if base_name != ADAM and not METHODS[base_name].takes_bounds and bounds not in (None, "auto"):
            raise ValueError(f"Solver {base_name!r} takes no bounds. Use {base_name}:none instead of {name}.")
        parameters: dict[str, Any] = {**(network_parameters or {}), "solver": base_name, "bounds": bounds}
        check_choice("activation", parameters.get("activation", "tanh"), ACTIVATIONS)
        return (BoundedMLPClassifier if is_classification else BoundedMLPRegressor)(**parameters)
    if separator or base_name not in _METHOD_NAMES:
        raise ValueError(
            f"There is no method {name!r}. Use one of {', '.join(_METHOD_NAMES)}; a solver may have bounds, "
            "as in aann:2."
        )
    if base_name == "boundnet":
        estimator = (BoundedMLPClassifierCV if is_classification else BoundedMLPRegressorCV)(loss=loss)
        return estimator if preset is None else estimator.set_params(preset=preset)
    return _make_baseline(base_name, is_classification)


def _make_baseline(name: str, is_classification: bool) -> Pipeline:
    """Return a scikit-learn estimator preceded by imputation, standardization and one-hot encoding."""
    baseline = _BASELINES[name][not is_classification]()
    if name == "mlp" and not is_classification:
        baseline = TransformedTargetRegressor(baseline, transformer=StandardScaler())
    scaler = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    encoder = OneHotEncoder(
        handle_unknown="infrequent_if_exist", max_categories=_MAX_CATEGORY_COUNT, sparse_output=False
    )
    numeric_columns = make_column_selector(dtype_include="number")
    columns = make_column_transformer((scaler, numeric_columns), remainder=encoder)
    first_step = (STORED_CLASS_NAMES[SchemaTransformer].lower(), SchemaTransformer())
    return Pipeline([first_step, *make_pipeline(columns, baseline).steps])


def _parse_bounds(name: str, text: str) -> float | str | None:
    """Return the parameter `bounds` for the `text` after the colon in the method `name`."""
    if text in ("auto", "none"):
        return None if text == "none" else text
    with contextlib.suppress(ValueError):
        if 0 < float(text) < np.inf:
            return float(text)
    raise ValueError(f'The bounds in {name!r} must be a positive number B for [-B, B], "none" or "auto".')
