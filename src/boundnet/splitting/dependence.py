"""Statistics of the dependence between rows: within groups, and along an order."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boundnet._common.arrays import FloatArray, IndexArray

_MAX_INDICATOR_COUNT = 8


class GroupDependence(NamedTuple):
    """The result of a one-way analysis of variance."""

    correlation: float  # The intraclass correlation: the fraction of the variance that lies between groups.
    z_score: float  # Fisher's z of the F statistic, over its standard error for independent rows.


def standardize_targets(targets: NDArray[Any]) -> FloatArray:
    """Return `targets` as centered columns, of shape (rows, columns), whose variances sum to 1 or are 0.

    Integers are class indices and become indicators, pooled into at most 8. Floats, of shape (rows,) or
    (rows, targets), become ranks, so that no outlier dominates.
    """
    if targets.dtype.kind == "f":
        columns = np.column_stack(
            [_compute_midranks(column) for column in targets.reshape(len(targets), -1).T]
        )
    else:
        indicator_count = min(int(targets.max()) + 1, _MAX_INDICATOR_COUNT)
        columns = np.eye(indicator_count)[targets % indicator_count]
    columns -= columns.mean(axis=0)
    return columns / (np.sqrt(columns.var(axis=0).sum()) or 1.0)


def _compute_midranks(values: NDArray[Any]) -> FloatArray:
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - counts / 2)[codes]


def compute_group_means(values: FloatArray, group_ids: IndexArray) -> FloatArray:
    """Return the means, of shape (groups, columns), of `values` by `group_ids`, which count from 0."""
    sums = np.column_stack([np.bincount(group_ids, column) for column in values.T])
    return sums / np.bincount(group_ids)[:, None]


def measure_group_dependence(values: FloatArray, group_ids: IndexArray) -> GroupDependence:
    """Analyze the variance of `values`, of shape (rows, columns), by `group_ids`, which count from 0."""
    sizes = np.bincount(group_ids)
    between_degrees = sizes.size - 1
    within_degrees = len(values) - sizes.size
    centered = values - values.mean(axis=0)
    total = float(np.square(centered).sum())
    if not (between_degrees and within_degrees and total):
        return GroupDependence(0.0, 0.0)
    squared_means = np.square(compute_group_means(centered, group_ids)).sum(axis=1)
    between = max(float(sizes @ squared_means), 1e-9 * total)
    within_variance = max(total - between, 1e-9 * total) / within_degrees
    fisher_z = np.log(between / between_degrees / within_variance) / 2
    standard_error = np.sqrt((1 / between_degrees + 1 / within_degrees) / 2)
    return GroupDependence(1 - within_variance / (total / (len(values) - 1)), fisher_z / standard_error)


def is_monotonic(values: NDArray[Any]) -> bool:
    """Return whether `values`, of shape (rows,), are sorted in either direction."""
    steps = np.diff(values)
    return bool((steps >= 0).all() or (steps <= 0).all())


def compute_von_neumann_ratio(ordered: FloatArray, lag: int = 1) -> float:
    """Return the mean squared difference of rows `lag` apart, over twice the variance.

    `ordered` has the shape (rows, columns). The ratio is near 1 for independent rows, and near 0 for a
    random walk or a smooth function of the order.
    """
    variance = float(ordered.var(axis=0).sum())
    if not variance or len(ordered) <= lag:
        return 1.0
    return float(np.square(ordered[lag:] - ordered[:-lag]).sum(axis=1).mean()) / (2 * variance)
