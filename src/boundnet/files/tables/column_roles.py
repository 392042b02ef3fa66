"""Infer column roles: which columns to exclude from the features, and the task that a target implies."""

import re
from collections.abc import Iterable
from typing import Literal

import numpy as np
import pandas as pd

from boundnet._common.formatting import quote_value
from boundnet.files.tables.cells import CellType, infer_cell_type
from boundnet.files.tables.columns import are_integers
from boundnet.files.tables.dates import is_date_column
from boundnet.files.tables.names import UNNAMED, list_names, split_words
from boundnet.files.tables.strings import is_text_column

_KEY_WORDS = {"id", "uid", "uuid", "guid", "identifier", "key"}
_COUNTER_NAME = re.compile(
    rf"{UNNAMED}\b.*|#|index|idx|instant|row ?(?:names?)?"
    r"|(?:(?:row|serial|sl|sr|s|case|record|obs) ?)?(?:no|nr)|(?:row|serial|case|record) ?num(?:ber)?"
)
_CLASS_WORDS = {"class", "classes", "label", "category", "type", "species", "cluster", "digit", "letter"}
_MIN_ROW_COUNT = 20  # With fewer rows, the values of any column may be unique by chance.
_MAX_CLASS_CODE_COUNT = 10


def find_excluded_columns(frame: pd.DataFrame, target: str | Iterable[str] | None = None) -> dict[str, str]:
    """Find the columns to exclude from the features.

    Parameters
    ----------
    frame : pandas.DataFrame
        The whole dataset, as `read_table` returns it.
    target : str or list of str, optional
        The target columns, which are not checked.

    Returns
    -------
    dict
        For each excluded column, a reason that completes "It is ...": "empty", "constant",
        "a row number", "an identifier" or "short text that seldom repeats". Dates, times and free text
        are usable.
    """
    # Duplicate rows would make an identifier resemble a category.
    unique_rows = frame[~pd.util.hash_pandas_object(frame, index=False).duplicated().to_numpy()]
    targets = list_names(target)
    reasons = {}
    for position, name in enumerate(frame.columns):
        if name not in targets and (reason := _find_exclusion_reason(unique_rows[name], position == 0)):
            reasons[name] = reason
    reasons = {name: reason for name, reason in reasons.items() if not is_text_column(frame[name])}
    if len(reasons) == frame.shape[1] - len(targets):  # x = 1, 2, 3 may be the only feature.
        return {name: reason for name, reason in reasons.items() if reason != "a row number"}
    return reasons


def infer_task(target: pd.Series) -> tuple[Literal["classification", "regression"], str]:
    """Infer whether `target` holds class labels or quantities.

    Returns
    -------
    task : {"classification", "regression"}
    reason : str
        A clause that completes "because ...".

    Raises
    ------
    ValueError
        If `target` is empty, constant, or strings of which most are unique.
    """
    values = target.dropna()
    name = quote_value(target.name)
    cardinality = values.nunique()
    if cardinality < 2:
        content = f"only the value {quote_value(values.iloc[0])}" if cardinality else "no values"
        raise ValueError(f"Column {name} has {content}, so there is nothing to learn. Choose another target.")
    if not _is_numeric(values):
        if cardinality > max(_MIN_ROW_COUNT, len(values) / 2):
            strings = (value for value in map(str, values) if infer_cell_type(value) is not CellType.NUMBER)
            raise ValueError(
                f"Column {name} is text, such as {quote_value(next(strings, values.iloc[0]))}, with "
                f"{cardinality:,} distinct values in {len(values):,} rows: too many for classes. "
                "Choose another target, or convert it to numbers."
            )
        return "classification", f"{name} holds {cardinality:,} labels"
    if not are_integers(values.to_numpy(np.float64)):
        return "regression", f"{name} holds numbers with fractions"
    if cardinality == 2:
        return "classification", f"{name} holds only two values"
    if 2 * cardinality <= len(values):
        if _CLASS_WORDS.intersection(split_words(target.name)) and cardinality <= 100:
            return "classification", f"{name} is named as a class and holds {cardinality} integers"
        if cardinality <= _MAX_CLASS_CODE_COUNT and values.max() - values.min() <= 2 * _MAX_CLASS_CODE_COUNT:
            return "classification", f"{name} holds only {cardinality} integers in a narrow range"
    return "regression", f"{name} holds {cardinality:,} different numbers"


def _find_exclusion_reason(column: pd.Series, is_first_column: bool) -> str | None:
    values = column.dropna()
    if values.empty:
        return "empty"
    if (values == values.iloc[0]).all():
        return "constant" if len(values) == len(column) else None  # One value or none is an indicator.
    if is_date_column(values, include_time_of_day=True):
        return None
    return _classify_numbers(values, is_first_column) if _is_numeric(values) else _classify_strings(values)


def _classify_numbers(values: pd.Series, is_first_column: bool) -> str | None:
    """Return "a row number" or "an identifier" if `values` are one; otherwise None."""
    if not are_integers(values.to_numpy(np.float64)):
        return None
    words = split_words(values.name)
    cardinality = values.nunique()
    row_count = len(values)
    is_counter_name = _COUNTER_NAME.fullmatch(" ".join(words) or str(values.name)) is not None
    is_range = cardinality == row_count and values.max() - values.min() == row_count - 1
    is_long = row_count > 100 or (is_first_column and row_count >= _MIN_ROW_COUNT)
    if is_range and (is_counter_name or _is_key_name(words) or (is_long and values.min() in (0, 1))):
        return "a row number" if values.is_monotonic_increasing else "an identifier"
    is_index = is_counter_name and (values.is_monotonic_increasing or UNNAMED in words)  # "NO" may be a gas.
    # Without a header, the only evidence is long numbers in the first column.
    is_long_key = values.name == "1" and row_count >= _MIN_ROW_COUNT and values.median() >= 100_000
    is_key = _is_key_name(words) and cardinality > 0.5 * row_count
    is_unique_key = (is_index or is_long_key) and cardinality > 0.9 * row_count
    return "an identifier" if is_key or is_unique_key else None


def _classify_strings(values: pd.Series) -> str | None:
    """Return the reason for an exclusion if `values` are mostly unique; otherwise None."""
    cardinality = values.nunique()
    row_count = len(values)
    mean_word_count = np.mean([len(str(value).split()) for value in values.iloc[:: row_count // 200 + 1]])
    if row_count < _MIN_ROW_COUNT:
        is_unique = cardinality == row_count and (row_count >= 8 or _is_key_name(split_words(values.name)))
    else:
        is_prose = mean_word_count >= 6 and cardinality > max(50, 0.2 * row_count)
        is_unique = is_prose or cardinality > max(0.5 * row_count, 0.75 * _MIN_ROW_COUNT)
    if not is_unique:
        return None
    return "short text that seldom repeats" if mean_word_count >= 2 else "an identifier"


def _is_key_name(words: list[str]) -> bool:
    return bool(words) and (words[-1] in _KEY_WORDS or words[0] == "id" or words[1:] in (["no"], ["nr"]))


def _is_numeric(values: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values)
