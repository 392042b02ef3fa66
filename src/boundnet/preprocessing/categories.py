"""The identity of a category: its stored text, and the other spellings that match it."""

import datetime
import re
import unicodedata
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np

_NUMBER_PATTERN = r"[-+]?(?:(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[-+]?[0-9]{1,4})?|inf)"
_NUMBER = re.compile(_NUMBER_PATTERN)
_INTERVAL = re.compile(rf"([(\[])({_NUMBER_PATTERN}), ?({_NUMBER_PATTERN})([)\]])")
_ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_BOOLEANS = {"false": Decimal(0), "true": Decimal(1)}
_FLOAT32_MAX = float(np.finfo(np.float32).max)
_MAX_LISTED_CATEGORIES = 5


class UnseenCategoryWarning(UserWarning):
    """A column of `X` contains values that match no training category."""


@dataclass(frozen=True)
class UnseenCategories:
    """The values of one column that match no training category."""

    column_name: str
    categories: tuple[str, ...]  # Distinct, in order of first occurrence.
    row_count: int

    def __str__(self) -> str:
        listed = ", ".join(f'"{category}"' for category in self.categories[:_MAX_LISTED_CATEGORIES])
        if len(self.categories) > _MAX_LISTED_CATEGORIES:
            listed += f" and {len(self.categories) - _MAX_LISTED_CATEGORIES:,} more"
        rows = "1 row" if self.row_count == 1 else f"{self.row_count:,} rows"
        return (
            f'Column "{self.column_name}" has categories that were not seen in training, in {rows}: {listed}.'
        )


def is_missing(value: Any) -> bool:
    """Return whether a scalar is None, NaN, NaT or pandas' NA."""
    return value is None or type(value).__name__ in ("NAType", "NaTType") or bool(value != value)


def format_category(value: Any) -> str | None:
    """Return the text that is stored for `value`, the same for 1, 1.0 and "1", or None if it is missing."""
    if isinstance(value, str):
        return str.__str__(value)  # A subclass, such as np.str_ or a StrEnum, becomes a plain string.
    if is_missing(value):
        return None
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    if isinstance(value, np.floating):  # Its `str` depends on NumPy's print options.
        return repr(float(np.format_float_scientific(value)))
    return str(value)


def normalize_text(text: str) -> str:
    """Return `text` in Unicode NFC, with no-break spaces as spaces and no surrounding whitespace."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").strip()


def fold_text(text: str) -> str:
    """Return `normalize_text(text)` case-folded, with each run of whitespace as one space."""
    return " ".join(normalize_text(text).casefold().split())


def _parse_literal(text: str) -> Hashable | None:
    """Return the exact number, boolean (as 0 or 1), interval or ISO 8601 time in `text`, or None."""
    text = fold_text(text)
    if _NUMBER.fullmatch(text):
        return Decimal(text)
    if interval := _INTERVAL.fullmatch(text):
        return interval[1], Decimal(interval[2]), Decimal(interval[3]), interval[4]
    if _ISO_DATE.match(text):
        try:
            return datetime.datetime.fromisoformat(text.upper())
        except ValueError:
            return None
    return _BOOLEANS.get(text)


def _round_to_float32(text: str) -> float | None:
    """Return the number in `text` rounded to float32, or None if it is no number within that range."""
    if not _NUMBER.fullmatch(text) or abs(float(text)) > _FLOAT32_MAX:
        return None
    return float(np.float32(text))


def _is_widened_float32(text: str) -> bool:
    """Return whether `text` is a non-integer that float32 holds exactly, such as 0.10000000149011612."""
    rounded = _round_to_float32(text)
    return rounded is not None and rounded == float(text) and not rounded.is_integer()


class CategoryMatcher:
    """Finds the training category that a value denotes.

    The comparisons are, in order: exact text; `normalize_text`; `fold_text`; the parsed number, boolean,
    interval or time; the number in float32, if either side was a float32. The first comparison that any
    category passes decides, and the value is unmatched if several categories pass it.

    Parameters
    ----------
    categories : sequence of str
        The distinct training categories, as `format_category` returns them.
    """

    def __init__(self, categories: Sequence[str]) -> None:
        self.categories = categories
        self.exact_indices = {category: index for index, category in enumerate(categories)}
        self._indices_by_key_function: dict[Callable[[str], Any], dict[Hashable, list[int]]] = {}

    def find_index(self, value: Any) -> int | None:
        """Return the index in `categories` that `value` matches, or None if it is missing or unmatched."""
        text = format_category(value)
        if text is None:
            return None
        if (index := self.exact_indices.get(text)) is not None:
            return index
        for key_function in (normalize_text, fold_text, _parse_literal):
            if candidates := self._find_candidates(key_function, text):
                return candidates[0] if len(candidates) == 1 else None
        candidates = self._find_candidates(_round_to_float32, text)
        if candidates and not (isinstance(value, np.float32) or _is_widened_float32(text)):
            candidates = [index for index in candidates if _is_widened_float32(self.categories[index])]
        return candidates[0] if len(candidates) == 1 else None

    def has_several_spellings(self, number: Any) -> bool:
        """Return whether several categories parse to `number`, as "1" and "01" do."""
        return len(self._find_candidates(_parse_literal, format_category(number) or "")) > 1

    def _find_candidates(self, key_function: Callable[[str], Any], text: str) -> list[int]:
        """Return the indices of the categories whose key equals that of `text`. A key of None equals none."""
        key = key_function(text)
        if key is None:
            return []
        if key_function not in self._indices_by_key_function:
            indices: dict[Hashable, list[int]] = {}
            for index, category in enumerate(self.categories):
                indices.setdefault(key_function(category), []).append(index)
            self._indices_by_key_function[key_function] = indices
        return self._indices_by_key_function[key_function].get(key, [])
