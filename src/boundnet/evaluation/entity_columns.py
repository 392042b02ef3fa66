"""Find the columns that identify entities, such as patients, whose rows share a target.

An ordinary category, such as a city, also groups rows, but new data has the same values. The name decides
where it is conclusive, and the structure of the groups otherwise.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from boundnet._common.arrays import FloatArray, IndexArray
from boundnet.evaluation.column_names import (
    CATEGORY_WORDS,
    ENTITY_WORDS,
    KEY_WORDS,
    RECURRING_WORDS,
    split_name,
)
from boundnet.files.tables.dates import is_date_column
from boundnet.splitting.dependence import (
    compute_group_means,
    compute_von_neumann_ratio,
    measure_group_dependence,
)

_MIN_REPEATED_FRACTION = 0.1  # Of the rows; each repeats an earlier row's value.
_SAMPLE_SIZE = 2000
_MAX_ATTRIBUTE_COUNT = 50

# The thresholds for a column that is named as an entity, and for any other.
_MIN_NAMED_GROUP_COUNT = 5
_MIN_NAMED_CORRELATION = 0.02
_MIN_NAMED_Z_SCORE = 2.0
_MIN_GROUP_COUNT = 15
_MIN_MEAN_GROUP_SIZE = 1.7
_MIN_CORRELATION = 0.3
_MIN_Z_SCORE = 4.0
_MIN_EVENNESS = 0.4  # The effective number of groups, over their number.

_HIGH_CORRELATION = 0.8
_MAX_SMALL_GROUP_SIZE = 12
_MAX_BALANCED_DISPERSION = 0.4  # The variance of group sizes over their mean; 1 for random assignment.
_MIN_CODE_VON_NEUMANN_RATIO = 0.6  # Of the groups' mean targets, in the order of the column's values.


class EntityColumn(NamedTuple):
    """A column that identifies entities. `correlation` is the target's intraclass correlation."""

    name: str
    group_ids: IndexArray
    correlation: float


def find_entity_columns(columns: pd.DataFrame, target_values: FloatArray) -> list[EntityColumn]:
    """Return the entity columns among `columns`, in decreasing order of correlation.

    `columns` holds every column but the targets and the times, whether it is a feature or not.
    `target_values` comes from `standardize_targets`.
    """
    entities = []
    for name, column in columns.items():
        if _is_category_name(name) or not _is_discrete(column):
            continue
        group_ids = _encode_column(column)
        group_count = int(group_ids.max()) + 1
        if not _MIN_NAMED_GROUP_COUNT <= group_count <= (1 - _MIN_REPEATED_FRACTION) * len(column):
            continue
        if group_count < _MIN_GROUP_COUNT and not _is_entity_name(name):
            continue
        correlation, z_score = measure_group_dependence(target_values, group_ids)
        if _is_entity_name(name):
            is_entity = correlation >= _MIN_NAMED_CORRELATION and z_score >= _MIN_NAMED_Z_SCORE
        else:
            is_dependent = correlation >= _MIN_CORRELATION and z_score >= _MIN_Z_SCORE
            is_entity = is_dependent and _has_entity_structure(
                column, group_ids, correlation, columns, target_values
            )
        if is_entity and not _is_time_string(column):
            entities.append(EntityColumn(str(name), group_ids, correlation))
    return sorted(entities, key=lambda entity: (not _is_entity_name(entity.name), -entity.correlation))


def _get_head_word(name: object) -> str:
    """Return the last word of `name` that is not a word such as "id" or "name"."""
    return next((word for word in reversed(split_name(name)) if word not in KEY_WORDS), "")


def _is_entity_name(name: object) -> bool:
    return _get_head_word(name) in ENTITY_WORDS


def _is_category_name(name: object) -> bool:
    return _get_head_word(name) in CATEGORY_WORDS


def _is_time_string(column: pd.Series) -> bool:
    """Return whether a non-numeric `column` holds dates or times of day, which are never entities."""
    is_numeric = pd.api.types.is_numeric_dtype(column)
    return not is_numeric and is_date_column(column.dropna(), include_time_of_day=True)


def _is_discrete(column: pd.Series) -> bool:
    if not pd.api.types.is_float_dtype(column):
        return column.dtype.kind not in "mM"
    sample = column.iloc[:: len(column) // _SAMPLE_SIZE + 1].to_numpy(np.float64, na_value=np.nan)
    return not np.any(np.abs(sample - np.rint(sample)) > 0)


def _encode_column(column: pd.Series) -> IndexArray:
    """Return a group ID for each row; in increasing order for numbers. A missing value is its own group."""
    group_ids, values = pd.factorize(column, sort=pd.api.types.is_numeric_dtype(column))
    missing = np.flatnonzero(group_ids < 0)
    group_ids[missing] = len(values) + np.arange(missing.size)
    return group_ids


def _has_entity_structure(
    column: pd.Series,
    group_ids: IndexArray,
    correlation: float,
    columns: pd.DataFrame,
    target_values: FloatArray,
) -> bool:
    """Return whether a column that predicts the target, with an inconclusive name, identifies entities."""
    sizes = np.bincount(group_ids)[: column.nunique()]
    if sizes.size < _MIN_GROUP_COUNT or sizes.mean() < _MIN_MEAN_GROUP_SIZE:
        return False
    if sizes.sum() ** 2 / (sizes @ sizes) < _MIN_EVENNESS * sizes.size:
        return False
    if _get_head_word(column.name) in RECURRING_WORDS and sizes.mean() > _MAX_SMALL_GROUP_SIZE:
        return False
    is_key = not KEY_WORDS.isdisjoint(split_name(column.name))
    is_numeric = pd.api.types.is_numeric_dtype(column)
    if is_numeric and not is_key:  # A measurement, such as an age, affects the target smoothly.
        means = compute_group_means(target_values, group_ids)[: sizes.size]
        if compute_von_neumann_ratio(means) < _MIN_CODE_VON_NEUMANN_RATIO:
            return False
    others = columns.drop(columns=column.name)
    if any(_determines_groups(other, group_ids) for name, other in others.items() if _is_category_name(name)):
        return False  # Another spelling of a category, or a property of one.
    sample = column.dropna().iloc[:_SAMPLE_SIZE].astype(str)
    indicators = (
        is_key or is_numeric or sample.str.contains(r"\d").mean() > 0.9,
        correlation >= _HIGH_CORRELATION,
        sizes.mean() <= _MAX_SMALL_GROUP_SIZE,
        sizes.var() <= _MAX_BALANCED_DISPERSION * sizes.mean(),
        any(value >= _HIGH_CORRELATION for value in _measure_attributes(others, group_ids)),
    )
    return sum(map(bool, indicators)) >= (3 if sizes.mean() > sizes.size else 2)


def _determines_groups(column: pd.Series, group_ids: IndexArray) -> bool:
    """Return whether nearly every value of `column` occurs in only one group."""
    codes = pd.factorize(column)[0] + 1
    group_of_code = np.zeros(codes.max() + 1, np.intp)
    group_of_code[codes] = group_ids
    return bool(np.mean(group_of_code[codes] == group_ids) > 0.95)


def _measure_attributes(columns: pd.DataFrame, group_ids: IndexArray) -> Iterator[float]:
    """Yield the intraclass correlation of each numeric column: an entity's attributes hardly vary."""
    for _, column in columns.select_dtypes("number").iloc[:, :_MAX_ATTRIBUTE_COUNT].items():
        values = np.nan_to_num(column.to_numpy(np.float64, na_value=np.nan), posinf=0, neginf=0)
        yield measure_group_dependence(values[:, None], group_ids).correlation
