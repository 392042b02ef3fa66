"""Fit and screen the derived features on the training rows of one fold.

A feature that is fitted to the targets is cross-fitted: a training row gets the value that was computed
without its inner fold, which also holds its duplicates and its group. Otherwise a network would read its
target from it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boundnet._common.arrays import FloatArray, IndexArray
from boundnet.preprocessing.binning import choose_bin_edges, locate_in_bins
from boundnet.preprocessing.derived import (
    CALENDAR_FIELDS,
    CalendarFeatures,
    TargetEncoding,
    TextScores,
    Transform,
    compute_keys,
    derive_features,
)
from boundnet.preprocessing.schema import MAX_LOW_CARDINALITY, Schema
from boundnet.preprocessing.statistics import invert_scale
from boundnet.preprocessing.text import TextMatrix, compute_tf_idf

_FOLD_COUNT = 10
_TEXT_FOLD_COUNT = 5
_SMOOTHING = 5.0  # The prior's weight in a target encoding, in rows.
_MAX_ENCODED_TARGET_COUNT = 8
# The least z-score, of the correlation between a cross-fitted feature and what it should explain.
_MIN_CATEGORY_Z_SCORE = 2.0
_MIN_PAIR_Z_SCORE = 3.0
_MIN_NUMBER_Z_SCORE = 5.0
_MIN_ROWS_PER_KEPT_CATEGORY = 20  # On average. A column with fewer is ignored unless it has a main effect.
_MIN_RANKED_SKEWNESS = 1.0
_MIN_PAIR_CARDINALITY = 17
_MAX_PAIRED_COLUMN_COUNT = 9
_MAX_PAIR_ELEMENT_COUNT = 10_000_000  # Pairs times rows.
_MIN_NUMBER_REPEATS = 3
_MAX_SCREENED_ROW_COUNT = 100_000
# Within one cycle a field is collinear with the trend, and then wraps around on later rows.
_MIN_CALENDAR_SPANS = {"month": 366.0, "day": 62.0, "weekday": 7.0, "hour": 1.0}  # In days.
_MIN_DOCUMENT_FREQUENCY = 2
_MAX_VOCABULARY_SIZE = 100_000
_TEXT_RIDGE_ALPHA = 1.5


class FittedTransform(NamedTuple):
    transform: Transform
    training_features: FloatArray  # Cross-fitted, of shape (training rows, outputs).
    z_score: float = np.inf


def _add_float32_keys(encoding: TargetEncoding) -> TargetEncoding:
    """Also match each key after a conversion to float32, or from float32 through its decimal text."""
    with np.errstate(over="ignore"):
        rounded = encoding.keys.astype(np.float32)
    candidates = np.concatenate([encoding.keys, rounded, rounded.astype(str).astype(np.float64)])
    keys, first_indices = np.unique(candidates, return_index=True)
    rows = first_indices[np.isfinite(keys)] % rounded.size
    return replace(encoding, keys=keys[np.isfinite(keys)], values=encoding.values[np.r_[rows, -2, -1]])


def _compute_correlation_z_score(feature: FloatArray, target: FloatArray, weights: FloatArray) -> float:
    """Return the smaller of the classical and the heteroskedasticity-consistent z-score."""
    weighted = weights * (feature - np.average(feature, weights=weights))
    products = weighted * target
    variance = np.max([products @ products, (weighted @ weighted) * np.mean(target * target), 1e-300])
    return float(products.sum() / np.sqrt(variance))


@dataclass(frozen=True, eq=False)
class DerivedFeatureFitter:
    """The training rows of one fold.

    Attributes
    ----------
    get_targets : callable
        Returns an array of shape (training rows, outputs).
    sample_weight : array of shape (training rows,) or None
    get_group_ids : callable
        Returns integers of shape (training rows,) that are equal for duplicates, and within a group.
    """

    matrix: NDArray[Any]
    schema: Schema
    row_indices: IndexArray
    get_targets: Callable[[], FloatArray]
    sample_weight: FloatArray | None
    get_group_ids: Callable[[], IndexArray]

    def fit_transforms(
        self, excluded_columns: set[int], screens_interactions: bool
    ) -> tuple[list[FittedTransform], set[int]]:
        """Return the transforms, and the high-cardinality columns that are uninformative.

        `excluded_columns` get none. With `screens_interactions`, repeated numbers and pairs of categories are
        candidates for target encoding too.
        """
        fitted: list[FittedTransform] = []
        uninformative = set()
        pairable: dict[int, FittedTransform] = {}
        column_types = self.schema.column_types or ("number",) * len(self.schema.categories)
        for column, (categories, column_type) in enumerate(
            zip(self.schema.categories, column_types, strict=True)
        ):
            if column in excluded_columns:
                continue
            if column_type == "text":
                fitted += self._fit_text(column)
            elif column_type == "datetime":
                fitted += self._fit_calendar(column)
            elif categories is None:
                fitted += self._fit_repeated_numbers(column) if screens_interactions else ()
            elif len(categories) >= _MIN_PAIR_CARDINALITY:
                pairable[column] = self._encode_targets((column,), 0.0, self._standardized_targets)
                if len(categories) <= MAX_LOW_CARDINALITY:
                    continue
                if pairable[column].z_score > _MIN_CATEGORY_Z_SCORE:
                    fitted.append(pairable[column])
                elif self._is_uninformative(column, len(categories)):
                    uninformative.add(column)
        if screens_interactions:
            fitted += self._fit_pairs(pairable)
        return fitted, uninformative

    def cross_fit(self, transform: Transform) -> FloatArray:
        """Return the training rows' features for an earlier fit's `transform`, without their own targets."""
        refitted = None
        if isinstance(transform, TargetEncoding):
            has_count = transform.output_count > len(self._standardized_targets)
            refitted = self._encode_targets(
                transform.columns, transform.radix, self._standardized_targets, has_count
            )
        elif isinstance(transform, TextScores):
            refitted = next(self._fit_text(transform.columns[0]), None)
        if refitted is None or refitted.transform.output_count != transform.output_count:
            return derive_features([transform], self.matrix[self.row_indices])
        return refitted.training_features

    @cached_property
    def _weights(self) -> FloatArray:
        weights = self.sample_weight
        return np.ones(self.row_indices.size) if weights is None else weights / weights.mean()

    @cached_property
    def _folds(self) -> IndexArray:
        group_ids = self.get_group_ids()
        return np.random.default_rng(0).permutation(group_ids.max() + 1)[group_ids] % _FOLD_COUNT

    @cached_property
    def _standardized_targets(self) -> FloatArray:
        """The targets with the most variance, of shape (outputs, training rows)."""
        targets = self.get_targets()
        exponents = np.frexp(np.abs(targets).max(axis=0))[1]
        targets = np.ldexp(targets, -exponents)  # Exact, and keeps the squares from overflow and underflow.
        centered = targets - np.average(targets, axis=0, weights=self._weights)
        deviations = np.sqrt(np.average(centered**2, axis=0, weights=self._weights))
        order = np.argsort(-np.ldexp(deviations, exponents), kind="stable")
        selected = np.sort(order[:_MAX_ENCODED_TARGET_COUNT])
        return np.ascontiguousarray((centered * invert_scale(deviations))[:, selected].T)

    @cached_property
    def _ranked_targets(self) -> FloatArray:
        """The standardized ranks of the skewed targets, of shape (skewed outputs, training rows).

        A few extreme rows dominate a least-squares fit to such a target, but not a fit to its ranks.
        """
        ranked = []
        for target in self._standardized_targets:
            skewness = np.average(target * target * target, weights=self._weights)
            if abs(skewness) > _MIN_RANKED_SKEWNESS and np.any(
                (target > target.min()) & (target < target.max())
            ):
                codes = np.unique(target, return_inverse=True)[1]
                totals = np.bincount(codes, self._weights)
                ranks = (np.cumsum(totals) - totals / 2)[codes] / totals.sum() - 0.5
                ranked.append(ranks / np.sqrt(np.average(ranks * ranks, weights=self._weights)))
        return np.reshape(ranked, (len(ranked), self.row_indices.size))

    def _is_uninformative(self, column: int, category_count: int) -> bool:
        """Return whether to ignore a `column` whose target encoding failed the screening.

        Frequent categories cost little variance, and may interact with other columns without a main effect.
        """
        if self.row_indices.size >= _MIN_ROWS_PER_KEPT_CATEGORY * category_count:
            return False
        return (
            not len(self._ranked_targets)
            or self._encode_targets((column,), 0.0, self._ranked_targets).z_score <= _MIN_CATEGORY_Z_SCORE
        )

    def _get_column(self, column: int) -> FloatArray:
        return np.asarray(self.matrix[:, column][self.row_indices], np.float64)

    def _compute_z_score(self, feature: FloatArray, target: FloatArray) -> float:
        """Uneven weights reduce the effective sample size, so the unweighted z-score counts too."""
        z_score = _compute_correlation_z_score(feature, target, self._weights)
        if self.sample_weight is None:
            return z_score
        return max(z_score, _compute_correlation_z_score(feature, target, np.ones(target.size)))

    def _encode_targets(
        self, columns: tuple[int, ...], radix: float, targets: FloatArray, with_count: bool = True
    ) -> FittedTransform:
        """Return the smoothed mean of each of `targets` by key and, `with_count`, the key's log count."""
        row_keys = compute_keys([self._get_column(column) for column in columns], radix)
        keys, codes = np.unique(row_keys, return_inverse=True)
        has_missing = bool(np.isnan(keys[-1]))
        cells = codes * _FOLD_COUNT + self._folds

        def sum_by_key(values: FloatArray) -> tuple[FloatArray, FloatArray]:
            totals = np.bincount(codes, values)
            return totals, totals[codes] - np.bincount(cells, values)[cells]

        counts, other_counts = sum_by_key(self._weights)
        table = []
        features = []
        for target in targets:
            sums, other_sums = sum_by_key(self._weights * target)
            table.append(sums / (counts + _SMOOTHING))
            features.append(other_sums / (other_counts + _SMOOTHING))
        z_score = max(map(self._compute_z_score, features, targets, strict=True))
        if with_count:
            table.append(np.log1p(counts))
            features.append(np.log1p(np.maximum(other_counts, 0.0) * _FOLD_COUNT / (_FOLD_COUNT - 1)))
            z_score = max(
                z_score, *(abs(self._compute_z_score(features[-1], target)) - 1 for target in targets)
            )
        key_count = keys.size - has_missing
        values = np.zeros((key_count + 2, len(table)))
        values[np.where(np.isnan(keys), key_count + 1, np.arange(keys.size))] = np.array(table).T
        encoding = TargetEncoding(columns, radix, keys[:key_count], values)
        return FittedTransform(encoding, np.array(features).T, z_score if key_count else -np.inf)

    def _fit_pairs(self, singles: dict[int, FittedTransform]) -> Iterator[FittedTransform]:
        """Yield the encodings of pairs that explain what the encodings of their two columns leave."""
        columns = sorted(singles, key=lambda column: -singles[column].z_score)[:_MAX_PAIRED_COLUMN_COUNT]
        pairs = sorted(combinations(range(len(columns)), 2), key=sum)
        for first, second in pairs[: _MAX_PAIR_ELEMENT_COUNT // self.row_indices.size]:
            pair = (columns[first], columns[second])
            radix = len(self.schema.categories[pair[1]] or ()) + 1.0  # An unseen category has the code -1.
            fitted = self._encode_targets(pair, radix, self._standardized_targets)
            for index, target in enumerate(self._standardized_targets):
                known = np.array([singles[column].training_features[:, index] for column in pair])
                residuals = target - np.linalg.lstsq(known @ known.T, known @ target)[0] @ known
                if self._compute_z_score(fitted.training_features[:, index], residuals) > _MIN_PAIR_Z_SCORE:
                    yield fitted
                    break

    def _fit_repeated_numbers(self, column: int) -> Iterator[FittedTransform]:
        """Yield an encoding of a number's exact value if that explains what a line in each bin leaves."""
        sample = self.matrix[:, column][self.row_indices[:_MAX_SCREENED_ROW_COUNT]]
        distinct, counts = np.unique(np.asarray(sample[sample == sample], np.float64), return_counts=True)
        if not MAX_LOW_CARDINALITY < distinct.size <= sample.size / _MIN_NUMBER_REPEATS:
            return
        values = self._get_column(column)
        bins, fractions = locate_in_bins(values, choose_bin_edges(distinct, counts, MAX_LOW_CARDINALITY))
        bins = np.where(np.isnan(values), MAX_LOW_CARDINALITY, bins)

        def average_by_bin(values: FloatArray) -> FloatArray:
            return (
                np.bincount(bins, self._weights * values) * invert_scale(np.bincount(bins, self._weights))
            )[bins]

        fractions = np.nan_to_num(fractions)
        fractions -= average_by_bin(fractions)
        slopes = fractions / (average_by_bin(fractions * fractions) + 1e-9)
        residuals = [
            y - average_by_bin(y) - slopes * average_by_bin(fractions * y) for y in self._standardized_targets
        ]
        fitted = self._encode_targets((column,), 0.0, np.array(residuals), with_count=False)
        if fitted.z_score > _MIN_NUMBER_Z_SCORE:
            assert isinstance(fitted.transform, TargetEncoding)
            yield fitted._replace(transform=_add_float32_keys(fitted.transform))

    def _fit_calendar(self, column: int) -> Iterator[FittedTransform]:
        """Yield the calendar fields that vary, and whose cycle the training rows span."""
        seconds = self._get_column(column)
        span = (np.fmax.reduce(seconds) - np.fmin.reduce(seconds)) / 86_400
        features = derive_features([CalendarFeatures((0,), CALENDAR_FIELDS)], seconds[:, None])
        is_used = np.fmax.reduce(features) > np.fmin.reduce(features)
        is_used &= span >= np.array([_MIN_CALENDAR_SPANS[field] for field in CALENDAR_FIELDS])
        if is_used.any():
            fields = tuple(np.array(CALENDAR_FIELDS)[is_used].tolist())
            yield FittedTransform(CalendarFeatures((column,), fields), features[:, is_used])

    def _fit_text(self, column: int) -> Iterator[FittedTransform]:
        """Yield the ridge regression of each target, and of skewed ones' ranks, on the TF-IDF vectors.

        Nothing is yielded if the scores predict none of them.
        """
        from sklearn.linear_model import ridge_regression

        assert isinstance(self.matrix, TextMatrix)
        counts = self.matrix.get_term_counts(column, self._get_column(column))
        buckets, frequencies = np.unique(counts.indices.astype(np.int64), return_counts=True)
        kept = np.sort(np.argsort(-frequencies, kind="stable")[:_MAX_VOCABULARY_SIZE])
        kept = kept[frequencies[kept] >= _MIN_DOCUMENT_FREQUENCY]
        folds = self._folds % _TEXT_FOLD_COUNT
        if not kept.size or not np.ptp(folds):
            return
        idf = 1 + np.log((1 + counts.shape[0]) / (1 + frequencies[kept]))
        vectors = compute_tf_idf(counts, buckets[kept], idf)
        roots = np.sqrt(self._weights)[:, None]
        weighted = vectors.multiply(roots).tocsr()
        targets = np.vstack([self._standardized_targets, self._ranked_targets]).T
        features = np.zeros(targets.shape)
        solutions = []
        for fold in np.unique(folds):
            is_training = folds != fold
            solution = ridge_regression(
                weighted[is_training],
                (roots * targets)[is_training],
                _TEXT_RIDGE_ALPHA,
                solver="sparse_cg",
                tol=1e-2,
            )
            solutions.append(solution.reshape(targets.shape[1], -1).T)
            features[~is_training] = vectors[~is_training] @ solutions[-1]
        if max(map(self._compute_z_score, features.T, targets.T, strict=True)) > _MIN_CATEGORY_Z_SCORE:
            yield FittedTransform(
                TextScores((column,), buckets[kept], idf, np.mean(solutions, axis=0)), features
            )
