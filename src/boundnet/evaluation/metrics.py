"""The metrics by which predictions are scored.

Accuracy, F1 and log loss equal scikit-learn's, but are computed here: they run for every fit of a study or
every permutation of a column, and scikit-learn's input validation takes longer than a small fit.
`sklearn.metrics` is imported on use, so that formatting a stored score does not load it.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boundnet._common.arrays import FloatArray, IndexArray

_MIN_PROBABILITY = np.finfo(np.float64).eps  # scikit-learn's clipping threshold.


@dataclass(frozen=True)
class Metric:
    """A score of predictions, or a cost of training.

    Attributes
    ----------
    name : str
        The key in results and in JSON.
    label : str
        The name within a sentence.
    higher_is_better : bool
    is_fraction : bool
        Whether the value is formatted as a percentage.
    is_cost : bool
        Whether the value belongs to one fit and is compared as a ratio.
    requires_goal : bool
        Whether a cost is valid only if the fit reached its error goal.
    """

    name: str
    label: str
    higher_is_better: bool = False
    is_fraction: bool = False
    is_cost: bool = False
    requires_goal: bool = True

    @property
    def title(self) -> str:
        """The label with a capital first letter, for a heading."""
        return self.label[:1].upper() + self.label[1:]


METRICS = {
    metric.name: metric
    for metric in (
        Metric("accuracy", "accuracy", higher_is_better=True, is_fraction=True),
        Metric("balanced_accuracy", "balanced accuracy", higher_is_better=True, is_fraction=True),
        Metric("f1", "F1", higher_is_better=True, is_fraction=True),
        Metric("log_loss", "log loss"),
        Metric("auc", "AUC", higher_is_better=True),
        Metric("r2", "R2", higher_is_better=True),
        Metric("rmse", "RMSE"),
        Metric("mae", "MAE"),
    )
}


def compute_scores(y_true: NDArray[Any], y_pred: FloatArray) -> dict[str, float]:
    """Return the metrics of a model's predictions by name, with the primary metric first.

    Parameters
    ----------
    y_true : array of shape (rows,)
        Target values, or class indices.
    y_pred : array of shape (rows,) or (rows, classes)
        Predicted values, or class probabilities.

    Returns
    -------
    dict
        `r2`, `rmse` and `mae`; or `accuracy`, `balanced_accuracy`, `log_loss` and, for two classes, `auc`.
        `r2` and `auc` are NaN if `y_true` is constant.
    """
    from sklearn.metrics import mean_squared_error, recall_score, roc_auc_score

    is_constant = not np.ptp(y_true)
    if y_pred.ndim == 1:
        r2 = np.nan if is_constant else 1 - mean_squared_error(y_true, y_pred) / float(np.var(y_true))
        return {"r2": r2} | compute_regression_errors(y_true, y_pred)
    predicted_indices = y_pred.argmax(axis=1)
    # `balanced_accuracy_score` would warn of a predicted class that is absent from `y_true`.
    mean_recall = recall_score(y_true, predicted_indices, labels=np.unique(y_true), average="macro")
    scores = {
        "accuracy": compute_accuracy(y_true, predicted_indices),
        "balanced_accuracy": float(mean_recall),
        "log_loss": compute_log_loss(y_true, y_pred),
    }
    if y_pred.shape[1] == 2:
        scores["auc"] = np.nan if is_constant else float(roc_auc_score(y_true, y_pred[:, 1]))
    return scores


def compute_regression_errors(y_true: NDArray[Any], y_pred: NDArray[Any]) -> dict[str, float]:
    """Return `rmse` and `mae` over all elements of two arrays of one shape, which must be finite."""
    from sklearn.metrics import mean_absolute_error, root_mean_squared_error

    arrays = [np.ravel(values).astype(np.float64) for values in (y_true, y_pred)]
    return {"rmse": root_mean_squared_error(*arrays), "mae": mean_absolute_error(*arrays)}


def compute_accuracy(y_true: IndexArray, y_pred: IndexArray) -> float:
    """Return the fraction of equal class indices in two arrays of shape (rows,)."""
    return float(np.mean(y_true == y_pred))


def compute_macro_f1(y_true: IndexArray, y_pred: IndexArray) -> float:
    """Return the mean F1 over the class indices that occur in either array, of shape (rows,)."""
    occurrences = np.bincount(np.concatenate([y_true, y_pred]))
    true_positives = np.bincount(y_true[y_true == y_pred], minlength=occurrences.size)
    is_present = occurrences > 0
    return float(np.mean(2 * true_positives[is_present] / occurrences[is_present]))


def compute_log_loss(y_true: IndexArray, probabilities: FloatArray) -> float:
    """Return the cross entropy of `probabilities`, of shape (rows, classes), for class indices `y_true`."""
    true_probabilities = probabilities[np.arange(len(y_true)), y_true]
    return float(-np.log(np.maximum(true_probabilities, _MIN_PROBABILITY)).mean())
