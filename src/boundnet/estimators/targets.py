"""The classifier and regressor mixins: how targets are validated, and what is predicted."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.validation import column_or_1d

from boundnet._common.arrays import FloatArray
from boundnet._common.validation import check_choice, check_matrix, check_number, check_sample_weight
from boundnet.estimators.base import BoundedEstimator
from boundnet.losses.registry import LOSSES, select_loss
from boundnet.model import predict
from boundnet.preprocessing.categories import format_category
from boundnet.preprocessing.labels import encode_labels
from boundnet.preprocessing.matrix import Matrix, as_array
from boundnet.preprocessing.schema import Schema
from boundnet.training.data import TrainingData
from boundnet.training.monotone import parse_monotonic_constraints

MAX_CLASS_COUNT = 2000


def _check_target_length(y: Any, row_count: int) -> NDArray[Any]:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    targets = as_array(y)
    if targets.shape[:1] != (row_count,):
        raise ValueError(
            f"X has {row_count} rows but y has the shape {targets.shape}: inconsistent numbers of samples."
        )
    return targets


def _get_target_names(y: Any) -> tuple[str, ...] | None:
    names = getattr(y, "columns", [getattr(y, "name", None)])
    return tuple(names) if all(isinstance(name, str) and name for name in names) else None


def _parse_targets(values: NDArray[Any]) -> FloatArray:
    try:
        return np.array([np.nan if format_category(c) is None else float(c) for c in values.flat]).reshape(
            values.shape
        )
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"A regressor's y must be numbers ({error}). For labels, use a classifier."
        ) from None


@dataclass(repr=False, eq=False, kw_only=True)
class BoundedClassifierMixin(ClassifierMixin, BoundedEstimator):
    """Class labels as targets."""

    class_weight: Mapping[Any, float] | str | None = None

    def _make_training_data(
        self, schema: Schema, matrix: Matrix, y: Any, sample_weight: Any, training: TrainingData | None = None
    ) -> TrainingData:
        labels = _check_target_length(y, len(matrix))
        classes, codes = encode_labels(labels if labels.ndim == 1 else column_or_1d(labels, warn=True))
        weights = check_sample_weight(sample_weight, len(matrix))
        if training is not None and training.classes is not None:
            indices = {label: index for index, label in enumerate(training.classes.tolist())}
            if unknown := [label for label in classes.tolist() if label not in indices]:
                raise ValueError(f"y_val has the class {unknown[0]!r}, which y lacks.")
            codes = np.array([indices[label] for label in classes.tolist()])[codes]
            classes = training.classes
        if len(classes) > MAX_CLASS_COUNT:
            raise ValueError(
                f"y has {len(classes):,} classes, and the limit is {MAX_CLASS_COUNT:,}. Is it a regression?"
            )
        if len(classes) < 2:
            raise ValueError(f"y has only one class, '{classes[0]}'. A classifier needs two or more.")
        if self.class_weight is not None:
            by_row = self._compute_class_weights(classes, np.bincount(codes, weights, len(classes)))[codes]
            weights = by_row if weights is None else by_row * weights
            if not weights.any():
                raise ValueError(f"class_weight={self.class_weight!r} gives every row a weight of zero.")
        loss = select_loss(self.loss, len(classes), requires_least_squares=self.solver == "lm")
        monotonic = parse_monotonic_constraints(self.monotonic_cst, schema, len(classes))
        return TrainingData(
            schema, matrix, codes, loss, weights, classes, True, _get_target_names(y), monotonic
        )

    def _compute_class_weights(self, classes: NDArray[Any], totals: NDArray[Any]) -> FloatArray:
        if not isinstance(self.class_weight, Mapping):
            check_choice("Unless it is a dict, class_weight", self.class_weight, (None, "balanced"))
            return np.divide(
                totals.sum() / np.count_nonzero(totals), totals, out=np.zeros(totals.size), where=totals > 0
            )
        labels = classes.tolist()
        unknown = [label for label in self.class_weight if label not in labels]
        if unknown and any(label not in self.class_weight for label in labels):
            raise ValueError(f"class_weight names {unknown[0]!r}, which is not among the classes {labels}.")
        for label, weight in self.class_weight.items():
            check_number(f"The class_weight of {label!r}", weight, "finite and not negative", 0)
        return np.array([self.class_weight.get(label, 1.0) for label in labels], np.float64)

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels, in the order of the columns of `predict_proba`."""
        return np.asarray(self._model.classes)

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the most probable class of each row."""
        return predict.predict_targets(self._model, self._convert_input(X))

    def predict_proba(self, X: Any) -> FloatArray:
        """Return the probability of each class, as rows x classes."""
        return predict.predict_probabilities(self._model, self._convert_input(X))

    def predict_log_proba(self, X: Any) -> FloatArray:
        """Return the logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))


class BoundedRegressorMixin(RegressorMixin, BoundedEstimator):
    """Numbers as targets."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        tags.target_tags.positive_only = any(
            loss.name == self.loss and loss.target_range == (0, np.inf) for loss in LOSSES
        )
        return tags

    def _make_training_data(
        self, schema: Schema, matrix: Matrix, y: Any, sample_weight: Any, training: TrainingData | None = None
    ) -> TrainingData:
        loss = select_loss(self.loss, class_count=0)
        names = _get_target_names(y)
        values = _check_target_length(y, len(matrix))
        if values.dtype.kind in "OUS":
            values = _parse_targets(values)
        expected_names = (training and training.target_names) or ()
        if values.ndim == 2 and names and sorted(names) == sorted(expected_names):
            values = values[:, [names.index(name) for name in expected_names]]
        targets = check_matrix(values, "y", np.dtype(np.float64), allow_1d=True).astype(
            np.float64, copy=False
        )
        if training is not None and targets.shape[1] != training.output_count:
            raise ValueError(f"y_val has {targets.shape[1]} targets but y has {training.output_count}.")
        loss.check_targets(targets, "y")
        weights = check_sample_weight(sample_weight, len(matrix))
        monotonic = parse_monotonic_constraints(self.monotonic_cst, schema, 0)
        return TrainingData(schema, matrix, targets, loss, weights, None, values.ndim == 1, names, monotonic)

    def predict(self, X: Any) -> FloatArray:
        """Return the prediction for each row, with one column for each target if `y` had columns."""
        return predict.predict_targets(self._model, self._convert_input(X))

    def predict_interval(self, X: Any, coverage: float = 0.9) -> FloatArray:
        """Return conformal intervals that cover a fraction `coverage` of rows like the training rows.

        They come from the residuals of validation rows. The coverage is an average over rows, not a promise
        for each; a bound is infinite if there were too few validation rows.

        Returns
        -------
        array of shape (rows, 2), or (rows, targets, 2)
            The lower and the upper bound.
        """
        return predict.predict_interval(self._model, self._convert_input(X), coverage)
