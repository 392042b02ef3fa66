"""Fit encoders on the training rows of one fold, and on those alone."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boundnet._common.arrays import FloatArray, IndexArray
from boundnet.preprocessing.binning import choose_bin_edges, locate_in_bins
from boundnet.preprocessing.derived import CalendarFeatures, Transform
from boundnet.preprocessing.encoder import Encoder, TransformType
from boundnet.preprocessing.schema import MAX_LOW_CARDINALITY, Schema
from boundnet.preprocessing.statistics import WeightedColumnStatistics, invert_scale

SCALINGS = ("robust", "standard", "minmax", None)

_MAX_SAMPLE_ROW_COUNT = 10_000
_MIN_SAMPLE_ROW_COUNT = 2000
_MAX_SAMPLE_ELEMENT_COUNT = 2_000_000
_MAX_ONE_HOT_COUNT = 512  # Over all columns with many categories.
_MIN_CATEGORY_FREQUENCY = 3
_LONG_TAIL_RATIO = 10.0  # A tail that is this much wider than the interquartile scale sets the scale.
_SOFT_CLIP_LIMIT = 4.0  # In standard deviations.
# The gains of bins and indicators beside an input of unit deviation. They set how strongly each is
# regularized.
_BIN_GAIN = 2.0
_INDICATOR_GAIN = 1.5


def _make_inputs(
    column: Any,
    transform_type: Any,
    center: Any = 0,
    scale: Any = 1,
    gain: Any = 1,
    offset: Any = 0,
    imputed: Any = 0,
) -> FloatArray:
    """Return the array fields of an `Encoder`, with one row for each input."""
    return np.column_stack(np.broadcast_arrays(column, transform_type, center, scale, gain, offset, imputed))


class EncoderFitter:
    """Statistics of the training rows, from which encoders are made.

    Parameters
    ----------
    matrix : array of shape (rows, columns)
    row_indices : array of int
        The training rows.
    transforms, derived_features
        The derived features, and their values on all rows, of shape (rows, derived columns).
    ignored_columns : set of int
        Each keeps one input, which is always 0.
    """

    def __init__(
        self,
        matrix: NDArray[Any],
        schema: Schema,
        row_indices: IndexArray,
        sample_weight: FloatArray | None,
        transforms: tuple[Transform, ...],
        derived_features: FloatArray,
        ignored_columns: set[int],
    ) -> None:
        self._matrix = np.asarray(matrix)
        self._row_indices = row_indices
        self._sample_weight = sample_weight
        self._transforms = transforms
        self._scaled_inputs: dict[str | None, FloatArray] = {}
        self._derived_features = derived_features
        self._ignored = sorted(ignored_columns | set(schema.text_columns))
        is_used = np.ones(matrix.shape[1], bool)
        is_used[self._ignored] = False
        is_numeric = np.array([categories is None for categories in schema.categories])
        self._categorical = np.flatnonzero(is_used & ~is_numeric)
        cardinalities = np.array([len(schema.categories[column] or ()) for column in self._categorical])
        self._high_cardinality_count = int(np.count_nonzero(cardinalities > MAX_LOW_CARDINALITY))
        is_target_based = [
            not isinstance(t, CalendarFeatures) for t in transforms for _ in range(t.output_count)
        ]
        self._numeric = np.flatnonzero(np.append(is_used & is_numeric, np.ones(len(is_target_based), bool)))
        self._is_target_based = np.append(np.zeros(matrix.shape[1], bool), is_target_based).astype(bool)[
            self._numeric
        ]

        size = min(
            _MAX_SAMPLE_ROW_COUNT, max(_MAX_SAMPLE_ELEMENT_COUNT // matrix.shape[1], _MIN_SAMPLE_ROW_COUNT)
        )
        sample = row_indices
        if row_indices.size > size:
            sample = np.sort(np.random.default_rng(0).choice(row_indices, size, replace=False))
        self._is_sampled = sample.size < row_indices.size
        weights = None if sample_weight is None else sample_weight[sample]
        self._statistics = WeightedColumnStatistics(self._read_numeric_columns(sample), weights)

    def _read_numeric_columns(self, row_indices: IndexArray) -> FloatArray:
        rows = np.hstack([self._matrix[row_indices], self._derived_features[row_indices]])
        return np.ascontiguousarray(rows.T[self._numeric], np.float64)

    def fit_encoder(self, scaling: str | None, bin_count: int = 0) -> Encoder:
        """Return an encoder whose inputs follow the order of the columns, then indicators and bins."""
        if scaling not in self._scaled_inputs:
            self._scaled_inputs[scaling] = self._make_scaled_inputs(scaling)
        ignored = _make_inputs(self._ignored, TransformType.MISSING_INDICATOR)
        main = np.vstack([self._scaled_inputs[scaling], ignored, *self._categorical_inputs])
        is_partly_missing = self._statistics.partly_missing
        indicators = _make_missing_indicators(
            self._numeric[is_partly_missing], self._statistics.missing_fraction[is_partly_missing]
        )
        parts = [main[np.argsort(main[:, 0], kind="stable")], indicators, *self._make_bin_inputs(bin_count)]
        column, transform_type, *numbers = np.ascontiguousarray(np.vstack(parts).T)
        center, scale, gain, offset, imputed = numbers
        codes = (column.astype(np.int64), transform_type.astype(np.int64))
        return Encoder(*codes, center, scale, gain, offset, imputed, self._transforms)

    @cached_property
    def _categorical_inputs(self) -> list[FloatArray]:
        """Centered one-hot inputs: for all of a few categories, or else for the most frequent."""
        weights = None if self._sample_weight is None else self._sample_weight[self._row_indices]
        max_count = max(_MAX_ONE_HOT_COUNT // max(self._high_cardinality_count, 2), MAX_LOW_CARDINALITY)
        inputs = []
        for column in self._categorical:
            codes = np.nan_to_num(self._matrix[:, column][self._row_indices] + 2).astype(np.intp)
            counts = np.bincount(
                codes, minlength=2
            )  # Of missing values, unseen categories, and each category.
            totals = counts if weights is None else np.bincount(codes, weights, 2)
            selected = np.flatnonzero(counts[2:])
            if selected.size > MAX_LOW_CARDINALITY:
                selected = selected[counts[2:][selected] >= _MIN_CATEGORY_FREQUENCY]
                selected = np.sort(selected[np.argsort(-totals[2:][selected], kind="stable")[:max_count]])
            if np.count_nonzero(counts) < 2 or not selected.size:
                inputs.append(_make_inputs(column, TransformType.MISSING_INDICATOR))
                continue
            offsets = -_INDICATOR_GAIN * totals[2:][selected] / totals[1:].sum()
            inputs.append(_make_inputs(column, TransformType.ONE_HOT, selected, 1, _INDICATOR_GAIN, offsets))
            if counts[0]:
                inputs.append(_make_missing_indicators(column, totals[0] / totals.sum()))
        return inputs

    def _make_scaled_inputs(self, scaling: str | None) -> FloatArray:
        """Return one input for each numeric column. A missing value takes the input's mean."""
        statistics = self._statistics
        mean, deviation = self._moments
        if scaling == "robust":
            center, spread = statistics.compute_median_and_scale()
            tail = statistics.compute_tail_scale()
            spread = np.where(tail > _LONG_TAIL_RATIO * spread, tail, spread)
            spread = np.where(self._is_target_based, deviation, spread)
        elif scaling == "minmax":
            center, spread = self._midranges
        else:
            center = mean
            spread = deviation
        if self._is_sampled and not spread.all():  # The sample may have missed a rare value.
            spread = np.where(spread == 0, self._midranges[1] / _SOFT_CLIP_LIMIT, spread)
        scale = invert_scale(spread)
        if scaling is None:
            # The weights of a column with no training values are untrained, so its input must stay 0.
            is_empty = (
                statistics.all_missing & np.isnan(self._ranges[0]) if statistics.all_missing.any() else False
            )
            is_original = self._numeric < self._matrix.shape[1]
            center = np.where(is_original, 0.0, center)
            scale = np.where(is_original, np.logical_not(is_empty), scale)
        if scaling != "robust":
            return _make_inputs(
                self._numeric, TransformType.LINEAR, center, scale, imputed=(mean - center) * scale
            )
        scale /= _SOFT_CLIP_LIMIT
        offset = -_SOFT_CLIP_LIMIT * statistics.compute_soft_clipped_mean(center, scale)
        return _make_inputs(self._numeric, TransformType.SOFT_CLIP, center, scale, _SOFT_CLIP_LIMIT, offset)

    @cached_property
    def _moments(self) -> tuple[FloatArray, FloatArray]:
        return self._statistics.compute_mean_and_deviation()

    @cached_property
    def _ranges(self) -> tuple[FloatArray, FloatArray]:
        """The minimum and maximum of each numeric column over all training rows; NaN if it has no value."""
        minimum, maximum = np.full((2, self._numeric.size), np.nan)
        chunk_count = 1 + self._row_indices.size * self._matrix.shape[1] // _MAX_SAMPLE_ELEMENT_COUNT
        for chunk in np.array_split(self._row_indices, chunk_count):
            values = self._read_numeric_columns(chunk)
            minimum = np.fmin(minimum, np.fmin.reduce(values, axis=1))
            maximum = np.fmax(maximum, np.fmax.reduce(values, axis=1))
        return minimum, maximum

    @property
    def _midranges(self) -> tuple[FloatArray, FloatArray]:
        """The middle and half the width of `_ranges`."""
        lower, upper = np.nan_to_num(self._ranges) / 2
        return lower + upper, upper - lower

    def _make_bin_inputs(self, bin_count: int) -> Iterator[FloatArray]:
        """Yield the centered piecewise-linear encoding of each column with more than two values."""
        for index in np.flatnonzero(~self._is_target_based).tolist() if bin_count else ():
            distinct, fractions = self._statistics.count_distinct_values(index)
            edges = choose_bin_edges(distinct, fractions, bin_count)
            widths = np.diff(edges / 2) * 2
            if widths.size < 2 or not 1e-300 < widths.min() <= widths.max() < np.inf:
                continue
            bins, positions = locate_in_bins(distinct, edges)
            above = 1 - np.cumsum(np.bincount(bins, fractions, widths.size))
            offsets = -_BIN_GAIN * (above + np.bincount(bins, fractions * positions, widths.size))
            column = self._numeric[index]
            yield _make_inputs(
                column, TransformType.PIECEWISE_LINEAR, edges[:-1], 1 / widths, _BIN_GAIN, offsets
            )


def _make_missing_indicators(columns: Any, missing_fractions: Any) -> FloatArray:
    offsets = -_INDICATOR_GAIN * missing_fractions
    return _make_inputs(
        columns, TransformType.MISSING_INDICATOR, offset=offsets, imputed=_INDICATOR_GAIN + offsets
    )
