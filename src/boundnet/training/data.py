"""The validated inputs of one fit."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boundnet._common.arrays import FloatArray, IndexArray
from boundnet.losses.base import Loss
from boundnet.model.record import Member, Model
from boundnet.preprocessing.schema import Schema
from boundnet.preprocessing.text import concatenate_matrices
from boundnet.splitting.duplicates import find_duplicate_rows


@dataclass(frozen=True, eq=False)
class TrainingData:
    """A matrix under its schema, with class indices of shape (rows,) or targets of shape (rows, targets)."""

    schema: Schema
    matrix: NDArray[Any]
    targets: NDArray[Any]
    loss: Loss
    sample_weight: FloatArray | None = None
    classes: np.ndarray | None = None
    is_target_1d: bool = True
    target_names: tuple[str, ...] | None = None
    monotonic: tuple[int, ...] | None = None
    group_ids: IndexArray | None = None
    time_ranks: IndexArray | None = None

    @cached_property
    def duplicate_ids(self) -> IndexArray:
        """`group_ids` or, without groups, an ID for each row that its duplicates share."""
        if self.group_ids is not None:
            return self.group_ids
        ids = np.zeros(len(self.matrix), np.intp)
        row_indices = self.select_weighted_rows(np.arange(len(self.matrix)))
        ids[row_indices] = find_duplicate_rows(np.asarray(self.matrix), self.targets, row_indices)
        return ids

    @cached_property
    def row_count(self) -> int:
        """The number of rows with a positive weight."""
        return len(self.matrix) if self.sample_weight is None else int(np.count_nonzero(self.sample_weight))

    @cached_property
    def output_count(self) -> int:
        if self.classes is None:
            return int(self.targets.shape[1])
        return self.loss.count_outputs(len(self.classes), self.monotonic is not None)

    def get_output_targets(self, row_indices: IndexArray) -> FloatArray:
        """Return the targets as (rows, outputs), with classes one-hot encoded."""
        if self.classes is None:
            return self.targets[row_indices]
        classes = np.arange(len(self.classes))[-self.output_count :]
        return (self.targets[row_indices, None] == classes).astype(np.float64)

    def get_sample_weight(self, row_indices: IndexArray) -> FloatArray | None:
        return None if self.sample_weight is None else self.sample_weight[row_indices]

    def select_weighted_rows(self, row_indices: IndexArray) -> IndexArray:
        """Return those of `row_indices` that have a positive weight."""
        return row_indices if self.sample_weight is None else row_indices[self.sample_weight[row_indices] > 0]

    def append_rows(self, other: TrainingData) -> TrainingData:
        """Return this data with the rows of `other` after its own."""
        parts = (self, other)
        sample_weight = None
        if self.sample_weight is not None or other.sample_weight is not None:
            sample_weight = np.concatenate(
                [
                    np.ones(len(part.matrix)) if part.sample_weight is None else part.sample_weight
                    for part in parts
                ]
            )
        matrix = concatenate_matrices(self.matrix, other.matrix)
        targets = np.concatenate([part.targets for part in parts])
        return replace(self, matrix=matrix, targets=targets, sample_weight=sample_weight)

    def make_model(
        self, members: list[Member], ensemble_weights: FloatArray, conformity_scores: FloatArray | None = None
    ) -> Model:
        description = (self.classes, self.is_target_1d, self.target_names, self.monotonic, conformity_scores)
        return Model(self.schema, tuple(members), ensemble_weights, self.loss.link.name, *description)
