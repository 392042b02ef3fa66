"""Find the order of a table's rows in time: from a date column, a period number or the row order."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from boundnet._common.arrays import FloatArray, IndexArray
from boundnet.evaluation.column_names import BIRTH_WORDS, KEY_WORDS, TIME_WORDS, split_name
from boundnet.files.tables import find_date_columns, parse_times
from boundnet.files.tables.cells import CellType, infer_cell_type
from boundnet.splitting.dependence import compute_group_means, compute_von_neumann_ratio, is_monotonic

_MIN_DATE_COUNT = 3
_MIN_DATED_FRACTION = 0.5
_MIN_PERIOD_COUNT = 32  # More than the days of a month.
_SERIAL_DAY_RANGE = (25_569, 51_136)  # Excel's numbers for 1970 and 2040.
_UNIX_TIME_RANGE = (6e8, 2.2e9)
_SECONDS_PER_DAY = 86_400
_MAX_SERIAL_RATIO = 0.5  # The von Neumann ratio below which the target depends on an order.
_MAX_RANDOM_WALK_RATIO = 0.1
_SAMPLE_SIZE = 5000


class TimeColumn(NamedTuple):
    """A time column, and each row's rank in it. Rows with no time have the rank 0, before all others."""

    name: str
    time_ranks: IndexArray


def find_time_column(
    columns: pd.DataFrame, target_values: FloatArray, day_first: bool | None = None
) -> TimeColumn | None:
    """Return the column of `columns` that orders the rows in time; of several, the target's best predictor.

    A date column always qualifies, unless it holds dates of birth. A numeric column that only resembles a
    time qualifies if the target is serially dependent along it.
    """
    dates = find_date_columns(columns)
    candidates = []
    for name in dates:
        if BIRTH_WORDS.isdisjoint(split_name(name)) and columns[name].notna().mean() >= _MIN_DATED_FRACTION:
            time_ranks = _rank_dates(columns[name], day_first)
            if time_ranks.max() >= _MIN_DATE_COUNT:
                candidates.append(TimeColumn(name, time_ranks))
    if len(candidates) == 1:
        return candidates[0]
    max_ratio = np.inf if candidates else _MAX_SERIAL_RATIO
    candidates = candidates or list(_find_numeric_times(columns.drop(columns=dates)))
    ratios = [_measure_serial_dependence(target_values, candidate.time_ranks) for candidate in candidates]
    return candidates[np.argmin(ratios)] if min(ratios, default=np.inf) < max_ratio else None


def _rank_column(times: pd.Series) -> IndexArray:
    return pd.factorize(times, sort=True)[0] + 1


def _rank_dates(column: pd.Series, day_first: bool | None) -> IndexArray:
    """Return the ranks of a date column. Values such as "unknown" count as missing."""
    with suppress(ValueError):
        return _rank_column(parse_times(column, day_first, allow_missing=True))
    invalid = [
        value for value in column.dropna().unique() if infer_cell_type(str(value)) is not CellType.TIME
    ]
    column = column.mask(column.isin(invalid))
    # If day and month are ambiguous, both interpretations may give one order, or one may be the row order.
    interpretations = []
    for is_day_first in (True, False) if day_first is None else ():
        with suppress(ValueError):
            interpretations.append(_rank_column(parse_times(column, is_day_first, allow_missing=True)))
    if interpretations and np.array_equal(interpretations[0], interpretations[-1]):
        return interpretations[0]
    for time_ranks in interpretations:
        if is_monotonic(time_ranks[time_ranks > 0]):
            return time_ranks
    return _rank_column(parse_times(column, day_first, allow_missing=True))


def _find_numeric_times(columns: pd.DataFrame) -> Iterator[TimeColumn]:
    """Yield the columns that may be period numbers, serial days or Unix times."""
    numbers = columns.select_dtypes("number", exclude="timedelta")
    minima = numbers.min().astype(float)
    maxima = numbers.max().astype(float)
    for name, minimum, maximum in zip(numbers, minima, maxima, strict=True):
        words = set(split_name(name)) - KEY_WORDS - {"index"}
        is_period = len(words) == 1 and words <= TIME_WORDS
        is_serial_day = _SERIAL_DAY_RANGE[0] <= minimum and maximum <= _SERIAL_DAY_RANGE[1]
        is_unix_time = _UNIX_TIME_RANGE[0] <= minimum and maximum <= _UNIX_TIME_RANGE[1]
        if not (is_period or is_serial_day or is_unix_time):
            continue
        steps = np.diff(np.unique(numbers[name].dropna().to_numpy(np.float64)))
        if steps.size + 1 < _MIN_PERIOD_COUNT:
            continue
        # A position in a cycle, such as the week of the year, has many rows for each value.
        is_period = is_period and not (steps % 1).any() and len(numbers) < steps.size**2 / 4 + steps.size
        step = np.median(steps)
        is_regular = np.mean(np.abs(steps / step - 1) < 0.11) >= 0.7  # Months and working days pass.
        max_step = 31 * _SECONDS_PER_DAY if is_unix_time else 31 if is_serial_day else 0
        is_daily = is_serial_day and 1 <= step <= 7 and not (steps % 1).any()
        if is_daily or (is_regular and (is_period or step <= max_step)):
            yield TimeColumn(str(name), _rank_column(numbers[name]))


def _measure_serial_dependence(target_values: FloatArray, time_ranks: IndexArray) -> float:
    """Return the von Neumann ratio of the target's mean at each time."""
    time_indices = time_ranks - time_ranks.min()
    return compute_von_neumann_ratio(compute_group_means(target_values, time_indices))


def is_time_series(matrix: np.ndarray, target_values: FloatArray) -> bool:
    """Return whether the target drifts along the row order as a random walk does, and so does a feature.

    A table that is sorted by its target or by a feature, as a parameter sweep is, does not qualify.
    """
    values = target_values[:_SAMPLE_SIZE]
    ratio = compute_von_neumann_ratio(values)
    if len(values) < 2 * _MIN_PERIOD_COUNT or ratio > _MAX_RANDOM_WALK_RATIO:
        return False
    steps = np.diff(values[:, 0])
    is_mostly_sorted = max(np.mean(steps >= 0), np.mean(steps <= 0)) > 0.9
    if is_mostly_sorted or ratio > compute_von_neumann_ratio(values, lag=5) / 2:
        return False
    features = [column for column in np.nan_to_num(matrix[:_SAMPLE_SIZE]).T if np.ptp(column)]
    ratios = [compute_von_neumann_ratio(column[:, None]) for column in features]
    return bool(ratios and min(ratios) < _MAX_RANDOM_WALK_RATIO and not any(map(is_monotonic, features)))
