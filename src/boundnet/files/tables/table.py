"""The result of reading a file: its frame, the notes on it, and its read schema."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from boundnet._common.formatting import format_count, format_line_numbers, format_option, quote_value
from boundnet.files.tables.cells import CellType, infer_cell_type
from boundnet.files.tables.missing import mask_numbers
from boundnet.files.tables.names import find_column, list_names
from boundnet.files.tables.originals import get_original_text, get_typed_values
from boundnet.files.tables.raw_table import RawTable
from boundnet.files.tables.read_schema import ReadSchema
from boundnet.files.tables.sentinels import describe_sentinels, find_sentinels
from boundnet.files.tables.units import compute_scale


@dataclass(frozen=True)
class Table:
    """A DataFrame with the diagnostics and the read schema of its file.

    Attributes
    ----------
    frame : pandas.DataFrame
        As `read_table` returns it.
    notes : tuple of str
        Sentences on the format, on each row that was skipped and on each cell that was reinterpreted.
        They quote the file, so treat them as plain text.
    line_numbers : ndarray
        The line of the file, or row of the sheet, on which each row of the frame starts.
    source : str
        The file's name.
    sample_weight : ndarray or None
        The weight of each row, if the file declares weights, as ARFF can.
    total_lines : tuple of int
        The line numbers of the total rows that `keep_all_rows` kept.
    """

    frame: pd.DataFrame
    notes: tuple[str, ...]
    line_numbers: np.ndarray
    source: str
    _schema: ReadSchema = field(repr=False)
    sample_weight: np.ndarray | None = None
    total_lines: tuple[int, ...] = ()
    _raw_table: RawTable | None = field(default=None, repr=False)
    _training_schema: ReadSchema | None = field(default=None, repr=False)

    @property
    def has_header(self) -> bool:
        """Whether the file named its columns."""
        return self._schema.has_header

    def find_column(self, name: str) -> str:
        """Return the column that matches `name`, or raise ValueError with a suggestion."""
        return find_column(name, self.frame.columns, self.source)

    def layout(self, features: Iterable[str], target: str | Iterable[str] | None = None) -> ReadSchema:
        """Return the read schema of `features` and `target`, for `read_with_notes(like=...)`."""
        columns = self._schema.columns
        schema = replace(self._schema, features=tuple(columns[name] for name in features))
        return schema.with_targets([columns[name] for name in list_names(target)])

    def find_sentinels(self) -> dict[str, tuple[float, ...]]:
        """Return each column's codes for a missing value, such as -200; none if `na_values` was given.

        In a later file only the targets are searched, since the features must be read as in training.
        """
        if self._schema.has_na_values:
            return {}
        if self._training_schema is None:
            return find_sentinels(self.frame)
        return find_sentinels(self.frame.filter([target.name for target in self._training_schema.targets]))

    def mask_sentinels(self) -> Table:
        """Return a table in which the codes from `find_sentinels` are missing, here and in later files."""
        sentinels = self.find_sentinels()
        if not sentinels:
            return self
        frame = self.frame.copy(deep=False)
        columns = self._schema.columns
        line_arrays = []
        for name, codes in sentinels.items():
            values, records = mask_numbers(name, frame[name].to_numpy(), codes, self.line_numbers)
            line_arrays.append(records[0].line_numbers)
            frame[name] = values
            all_codes = (*columns[name].sentinels, *codes)
            columns[name] = replace(columns[name], sentinels=all_codes, scale=compute_scale(values))
        lines = np.concatenate(line_arrays)
        note = (
            f"{describe_sentinels(sentinels)}, so it is taken as missing, in "
            f"{format_count(len(lines), 'cell')} on {format_line_numbers(np.unique(lines), 'line')}. "
            f"Give {format_option('na_values', 'none')} to keep it as a number."
        )
        schema = replace(self._schema, features=tuple(columns.values()))
        return replace(self, frame=frame, notes=(*self.notes, note), _schema=schema)

    def mask_total_labels(self, values: pd.Series) -> pd.Series:
        """Return `values`, rows of a column of `frame`, with the labels of total rows as missing."""
        candidates = values[np.isin(self.line_numbers[values.index], self.total_lines)]
        is_label = [
            isinstance(value, str) and infer_cell_type(value) is CellType.TEXT for value in candidates
        ]
        return values.mask(values.index.isin(candidates.index[is_label])) if any(is_label) else values

    def get_original_values(self, name: str, typed: bool = False) -> pd.Series:
        """Return column `name` as the file holds it. Only empty cells are missing.

        Parameters
        ----------
        name : str
            A column of `frame`.
        typed : bool, default=False
            If False, all values are strings. If True, they keep the types of a workbook or a Parquet
            file, and a text file's plain numbers and ISO dates are converted; types may then be mixed.
        """
        if self._raw_table is None:
            raise ValueError(f"The original values of {quote_value(name)} need keep_original_values=True.")
        index = list(self.frame.columns).index(name)
        if not typed:
            return get_original_text(self._raw_table, index).rename(name)
        decimal = self._schema.decimal or ("," if self._schema.sep == ";" else ".")
        training_column = self._training_schema.columns.get(name) if self._training_schema else None
        is_category = training_column is not None and not training_column.numeric
        return get_typed_values(self._raw_table, index, None if is_category else decimal).rename(name)
