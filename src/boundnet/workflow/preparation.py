"""From a table to a dataset with its split plan and its leakage warnings."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from boundnet._common.formatting import format_option, quote_value, quote_values
from boundnet.evaluation.entity_columns import find_entity_columns
from boundnet.evaluation.leakage import find_leaking_columns, has_serial_dependence
from boundnet.evaluation.split_plan import SplitPlan, plan_split
from boundnet.evaluation.targets import encode_target
from boundnet.files.tables import Table, parse_times
from boundnet.preprocessing.matrix import infer_schema
from boundnet.splitting.dependence import standardize_targets
from boundnet.workflow.dataset import NAMED_BY, Dataset, select_columns


class PreparedDataset(NamedTuple):
    """A dataset, how to split it, and the signs of leakage that only the user can confirm."""

    dataset: Dataset
    plan: SplitPlan
    warnings: list[str]


def prepare_dataset(
    table: Table,
    target: Sequence[str] | None,
    *,
    split: str = "auto",
    group: str | None = None,
    time: str | None = None,
    in_order: bool = False,
    known_entities: bool = False,
    day_first: bool | None = None,
    **column_options: Any,
) -> PreparedDataset:
    """Mask the sentinels of `table`, select its columns, plan its split and check it for leakage.

    Parameters
    ----------
    target, **column_options
        As for `select_columns`.
    split, known_entities, day_first
        As for `plan_split`. An entity column is a feature only with `known_entities`.
    group, time : str, optional
        The columns that hold the groups and the times. A time column, named or detected, is also a feature.
    in_order : bool, default=False
        Use the row order as the time.
    """
    if time is not None and in_order:
        raise ValueError(f"Choose one of {format_option('time')} and {format_option('in_order')}.")
    table = table.mask_sentinels()
    names = {"group": group, "time": time}
    roles = {role: table.find_column(name) for role, name in names.items() if name is not None}
    reserved = {roles["group"]: NAMED_BY + format_option("group")} if "group" in roles else {}
    dataset = select_columns(table, target, reserved=reserved, day_first=day_first, **column_options)
    if "time" in roles:
        if roles["time"] in dataset.targets:
            raise ValueError(f"Column {quote_value(roles['time'])} is the target, so it cannot be the time.")
        dataset = dataset.include_time(roles["time"], day_first)
    frame = _get_labeled_rows(dataset)
    columns = frame.drop(columns=[*dataset.targets, *roles.values()])
    targets = dataset.targets.to_numpy()
    if dataset.is_classification:
        targets = encode_target(targets, len(frame), ())[0]
    if known_entities:
        for entity in find_entity_columns(columns, standardize_targets(targets)):
            if not _is_text_feature(dataset, entity.name):
                dataset = dataset.include_category(entity.name)
    options: dict[str, Any] = {"split": split, "known_entities": known_entities, "day_first": day_first}
    if "group" in roles:  # The rows with no group may all belong to one, so they stay together.
        options["groups"] = pd.Series(pd.factorize(frame[roles["group"]])[0], name=roles["group"])
    if "time" in roles:
        options["times"] = parse_times(frame[roles["time"]], day_first)
    elif in_order:
        options["times"] = np.arange(len(frame))
    schema, matrix = infer_schema(dataset.features)
    plan = plan_split(schema, matrix, targets, columns, **options)
    del matrix
    for name in plan.group_columns:
        if not _is_text_feature(dataset, name):
            dataset = dataset.exclude_feature(name, "an entity identifier")
    if plan.time_column is not None:
        dataset = dataset.include_time(plan.time_column, day_first)
    checks_row_order = split == "auto" and not known_entities and plan.name == "random"
    return PreparedDataset(dataset, plan, _find_leakage_warnings(dataset, plan, checks_row_order))


def _get_labeled_rows(dataset: Dataset) -> pd.DataFrame:
    """Return all the table's columns for the rows of `dataset`, with the dates that it has parsed."""
    frame = dataset.table.frame
    if len(frame) > len(dataset.features):
        frame = frame.loc[dataset.features.index]
    frame = frame.copy(deep=False)
    for name, dates in dataset.features.select_dtypes("datetime").items():
        frame[name] = dates
    return frame


def _is_text_feature(dataset: Dataset, name: str) -> bool:
    """Repeated free text may group the rows, but its words still apply to new groups."""
    return name in dataset.features and dataset.get_feature_type(name) == "text"


def _find_leakage_warnings(dataset: Dataset, plan: SplitPlan, checks_row_order: bool) -> list[str]:
    warnings = []
    times = {*dataset.time_columns, plan.time_column}  # A trend or a daily cycle is no leakage.
    for name, target in dataset.targets.items():
        names = find_leaking_columns(dataset.features, target, dataset.is_classification)
        if names := [column for column in names if column not in times]:
            subject = "column" if len(names) == 1 else "each of the columns"
            warnings.append(
                f"Possible target leakage: {subject} {quote_values(names)} alone predicts "
                f"{quote_value(name)}. Use {format_option('drop')} if it is unavailable at prediction time."
            )
    first_target = dataset.targets.iloc[:, 0]
    if checks_row_order and has_serial_dependence(dataset.features, first_target, dataset.is_classification):
        warnings.append(
            "Adjacent rows have similar targets, so a random split may be optimistic. If they are in time "
            f"order, give {format_option('in_order')} or {format_option('time')}; if by entity, "
            f"{format_option('group')}."
        )
    return warnings
