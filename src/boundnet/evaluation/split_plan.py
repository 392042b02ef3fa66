"""Decide how a dataset is split, for `train`, `cross_validate` and `compare`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from boundnet._common.arrays import FloatArray, IndexArray
from boundnet._common.formatting import format_count, format_option, quote_value, quote_values
from boundnet._common.validation import check_choice
from boundnet.evaluation.entity_columns import find_entity_columns
from boundnet.evaluation.time_columns import find_time_column, is_time_series
from boundnet.preprocessing.labels import encode_groups, rank_times
from boundnet.preprocessing.schema import Schema
from boundnet.splitting.constraints import SplitConstraints, merge_groups
from boundnet.splitting.dependence import standardize_targets
from boundnet.splitting.duplicates import factorize_rows, find_duplicate_rows
from boundnet.splitting.near_duplicates import find_near_duplicates

SPLIT_NAMES = ("auto", "group", "time", "random")
_MIN_DISTINCT_COUNT = 3
_MAX_CONFLICT_FRACTION = 0.1  # Of the rows that repeat another's features; each has a new target.


@dataclass(frozen=True, eq=False)
class SplitPlan:
    """How to split a table, and why.

    Attributes
    ----------
    constraints : SplitConstraints
    random_constraints : SplitConstraints
        Those of a plain random split, which keeps only exact duplicates together.
    group_columns : tuple of str
    time_column : str or None
        The columns that were detected or named.
    reasons : tuple of str
        A sentence for each constraint that was detected.
    """

    constraints: SplitConstraints
    random_constraints: SplitConstraints
    group_columns: tuple[str, ...] = ()
    time_column: str | None = None
    reasons: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        """One of "group", "time", "group_and_time", "near_duplicates" and "random"."""
        if self.constraints.group_ids is not None:
            return "group" if self.constraints.time_ranks is None else "group_and_time"
        if self.constraints.time_ranks is not None:
            return "time"
        return "near_duplicates" if self.constraints.has_near_duplicates else "random"

    def describe_method(self, split_count: int) -> str:
        """Return a phrase for the validation method, to follow "Scores from"."""
        constraints = self.constraints
        parts = [f"{split_count}-fold cross-validation" if split_count > 1 else "one train/test split"]
        if constraints.group_ids is not None:
            parts.append(f"with each {quote_values(self.group_columns[:1]) or 'group'} in one fold")
        if constraints.time_ranks is not None:
            order = "" if self.time_column is None else f" (by {quote_value(self.time_column)})"
            parts.append(f"always trained on earlier rows{order} than it is scored on")
        if repeat_count := constraints.duplicate_ids.size - np.unique(constraints.duplicate_ids).size:
            noun = "near-duplicate row" if constraints.has_near_duplicates else "duplicate row"
            parts.append(
                f"with {format_count(repeat_count, noun)} never trained on when the original is scored"
            )
        return ", ".join(parts)

    def to_dict(self) -> dict[str, Any]:
        """Return the decision as data for JSON."""
        return {
            "name": self.name,
            "group_columns": list(self.group_columns),
            "time_column": self.time_column,
            "reasons": list(self.reasons),
        }


def plan_split(
    schema: Schema,
    matrix: NDArray[Any],
    targets: NDArray[Any],
    columns: Any,
    *,
    groups: Any = None,
    times: Any = None,
    split: str = "auto",
    known_entities: bool = False,
    day_first: bool | None = None,
) -> SplitPlan:
    """Decide which rows must stay on one side of a split, so that a score holds for new data.

    Parameters
    ----------
    schema, matrix
        The features, from `infer_schema`.
    targets : array
        Integer class indices of shape (rows,), or floats of shape (rows,) or (rows, targets).
    columns : table
        The columns to search for entities and dates: the features, and any others but the targets.
    groups, times : array of shape (rows,), optional
        They replace the detection of entities and of times. A named Series is reported by its name.
    split : {"auto", "group", "time", "random"}
        "group" and "time" require that constraint and omit the other. "random" detects nothing.
    known_entities : bool
        New data will come from the same entities, so neither they nor near-duplicates are detected.
    day_first : bool, optional
        As for `parse_times`.
    """
    _check_options(groups is not None, times is not None, split, known_entities)
    matrix = np.asarray(matrix)  # Equal texts have equal indices, so their term counts are not needed.
    random_constraints = SplitConstraints(find_duplicate_rows(matrix, targets))
    plan = SplitPlan(random_constraints, random_constraints)
    if split == "random":
        return plan
    frame = _convert_to_frame(columns, schema, matrix)
    target_values = standardize_targets(targets)
    detects_entities = split != "time" and not known_entities
    if times is not None:
        constraints = replace(plan.constraints, time_ranks=_encode_times(times, len(matrix)))
        plan = replace(plan, constraints=constraints, time_column=_get_name(times))
    elif split != "group":
        plan = _add_time_column(plan, frame, target_values, day_first)
    if groups is not None:
        constraints = replace(plan.constraints, group_ids=_encode_groups(groups, len(matrix)))
        plan = replace(plan, constraints=constraints, group_columns=tuple(filter(None, [_get_name(groups)])))
    elif detects_entities:
        frame = frame.drop(columns=plan.time_column or [], errors="ignore")
        plan = _add_entity_columns(plan, frame, target_values)
    if split != "group" and plan.name == "random" and is_time_series(matrix, target_values):
        reason = "The target drifts from row to row as a time series does, so the score is for later rows."
        constraints = replace(plan.constraints, time_ranks=np.arange(len(matrix)))
        plan = replace(plan, constraints=constraints, reasons=(reason,))
    if split not in ("auto", plan.name):
        raise ValueError(f"{format_option('split', split)} needs a {split} column. Name one.")
    excluded = (*plan.group_columns, plan.time_column)
    feature_indices = [index for index, name in enumerate(schema.feature_names) if name not in excluded]
    if not feature_indices:
        return plan
    features = matrix if len(feature_indices) == matrix.shape[1] else matrix[:, feature_indices]
    if plan.name != "random":
        plan = _add_duplicate_records(plan, features, targets)
    if detects_entities:
        is_categorical = [
            schema.categories[index] is not None or index in schema.text_columns for index in feature_indices
        ]
        plan = _add_near_duplicates(plan, features, is_categorical, target_values)
    return plan


def _check_options(has_groups: bool, has_times: bool, split: str, known_entities: bool) -> None:
    check_choice("split", split, SPLIT_NAMES)
    if has_groups and split in ("time", "random"):
        raise ValueError(f"{format_option('split', split)} would ignore the groups. Omit either.")
    if has_times and split in ("group", "random"):
        raise ValueError(f"{format_option('split', split)} would ignore the times. Omit either.")
    if known_entities and (has_groups or split == "group"):
        raise ValueError(f"A split by group contradicts {format_option('known_entities')}. Omit either.")


def _convert_to_frame(columns: Any, schema: Schema, matrix: NDArray[Any]) -> pd.DataFrame:
    """Return `columns` as a pandas frame with distinct text names. Other tables are rebuilt from `matrix`."""
    if isinstance(columns, pd.DataFrame):
        frame = columns.rename(columns=str)
        periods = [name for name, dtype in frame.dtypes.items() if isinstance(dtype, pd.PeriodDtype)]
        return frame.assign(**{name: frame[name].dt.start_time for name in periods})
    frame = pd.DataFrame(matrix, columns=list(schema.feature_names), copy=False)
    for index, (name, categories) in enumerate(zip(schema.feature_names, schema.categories, strict=True)):
        if categories is not None:
            frame[name] = pd.Categorical.from_codes(frame[name].fillna(-1).astype(np.intp), list(categories))
        elif index in schema.text_columns:
            frame[name] = frame[name].astype("category")
        elif schema.column_types and schema.column_types[index] == "datetime":
            frame[name] = pd.to_datetime(frame[name], unit="s")
    return frame


def _get_name(values: Any) -> str | None:
    return None if getattr(values, "name", None) is None else str(values.name)


def _check_distinct_count(parameter: str, codes: Any) -> IndexArray:
    if (count := codes.max() + 1) < _MIN_DISTINCT_COUNT:
        raise ValueError(f"A split needs at least {_MIN_DISTINCT_COUNT} distinct {parameter}, not {count}.")
    return codes


def _encode_groups(groups: Any, row_count: int) -> IndexArray:
    """Return group IDs in order of first occurrence, so that the folds do not depend on the labels."""
    return _check_distinct_count("groups", pd.factorize(encode_groups(groups, row_count))[0])


def _encode_times(times: Any, row_count: int) -> IndexArray:
    return _check_distinct_count("times", rank_times(times, row_count))


def _add_time_column(
    plan: SplitPlan, frame: pd.DataFrame, target_values: FloatArray, day_first: bool | None
) -> SplitPlan:
    column = find_time_column(frame, target_values, day_first)
    if column is None:
        return plan
    reason = f"Column {quote_value(column.name)} orders the rows in time, so the score is for later rows."
    if undated_count := int(np.count_nonzero(column.time_ranks == 0)):
        reason += f" The {format_count(undated_count, 'row')} with no time counted as earliest."
    constraints = replace(plan.constraints, time_ranks=column.time_ranks)
    return replace(plan, constraints=constraints, time_column=column.name, reasons=(*plan.reasons, reason))


def _add_entity_columns(plan: SplitPlan, frame: pd.DataFrame, target_values: FloatArray) -> SplitPlan:
    entities = find_entity_columns(frame, target_values)
    if not entities:
        return plan
    first = entities[0]
    reason = (
        f"Column {quote_value(first.name)} identifies {first.group_ids.max() + 1:,} entities whose rows have "
        f"similar targets (intraclass correlation {first.correlation:.2f}), so the score is for new entities."
    )
    group_ids = reduce(merge_groups, (entity.group_ids for entity in entities))
    constraints = replace(plan.constraints, group_ids=group_ids)
    return replace(
        plan, constraints=constraints, group_columns=(first.name,), reasons=(*plan.reasons, reason)
    )


def _add_duplicate_records(plan: SplitPlan, features: NDArray[Any], targets: NDArray[Any]) -> SplitPlan:
    """Join the rows that repeat one observation, whatever their group and time."""
    duplicate_ids = find_duplicate_rows(features, targets)
    record_ids = factorize_rows(np.column_stack([duplicate_ids, targets]))
    repeat_count = len(features) - duplicate_ids.max() - 1
    conflict_count = record_ids.max() - duplicate_ids.max()
    if conflict_count > _MAX_CONFLICT_FRACTION * repeat_count:
        # Equal features are coincidences, as for two trips on one route. So is an equal class.
        duplicate_ids = record_ids if targets.dtype.kind == "f" else np.arange(len(features))
    return replace(plan, constraints=replace(plan.constraints, duplicate_ids=duplicate_ids))


def _add_near_duplicates(
    plan: SplitPlan, features: NDArray[Any], is_categorical: Sequence[bool], target_values: FloatArray
) -> SplitPlan:
    feature_ids = factorize_rows(features)
    first_indices = np.unique(feature_ids, return_index=True)[1]
    distinct = features if first_indices.size == len(features) else features[first_indices]
    cluster_ids = find_near_duplicates(distinct, is_categorical, target_values[first_indices])
    if cluster_ids is None:
        return plan
    constraints = replace(plan.constraints, duplicate_ids=cluster_ids[feature_ids], has_near_duplicates=True)
    reason = "Many rows are near-duplicates with similar targets, so the score is for rows with no such copy."
    return replace(plan, constraints=constraints, reasons=(*plan.reasons, reason))
