"""Test predictions of a model and its baselines, and their scores."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import precision_recall_fscore_support
from sklearn.utils.validation import check_is_fitted

from boundnet._common.arrays import FloatArray, IndexArray
from boundnet._common.formatting import format_count, quote_values
from boundnet.evaluation.metrics import compute_scores
from boundnet.evaluation.targets import ClassNames, encode_target, get_class_names, predict_output
from boundnet.model.predict import compute_intervals
from boundnet.model.record import Model
from boundnet.preprocessing.matrix import convert_table

NOMINAL_COVERAGE = 0.9
MAX_SAMPLE_ROW_COUNT = 2000  # The test rows that are kept for permutation importance.


class FoldSample(NamedTuple):
    """A fold's model, with a sample of its test rows: `matrix` (rows, features) and `y_true` (rows,)."""

    model: Model
    matrix: FloatArray
    y_true: NDArray[Any]


@dataclass(frozen=True, eq=False)
class Assessment:
    """Test predictions and their scores: the result of `cross_validate` and `assess`.

    Attributes
    ----------
    row_indices : array of shape (rows,)
        The indices in `X` of the test rows.
    y_true : array of shape (rows,)
        Their target values, or for a classifier their indices in `classes`.
    predictions : dict of arrays of shape (rows,) or (rows, classes)
        Values or probabilities from the "model", and from the "linear" and "trivial" (dummy) baselines.
    classes : tuple of str or None
    fold_indices : array of shape (rows,)
        The split in which each row was tested.
    method : str
        A description of the validation method.
    notes : tuple of str
    interval_coverage : float or None
        The fraction of a regression's targets that lie inside their 90% conformal intervals.
    samples : tuple of FoldSample
    output : int
        The index of the regression target.
    split : dict or None
        From `cross_validate`: the split's "name", "group_columns" and "time_column", and the "reasons".
    random_split : Assessment or None
        The result of a plain random split, if another split was used.
    """

    row_indices: IndexArray
    y_true: NDArray[Any]
    predictions: dict[str, FloatArray]
    classes: ClassNames
    fold_indices: IndexArray
    method: str
    notes: tuple[str, ...]
    interval_coverage: float | None
    samples: tuple[FoldSample, ...]
    output: int = 0
    split: dict[str, Any] | None = None
    random_split: Assessment | None = None

    @cached_property
    def scores(self) -> dict[str, dict[str, float]]:
        """The metrics over all test rows, for the model and each baseline. The primary metric is first."""
        scores = {name: compute_scores(self.y_true, y_pred) for name, y_pred in self.predictions.items()}
        if np.isfinite(scores["trivial"].get("auc", np.nan)):
            scores["trivial"]["auc"] = 0.5  # Pooling would rank the folds' different constants.
        return scores

    @property
    def primary_metric(self) -> str:
        """The key in `scores` of the primary metric: "r2" or "accuracy"."""
        return "r2" if self.classes is None else "accuracy"

    @property
    def primary_score(self) -> float:
        """The model's primary metric over all test rows."""
        return self.scores["model"][self.primary_metric]

    @cached_property
    def fold_scores(self) -> list[float]:
        """The model's primary metric in each split."""
        return [self.score_subset(self.fold_indices == index) for index in np.unique(self.fold_indices)]

    def score_subset(self, mask: NDArray[np.bool_]) -> float:
        """Return the model's primary metric on the test rows that `mask`, of shape (rows,), selects."""
        return compute_scores(self.y_true[mask], self.predictions["model"][mask])[self.primary_metric]

    def compute_class_metrics(self) -> tuple[FloatArray, ...]:
        """Return the precision, recall, F1 and support, each of shape (classes,); NaN if undefined."""
        y_pred = self.predictions["model"].argmax(axis=1)
        labels = np.arange(len(self.classes or ()))
        return precision_recall_fscore_support(
            self.y_true, y_pred, labels=labels, average=None, zero_division=np.nan
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the scores and the validation method, as `--json` and the model file hold them."""
        random_split = self.random_split and {
            "method": self.random_split.method,
            "score": self.random_split.primary_score,
            "scores": self.random_split.scores["model"],
        }
        return {
            "method": self.method,
            "rows_scored": len(self.row_indices),
            "metric": self.primary_metric,
            "score": self.primary_score,
            "scores": self.scores,
            "fold_scores": self.fold_scores,
            "interval_coverage": self.interval_coverage,
            "random_split": random_split,
        }

    def __repr__(self) -> str:
        return f"Assessment({self.primary_metric}={self.primary_score:.4g}, {self.method})"


def summarize_targets(assessments: Mapping[str, Assessment]) -> dict[str, Any]:
    """Return `to_dict` of a single target; of several, their mean "score" and each one under "targets"."""
    summaries = {name: assessment.to_dict() for name, assessment in assessments.items()}
    first: dict[str, Any] = next(iter(summaries.values()), {})
    if len(summaries) <= 1:
        return first
    shared = {key: first[key] for key in ("method", "rows_scored", "metric")}
    mean_score = float(np.mean([summary["score"] for summary in summaries.values()]))
    return shared | {"score": mean_score, "targets": summaries}


def predict_dummy(y_train: NDArray[Any], classes: ClassNames, row_count: int) -> FloatArray:
    """Predict the mean of `y_train`, or its class frequencies, for `row_count` rows."""
    if classes is None:
        return np.full(row_count, y_train.mean())
    return np.tile(np.bincount(y_train, minlength=len(classes)) / len(y_train), (row_count, 1))


def count_covered_rows(model: Model, y_pred: FloatArray, y_true: FloatArray, output: int) -> float:
    """Count the values of `y_true` inside the conformal intervals around `y_pred`; NaN if unbounded."""
    if model.conformity_scores is None:
        return np.nan
    lower, upper = compute_intervals(model, y_pred[:, None], NOMINAL_COVERAGE)[:, output].T
    is_covered = (lower <= y_true) & (y_true <= upper)
    return float(is_covered.sum()) if np.isfinite(upper - lower).all() else np.nan


def sample_fold(model: Model, matrix: NDArray[Any], y_true: NDArray[Any], max_row_count: int) -> FoldSample:
    """Return `model` with a seeded random sample of at most `max_row_count` test rows."""
    row_indices = np.random.default_rng(0).permutation(len(y_true))[:max_row_count]
    return FoldSample(model, matrix[row_indices].astype(np.float64, order="C"), y_true[row_indices])


def assess(estimator: Any, X: Any, y: Any, *, output: int = 0) -> Assessment:
    """Score a fitted estimator on a test set.

    Parameters
    ----------
    estimator : a fitted boundnet estimator
    X, y : as for `fit`
        A row whose class was not seen in training counts as misclassified.
    output : int, default=0
        The index of the regression target to score.

    Returns
    -------
    Assessment
        Its dummy baseline, "trivial", predicts the mean or the class frequencies of `y`.
    """
    check_is_fitted(estimator)
    model = estimator.model_
    matrix = convert_table(X, model.schema)[0]
    row_count = len(matrix)
    trained_classes = get_class_names(model)
    y_true, classes = encode_target(y, row_count, trained_classes, output)
    notes = _check_unseen_classes(y_true, classes, trained_classes) if classes and trained_classes else ()
    y_pred = predict_output(model, matrix, classes, output)
    covered_count = count_covered_rows(model, y_pred, y_true, output)
    return Assessment(
        row_indices=np.arange(row_count),
        y_true=y_true,
        predictions={"model": y_pred, "trivial": predict_dummy(y_true, classes, row_count)},
        classes=classes,
        fold_indices=np.zeros(row_count, np.intp),
        method=f"the {format_count(row_count, 'row')} given",
        notes=notes,
        interval_coverage=None if np.isnan(covered_count) else covered_count / row_count,
        samples=(sample_fold(model, matrix, y_true, MAX_SAMPLE_ROW_COUNT),),
        output=output,
    )


def _check_unseen_classes(
    y_true: IndexArray, classes: tuple[str, ...], trained_classes: tuple[str, ...]
) -> tuple[str, ...]:
    """Return a note if some rows have an unseen class, and raise ValueError if all have."""
    unseen_count = np.count_nonzero(y_true >= len(trained_classes))
    names = quote_values(classes[len(trained_classes) :])
    if unseen_count == len(y_true):
        raise ValueError(f"The labels {names} match none of the classes {quote_values(trained_classes)}.")
    rows = format_count(int(unseen_count), "row")
    note = f"The class of {rows} ({names}) was not seen in training, so they count as misclassified."
    return (note,) if unseen_count else ()
