"""One column of `X`: infer its type and categories, and convert it to numbers or category codes."""

import contextlib
import itertools
import os
import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Sequence
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from boundnet.preprocessing.categories import CategoryMatcher, UnseenCategories, format_category, is_missing
from boundnet.preprocessing.containers import Container
from boundnet.preprocessing.missing_values import NUMERIC_NA_VALUES
from boundnet.preprocessing.scalars import (
    convert_scalar,
    convert_to_seconds,
    infer_scalar_type,
    is_missing_number,
)
from boundnet.preprocessing.schema import MAX_LOW_CARDINALITY, UNSEEN, ColumnType
from boundnet.preprocessing.text import count_terms, is_free_text

# The categories of a column that has no value and no numeric dtype: a categorical column needs at least one.
_PLACEHOLDER_CATEGORIES = ("",)
# Warnings are attributed to the first caller outside this directory.
PACKAGE_PREFIXES = (f"{Path(__file__).parents[1]}{os.sep}",)

# A leading zero marks an identifier, not a measurement.
_MEASUREMENT = re.compile(r"\s*[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?\s*")
_ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}($|[T ][0-9])")
_PLAIN_NUMBER_TYPES = frozenset({float, int, bool, str, Decimal, type(None)})
_EXPECTED_VALUES: dict[ColumnType | None, tuple[str, str]] = {
    None: ("numbers or times", ""),
    "number": ("numbers", ""),
    "datetime": ("datetimes", ' Pass datetimes, or ISO 8601 strings such as "2024-01-31 18:00".'),
    "duration": ("durations", ' Pass timedeltas, or strings with a unit such as "90 min".'),
    "time": ("times of day", ' Pass datetime.time values, or strings such as "18:00".'),
}


class InputColumn:
    """The column at `index` of a container. `name` identifies it in messages."""

    def __init__(self, container: Container, index: int, name: str) -> None:
        self._source: Any = container[:, index]
        self._is_array = isinstance(container, np.ndarray)
        self._dtype: Any = self._source.dtype
        self._name = name

    def infer_type(self, is_categorical: bool = False) -> tuple[ColumnType, tuple[str, ...] | None]:
        """Return the column's type, and its sorted categories or None if it is numeric."""
        if not is_categorical and (typed := self._typed_numbers) is not None:
            return "empty" if np.isnan(typed[1]).all() else typed[0], None
        values = self._factorized[0]
        categories = tuple(sorted({text for text in map(format_category, values) if text is not None}))
        if not categories:
            return "empty", _PLACEHOLDER_CATEGORIES
        if (
            is_categorical
            or self._has_dtype(nw.Categorical, nw.Enum)
            or NUMERIC_NA_VALUES.issuperset(categories)
        ):
            return "category", categories
        if not self._has_dtype(nw.String):
            non_strings = (value for value in values if not (isinstance(value, str) or is_missing(value)))
            column_type = infer_scalar_type(next(non_strings, 0))
            with contextlib.suppress(ValueError):
                self.convert_to_numbers(column_type)
                return column_type, None
        if is_free_text(categories, len(self._objects)):
            return "text", None
        if len(categories) > MAX_LOW_CARDINALITY and all(
            map(_ISO_DATE.match, set(categories) - NUMERIC_NA_VALUES)
        ):
            with contextlib.suppress(ValueError):
                self.convert_to_numbers("datetime")
                return "datetime", None
        return ("number", None) if self._are_measurements(categories) else ("category", categories)

    def convert_to_documents(self) -> tuple[NDArray[np.float64], Any]:
        """Return each row's index among the sorted distinct texts, or NaN; and their sparse term counts."""
        values, value_indices = self._factorized
        texts = list(map(format_category, values))
        distinct = sorted({text for text in texts if text is not None})
        indices = {text: index for index, text in enumerate(distinct)}
        documents = np.array([np.nan if text is None else indices[text] for text in texts], np.float64)
        return documents[value_indices], count_terms(distinct)

    def convert_to_numbers(self, column_type: ColumnType | None) -> NDArray[Any]:
        """Return the values as numbers or seconds, of shape (rows,). A `column_type` of None accepts any."""
        if (typed := self._typed_numbers) is not None:
            actual_type, numbers = typed
            if column_type not in (None, actual_type) and not (missing := np.isnan(numbers)).all():
                raise self._make_type_error(column_type, int(missing.argmin()))
            return numbers
        if column_type in (None, "number") and _PLAIN_NUMBER_TYPES.issuperset(map(type, self._objects)):
            try:  # Faster than contextlib.suppress, which matters for one row.
                return np.fromiter(self._objects, np.float64, len(self._objects))
            except ValueError, OverflowError:
                pass
        values, value_indices = self._factorized
        numbers = np.empty(len(values))
        for value_index, value in enumerate(values):
            try:
                numbers[value_index] = convert_scalar(value, column_type)
            except ValueError, TypeError, OverflowError:
                raise self._make_type_error(
                    column_type, int(np.argmax(value_indices == value_index))
                ) from None
        return numbers[value_indices]

    def convert_to_codes(
        self, matcher: CategoryMatcher, reject_ambiguous_numbers: bool = False
    ) -> tuple[NDArray[np.float64], UnseenCategories | None]:
        """Return each row's category index, `UNSEEN` or NaN; and the unseen categories, if there are any.

        With `reject_ambiguous_numbers`, 1 in a numeric dtype is `UNSEEN` if "1" and "01" are categories.
        """
        try:  # The common case: every value is exactly a training category.
            exact_codes = map(matcher.exact_indices.__getitem__, self._objects)
            return np.fromiter(exact_codes, np.float64, len(self._objects)), None
        except KeyError, TypeError:
            values, value_indices = self._factorized
        may_be_ambiguous = reject_ambiguous_numbers and self._has_numeric_dtype()
        value_codes: list[float] = []
        unseen_texts: dict[str, None] = {}
        for value in values:
            is_ambiguous = may_be_ambiguous and matcher.has_several_spellings(value)
            if not is_ambiguous and (category_index := matcher.find_index(value)) is not None:
                value_codes.append(category_index)
            elif (text := format_category(value)) is None:
                value_codes.append(np.nan)
            else:
                value_codes.append(UNSEEN)
                unseen_texts[text] = None
        codes = np.array(value_codes, np.float64)[value_indices]
        if not unseen_texts:
            return codes, None
        return codes, UnseenCategories(self._name, tuple(unseen_texts), int(np.sum(codes == UNSEEN)))

    def _has_numeric_dtype(self) -> bool:
        """Return whether the dtype holds only numbers or booleans."""
        if self._is_array:
            return self._dtype.kind in "biuf"
        return self._dtype.is_numeric() or self._has_dtype(nw.Boolean)

    def _has_dtype(self, *dtypes: Any) -> bool:
        """Return whether the column is a DataFrame's, with one of these Narwhals dtypes."""
        return not self._is_array and isinstance(self._dtype, dtypes)

    @cached_property
    def _typed_numbers(self) -> tuple[ColumnType, NDArray[Any]] | None:
        """The type and the numbers or seconds, if the dtype converts as a whole; else None."""
        source = self._source
        if self._is_array:
            array = source
        elif self._has_dtype(nw.Int128, nw.UInt128):
            array = source.cast(nw.Float64).to_numpy()
        elif self._has_numeric_dtype() or self._has_dtype(nw.Duration):
            array = source.to_numpy()
        elif self._has_dtype(nw.Date, nw.Datetime):
            return "datetime", np.asarray(source.dt.timestamp("ms").to_numpy(), np.float64) / 1000
        elif _get_dtype_name(source) == "PeriodDtype":
            array = source.to_native().dt.start_time.to_numpy()
        else:
            return None
        if array.dtype.kind in "mM":
            return "datetime" if array.dtype.kind == "M" else "duration", convert_to_seconds(array)
        return ("number", array) if array.dtype.kind in "biuf" else None

    @cached_property
    def _objects(self) -> list[Any]:
        """The values as Python objects. float32 and datetime64 stay NumPy scalars, to keep their type."""
        source = self._source
        if self._is_array:
            return list(source) if self._dtype.kind in "mM" or self._dtype == np.float32 else source.tolist()
        if self._has_dtype(nw.Float32):
            return list(source.to_numpy())
        if self._has_dtype(nw.Categorical, nw.Enum) and _get_dtype_name(source) == "CategoricalDtype":
            # With a missing value, pandas' own conversion turns Interval(0, 5) into Interval(0.0, 5.0).
            categorical = source.to_native().array
            codes = np.unique(categorical.codes[categorical.codes >= 0])
            values = np.full(len(categorical.categories) + 1, None)  # The code -1 selects the last None.
            values[codes] = np.fromiter(categorical.categories.take(codes), object, codes.size)
            return values[categorical.codes].tolist()
        return source.to_list()

    @cached_property
    def _factorized(self) -> tuple[list[Any], NDArray[np.intp]]:
        """The distinct values in order of first occurrence, and each row's index among them."""
        objects = self._objects
        try:
            indices, value_indices = _factorize(objects, len(objects))
        except TypeError:
            raise ValueError(
                f'Column "{self._name}" holds lists or other containers. Give each row one value.'
            ) from None
        values = list(indices)
        if 0 in indices or 1 in indices:  # True and 1 are one dict key, but two categories.
            indices, value_indices = _factorize(zip(map(type, objects), objects, strict=True), len(objects))
            values = [value for _, value in indices]
        if any(issubclass(kind, complex | np.complexfloating) for kind in set(map(type, values))):
            raise ValueError(
                f'Complex data not supported in column "{self._name}". Pass the real and imaginary parts '
                "as two columns."
            )
        return values, value_indices

    def _make_type_error(self, column_type: ColumnType | None, row_index: int) -> ValueError:
        expected, remedy = _EXPECTED_VALUES[column_type]
        return ValueError(
            f'Column "{self._name}" held {expected} in training, but row {row_index} holds '
            f"{self._objects[row_index]!r}.{remedy}"
        )

    def _are_measurements(self, texts: Sequence[str]) -> bool:
        """Return whether strings are many distinct numbers, with decimal points or missing-value markers."""
        if len(texts) <= MAX_LOW_CARDINALITY:
            return False
        non_numbers = [text for text in texts if not _MEASUREMENT.fullmatch(text)]
        words = [text for text in non_numbers if not is_missing_number(text)]
        if words and len(words) < len(texts) / 10 and not any(word[0] == "0" for word in words):
            warnings.warn(
                f'Column "{self._name}" is nearly all numbers but also holds {words[0]!r}, so it is treated '
                "as categorical. Correct such values if it is a measurement, or give it a categorical dtype.",
                skip_file_prefixes=PACKAGE_PREFIXES,
            )
        return not words and (bool(non_numbers) or any("." in text for text in texts))


def _get_dtype_name(series: nw.Series[Any]) -> str:
    """Return the class name of the native dtype, which identifies pandas' dtypes without importing pandas."""
    return type(getattr(series.to_native(), "dtype", None)).__name__


def _factorize(keys: Iterable[Any], row_count: int) -> tuple[dict[Any, int], NDArray[np.intp]]:
    """Number the distinct keys in order of first occurrence; return that mapping and each row's number."""
    indices: dict[Any, int] = defaultdict(itertools.count().__next__)
    return indices, np.fromiter(map(indices.__getitem__, keys), np.intp, row_count)
