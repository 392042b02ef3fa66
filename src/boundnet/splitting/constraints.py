"""The constraints that a test split must meet, and the splits that meet them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from boundnet._common.arrays import IndexArray
from boundnet.splitting.folds import Split, make_stratified_group_splits, make_time_series_splits

_SINGLE_SPLIT_TEST_FRACTION = 0.2
_TIME_SERIES_TEST_FRACTION = 0.5  # Of all the blocks together.
_PANEL_TEST_FRACTION = 1 / 3
_MAX_MERGED_GROUP_FRACTION = 0.1


@dataclass(frozen=True, eq=False)
class SplitConstraints:
    """What must not cross from a test set into its training set. Each array has the shape (rows,).

    Attributes
    ----------
    duplicate_ids : array of int
        Equal for duplicates and near-duplicates.
    group_ids : array of int, optional
        Equal for the rows of one entity.
    time_ranks : array of int, optional
        Ordered as the times are. Every training row precedes every test row.
    has_near_duplicates : bool
        Whether `duplicate_ids` joins unequal rows, which an estimator would not join by itself.
    """

    duplicate_ids: IndexArray
    group_ids: IndexArray | None = None
    time_ranks: IndexArray | None = None
    has_near_duplicates: bool = False

    def make_splits(
        self, labels: IndexArray | None, fold_count: int, rng: np.random.Generator
    ) -> list[Split]:
        """Return up to `fold_count` splits with disjoint test sets; one split tests on a fifth of the rows.

        `labels` holds class indices to stratify by, or is None for regression.
        """
        test_fraction = 1 / fold_count if fold_count > 1 else _SINGLE_SPLIT_TEST_FRACTION
        if self.time_ranks is not None and self.group_ids is None:
            block_fraction = min(test_fraction, _TIME_SERIES_TEST_FRACTION / fold_count)
            splits = make_time_series_splits(
                self.time_ranks, test_fraction=block_fraction, split_count=fold_count
            )
        else:
            splits = make_stratified_group_splits(
                labels,
                self.duplicate_ids if self.group_ids is None else self.group_ids,
                test_fraction=test_fraction,
                split_count=fold_count,
                rng=rng,
                is_outer_split=True,
            )
            if self.time_ranks is not None:
                splits = _restrict_to_later_rows(splits, self.time_ranks)
        splits = [self._separate_duplicates(train, test) for train, test in splits]
        return [(train, test) for train, test in splits if train.size and test.size]

    def _separate_duplicates(self, train: IndexArray, test: IndexArray) -> Split:
        """Remove the duplicates of `test` rows from `train`."""
        return train[~np.isin(self.duplicate_ids[train], self.duplicate_ids[test])], test

    def get_fit_parameters(self, row_indices: IndexArray | slice = slice(None)) -> dict[str, IndexArray]:
        """Return the `groups` and `times` that apply these constraints to the validation inside `fit`."""
        group_ids = self.group_ids
        if group_ids is not None:
            group_ids = merge_groups(group_ids, self.duplicate_ids)
        elif self.has_near_duplicates:
            group_ids = self.duplicate_ids
        parameters = {"groups": group_ids, "times": self.time_ranks}
        return {name: values[row_indices] for name, values in parameters.items() if values is not None}


def _restrict_to_later_rows(splits: list[Split], time_ranks: IndexArray) -> list[Split]:
    """Keep only the latest rows of each test set, and only the earlier rows of each training set."""
    time_splits = make_time_series_splits(time_ranks, test_fraction=_PANEL_TEST_FRACTION, split_count=1)
    return [
        (train[np.isin(train, earlier)], test[np.isin(test, later)])
        for earlier, later in time_splits
        for train, test in splits
    ]


def merge_groups(group_ids: IndexArray, other_ids: IndexArray) -> IndexArray:
    """Join the groups that share a value of `other_ids`. Both arrays hold integers from 0.

    Crossed groupings, such as users and items, would join most rows. `group_ids` is then returned as it is.
    """
    offset = int(group_ids.max()) + 1
    node_count = offset + int(other_ids.max()) + 1
    edges = (group_ids, other_ids + offset)
    graph = coo_array((np.ones(group_ids.size, bool), edges), (node_count, node_count))
    merged_ids: NDArray[Any] = connected_components(graph, directed=False)[1][group_ids]
    max_size = max(_MAX_MERGED_GROUP_FRACTION * group_ids.size, int(np.bincount(group_ids).max()))
    return merged_ids.astype(np.intp) if np.bincount(merged_ids).max() <= max_size else group_ids
