"""Classify the first and last rows of a file: preamble, header, units, data, totals and footnotes."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import compress, pairwise, takewhile
from statistics import median_high

from boundnet.files.tables import cells as patterns
from boundnet.files.tables.cells import CellType, infer_cell_type, is_suffixed_number
from boundnet.files.tables.names import normalize_name

_VALUE_TYPES = (CellType.NUMBER, CellType.TIME)
_ABSENT_TYPES = (CellType.EMPTY, CellType.MISSING)
_HORIZONTAL_RULE = re.compile(r"(?=.*[-=_]{2})[-=+:_ ]{3,}")
_UNIT = re.compile(
    rf"[(\[].*[)\]]|-|\S{{0,5}}[%°/µ²³]\S{{0,5}}|{patterns.CURRENCY}|{patterns.UNIT}|[msghKCFVAWNJ]|[khMG]?Pa"
    r"|m[VA]|(?i:units?|pcs|min|sec|deg.*|volts?|m?bar|psi|rpm|pp[mb]|years?|days?|hours?)"
)
_TOTAL = re.compile(rf"{patterns.TOTAL_WORD}\b[ :]*(?:\(.*)?")
_STATISTIC = re.compile(r"(?:average|avg|mean|median|(?:min|max)(?:imum)?|count|std|sd|mittelwert|all)[ .:]*")
_FOOTNOTE = re.compile(r"[*#(©`]|(?:sources?|notes?|quelle|end of|generated|exported)\b|\S+(?: +\S+){4}|.*: ")


@dataclass(frozen=True)
class TypedRow:
    """A non-empty row, with the inferred type of each cell."""

    index: int
    cells: list[str]
    types: list[CellType]
    follows_empty_row: bool

    @property
    def filled_count(self) -> int:
        """The number of non-empty cells."""
        return len(self.cells) - self.cells.count("")

    @property
    def first_value(self) -> str:
        """The first non-empty cell."""
        return next(filter(None, self.cells))

    @property
    def is_all_text(self) -> bool:
        """Whether every non-empty cell is text."""
        return set(self.types) <= {CellType.TEXT, CellType.EMPTY}

    @property
    def has_total_label(self) -> bool:
        """Whether the row starts with a label such as "Total" or "Average"."""
        label = normalize_name(self.first_value)
        return bool(_TOTAL.fullmatch(label) or _STATISTIC.fullmatch(label))


def infer_row_types(rows: list[list[str]], start: int) -> list[TypedRow]:
    """Infer the cell types of consecutive `rows`, the first of which has index `start`. Omit empty rows."""
    typed_rows = [
        TypedRow(
            start + offset, cells, list(map(infer_cell_type, cells)), offset > 0 and not any(rows[offset - 1])
        )
        for offset, cells in enumerate(rows)
        if any(cells)
    ]
    # One "10k" in a column may be its name, but several are its values.
    for index in range(len(rows[0]) if rows else 0):
        text_rows = [row for row in typed_rows if row.types[index] is CellType.TEXT]
        suffixed_rows = [row for row in text_rows if is_suffixed_number(row.cells[index])]
        for row in suffixed_rows if len(suffixed_rows) > 1 else ():
            row.types[index] = CellType.NUMBER
    return typed_rows


class ColumnProfile:
    """The typical width and column types of a data row, estimated from the first rows of a file."""

    def __init__(self, head: list[TypedRow]) -> None:
        max_filled_count = max(row.filled_count for row in head)
        rows = [row for row in head if not _is_comment_or_rule(row)] or head
        wide_rows = [row for row in rows if row.filled_count > min(2, max_filled_count - 1)]
        self._rows = wide_rows if len(wide_rows) > 1 and len(wide_rows) * 4 > len(rows) else rows
        self._cell_counts = list(map(Counter, zip(*(row.cells for row in self._rows), strict=True)))
        self.sample = self._rows[len(self._rows) // 2 :]
        self.filled_count = median_high(row.filled_count for row in self.sample)
        self.types = list(map(_find_modal_type, zip(*(row.types for row in self.sample), strict=True)))
        # The indices of the columns of numbers or times.
        self.value_indices = [index for index, dtype in enumerate(self.types) if dtype in _VALUE_TYPES]

    def is_full_width(self, row: TypedRow) -> bool:
        """Distinguish a row of the table from a title or a "key, value" line."""
        # The empty name of an index column counts as a cell.
        filled_count = row.filled_count + (not row.cells[0] and self.types[0] is not CellType.EMPTY)
        return filled_count >= self.filled_count or filled_count > max(2, self.filled_count / 2)

    def count_matches(self, row: TypedRow) -> int:
        """Count the numbers and times of `row` that are in columns of their type."""
        return sum(row.types[index] is self.types[index] for index in self.value_indices)

    def is_header(self, row: TypedRow) -> bool:
        """Return whether `row` holds column names rather than data."""
        duplicate_count = sum(other.cells == row.cells for other in self._rows)
        counts = [self._cell_counts[index][cell] for index, cell in enumerate(row.cells)]
        recurs = [count > max(duplicate_count, 1) for count in counts]
        mismatch_count = sum(
            row.types[index] not in (self.types[index], *_ABSENT_TYPES) and not recurs[index]
            for index in self.value_indices
        )
        match_count = self.count_matches(row)
        if mismatch_count > 1 and mismatch_count >= match_count:
            return True
        if match_count > mismatch_count:
            return self._has_numeric_names(row, mismatch_count)
        # The types are inconclusive, so test whether the row's strings recur as categories.
        are_categories = [
            recurs[index]
            for index, counts in enumerate(self._cell_counts)
            if self.types[index] is CellType.TEXT and row.cells[index]
            if any(count > duplicate_count for cell, count in counts.items() if cell)
        ]
        category_count = sum(are_categories)
        if category_count + match_count > mismatch_count and 2 * category_count >= len(are_categories) > 0:
            return False
        return mismatch_count > 0 or not self.value_indices

    def _has_numeric_names(self, row: TypedRow, mismatch_count: int) -> bool:
        """Recognize names that are a monotonic sequence of numbers: 0, 1, 2, or years, or wavelengths."""
        numbers = _parse_row_numbers(row)
        others = [_parse_row_numbers(other) for other in self.sample[-20:] if other is not row]
        if not _is_monotonic(numbers) or not others:
            return False
        if all(number % 1 == 0 and 1900 <= number <= 2100 for number in numbers):
            return mismatch_count > 0 or not any(1500 <= other[0] <= 2500 for other in others if other)
        if 2 * sum(map(_is_monotonic, others)) >= len(others):
            return False
        if mismatch_count or len(numbers) >= 10:
            return True
        is_range = numbers[0] in (0, 1) and all(right - left == 1 for left, right in pairwise(numbers))
        has_fractions = any(number % 1 for other in others for number in other)
        return is_range and len(numbers) >= (3 if has_fractions else 5)


def find_header(
    head: list[TypedRow], profile: ColumnProfile, is_required: bool, names: set[str]
) -> TypedRow | None:
    """Return the header among the rows `head`, or None. `names` are the expected normalized names, if any.

    If `is_required`, the file is known to have a header, so weaker evidence is accepted.
    """
    if names:
        best = max(head, key=lambda row: len(names.intersection(map(normalize_name, row.cells))))
        name_count = len(names.intersection(map(normalize_name, best.cells)))
        if name_count and (CellType.TEXT in best.types or name_count == best.filled_count > 2 or is_required):
            return best
    rows = [row for row in _skip_preamble(head, profile) if profile.is_full_width(row)]
    value_count = len(profile.value_indices)
    candidates: list[TypedRow] = []
    for row in takewhile(profile.is_header, rows[: max(1, len(rows) - 1)]):
        candidates.append(row)
        # With only strings, or with numeric names, no type change ends the header: take the first full row.
        if 2 * profile.count_matches(row) >= value_count and row.filled_count >= profile.filled_count:
            break
    if not candidates:
        first = head[0]  # Names for most of the columns are a header too, and longer rows are then an error.
        is_adjacent = len(head) > 1 and head[1].index == first.index + 1
        is_partial = not profile.is_full_width(first) and first.filled_count > max(
            1, 0.6 * profile.filled_count
        )
        if is_adjacent and is_partial and value_count and first.is_all_text:
            return first
        return rows[0] if is_required and rows else None

    def score_candidate(row: TypedRow) -> tuple[int, int, int]:
        # Captions are sparse or repetitive, and a title that is split at its spaces has too many cells.
        distinct = set(compress(row.cells, [dtype is not CellType.EMPTY for dtype in profile.types]))
        return len(distinct - {""}), -profile.count_matches(row), -row.filled_count

    candidates = [row for row in candidates if row is candidates[0] or not _is_unit_row(row)]
    # Ties go to the last row, unless one invalid value could make the first data row resemble a header.
    return max(reversed(candidates) if value_count > 1 else candidates, key=score_candidate)


def find_subheaders(head: list[TypedRow], header: TypedRow, profile: ColumnProfile) -> list[TypedRow]:
    """Return the rows of units, descriptions or dashes between `header` and the data."""

    def is_subheader(row: TypedRow) -> bool:
        if _is_comment_or_rule(row):
            return True
        if not profile.value_indices or profile.count_matches(row):
            return False
        is_dashes = set(row.cells) <= {"-", ""}  # The units of dimensionless columns.
        text_count = sum(row.types[index] is CellType.TEXT for index in profile.value_indices)
        is_description = text_count > max(1, len(profile.value_indices) / 2)
        return (is_dashes or profile.is_header(row)) and (is_description or _is_unit_row(row))

    return list(takewhile(is_subheader, [row for row in head[:-1] if row.index > header.index][:3]))


def find_first_data_row(head: list[TypedRow], profile: ColumnProfile) -> TypedRow:
    """Return the first data row of a table that has no header."""
    rows = _skip_preamble(head, profile) or head
    for row in rows:
        if profile.is_full_width(row) or profile.count_matches(row) == row.filled_count > 1:
            return row
    return rows[0]


def find_footer(
    tail: list[TypedRow], profile: ColumnProfile, categories: set[str], is_strict: bool
) -> list[TypedRow]:
    """Return the totals and footnotes at the end of `tail`.

    A row that starts with one of `categories` is data. If `is_strict`, so is a string in a numeric column.
    """
    last_block = next((row for row in reversed(tail) if row.follows_empty_row), None)
    if last_block and profile.is_full_width(last_block):
        label = normalize_name(last_block.first_value)
        if not (_STATISTIC.fullmatch(label) or _TOTAL.match(label)):
            last_block = None  # The data continues after the empty row.

    def is_footer(row: TypedRow) -> bool:
        label = normalize_name(row.first_value)
        index = row.cells.index(row.first_value)
        is_full_width = profile.is_full_width(row)
        is_detached = last_block is not None and row.index >= last_block.index
        is_mismatch = profile.types[index] in _VALUE_TYPES and row.types[index] is CellType.TEXT
        if _is_comment_or_rule(row) or row.first_value in categories or len(row.cells) == 1:
            return _is_comment_or_rule(row)
        if row.has_total_label:  # A full row may be a company named Total: subtotals.py checks its numbers.
            return is_mismatch or is_detached or bool(_TOTAL.fullmatch(label) and not is_full_width)
        if is_full_width or (profile.types[index] in _VALUE_TYPES and not is_mismatch):
            return False
        is_footnote = row.filled_count == 1 and _FOOTNOTE.match(label) is not None
        return is_detached or is_footnote or (is_mismatch and not (is_strict or profile.count_matches(row)))

    return list(takewhile(is_footer, reversed(tail)))[::-1]


def _skip_preamble(head: list[TypedRow], profile: ColumnProfile) -> list[TypedRow]:
    """Return `head` without comments, rules, and a block of "key, value" lines above the header."""
    start = 0
    for position, row in enumerate(head[:-1]):
        if row.follows_empty_row and profile.is_full_width(row) and profile.is_header(row):
            if any(row.cells == previous.cells for previous in head[:position]):
                break
            start = position
        if row.filled_count > 2 or position > 50 or not profile.value_indices or row.types[0] in _VALUE_TYPES:
            break
    return [row for row in head[start:] if not _is_comment_or_rule(row)]


def _find_modal_type(types: tuple[CellType, ...]) -> CellType:
    modal_type = max((*_VALUE_TYPES, CellType.TEXT), key=types.count)
    return modal_type if modal_type in types else CellType.EMPTY


def _is_comment_or_rule(row: TypedRow) -> bool:
    """Return whether `row` is a comment, a Markdown code fence or a horizontal rule."""
    is_comment = patterns.COMMENT.match(row.first_value) is not None or row.first_value.startswith("```")
    is_rule = all(_HORIZONTAL_RULE.fullmatch(cell) for cell in row.cells if cell)
    return is_rule or (is_comment and row.filled_count == 1 and len(row.cells) > 1)


def _is_unit_row(row: TypedRow) -> bool:
    unit_count = sum(_UNIT.fullmatch(cell[:40]) is not None for cell in row.cells)
    return 2 * unit_count >= max(row.filled_count, min(3, 2 * row.filled_count))


def _parse_row_numbers(row: TypedRow) -> list[float]:
    return [float(cell.replace(",", ".")) for cell in row.cells if patterns.PLAIN_NUMBER.fullmatch(cell)]


def _is_monotonic(numbers: list[float]) -> bool:
    differences = [right - left for left, right in pairwise(numbers)]
    return bool(differences) and (min(differences) > 0 or max(differences) < 0)
