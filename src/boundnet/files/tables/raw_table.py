"""The cells of a file before type inference, the limits on their number, and operations on columns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from boundnet._common.formatting import format_line_numbers, quote_value

MAX_BYTES = 2_000_000_000
MAX_COLUMNS = 100_000
MAX_CELLS = 500_000_000

# Unicode whitespace, and the invisible padding characters that exports and web pages contain.
WHITESPACE = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\0\x1a\u200b\ufeff"


@dataclass(frozen=True)
class MissingValues:
    """The tokens of one column that were read as missing, and the line number of each occurrence."""

    column_name: str
    tokens: tuple[str, ...]
    line_numbers: np.ndarray


@dataclass
class RawTable:
    """Columns of strings, or of numbers where the format declares a numeric type."""

    columns: list[pa.ChunkedArray]
    line_numbers: np.ndarray  # (rows,): where each row starts in the file, from 1.
    line_noun: str = "line"  # The format's term for a line: "line" or "row".
    sep: str | None = None
    row_lengths: np.ndarray | None = None  # (rows,): the cell count of each line of a text file.
    is_stored_number: np.ndarray | None = None  # (rows, columns): the numeric cells of a workbook.
    names: list[str] | None = None  # Declared by the format, or set once the header is found.
    declared_numeric: list[bool] | None = None  # For each column, if the format declares types.
    description: str = ""  # The file format, for the first note.
    has_header: bool = True
    had_empty_columns: bool = False
    notes: list[str] = field(default_factory=list)
    missing_values: list[MissingValues] = field(default_factory=list)
    categories: dict[int, list[str]] = field(default_factory=dict)  # Declared by the format, by column index.
    sample_weight: np.ndarray | None = None  # (rows,), if the format declares weights.
    source_values: list[pa.ChunkedArray | np.ndarray] | None = None  # `columns` before conversion to strings.
    total_lines: list[int] = field(default_factory=list)  # The line numbers of total rows that were kept.
    had_padding: bool = False  # Whether trailing commas were removed from the lines.
    has_formula_escapes: bool = False  # Whether an apostrophe before a formula is an escape character.

    def get_rows(self, start: int, stop: int) -> list[list[str]]:
        """Return the rows from index `start` up to `stop`, as trimmed strings."""
        columns = [column[start:stop].to_pylist() for column in self.columns]
        return [[cell.strip(WHITESPACE) for cell in row] for row in zip(*columns, strict=True)]

    def format_lines(self, row_indices: Sequence[int] | np.ndarray) -> str:
        """Return the location of rows in the file, such as "lines 3 and 4"."""
        return format_line_numbers(self.line_numbers[row_indices], self.line_noun)

    def add_column_note(self, name: str, message: str) -> None:
        """Append a note about the column called `name`."""
        self.notes.append(f"Column {quote_value(name)}: {message}.")

    def select_rows(self, row_mask: np.ndarray) -> RawTable:
        """Return the rows where `row_mask` (rows,) is true. Contiguous rows are not copied."""
        indices = np.flatnonzero(row_mask)
        is_contiguous = len(indices) > 0 and indices[-1] - indices[0] + 1 == len(indices)
        arrow_mask = None if is_contiguous else pa.array(row_mask)

        def filter_array(array: pa.ChunkedArray | np.ndarray) -> pa.ChunkedArray | np.ndarray:
            if is_contiguous:
                return array[indices[0] : indices[-1] + 1]
            return array[row_mask] if isinstance(array, np.ndarray) else array.filter(arrow_mask)

        return replace(
            self,
            columns=list(map(filter_array, self.columns)),
            source_values=self.source_values and list(map(filter_array, self.source_values)),
            sample_weight=None if self.sample_weight is None else self.sample_weight[row_mask],
            line_numbers=self.line_numbers[row_mask],
            row_lengths=None if self.row_lengths is None else self.row_lengths[row_mask],
            is_stored_number=None if self.is_stored_number is None else self.is_stored_number[row_mask],
        )

    def select_columns(self, indices: Sequence[int], names: list[str]) -> RawTable:
        """Return the columns at `indices` under `names`. The format must not declare types."""
        return replace(
            self,
            columns=[self.columns[index] for index in indices],
            source_values=self.source_values and [self.source_values[index] for index in indices],
            names=names,
            had_empty_columns=self.had_empty_columns or len(indices) < len(self.columns),
            is_stored_number=None if self.is_stored_number is None else self.is_stored_number[:, indices],
        )


def check_shape(row_count: int, column_count: int, max_cell_count: int = MAX_CELLS) -> None:
    """Raise ValueError if a table of this shape exceeds MAX_COLUMNS or `max_cell_count`."""
    if column_count > MAX_COLUMNS:
        raise ValueError(f"it has {column_count:,} columns, and the limit is {MAX_COLUMNS:,}. Remove some.")
    if row_count * column_count > max_cell_count:
        raise ValueError(
            f"it spans {row_count:,} rows by {column_count:,} columns, and the limit is {max_cell_count:,} "
            "cells. Remove isolated cells far from the table, or keep a sample of the rows."
        )


def is_string_column(cells: pa.ChunkedArray) -> bool:
    """Return whether `cells` has a string type, rather than a numeric one."""
    return cells.type in (pa.string(), pa.large_string())


def trim_cells(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Remove the leading and trailing whitespace of each cell."""
    return pc.utf8_trim(cells, WHITESPACE)


def to_mask(condition: pa.ChunkedArray) -> np.ndarray:
    """Convert Arrow booleans to a NumPy mask that is false for nulls."""
    return np.array(condition.fill_null(False).to_numpy(zero_copy_only=False), dtype=bool)


def match_cells(cells: pa.ChunkedArray, pattern: str) -> np.ndarray:
    """Return the mask of the `cells` that match the regular expression `pattern` in full."""
    return to_mask(pc.match_substring_regex(cells, f"^(?:{pattern})$"))


def has_pattern(cells: pa.ChunkedArray, pattern: str) -> bool:
    """Return whether the regular expression `pattern` occurs in any of `cells`."""
    return bool(pc.any(pc.match_substring_regex(cells, pattern)).as_py())
