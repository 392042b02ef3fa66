"""Convert ARFF date values, whose format is a Java `SimpleDateFormat` pattern, to ISO 8601."""

import re

import pandas as pd

from boundnet._common.formatting import quote_value

# The value of a date attribute that a sparse row omits: 0, which is the Unix epoch.
EPOCH = "\0epoch"

_PATTERN_TOKEN = re.compile(r"'((?:[^']|'')++)'|(([A-Za-z])\3*+)|''|.", re.DOTALL)
# The `strptime` directive for each pattern letter, by run length. The last one also covers longer runs.
_DATE_DIRECTIVES = {"y": "YyY", "M": "mmbB", "L": "mmbB", "d": "d", "D": "j", "E": "aaaA"}
_TIME_DIRECTIVES = {"a": "p", "H": "H", "h": "I", "m": "M", "s": "S", "S": "f", "z": "Z", "Z": "z", "X": "z"}
_DIRECTIVES = _DATE_DIRECTIVES | _TIME_DIRECTIVES


def convert_dates(values: list[str], pattern: str) -> list[str | None]:
    """Return each value in ISO 8601, or None where it does not match `pattern`.

    An empty `pattern` is ARFF's default, ISO 8601. Values with a UTC offset are converted to UTC.
    """
    strings = pd.Series(values, dtype=object)
    directives = _translate_pattern(pattern) if pattern else "ISO8601"
    if re.search(r"(?<!S)SS?$", pattern):  # S is a count of milliseconds, and %f a decimal fraction.
        strings = strings.str.replace(r"\d{1,2}$(?<!\d{3})", lambda match: match[0].zfill(3), regex=True)
    if pattern and "%y" not in directives.lower():
        strings = "1970 " + strings
        directives = "%Y " + directives
    try:
        times = pd.to_datetime(strings, format=directives, utc=True, errors="coerce").dt.tz_localize(None)
    except (ValueError, re.PatternError) as error:
        raise ValueError(f"the date format {quote_value(pattern)} is invalid. Correct it.") from error
    times = times.mask(strings.isin(["now", "today"]))  # pandas accepts these under any format.
    times = times.mask([value == EPOCH for value in values], pd.Timestamp(0))
    return [None if time is pd.NaT else str(time).removesuffix(" 00:00:00") for time in times]


def _translate_pattern(pattern: str) -> str:
    """Return the `strptime` format for a `SimpleDateFormat` pattern."""
    parts = []
    for token in _PATTERN_TOKEN.finditer(pattern):
        literal, run, letter = token.groups()
        if run is None:
            parts.append((literal or token[0]).replace("''", "'").replace("%", "%%"))
        elif letter in _DIRECTIVES:
            parts.append("%" + _DIRECTIVES[letter][: len(run)][-1])
        else:
            raise ValueError(
                f"the date format {quote_value(pattern)} has the unsupported field {quote_value(run)}. "
                f"The supported letters are {' '.join(_DIRECTIVES)}."
            )
    if "%p" not in parts:  # Without an AM/PM field, hours can only be on the 24-hour clock.
        parts = ["%H" if part == "%I" else part for part in parts]
    return "".join(parts)
