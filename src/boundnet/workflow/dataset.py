"""Column selection: from a table to features, targets and a task."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from boundnet._common.formatting import (
    format_count,
    format_line_numbers,
    format_list,
    format_option,
    quote_value,
    quote_values,
)
from boundnet.files.tables import ColumnSchema, ReadSchema, Table, find_excluded_columns, infer_task
from boundnet.files.tables.dates import is_date_column
from boundnet.files.tables.strings import is_text_column
from boundnet.files.tables.time_notations import describe_day_order, infer_time_column
from boundnet.preprocessing.categories import format_category

NAMED_BY = "named by "  # The prefix of the reason for an exclusion that an option requested.
_FEATURE_TYPES = ("numeric", "categorical", "date or time", "text")


@dataclass(frozen=True)
class Dataset:
    """The rows of a table that have every target.

    Attributes
    ----------
    features, targets : DataFrame
        They keep the index of `table.frame`.
    task : {"classification", "regression"}
    read_notes : tuple of str
        Sentences on what was read and inferred.
    exclusions : dict
        For each excluded column, the reason as a phrase that follows "It is".
    required_features : tuple of str
        The columns that an option named as features.
    table : Table
        All the rows and columns.
    time_columns : dict
        For each feature that was converted to datetimes or times of day, the record of its notation.
    """

    features: pd.DataFrame
    targets: pd.DataFrame
    task: str
    read_notes: tuple[str, ...]
    exclusions: dict[str, str]
    required_features: tuple[str, ...]
    table: Table
    time_columns: dict[str, ColumnSchema] = field(default_factory=dict)

    @property
    def is_classification(self) -> bool:
        """Whether the target holds class labels."""
        return self.task == "classification"

    @property
    def y(self) -> pd.Series | pd.DataFrame:
        """The argument for `fit`: one-dimensional for one target."""
        return self.targets.squeeze(axis="columns")

    @property
    def sample_weight(self) -> np.ndarray | None:
        """The row weights that the file declares."""
        return None if self.table.sample_weight is None else self.table.sample_weight[self.features.index]

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences on what was read, inferred, excluded and used."""
        counts = Counter(map(self.get_feature_type, self.features))
        listed = format_list([f"{counts[name]:,} {name}" for name in _FEATURE_TYPES if counts[name]])
        usage = f"Using {format_count(counts.total(), 'feature')}: {listed}."
        return (*self.read_notes, *_describe_exclusions(self.exclusions), usage)

    @property
    def read_schema(self) -> ReadSchema:
        """How to read the features and the targets from a later file."""
        schema = self.table.layout(self.features, list(self.targets))
        features = tuple(self.time_columns.get(column.name, column) for column in schema.features)
        return replace(schema, features=features)

    def get_feature_type(self, name: str) -> str:
        """Return "numeric", "categorical", "date or time" or "text" for the feature `name`."""
        if name in self.time_columns:
            return "date or time"
        if is_numeric_dtype(self.features[name]):
            return "numeric"
        return "text" if is_text_column(self.features[name]) else "categorical"

    def add_notes(self, *notes: str) -> Dataset:
        """Return the dataset with `notes` after its `read_notes`."""
        return replace(self, read_notes=(*self.read_notes, *notes))

    def exclude_feature(self, name: str, reason: str) -> Dataset:
        """Return the dataset without the feature `name`, unless it is required or is the only one."""
        if name not in self.features or name in self.required_features or self.features.shape[1] == 1:
            return self
        exclusions = self.exclusions | {name: reason}
        return replace(self, features=self.features.drop(columns=name), exclusions=exclusions)

    def include_category(self, name: str) -> Dataset:
        """Return the dataset with `name` as a categorical feature, unless an option excludes it."""
        return self._set_feature(name, self.table.frame[name].astype("category"))

    def include_time(self, name: str, day_first: bool | None) -> Dataset:
        """Return the dataset with `name` as a feature of datetimes, times of day or period numbers.

        Options that exclude the column or make it categorical take precedence. If it cannot be parsed, it is
        excluded with a note, and ValueError is raised if no other feature remains.
        """
        is_category = name in self.features and self.features[name].dtype == "category"
        if name in self.time_columns or is_category or self.exclusions.get(name, "").startswith(NAMED_BY):
            return self
        values = self.table.frame[name]
        try:
            converted = infer_time_column(values, self.table.layout([name]).features[0], day_first)
        except ValueError as error:
            if list(self.features) == [name]:
                raise
            dataset = self if str(error) in self.read_notes else self.add_notes(str(error))
            return dataset.exclude_feature(name, "a date or time that could not be parsed")
        if converted is None:
            return self._set_feature(name, values)
        times, column = converted
        notes = []
        if order := describe_day_order(column):
            notes.append(f"Column {quote_value(name)} is read with {order}.")
        if (is_invalid := (times.isna() & values.notna()).to_numpy()).any():
            lines = format_line_numbers(self.table.line_numbers[is_invalid], "line")
            notes.append(
                f"Column {quote_value(name)} has no date or time on {lines}, so it is missing there."
            )
        dataset = self._set_feature(name, times).add_notes(*notes)
        return replace(dataset, time_columns=self.time_columns | {name: column})

    def _set_feature(self, name: str, values: pd.Series) -> Dataset:
        """`values` has the rows of `table.frame`. An exclusion by an option takes precedence."""
        if self.exclusions.get(name, "").startswith(NAMED_BY):
            return self
        features = self.features.copy(deep=False)
        features[name] = values
        exclusions = {column: reason for column, reason in self.exclusions.items() if column != name}
        return replace(self, features=features, exclusions=exclusions)


def select_columns(
    table: Table,
    target: Sequence[str] | None,
    *,
    task: str | None = None,
    drop: Iterable[str] | None = None,
    keep: Iterable[str] | None = None,
    categorical: Iterable[str] | None = None,
    reserved: Mapping[str, str] | None = None,
    day_first: bool | None = None,
) -> Dataset:
    """Select the targets, the task and the features of `table`. Column names are matched by `Table.column`.

    Parameters
    ----------
    target : sequence of str
    task : {"classification", "regression"}, optional
        By default it is inferred from the target.
    drop, keep, categorical : iterable of str, optional
        The columns to exclude, to use although they look unusable, and to use as categories.
    reserved : mapping, optional
        The columns that have another role, each with its entry for `Dataset.exclusions`.
    day_first : bool, optional
        As for `parse_times`.
    """
    if not target:
        raise ValueError(
            f"Name the column to predict with {format_option('target')}. {table.source} has "
            f"{quote_values(table.frame.columns)}; the last is {quote_value(table.frame.columns[-1])}."
        )
    targets = list(dict.fromkeys(map(table.find_column, target)))
    drop, keep, categorical = (
        list(map(table.find_column, names or ())) for names in (drop, keep, categorical)
    )
    required = (*keep, *categorical)
    drop_reason = NAMED_BY + format_option("drop")
    if conflicts := [name for name in targets if name in (*drop, *keep, *(reserved or ()))]:
        raise ValueError(f"Column {quote_value(conflicts[0])} is the target, so no other option can name it.")
    if conflicts := [name for name in required if name in drop]:
        raise ValueError(f"Column {quote_value(conflicts[0])} is {drop_reason} and also required.")

    frame, missing_notes = select_labeled_rows(table, *targets)
    task = "classification" if set(targets) & set(categorical) else task
    target_frame, task, task_reason = _convert_targets(frame[targets], task)
    # A row number is recognizable only in the whole table; a column may be constant only in the labeled rows.
    reasons = find_excluded_columns(frame, targets) if missing_notes else {}
    reasons |= find_excluded_columns(table.frame, targets)
    reasons |= dict(reserved or {}) | dict.fromkeys(drop, drop_reason)
    exclusions = {name: reasons[name] for name in frame if name in reasons and name not in required}
    features = frame.drop(columns=[*targets, *exclusions])
    if features.columns.empty:
        raise ValueError(" ".join([f"{table.source} has no features.", *_describe_exclusions(exclusions)]))
    check_finite(table, features)
    features = features.astype({name: "category" for name in categorical if name not in targets})
    notes = (*table.notes, *missing_notes, f"The task is {task}, {task_reason}.")
    dataset = Dataset(features, target_frame, task, notes, exclusions, required, table)
    for name in features:
        if is_date_column(table.frame[name].dropna(), include_time_of_day=True):
            dataset = dataset.include_time(name, day_first)
    return dataset


def select_labeled_rows(table: Table, *targets: str) -> tuple[pd.DataFrame, list[str]]:
    """Return the rows that have all the `targets`, which must be finite, and a note on any other rows."""
    is_missing = table.frame[list(targets)].isna()
    if empty := [name for name in targets if is_missing[name].all()]:
        raise ValueError(f"Column {quote_value(empty[0])} of {table.source} is empty. Choose another target.")
    is_incomplete = is_missing.any(axis="columns").to_numpy()
    if is_incomplete.all():
        raise ValueError(f"No row of {table.source} has all of {quote_values(targets)}. Train on each alone.")
    check_finite(table, table.frame.loc[~is_incomplete, list(targets)])
    if not is_incomplete.any():
        return table.frame, []
    names = " or ".join(quote_value(name) for name in targets if is_missing[name].any())
    lines = format_line_numbers(table.line_numbers[is_incomplete], "line")
    note = f"Excluded {format_count(int(is_incomplete.sum()), 'row')} with no {names}: {lines}."
    return table.frame[~is_incomplete], [note]


def check_finite(table: Table, frame: pd.DataFrame) -> None:
    """Raise ValueError, with the line numbers, if `frame`, a subset of `table.frame`, holds infinity."""
    for name, column in frame.select_dtypes("float").items():
        if (is_infinite := np.isinf(column.to_numpy())).any():
            lines = format_line_numbers(table.line_numbers[frame.index[is_infinite]], "line")
            raise ValueError(f"Column {quote_value(name)} holds infinity, on {lines}. Correct or clear it.")


def _convert_targets(targets: pd.DataFrame, task: str | None) -> tuple[pd.DataFrame, str, str]:
    """Return `targets` in the dtype that the task needs, the task, and a clause that gives the reason."""
    converted = {name: _convert_target(targets[name], task) for name in targets}
    if len(converted) == 1:
        [(column, task, reason)] = converted.values()
        return column.to_frame(), task, reason
    for name, (_, column_task, _) in converted.items():
        if column_task == "classification":
            is_convertible = task is None and is_numeric_dtype(targets[name])
            remedy = f"Give {format_option('task', 'regression')}, or train" if is_convertible else "Train"
            raise ValueError(
                f"Column {quote_value(name)} holds class labels, but only a regression can have several "
                f"targets. {remedy} a model for each target."
            )
    reason = f"with {len(converted)} targets: {quote_values(converted)}"
    return targets.astype(np.float64), "regression", reason


def _convert_target(column: pd.Series, task: str | None) -> tuple[pd.Series, str, str]:
    reason = "as requested"
    if task is None or column.nunique() < 2:
        task, evidence = infer_task(column)
        reason = f"because {evidence} ({format_option('task')} overrides this)"
    if not is_numeric_dtype(column):
        if task == "regression":
            value = quote_value(column[pd.to_numeric(column, errors="coerce").isna().idxmax()])
            raise ValueError(f"Regression needs numbers, but {quote_value(column.name)} holds {value}.")
        return column, "classification", reason
    if task == "regression":
        return column.astype(np.float64), "regression", reason
    is_integer = ((column == column.round()) & (column.abs() < 2**53)).all()
    return column.astype(np.int64) if is_integer else column.map(format_category), "classification", reason


def _describe_exclusions(exclusions: Mapping[str, str]) -> list[str]:
    names_by_reason: dict[str, list[str]] = {}
    for name, reason in exclusions.items():
        names_by_reason.setdefault(reason, []).append(name)
    return [
        f"Excluded {', '.join(map(quote_value, names))}: {'it' if len(names) == 1 else 'each'} is {reason}"
        + ("." if reason.startswith(NAMED_BY) else f" ({format_option('keep')} overrides this).")
        for reason, names in names_by_reason.items()
    ]
