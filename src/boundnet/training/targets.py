"""Detect skewness and gross outliers in a regression's targets."""

import re
import warnings
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from boundnet._common.arrays import FloatArray, IndexArray
from boundnet._common.formatting import format_line_numbers
from boundnet.preprocessing.columns import PACKAGE_PREFIXES
from boundnet.preprocessing.schema import Schema
from boundnet.training.data import TrainingData

_MIN_SKEWNESS = 1.0
_MIN_OUTLIER_ROW_COUNT = 30
_MAX_OUTLIER_FRACTION = 0.01
_SENTINEL_PATTERN = re.compile(r"-?99+(\.9+)?")
_MIN_SENTINEL_ROW_COUNT = 10
_MAX_SENTINEL_FRACTION = 0.05
_MAX_CLUSTER_P_VALUE = 0.01  # Over all columns.
_MIN_OUTLIER_GAP = 5.0  # In ranges of the other targets.
_MAX_LIGHT_TAIL_RANGE = 6.0  # In interquartile ranges; a million normal values span about 7.


class TargetOutlierWarning(UserWarning):
    """Rows with a gross error in their target were excluded from training."""


def exclude_target_outliers(data: TrainingData) -> TrainingData:
    """Return `data` with zero weight on the rows that `find_target_outliers` finds, and warn of them."""
    if data.classes is not None:
        return data
    rows = data.select_weighted_rows(np.arange(len(data.matrix)))
    matrix = data.matrix if rows.size == len(data.matrix) else data.matrix[rows]
    found = [rows[find_target_outliers(matrix, data.schema, column[rows])] for column in data.targets.T]
    outliers = np.unique(np.concatenate(found))
    if not outliers.size:
        return data
    warnings.warn(
        f"y is far outside its other values in {format_line_numbers(outliers, 'row')} (from 0), which "
        "training therefore ignores. Pass loss='squared_error' to keep every row.",
        TargetOutlierWarning,
        skip_file_prefixes=PACKAGE_PREFIXES,
    )
    sample_weight = np.ones(len(data.matrix)) if data.sample_weight is None else data.sample_weight.copy()
    sample_weight[outliers] = 0.0
    return replace(data, sample_weight=sample_weight)


def is_positively_skewed(data: TrainingData) -> bool:
    """Return whether a regression's targets are all non-negative and skewed enough to try a log link."""
    if data.classes is not None:
        return False
    targets = data.targets[data.select_weighted_rows(np.arange(len(data.matrix)))]
    if targets.min() < 0 or not np.ptp(targets, axis=0).all():
        return False
    deviations = targets / targets.max(axis=0)
    deviations -= deviations.mean(axis=0)
    variances = np.mean(deviations * deviations, axis=0)
    return bool(
        np.all(np.mean(deviations * deviations * deviations, axis=0) > _MIN_SKEWNESS * variances**1.5)
    )


def find_target_outliers(matrix: np.ndarray, schema: Schema, targets: FloatArray) -> IndexArray:
    """Return the rows whose target, of shape (rows,), is a gross error such as the code 9999.

    These are at most 1% of the rows, or 5% if all their digits are 9. They lie far beyond a light-tailed
    remainder, and no feature separates them. A heavy tail has no such gap, so its mean is kept.
    """
    none = np.empty(0, np.intp)
    if targets.size < _MIN_SENTINEL_ROW_COUNT:
        return none
    is_outlier = _mask_extreme_targets(targets, max(int(_MAX_SENTINEL_FRACTION * targets.size), 2))
    extremes = np.unique(targets[is_outlier])
    is_sentinel = extremes.size and all(_SENTINEL_PATTERN.fullmatch(f"{value:.15g}") for value in extremes)
    if not is_sentinel:
        is_outlier = _mask_extreme_targets(targets, max(int(_MAX_OUTLIER_FRACTION * targets.size), 1))
    if not is_outlier.any() or (not is_sentinel and targets.size < _MIN_OUTLIER_ROW_COUNT):
        return none
    lowest, lower, upper, highest = np.quantile(targets[~is_outlier] / 2, [0, 0.25, 0.75, 1])
    if not 0 < highest - lowest <= (_MAX_LIGHT_TAIL_RANGE + np.log10(targets.size)) * (upper - lower):
        return none
    for column, categories in zip(np.asarray(matrix).T, schema.categories, strict=True):
        selected = column[is_outlier]
        others = column[~is_outlier]
        if _is_separated(selected, others, categories is not None):
            return none
        # A sentinel is an error even where a feature predicts it, as a date does for a sensor's outage.
        if (
            not is_sentinel
            and _compute_cluster_p_value(selected, others) * matrix.shape[1] < _MAX_CLUSTER_P_VALUE
        ):
            return none
    return np.flatnonzero(is_outlier)


def _mask_extreme_targets(targets: FloatArray, max_count: int) -> NDArray[np.bool_]:
    """Return a mask of the `targets` that lie far beyond the others; all False if over `max_count` do."""
    halves = targets / 2  # Their differences are finite.
    lower, upper = np.partition(halves, [max_count, -1 - max_count])[[max_count, -1 - max_count]]
    max_distance = _MIN_OUTLIER_GAP * (upper - lower)
    is_extreme = (halves < lower - max_distance) | (halves > upper + max_distance)
    return is_extreme & (np.count_nonzero(is_extreme) <= max_count)


def _compute_cluster_p_value(selected: np.ndarray, others: np.ndarray) -> float:
    """Return a bound on the probability that random rows span as few of a column's values as `selected`."""
    if np.isnan(selected).any():
        return 1.0
    spanned_count = np.count_nonzero((others >= selected.min()) & (others <= selected.max())) + selected.size
    return float(selected.size * (spanned_count / (others.size + selected.size)) ** (selected.size - 1))


def _is_separated(selected: np.ndarray, others: np.ndarray, is_categorical: bool) -> bool:
    """Return whether a column alone tells the `selected` rows from the `others`."""
    if is_categorical:  # One row always has its own identifier.
        return selected.size > 1 and np.ptp(selected) == 0 and bool(np.mean(others == selected[0]) < 0.01)
    lower = float(np.fmin.reduce(others))
    upper = float(np.fmax.reduce(others))
    margin = (upper - lower) / 2
    return bool(np.all((selected > upper + margin) | (selected < lower - margin)))
