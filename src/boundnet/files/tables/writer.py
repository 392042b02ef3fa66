"""Write a frame so that its values read back unchanged, and no string runs as a spreadsheet formula."""

import codecs
import csv
import datetime
import io
from pathlib import Path
from typing import BinaryIO, Literal

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv
from pyarrow import parquet

from boundnet.files.atomic import StrPath, atomic_write
from boundnet.files.tables.raw_table import match_cells, to_mask

DELIMITERS = {".csv": ",", ".tsv": "\t", ".txt": "\t"}
# The reader removes one apostrophe from such a string, so one that already starts with it needs another.
_FORMULA = r"(?s)'*\s*[-+=@].*"
_SIGNED_NUMBER = r"[-+][$€£¥]?[\d.,]+(?:[ '\x{a0}\x{202f}]\d{3})*(?:[.,]\d+)?(?:[eE][-+]?\d+)? ?[%$€£¥]?"
_NOT_A_FORMULA = rf" *(?:[-+]+|{_SIGNED_NUMBER}) *"
_NEEDS_QUOTES = r'(?s).*[",;\t\r\n].*'


def check_table_suffix(path: StrPath) -> str:
    """Return the suffix of a file that `write_table` can write, or raise ValueError."""
    suffix = Path(path).suffix.lower()
    if suffix not in (*DELIMITERS, ".parquet", ".xlsx"):
        raise ValueError(f"The name {Path(path).name} must end in .csv, .tsv, .xlsx or .parquet.")
    return suffix


def write_table(frame: pd.DataFrame, path: StrPath) -> None:
    """Write a frame atomically, without its index.

    Parameters
    ----------
    frame : pandas.DataFrame
        Floats keep every digit. In xlsx and Parquet, numbers, booleans and dates keep their types.
    path : path
        Ends in .csv, .tsv, .xlsx or .parquet. In CSV and TSV, a string that a spreadsheet would run as a
        formula gets a leading apostrophe, which `read_table` removes; the other formats mark it as text.
    """
    suffix = check_table_suffix(path)
    with atomic_write(path) as file:
        if suffix == ".xlsx":
            from boundnet.files.tables.workbook_writer import write_workbook  # openpyxl is slow to import.

            write_workbook(frame, file)
            return
        convert_column = _convert_for_parquet if suffix == ".parquet" else _convert_for_text
        columns = [convert_column(column) for _, column in frame.items()]
        table = pa.table(columns, names=list(map(str, frame.columns)))
        if suffix == ".parquet":
            parquet.write_table(table, file)
        else:
            _write_delimited(table, file, DELIMITERS[suffix])


def has_mixed_types(column: pd.Series) -> bool:
    """Return whether no single Parquet type holds all the values of `column`, so that it needs strings."""
    if column.dtype != object:
        return False
    value_types = set(map(type, column.dropna()))
    return len(value_types) > 1 and value_types not in ({int, float}, {datetime.date, datetime.datetime})


def _convert_for_text(column: pd.Series) -> pa.Array:
    if pd.api.types.is_numeric_dtype(column):
        return pa.array(column, from_pandas=True)
    return pa.array(column.astype("string")).cast(pa.string())


def _convert_for_parquet(column: pd.Series) -> pa.Array:
    if has_mixed_types(column) or isinstance(column.dtype, pd.StringDtype):
        return _convert_for_text(column)
    if column.dtype == object and any(isinstance(value, datetime.datetime) for value in column):
        column = column.map(pd.Timestamp)  # Arrow would truncate the times if the first value were a date.
    try:
        return pa.array(column, from_pandas=not isinstance(column.dtype, pd.ArrowDtype))
    except pa.ArrowException, OverflowError:  # Arrow has no such type, as for an integer beyond 64 bits.
        return _convert_for_text(column)


def _escape_formulas(strings: pa.ChunkedArray) -> pa.ChunkedArray:
    is_formula = match_cells(strings, _FORMULA) & ~match_cells(strings, _NOT_A_FORMULA)
    if not is_formula.any():
        return strings
    return pc.if_else(is_formula, pc.binary_join_element_wise("'", strings, ""), strings)


def _write_delimited(table: pa.Table, file: BinaryIO, delimiter: str) -> None:
    names = _escape_formulas(pa.array(table.column_names, pa.string()))
    columns = [_escape_formulas(column) if column.type == pa.string() else column for column in table.columns]
    string_columns = [column for column in columns if column.type == pa.string()]
    if any(to_mask(pc.invert(pc.string_is_ascii(strings))).any() for strings in [names, *string_columns]):
        file.write(codecs.BOM_UTF8)  # Without it, Excel decodes the file as Windows-1252.
    header = io.StringIO()
    quoting: Literal[0, 1] = csv.QUOTE_ALL if match_cells(names, _NEEDS_QUOTES).any() else csv.QUOTE_MINIMAL
    csv.writer(header, delimiter=delimiter, lineterminator="\n", quoting=quoting).writerow(names.to_pylist())
    file.write(header.getvalue().encode())
    needs_quotes = any(match_cells(strings, _NEEDS_QUOTES).any() for strings in string_columns)
    style = "needed" if needs_quotes else "none"
    options = arrow_csv.WriteOptions(include_header=False, delimiter=delimiter, quoting_style=style)
    arrow_csv.write_csv(pa.table(columns, names=table.column_names), file, options)
