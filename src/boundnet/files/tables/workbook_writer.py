"""Write a frame as an xlsx sheet. A value that Excel's types would alter is written as text."""

import datetime
import math
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
from openpyxl import Workbook
from openpyxl.cell.cell import WriteOnlyCell

SHEET_NAME = "table"
_MAX_ROWS = 1_048_576
_MAX_COLUMNS = 16_384
_MAX_CELL_CHARACTERS = 32_767
_MAX_DIGITS = 15  # Excel displays and edits no more significant digits.
_MIN_DATE = (1900, 3, 1)  # Earlier serial numbers are negative, or offset by Excel's 29 February 1900.
_BATCH_ROWS = 10_000
# ECMA-376's ST_Xstring: characters that XML forbids or normalizes, and an underscore that opens an escape.
_NEEDS_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")


def write_workbook(frame: pd.DataFrame, file: BinaryIO) -> None:
    """Write the names and rows of `frame` to `file`, or raise ValueError if they exceed Excel's limits."""
    if len(frame) >= _MAX_ROWS or frame.shape[1] > _MAX_COLUMNS:
        raise ValueError(
            f"The table has {len(frame):,} rows and {frame.shape[1]:,} columns, and an xlsx sheet holds "
            f"{_MAX_ROWS - 1:,} and {_MAX_COLUMNS:,}. Write .csv or .parquet instead."
        )
    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet(SHEET_NAME)
    try:
        for row in _iterate_rows(frame):
            sheet.append([_make_cell(sheet, value) for value in row])
    finally:
        sheet.close()
    workbook.save(file)


def _iterate_rows(frame: pd.DataFrame) -> Iterator[tuple[Any, ...]]:
    """Yield the header, then each row, with None for a missing value."""
    yield tuple(map(str, frame.columns))
    for start in range(0, len(frame), _BATCH_ROWS):
        batch = frame.iloc[start : start + _BATCH_ROWS].astype(object)
        yield from map(tuple, np.where(batch.isna(), np.array(None), batch))


def _make_cell(sheet: Any, value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and math.isfinite(value):
        cell = WriteOnlyCell(sheet, repr(value))  # openpyxl would write 16 digits, and 17 are needed.
        cell.data_type = "n"
        return cell
    if value is None or _has_exact_cell_type(value):
        return value
    text = _NEEDS_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", str(value))
    if len(text) > _MAX_CELL_CHARACTERS:
        raise ValueError(
            f"The value that starts with {text[:20]!r} has {len(text):,} characters, and an xlsx cell holds "
            f"{_MAX_CELL_CHARACTERS:,}. Write .csv or .parquet instead."
        )
    cell = WriteOnlyCell(sheet, text)
    cell.data_type = "s"
    return cell


def _has_exact_cell_type(value: Any) -> bool:
    """Return whether Excel has a number, boolean, date or time that equals `value`."""
    match value:
        case int():
            return abs(value) < 10**_MAX_DIGITS
        case Decimal():
            return value.is_finite() and Decimal(f"{value:.{_MAX_DIGITS}g}") == value
        case datetime.date() if (value.year, value.month, value.day) < _MIN_DATE:
            return False
        case datetime.datetime() | datetime.time():  # Excel has milliseconds, and no time zones.
            is_whole_milliseconds = value.microsecond % 1000 == 0 and not getattr(value, "nanosecond", 0)
            return value.tzinfo is None and is_whole_milliseconds
        case datetime.timedelta():
            return value.microseconds % 1000 == 0 and not getattr(value, "nanoseconds", 0)
    return isinstance(value, datetime.date)
