"""Weighted statistics of columns with missing values. A weight of two counts as two copies of a row."""

import numpy as np

from boundnet._common.arrays import FloatArray

_QUARTILES_TO_DEVIATION = 1.349


class WeightedColumnStatistics:
    """A sample of columns, of shape (columns, rows). A column with no values counts as all zero."""

    def __init__(self, values: FloatArray, weights: FloatArray | None) -> None:
        if weights is None:
            self._sorted = np.sort(values, axis=1)
            self._weights = np.isfinite(self._sorted).astype(np.float64)
        else:
            order = np.argsort(values, axis=1)
            self._sorted = np.take_along_axis(values, order, axis=1)
            self._weights = np.isfinite(self._sorted) * (weights / weights.max())[order]
        self.all_missing = np.isnan(self._sorted[:, 0])
        self.partly_missing = np.isnan(self._sorted[:, -1]) & ~self.all_missing
        self.missing_fraction = 1 - self._weights.sum(axis=1) / (
            values.shape[1] if weights is None else (weights / weights.max()).sum()
        )
        self._weights[self.all_missing, 0] = 1.0
        self._sorted[np.isnan(self._sorted)] = 0.0
        self._weights /= self._weights.sum(axis=1, keepdims=True)
        self._cumulative = np.cumsum(self._weights, axis=1)

    def compute_quantiles(self, levels: FloatArray | list[float]) -> FloatArray:
        """Return the inverted CDF of each column at `levels`, of shape (columns, levels)."""
        thresholds = np.clip(np.asarray(levels) - 1e-9, 1e-300, None)
        indices = [cumulative.searchsorted(thresholds) for cumulative in self._cumulative]
        return np.take_along_axis(
            self._sorted, np.array(indices, np.intp).reshape(-1, thresholds.size), axis=1
        )

    def compute_mean_and_deviation(self, trim: float = 0.0) -> tuple[FloatArray, FloatArray]:
        """Return both after clipping a fraction `trim` of each tail. A constant has deviation 0."""
        low, median, high = self.compute_quantiles([trim, 0.5, 1 - trim]).T[:, :, None]
        # Working in units of the range keeps the squares of any finite numbers in range.
        unit = np.maximum(high / 2 - low / 2, np.finfo(float).tiny)
        scaled = (np.clip(self._sorted, low, high) / 2 - median / 2) / unit
        mean = np.einsum("ij,ij->i", self._weights, scaled)
        variance = np.einsum("ij,ij->i", self._weights, np.square(scaled - mean[:, None]))
        return median[:, 0] + unit[:, 0] * mean * 2, unit[:, 0] * np.sqrt(variance) * 2

    def compute_median_and_scale(self) -> tuple[FloatArray, FloatArray]:
        """Return the median, and a robust estimate of the standard deviation."""
        lower, median, upper = self.compute_quantiles([0.25, 0.5, 0.75]).T
        scale = (upper - lower) / _QUARTILES_TO_DEVIATION
        # Where most values are equal the interquartile range is 0, so trim less.
        for trim in (0.02, 0.0):
            if not scale.all():
                scale = np.where(scale > 0, scale, self.compute_mean_and_deviation(trim)[1])
        return median, scale

    def compute_tail_scale(self) -> FloatArray:
        """Return the width of the longer tail. One outlier, however often repeated, does not affect it."""
        gaps = np.diff(self.compute_quantiles([0.03, 0.07, 0.11, 0.89, 0.93, 0.97]) / 2, axis=1)
        return 2 * np.maximum(gaps[:, :2].min(axis=1), gaps[:, 3:].min(axis=1))

    def compute_soft_clipped_mean(self, center: FloatArray, scale: FloatArray) -> FloatArray:
        """Return the mean of t / sqrt(1 + t^2), where t = (x - center) * scale."""
        with np.errstate(over="ignore"):
            t = np.clip((self._sorted / 2 - center[:, None] / 2) * scale[:, None], -1e30, 1e30) * 2
        return np.einsum("ij,ij->i", self._weights, t / np.sqrt(1 + t * t))

    def count_distinct_values(self, column: int) -> tuple[FloatArray, FloatArray]:
        """Return the sorted distinct values of one column, and their fractions of its weight."""
        is_present = self._weights[column] > 0
        values = self._sorted[column][is_present]
        starts = np.flatnonzero(np.append(True, values[1:] != values[:-1]))
        return values[starts], np.add.reduceat(self._weights[column][is_present], starts)


def invert_scale(scale: FloatArray) -> FloatArray:
    """Return 1 / scale, and 0 for a constant column, so that predictions ignore it."""
    return np.divide(1.0, scale, out=np.zeros_like(scale), where=scale > 1e-300)
