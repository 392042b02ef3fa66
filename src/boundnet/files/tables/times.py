"""Parse a column as timestamps."""

import re
import warnings
from contextlib import suppress
from functools import partial

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from boundnet._common.formatting import format_count, format_option, quote_value
from boundnet.files.tables.cells import CellType, infer_cell_type

DATE_OF_TIMES = "2000-01-01"  # The date that a time of day is given.
_DAY_AND_MONTH = r"^(?P<first>\d{1,2})(?P<separator>[-/.])(?P<second>\d{1,2})[-/.](?P<year>\d{4}|\d{2})\b"


def parse_times(column: pd.Series, day_first: bool | None = None, allow_missing: bool = False) -> pd.Series:
    """Return a column as values that sort chronologically.

    Parameters
    ----------
    column : pandas.Series
        Dates and times as strings, or numbers such as years and serial days, which are returned as they are.
    day_first : bool, optional
        Whether 01/02/2024 is in February. By default the other dates must show it; with points,
        as in 01.02.2024, the day is first.
    allow_missing : bool, default=False
        Whether a missing cell gives NaT or NaN, instead of an error.

    Returns
    -------
    pandas.Series
        Numbers, or datetime64 values. Times with an offset are moved to UTC.

    Raises
    ------
    ValueError
        If a value is missing or not a time, or if the order of day and month is ambiguous.
    """
    name = quote_value(column.name)
    if not allow_missing and (missing_count := int(column.isna().sum())):
        subject = format_count(missing_count, "row")
        raise ValueError(f"Column {name} has no time in {subject}. Fill them in or remove them.")
    if pd.api.types.is_numeric_dtype(column) or pd.api.types.is_datetime64_any_dtype(column):
        return column
    with suppress(pa.ArrowException):  # ISO 8601 text without offsets needs none of the work below.
        text = pa.array(column, pa.large_string(), from_pandas=True)
        iso_times = text.cast(pa.timestamp("us")).to_numpy(zero_copy_only=False)
        return pd.Series(iso_times, index=column.index, name=column.name)
    codes, distinct = pd.factorize(column)
    originals = pd.Series(distinct, dtype=object).map(str)
    strings = originals.str.replace(r"(\d[ T]+\d{1,2})\.(\d\d)\.(\d\d)$", r"\1:\2:\3", regex=True)
    has_invalid_month = strings.str.contains(r"\.(?:00|1[3-9]|[2-5]\d)\.").any()
    if has_invalid_month and strings.str.fullmatch(r"\d\d?\.\d\d\.\d\d").all():
        strings = strings.str.replace(".", ":")  # 18.00.00 cannot be a date.
    day_first = infer_day_first(strings.rename(column.name)) if day_first is None else day_first
    if strings.str.match(_DAY_AND_MONTH).any():
        strings = strings.str.replace(_DAY_AND_MONTH, partial(_format_iso_date, day_first), regex=True)
    times = pd.to_datetime(strings, format="ISO8601", utc=True, errors="coerce")
    # The lenient parser would make a date of "May" or "1st", or swap a month 13, so it gets only the rest.
    unparsed = strings[times.isna()]
    unparsed = unparsed[[infer_cell_type(text) is CellType.TIME for text in unparsed]]
    unparsed = unparsed[~unparsed.str.match(r"\d{4}-(?:1[3-9]|[2-9]\d)")]
    with warnings.catch_warnings(action="ignore"):
        unparsed = unparsed.str.replace(r"^(\d{1,2}:)", rf"{DATE_OF_TIMES} \1", regex=True)
        unparsed = unparsed.str.replace(r"^([A-Za-z]{3,9})[-/ ](\d\d)$", r"1 \1 \2", regex=True)
        times = times.combine_first(pd.to_datetime(unparsed, format="mixed", utc=True, errors="coerce"))
    if times.isna().any():
        raise ValueError(
            f"Column {name} has {quote_value(originals[times.isna()].iloc[0])}, which is not a date or time. "
            "Write times as 2024-01-31 or 2024-01-31 18:00, or as numbers."
        )
    values = times.dt.tz_localize(None).array.take(codes, allow_fill=True)
    return pd.Series(values, index=column.index, name=column.name)


def infer_day_first(strings: pd.Series) -> bool | None:
    """Return whether dates such as 01/02/2024 have the day first, or None if the order changes no date.

    Raises ValueError if the order matters and no date shows it.
    """
    texts = pa.chunked_array([pa.array(strings, pa.large_string(), from_pandas=True)]).combine_chunks()
    texts = texts.filter(pc.match_substring_regex(texts, _DAY_AND_MONTH))
    parts = pc.extract_regex(texts, _DAY_AND_MONTH)
    first, second = (parts.field(name).cast(pa.int64()).to_numpy() for name in ("first", "second"))
    if (first == second).all():
        return None
    if (first > 12).any() or (second > 12).any():
        return bool((first > 12).any())
    if pc.all(pc.equal(parts.field("separator"), ".")).as_py():
        return True
    example = texts[(first != second).argmax()].as_py()
    raise ValueError(
        f"In column {quote_value(strings.name)}, {quote_value(example)} could have the day or month first, "
        f"and no other date shows which. Give {format_option('day_first', True)} "
        f"or {format_option('day_first', False)}, or write dates as 2024-01-31."
    )


def _format_iso_date(day_first: bool | None, match: re.Match[str]) -> str:
    first, _, second, year = match.groups()
    day = first if day_first else second
    month = second if day_first else first
    century = "" if len(year) == 4 else "19" if int(year) >= 69 else "20"  # POSIX's rule
    return f"{century}{year}-{month:0>2}-{day:0>2}"
