"""Features that are computed from a matrix's columns and appended to it, before scaling and binning.

Each transform states its formula once, in `Operations`. Prediction runs it on NumPy arrays, and each export
on objects that emit code. The model file stores its dataclass fields.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from boundnet._common.arrays import FloatArray
from boundnet.preprocessing.text import TextMatrix, score_documents

CALENDAR_FIELDS = ("month", "day", "weekday", "hour")
_SECONDS_PER_DAY = 86_400.0


class Operations(Protocol):
    """What a formula may use besides `+`, `-`, `*` and `/`.

    A value is one float64 for each row; NaN propagates.
    """

    def floor(self, value: Any) -> Any: ...

    def look_up(self, key: Any, keys: FloatArray, values: FloatArray) -> Sequence[Any]:
        """Return each column of the row of `values` for `key`.

        Its last two rows are for other keys and NaN.
        """

    def score_text(self, document: Any, transform: TextScores) -> Sequence[Any]:
        """Return each score of the text column's values."""


class Transform(Protocol):
    @property
    def columns(self) -> tuple[int, ...]:
        """The columns that it reads."""

    @property
    def output_count(self) -> int: ...

    def compute(self, operations: Operations, *values: Any) -> Sequence[Any]:
        """Return the derived features, given one value for each of `columns`."""


@dataclass(frozen=True, eq=False)
class CalendarFeatures:
    """Some of `CALENDAR_FIELDS` of a datetime in seconds since 1970.

    Monday is 0, and hours have a fraction.
    """

    columns: tuple[int]
    fields: tuple[str, ...]

    @property
    def output_count(self) -> int:
        return len(self.fields)

    def compute(self, operations: Operations, *values: Any) -> Sequence[Any]:
        floor = operations.floor
        days = floor(values[0] / _SECONDS_PER_DAY)
        # Count from 1 March of the year 0, so that leap days end the cycles of 400, 100 and 4 years.
        quarter_days = (days + 719_468.0) * 4.0 + 3.0
        day_of_century = floor((quarter_days - floor(quarter_days / 146_097.0) * 146_097.0) / 4.0)
        quarter_days = day_of_century * 4.0 + 3.0
        day_of_year = floor((quarter_days - floor(quarter_days / 1461.0) * 1461.0) / 4.0)
        month_from_march = floor((day_of_year * 5.0 + 2.0) / 153.0)
        features = {
            "month": month_from_march + 3.0 - floor(month_from_march / 10.0) * 12.0,
            "day": day_of_year + 1.0 - floor((month_from_march * 153.0 + 2.0) / 5.0),
            "weekday": days + 3.0 - floor((days + 3.0) / 7.0) * 7.0,
            "hour": (values[0] - days * _SECONDS_PER_DAY) / 3600.0,
        }
        return [features[field] for field in self.fields]


@dataclass(frozen=True, eq=False)
class TargetEncoding:
    """Statistics of the training rows with the same value in one column, or the same pair of categories."""

    columns: tuple[int, ...]
    radix: float  # A pair's key is `first * radix + second`.
    keys: FloatArray  # Sorted.
    values: FloatArray  # Of shape (keys + 2, outputs).

    @property
    def output_count(self) -> int:
        return self.values.shape[1]

    def compute(self, operations: Operations, *values: Any) -> Sequence[Any]:
        return operations.look_up(compute_keys(values, self.radix), self.keys, self.values)


def compute_keys(values: Sequence[Any], radix: float) -> Any:
    return values[0] if len(values) == 1 else values[0] * radix + values[1]


@dataclass(frozen=True, eq=False)
class TextScores:
    """Linear scores of the TF-IDF vector of a text column's hashed words and word pairs."""

    columns: tuple[int]
    buckets: NDArray[np.int64]  # The sorted hash buckets of the vocabulary.
    idf: FloatArray
    coefficients: FloatArray  # Of shape (buckets, outputs).

    @property
    def output_count(self) -> int:
        return self.coefficients.shape[1]

    def compute(self, operations: Operations, *values: Any) -> Sequence[Any]:
        return operations.score_text(values[0], self)


class _ArrayOperations:
    def __init__(self, matrix: NDArray[Any]) -> None:
        self._matrix = matrix

    def floor(self, value: FloatArray) -> FloatArray:
        return np.floor(value)

    def look_up(self, key: FloatArray, keys: FloatArray, values: FloatArray) -> Any:
        rows = keys.searchsorted(key)
        rows[keys.take(rows, mode="clip") != key] = keys.size
        rows[np.isnan(key)] = keys.size + 1
        return values[rows].T

    def score_text(self, document: FloatArray, transform: TextScores) -> Any:
        assert isinstance(self._matrix, TextMatrix)
        counts = self._matrix.get_term_counts(transform.columns[0], document)
        return score_documents(counts, transform.buckets, transform.idf, transform.coefficients).T


def derive_features(transforms: Sequence[Transform], matrix: NDArray[Any]) -> FloatArray:
    """Return the features of `transforms` for `matrix`, of shape (rows, features)."""
    operations = _ArrayOperations(matrix)
    features = [
        feature
        for transform in transforms
        for feature in transform.compute(
            operations, *(np.array(matrix[:, i], np.float64) for i in transform.columns)
        )
    ]
    return np.array(features).reshape(len(features), len(matrix)).T


def list_source_columns(transforms: Sequence[Transform], column_count: int) -> list[tuple[int, ...]]:
    """Return, for each original and then each derived column, the original columns that it depends on."""
    derived = [transform.columns for transform in transforms for _ in range(transform.output_count)]
    return [(column,) for column in range(column_count)] + derived
