"""One dataset, the methods to run on it, and the folds and seeds that they share."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boundnet.splitting.constraints import SplitConstraints
from boundnet.splitting.folds import Split
from boundnet.study.dataset import StudyDataset
from boundnet.study.results import TrialKey


@dataclass(frozen=True, eq=False)
class Trial:
    """One method's cross-validation in one repeat: the unit that a worker runs and that a store records.

    `seeds` has an entry for each of `splits`. `constraints` also applies to validation inside `fit`.
    """

    key: TrialKey
    estimator: Any
    X: Any
    y: NDArray[Any]
    classes: NDArray[Any] | None
    splits: list[Split]
    seeds: list[int]
    constraints: SplitConstraints


@dataclass(eq=False)
class Experiment:
    """Estimators to cross-validate on one dataset. `estimators` and `repeat_counts` are keyed by method name.

    A repeat's folds and seeds depend only on `dataset`, `constraints`, `fold_count`, `seed` and the repeat
    index, never on the methods.
    """

    dataset: StudyDataset
    constraints: SplitConstraints
    estimators: Mapping[str, Any]
    repeat_counts: Mapping[str, int]
    fold_count: int
    seed: int

    def __post_init__(self) -> None:
        self.get_splits = functools.lru_cache(maxsize=1)(self._make_splits)  # Trials run in repeat order.
        # Tied times can merge test blocks, and an entity may have no late rows.
        min_split_count = self.fold_count if self.constraints.time_ranks is None else 1
        if self.fold_count > len(self.dataset.y) or len(self.get_splits(0)) < min_split_count:
            raise ValueError(f"X has too few distinct rows or groups for {self.fold_count} folds.")

    def _make_splits(self, repeat: int) -> list[Split]:
        labels = None if self.dataset.classes is None else self.dataset.targets
        rng = np.random.default_rng([self.seed, repeat])
        return self.constraints.make_splits(labels, self.fold_count, rng)

    def make_trial(self, method: str, repeat: int) -> Trial:
        """Return the trial of the method named `method` in the repeat with index `repeat`."""
        dataset = self.dataset
        rng = np.random.default_rng([self.seed, repeat, 1])
        seeds = rng.integers(2**31 - 1, size=self.fold_count).tolist()
        shared = (dataset.X, dataset.y, dataset.classes, self.get_splits(repeat), seeds, self.constraints)
        return Trial((dataset.name, method, repeat), self.estimators[method], *shared)
