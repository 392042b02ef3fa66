"""A model file, and schema replay: reading later files as the training file was read."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from boundnet._common.formatting import format_count, format_option, quote_value, quote_values
from boundnet.files.atomic import StrPath
from boundnet.files.model_file import load, read_about
from boundnet.files.tables import ColumnSchema, ReadSchema, Table, find_column, read_with_notes
from boundnet.files.tables.time_notations import convert_time_column, is_time_column
from boundnet.model.record import Model
from boundnet.preprocessing.matrix import convert_table
from boundnet.workflow.dataset import check_finite, select_labeled_rows


class ModelInput(NamedTuple):
    """Rows as the estimator takes them, their `matrix` of shape (rows, features), and notes on them."""

    X: Any
    matrix: np.ndarray
    notes: list[str]


@dataclass(frozen=True)
class LoadedModel:
    """A fitted estimator with the metadata that `TrainingRun.save_model` wrote, or none.

    `day_first` is for a file whose dates have another order than in training.
    """

    estimator: Any
    metadata: dict[str, Any]
    day_first: bool | None = None

    @property
    def model(self) -> Model:
        """The estimator's `model_`."""
        return self.estimator.model_

    @cached_property
    def read_schema(self) -> ReadSchema | None:
        """How to read the model's columns, or None if they had no names."""
        if self.metadata:
            return ReadSchema.from_dict(self.metadata["layout"])
        schema = self.model.schema
        if schema.names is None:
            return None
        column_types = schema.column_types or [
            "number" if names is None else "category" for names in schema.categories
        ]
        # Datetimes, durations and times are read as strings, which `convert_table` parses.
        is_numeric = {name: dtype == "number" for name, dtype in zip(schema.names, column_types, strict=True)}
        targets = [name for name in self.model.target_names or () if name not in is_numeric]
        return ReadSchema.from_types(is_numeric | dict.fromkeys(targets, self._has_numeric_target), targets)

    @property
    def _has_numeric_target(self) -> bool:
        return self.model.classes is None or self.model.classes.dtype.kind in "iuf"

    def get_output_index(self, target: str | None) -> int:
        """Return the index of `target` among a regression's outputs; 0 if there is one target."""
        target_count = 1 if self.model.classes is not None else self.model.members[0].layer_sizes[-1]
        if target_count == 1:
            return 0
        names = self.model.target_names
        if names is None:
            raise ValueError(f"The model's {target_count} targets have no names. Use assess in Python.")
        if target is None:
            raise ValueError(f"Select one of {quote_values(names)} with {format_option('target')}.")
        return names.index(find_column(target, names, "the model's targets"))

    def read_table(self, path: StrPath, **read_options: Any) -> Table:
        """Read a table with its columns typed as in training. `read_options` go to `read_with_notes`."""
        read_options.setdefault("like", self.read_schema)
        schema = self.model.schema
        column_types = zip(schema.names or (), schema.column_types or (), strict=False)
        names = [name for name, column_type in column_types if column_type == "duration"]
        if not names:
            return read_with_notes(path, **read_options)
        # The reader converts a typed duration to a number, which `convert_table` rejects as having no unit.
        read_options["keep_original_values"] = True
        table = read_with_notes(path, **read_options)
        originals = pd.DataFrame({name: table.get_original_values(name, typed=True) for name in names})
        durations = originals.astype(object).where(table.frame[names].notna(), None)
        return replace(table, frame=table.frame.assign(**durations))

    def convert_features(self, table: Table, frame: pd.DataFrame) -> ModelInput:
        """Select and convert the model's features from `frame`, a subset of `table.frame`."""
        schema = self.model.schema
        if schema.names is not None:
            frame = frame[list(schema.names)]
            for name, column_type in zip(schema.names, schema.column_types or (), strict=False):
                if column_type in ("datetime", "duration", "time"):
                    frame[name] = table.mask_total_labels(frame[name])
            for column in filter(is_time_column, self.read_schema.features if self.read_schema else ()):
                frame[column.name] = convert_time_column(frame[column.name], column, self.day_first)
        elif frame.shape[1] != len(schema.categories):
            raise ValueError(
                f"The model's {format_count(len(schema.categories), 'column')} had no names, so "
                f"{table.source} must have exactly those, in order; but it has {frame.shape[1]:,}."
            )
        check_finite(table, frame)
        X = frame if schema.names is not None else frame.to_numpy()
        matrix, unseen_categories = convert_table(X, schema)
        return ModelInput(X, matrix, list(map(str, unseen_categories)))

    def read_test_set(
        self, path: StrPath, target: str | None, read_options: Mapping[str, Any]
    ) -> tuple[ModelInput, pd.Series]:
        """Return the features and the target of the rows of `path` that have a target.

        `target` names the column of true values, by default as in training. Under any name it is read with
        the training target's unit and sentinels.
        """
        output = self.get_output_index(target)
        table = self.read_table(path, **read_options)
        trained_targets = () if self.read_schema is None else self.read_schema.targets
        remedy = f"Name the column of true values with {format_option('target')}."
        if target is not None:
            target = table.find_column(target)
        elif not trained_targets:
            raise ValueError(f"The model names no target. {remedy}")
        elif (target := trained_targets[0].name) not in table.frame:
            raise ValueError(f"{table.source} has no column {quote_value(target)}. {remedy}")
        if target in (self.model.schema.names or ()):
            raise ValueError(f"Column {quote_value(target)} is a feature, so it cannot be the target.")
        if self.read_schema is not None and all(target != column.name for column in trained_targets):
            column = (
                trained_targets[output] if trained_targets else ColumnSchema(target, self._has_numeric_target)
            )
            read_schema = self.read_schema.with_targets([replace(column, name=target)])
            table = self.read_table(path, like=read_schema, **read_options)
        table = table.mask_sentinels()
        frame, missing_notes = select_labeled_rows(table, target)
        inputs = self.convert_features(table, frame.drop(columns=target))
        return inputs._replace(notes=[*table.notes, *missing_notes, *inputs.notes]), frame[target]


def load_model(path: StrPath, day_first: bool | None = None) -> LoadedModel:
    """Load a model file. `boundnet.save` takes any metadata, so that without a read schema is ignored."""
    estimator = load(path)
    metadata = read_about(path)
    return LoadedModel(estimator, metadata if "layout" in metadata else {}, day_first)
