"""Convert a column of dates or times of day, and record its notation so that later files convert alike.

The record is a string `Column`, since a later file may write as text what training had as numbers. Its
`notation` is stored in model files, and its `special_tokens` are the strings that were read as missing.
"""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from boundnet._common.formatting import format_option, quote_value
from boundnet.files.tables.cells import TIME_OF_DAY, CellType, infer_cell_type
from boundnet.files.tables.dates import (
    COMPACT_FORMATS,
    SERIAL_DAY,
    UNIX_UNITS,
    infer_numeric_notation,
    is_date_column,
)
from boundnet.files.tables.read_schema import ColumnSchema
from boundnet.files.tables.times import DATE_OF_TIMES, infer_day_first, parse_times
from boundnet.preprocessing.missing_values import NUMERIC_NA_VALUES

_TIME_OF_DAY = "time_of_day"
_TEXT_NOTATIONS = {None: "date", True: "day_first", False: "month_first"}  # By the value of `day_first`.
_NOTATIONS = {_TIME_OF_DAY, SERIAL_DAY, *_TEXT_NOTATIONS.values(), *COMPACT_FORMATS.values(), *UNIX_UNITS}
_DTYPE = "datetime64[us]"
_SERIAL_EPOCH = np.datetime64("1899-12-30", "us")
_MAX_SERIAL_DAY = 2_958_465  # 9999-12-31.
_UNIX_SECONDS_RANGE = (1e7, 1e10)  # No value is inside it in two units.
_MAX_INVALID_FRACTION = 0.1


def is_time_column(column: ColumnSchema) -> bool:
    """Return whether `column` is a record from `infer_time_column`."""
    return column.notation in _NOTATIONS


def describe_day_order(column: ColumnSchema) -> str | None:
    """Return "the day first" or "the month first", or None if the notation of `column` has neither."""
    return {_TEXT_NOTATIONS[True]: "the day first", _TEXT_NOTATIONS[False]: "the month first"}.get(
        column.notation
    )


def infer_time_column(
    values: pd.Series, column: ColumnSchema, day_first: bool | None = None
) -> tuple[pd.Series, ColumnSchema] | None:
    """Convert a training column to datetime64 or `datetime.time` values, and return them with their record.

    Parameters
    ----------
    values, column
        The strings or numbers, and their entry in the read schema.
    day_first : bool, optional
        As for `parse_times`.

    Returns None for numbers in no date notation, such as years. Raises ValueError if the strings are
    ambiguous or invalid, except that up to a tenth may be words such as "unknown", which become NaT.
    """
    if pd.api.types.is_numeric_dtype(values):
        notation = infer_numeric_notation(values.dropna().to_numpy())
        if notation is None:
            return None
        record = ColumnSchema(
            column.name, False, "", column.special_tokens, notation, sentinels=column.sentinels
        )
        return _convert_numbers(values, notation), record
    notation = _TIME_OF_DAY
    if is_date_column(values.dropna(), include_time_of_day=False) or not is_date_column(
        values.dropna(), include_time_of_day=True
    ):
        notation = _TEXT_NOTATIONS[infer_day_first(values) if day_first is None else day_first]
    record = ColumnSchema(column.name, False, notation=notation)
    with suppress(ValueError):
        return _convert_strings(values, record, None), record
    tokens = tuple(text for text in values.dropna().unique() if infer_cell_type(text) is not CellType.TIME)
    if values.isin(tokens).sum() <= _MAX_INVALID_FRACTION * values.count():
        values = values.mask(values.isin(tokens))
    return _convert_strings(values, record, None), ColumnSchema(column.name, False, "", tokens, notation)


def convert_time_column(strings: pd.Series, column: ColumnSchema, day_first: bool | None = None) -> pd.Series:
    """Convert a later file's `strings` by the record `column`. `day_first` overrides the training order."""
    strings = strings.mask(strings.isin([*column.special_tokens, *NUMERIC_NA_VALUES]))
    if column.notation != _TIME_OF_DAY and strings.dropna().str.fullmatch(r"-?[0-9.,e+]+").all():
        numbers = pd.to_numeric(strings.str.replace(",", "."), errors="coerce")
        if numbers.count() == strings.count() > 0:  # 01.02.2024 is no number.
            numbers = numbers.mask(numbers.isin(column.sentinels))
            is_text_notation = column.notation in _TEXT_NOTATIONS.values()
            notation = (
                infer_numeric_notation(numbers.dropna().to_numpy()) if is_text_notation else column.notation
            )
            if notation is not None:
                return _convert_numbers(numbers, notation)
    try:
        return _convert_strings(strings, column, day_first)
    except ValueError as error:
        if day_first is not None or (order := describe_day_order(column)) is None:
            raise
        option = format_option("day_first", column.notation != _TEXT_NOTATIONS[True])
        raise ValueError(
            f"{error} In training it had {order}; if this file differs, give {option}."
        ) from None


def _convert_strings(strings: pd.Series, column: ColumnSchema, day_first: bool | None) -> pd.Series:
    if column.notation == _TIME_OF_DAY:
        _check_values(strings, strings.notna() & ~strings.str.fullmatch(TIME_OF_DAY), "a time of day")
        times = parse_times(
            strings.str.replace(r"^(\d+)\.(\d+)\.", r"\1:\2:", regex=True), allow_missing=True
        )
        return times.dt.time.astype(object).where(times.notna(), None)
    if day_first is None:
        day_first = next((key for key, name in _TEXT_NOTATIONS.items() if name == column.notation), None)
    times = parse_times(strings, day_first, allow_missing=True).astype(_DTYPE)
    suspects = strings[times.dt.floor("D") == DATE_OF_TIMES]
    _check_values(suspects, suspects.str.match(r"\d\d?:"), "a date")
    return times


def _convert_numbers(numbers: pd.Series, notation: str) -> pd.Series:
    """Return `numbers` in a `notation` from `infer_numeric_notation` as datetimes."""
    values = numbers.astype(np.float64)
    times: Any
    if notation == SERIAL_DAY:
        # A spreadsheet saves a fraction of a day with too few digits for anything finer than seconds.
        seconds = (values.where(values.between(1, _MAX_SERIAL_DAY)) * 86_400).round()
        times = _SERIAL_EPOCH + seconds.to_numpy().astype("timedelta64[s]")
    elif notation in UNIX_UNITS:
        seconds = values / UNIX_UNITS[notation]
        milliseconds = (seconds.where(seconds.between(*_UNIX_SECONDS_RANGE)) * 1000).round()
        times = np.datetime64(0, "us") + milliseconds.to_numpy().astype("timedelta64[ms]")
    else:
        is_valid = (values % 1 == 0) & (np.floor(np.log10(values.clip(1))) == len(notation) + 1)
        digits = values.where(is_valid, 0).astype(np.int64).astype(str)
        times = pd.to_datetime(digits, format=notation, errors="coerce")
    converted = pd.Series(times, numbers.index, name=numbers.name).astype(_DTYPE)
    _check_values(numbers, converted.isna() & numbers.notna(), f'a date in the notation "{notation}"')
    return converted


def _check_values(values: pd.Series, is_invalid: pd.Series, expected: str) -> None:
    if is_invalid.any():
        value = quote_value(values[is_invalid].iloc[0])
        raise ValueError(
            f"Column {quote_value(values.name)} has {value}, which is not {expected}. Correct or clear it."
        )
