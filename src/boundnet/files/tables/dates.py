"""Recognize the columns that hold dates: as strings, or as spreadsheet serial numbers and other numbers."""

import re

import numpy as np
import pandas as pd

from boundnet.files.tables.cells import TIME_OF_DAY, CellType, infer_cell_type
from boundnet.files.tables.names import split_words

SERIAL_DAY = "serial_day"
UNIX_UNITS = {"unix_s": 1, "unix_ms": 10**3, "unix_us": 10**6, "unix_ns": 10**9}  # The units in a second.
COMPACT_FORMATS = {6: "%Y%m", 8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}  # By digit count.

_DATE_WORDS = {"date", "datetime", "timestamp", "datum", "fecha", "dob", "birthdate", "birthday"}
_TIME_WORDS = {"day", "week", "month", "period", "time", "when", "created", "updated", "dt", "ts", "data"}
_PREPOSITIONS = {"to", "per", "by", "at", "on", "of", "since", "before", "after", "until", "for", "from"}
_RANGE_WORDS = {"valid", "effective", "as"}  # valid_to_date and as_of_date are dates.
_QUANTITY_WORDS = {
    *("amount", "balance", "cost", "count", "fee", "income", "mileage", "price", "profit", "qty", "quantity"),
    *("revenue", "salary", "sales", "spend", "steps", "sum", "total", "units", "value", "visits", "volume"),
    *("id", "key", "no", "number", "code", "zip", "zipcode", "postcode", "postal"),
}
# Serial days for 1927 to 2099; then Unix seconds, milliseconds, microseconds and nanoseconds from 1973.
_NAMED_RANGES = [(10_000, 73_051), *((1e8 * 1000**power, 4.2e9 * 1000**power) for power in range(4))]
_RECENT_RANGES = [(32_874, 51_136), *((6.3e8 * 1000**power, 2.3e9 * 1000**power) for power in range(4))]
_CALENDAR_STEPS = (1, 7, 28, 29, 30, 31)
_MIN_ROW_COUNT = 20
_SAMPLE_ROW_COUNT = 200


def find_date_columns(frame: pd.DataFrame) -> list[str]:
    """Return the names of the columns that hold calendar dates, and not only times of day.

    Parameters
    ----------
    frame : pandas.DataFrame
        A table as `read_table` returns it. Dates may be text, datetime64 values, spreadsheet serial
        numbers, integers such as 20240131, or Unix times.
    """
    return [name for name in frame if is_date_column(frame[name].dropna(), include_time_of_day=False)]


def is_date_column(values: pd.Series, *, include_time_of_day: bool) -> bool:
    """Return whether `values`, none of them missing, are dates; or times of day if `include_time_of_day`."""
    if values.empty or pd.api.types.is_bool_dtype(values):
        return False
    if pd.api.types.is_datetime64_any_dtype(values):
        return True
    if pd.api.types.is_numeric_dtype(values):
        return _is_numeric_date(values.to_numpy(), split_words(values.name))
    sample = [str(text) for text in values.iloc[:: len(values) // _SAMPLE_ROW_COUNT + 1]]
    if sum(infer_cell_type(text) is CellType.TIME for text in sample) < 0.9 * len(sample):
        return False
    if include_time_of_day:
        return True
    times_of_day = [text for text in sample if re.fullmatch(TIME_OF_DAY, text)]
    # 10.03.04 fits both patterns, but 18.00.00 has no valid month.
    is_time_of_day = any(re.search(r":|\.(?:00|1[3-9]|[2-5]\d)\.", text) for text in times_of_day)
    return not (is_time_of_day and 2 * len(times_of_day) > len(sample))


def infer_numeric_notation(values: np.ndarray) -> str | None:
    """Return the notation of `values`: `SERIAL_DAY`, one of `UNIX_UNITS` or `COMPACT_FORMATS`; or None."""
    if not values.size or (minimum := values.min()) < _NAMED_RANGES[0][0]:
        return None
    maximum = values.max()
    if _is_compact_date(values, minimum, maximum):
        return COMPACT_FORMATS[len(f"{minimum:.0f}")]
    ranges = zip((SERIAL_DAY, *UNIX_UNITS), _NAMED_RANGES, strict=True)
    return next(
        (notation for notation, (lower, upper) in ranges if lower <= minimum and maximum <= upper), None
    )


def _is_numeric_date(values: np.ndarray, words: list[str]) -> bool:
    minimum = values.min()
    if minimum < _NAMED_RANGES[0][0]:
        return False
    maximum = values.max()

    def is_inside(ranges: list[tuple[float, float]]) -> bool:
        return any(lower <= minimum and maximum <= upper for lower, upper in ranges)

    is_named = _is_date_name(words)
    if _is_compact_date(values, minimum, maximum) and (is_named or len(values) >= _MIN_ROW_COUNT):
        return True
    if is_named:
        return is_inside(_NAMED_RANGES)
    if _QUANTITY_WORDS.intersection(words) or not is_inside(_RECENT_RANGES):
        return False
    is_time_name = bool(words) and words[-1] in _TIME_WORDS and not _PREPOSITIONS.intersection(words)
    if is_time_name or (len(words) > 1 and words[-1] in ("at", "on")):
        return True
    return maximum <= _RECENT_RANGES[0][1] and _has_calendar_steps(values)


def _is_date_name(words: list[str]) -> bool:
    """Distinguish order_date and date_of_sale from revenue_to_date and date_balance."""
    index = next((index for index, word in enumerate(words) if word in _DATE_WORDS), None)
    if index is None:
        return False
    before = words[:index]
    after = words[index + 1 :]
    if _PREPOSITIONS.intersection(before[1:]) and before[0] not in _RANGE_WORDS:
        return False
    return after in ([], ["key"], ["id"], ["value"]) or after[0] == "of" or _QUANTITY_WORDS.isdisjoint(after)


def _is_compact_date(values: np.ndarray, minimum: float, maximum: float) -> bool:
    """Recognize integers such as 202401, 20240131 and 20240131180000."""
    digit_count = len(f"{minimum:.0f}")
    date_format = COMPACT_FORMATS.get(digit_count)
    year_scale = 10 ** (digit_count - 4)
    head = values[:1000]
    if date_format is None or minimum < 1900 * year_scale or maximum > 2101 * year_scale or np.any(head % 1):
        return False
    if digit_count == 6 and len(pd.unique(head)) < 6:  # A few prices may look like months by chance.
        return False
    dates = pd.to_datetime(head.astype(np.int64).astype(str), format=date_format, errors="coerce")
    return bool(dates.notna().all())


def _has_calendar_steps(values: np.ndarray) -> bool:
    """Return whether `values` advance by days, weeks or months, with about as many rows for each."""
    if np.any(values[:1000] % 1):
        return False
    distinct, row_counts = np.unique(values, return_counts=True)
    if len(distinct) < _MIN_ROW_COUNT or row_counts.max() > 2 * row_counts.min():
        return False
    return bool(np.isin(np.diff(distinct), _CALENDAR_STEPS).mean() >= 0.75)
