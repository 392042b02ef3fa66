"""Convert one Python object to the number that the matrix holds for it."""

import datetime
import re
from typing import Any

import numpy as np

from boundnet.preprocessing.categories import is_missing
from boundnet.preprocessing.missing_values import NUMERIC_NA_VALUES
from boundnet.preprocessing.schema import ColumnType

_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_MILLISECOND = datetime.timedelta(milliseconds=1)
_ISO_MONTH = re.compile(r"[0-9]{4}-[0-9]{2}")


def is_missing_number(value: Any) -> bool:
    """Return whether `value` is missing, or is a string such as "?" that marks a missing number or time."""
    if isinstance(value, str):
        return value.strip() in NUMERIC_NA_VALUES or value == "NaT"
    return is_missing(value)


def infer_scalar_type(value: Any) -> ColumnType:
    """Return the column type that a value other than a string implies."""
    if isinstance(value, datetime.date | np.datetime64) or type(value).__name__ == "Period":
        return "datetime"
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return "duration"
    return "time" if isinstance(value, datetime.time) else "number"


def convert_to_seconds(times: Any) -> Any:
    """Return datetime64 values as seconds since 1970, or timedelta64 values as seconds. NaT gives NaN."""
    return (times - np.datetime64(0, "s") if times.dtype.kind == "M" else times) / np.timedelta64(1, "s")


def convert_scalar(value: Any, column_type: ColumnType | None) -> float:
    """Return `value` as a number or as seconds, or NaN if it is missing.

    Parameters
    ----------
    value : object
        A string is parsed as `column_type`.
    column_type : str or None
        The expected type. None accepts every type, and parses a string as a number.

    Raises
    ------
    ValueError, TypeError, OverflowError
        If `value` is not of `column_type`.
    """
    if is_missing_number(value):
        return np.nan
    if isinstance(value, str):
        return _PARSERS[column_type or "number"](value.strip())
    scalar_type = infer_scalar_type(value)
    if column_type not in (None, scalar_type):
        raise TypeError(f"Expected a {column_type}, not a {scalar_type}.")
    if scalar_type == "number":
        return float(value)
    if scalar_type == "time":
        return _count_seconds_since_midnight(value)
    if scalar_type == "duration":
        return convert_to_seconds(np.timedelta64(value))
    instant = getattr(value, "start_time", value)  # A pandas Period counts as its start.
    if getattr(instant, "tzinfo", None) is not None:
        instant = instant.astimezone(datetime.UTC).replace(tzinfo=None)
    return convert_to_seconds(np.datetime64(instant))


def _count_seconds_since_midnight(time: datetime.time) -> float:
    return 3600 * time.hour + 60 * time.minute + time.second + time.microsecond / 1e6


def _parse_datetime(text: str) -> float:
    """Parse ISO 8601 to the millisecond, as for a datetime dtype. Digits without hyphens are rejected."""
    if not _ISO_MONTH.match(text):
        raise ValueError(f"{text!r} does not start with YYYY-MM.")
    instant = datetime.datetime.fromisoformat(f"{text}-01" if _ISO_MONTH.fullmatch(text) else text)
    return (instant.replace(tzinfo=instant.tzinfo or datetime.UTC) - _EPOCH) // _MILLISECOND / 1000


def _parse_duration(text: str) -> float:
    import pandas as pd

    if not re.search("[A-Za-z:]", text):  # pandas would take it as nanoseconds.
        raise ValueError(f"{text!r} has no unit.")
    return pd.Timedelta(text).total_seconds()


def _parse_time(text: str) -> float:
    if ":" not in text:
        raise ValueError(f"{text!r} is not HH:MM or HH:MM:SS.")
    return _count_seconds_since_midnight(datetime.time.fromisoformat(text))


_PARSERS: dict[str, Any] = {
    "number": float,
    "datetime": _parse_datetime,
    "duration": _parse_duration,
    "time": _parse_time,
}
