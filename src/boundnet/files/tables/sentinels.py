"""Detect sentinels: numbers such as -200 or 9999 that stand for a missing value."""

import re

import numpy as np
import pandas as pd

from boundnet._common.formatting import format_list, quote_values

_NINES = re.compile(r"-9|-?99+(?:\.9+|\.25)?")
_OTHER_CODES = re.compile(r"-[1-9]00+|-?(?:77+|88+|9+[78])|-666+|-32768|-?32767|65535")
_MIN_VALUE_COUNT = 5
_MIN_CONTINUOUS_COUNT = 12  # Distinct values from which a column is a measurement.
_MAX_CODE_COUNT = 4


def find_sentinels(frame: pd.DataFrame) -> dict[str, tuple[float, ...]]:
    """Return the sentinels of each numeric column of `frame` that has any.

    A sentinel is a conventional code at a column's minimum or maximum, far from all its other values.
    A negative code that is found in one column also applies to the columns where it is an isolated minimum.
    """
    columns = {str(name): column.to_numpy() for name, column in frame.items() if column.dtype.kind in "if"}
    sentinels = {name: _find_column_sentinels(values) for name, values in columns.items()}
    for code in sorted({code for codes in sentinels.values() for code in codes if code < 0}):
        for name, values in columns.items():
            if code not in sentinels[name] and _is_isolated_minimum(values, code):
                sentinels[name] += (code,)
    return {name: codes for name, codes in sentinels.items() if codes}


def describe_sentinels(sentinels: dict[str, tuple[float, ...]]) -> str:
    """Return the start of a note that names the columns and the codes from `find_sentinels`."""
    codes = format_list([f"{code:.15g}" for code in sorted(set().union(*sentinels.values()))])
    noun = "Column" if len(sentinels) == 1 else "Columns"
    return f"{noun} {quote_values(sentinels)}: the code {codes} lies far from the other values"


def _find_column_sentinels(values: np.ndarray) -> tuple[float, ...]:
    codes: tuple[float, ...] = ()
    for _ in range(_MAX_CODE_COUNT):
        minimum = float(np.fmin.reduce(values))
        maximum = float(np.fmax.reduce(values))
        if minimum < 0 and _is_negative_sentinel(values, minimum, maximum):
            code = minimum
        elif maximum > 0 and _is_code(maximum) and _is_positive_sentinel(values, maximum):
            code = maximum
        else:
            break
        codes += (code,)
        values = values[values != code]
    return codes


def _is_nines(value: float) -> bool:
    return _NINES.fullmatch(f"{value:.15g}") is not None


def _is_code(value: float) -> bool:
    return _is_nines(value) or _OTHER_CODES.fullmatch(f"{value:.15g}") is not None


def _get_other_values(values: np.ndarray, code: float) -> np.ndarray:
    """Return the distinct `values` apart from `code` and neighboring codes, as 998 is to 999.

    The result is empty if there are too few rows to show that `code` is an outlier.
    """
    is_code = values == code
    others = values[~is_code & ~np.isnan(values)]
    is_repeated = is_code.sum() > 1 or (_is_nines(code) and abs(code) >= 999)
    if len(others) < _MIN_VALUE_COUNT or not is_repeated:
        return others[:0]
    distinct = pd.unique(others)
    neighbors = distinct[distinct / code > 0.5]
    if len(neighbors) < _MAX_CODE_COUNT and all(map(_is_code, neighbors)):
        return distinct[distinct / code <= 0.5]
    return distinct


def _is_positive_sentinel(values: np.ndarray, maximum: float) -> bool:
    others = _get_other_values(values, maximum)
    if len(others) < 2:
        return False
    is_price_list = np.mean(np.floor(others) % 10 == 9) > 0.5  # 9, 19, 99
    return bool(maximum >= (5 if _is_nines(maximum) else 10) * np.abs(others).max()) and not is_price_list


def _is_negative_sentinel(values: np.ndarray, minimum: float, maximum: float) -> bool:
    is_code = _is_code(minimum)
    if not (is_code or (minimum.is_integer() and -minimum >= 10 * maximum > 0)):
        return False
    others = _get_other_values(values, minimum)
    if len(others) < 2:
        return False
    if not is_code:
        return bool(others.min() >= 0)
    if _is_nines(minimum):
        is_only_negative = others.min() >= 0 and (minimum <= -99 or maximum <= -minimum)
        is_isolated = minimum <= -999 and others.min() > minimum / 3 and len(others) > _MIN_CONTINUOUS_COUNT
        if is_only_negative or is_isolated:
            return True
    return bool(-minimum >= 3 * np.abs(others).max())


def _is_isolated_minimum(values: np.ndarray, code: float) -> bool:
    """Return whether the negative `code` is the minimum of `values`, with no other below half of it."""
    return bool(np.fmin.reduce(values) == code and not np.any((values > code) & (values < code / 2)))
