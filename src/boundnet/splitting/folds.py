"""Stratified group splits and time series splits."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boundnet._common.arrays import IndexArray

type Split = tuple[IndexArray, IndexArray]  # The training and the test row indices.

_MAX_SMALL_GROUP_FRACTION = 0.05  # Of the smallest fold.


def make_stratified_group_splits(
    labels: IndexArray | None,
    group_ids: NDArray[Any],
    *,
    test_fraction: float,
    split_count: int,
    rng: np.random.Generator,
    is_outer_split: bool = False,
) -> list[Split]:
    """Return up to `split_count` splits with disjoint test sets, each `test_fraction` of the rows.

    A group that holds the only rows of a class is always in the training set, so a tiny dataset may have
    fewer splits, or none.

    Parameters
    ----------
    labels : array of shape (rows,) or None
        Class indices to stratify by; None for regression.
    group_ids : array of shape (rows,)
        Rows with equal values stay on one side of every split.
    is_outer_split : bool
        The splits estimate the test error, so a group is withheld from testing only if all its rows
        belong to such classes.
    """
    groups = np.unique(group_ids, return_inverse=True)[1]
    group_sizes = np.bincount(groups)
    strata = np.zeros(group_sizes.size, np.intp)
    is_training_only = np.zeros(group_sizes.size, bool)
    if labels is not None:
        strata[groups] = labels
        confined_counts = np.bincount(groups, _find_single_group_classes(labels, groups)[labels])
        is_training_only = confined_counts == group_sizes if is_outer_split else confined_counts > 0
    order = rng.permutation(np.flatnonzero(~is_training_only))
    order = order[np.argsort(strata[order], kind="stable")]

    split_count = min(split_count, int(1 / test_fraction + 1e-9))
    untested_fraction = 1 - split_count * test_fraction
    untested = [untested_fraction] if untested_fraction > 1e-9 else []
    fold_of_group = np.full(group_sizes.size, -1)
    if order.size:
        fractions = np.array(untested + [test_fraction] * split_count)
        fold_of_group[order] = _assign_groups_to_folds(group_sizes[order], fractions, rng) - len(untested)
    folds = fold_of_group[groups]
    splits = [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in range(split_count)]
    return [(train, test) for train, test in splits if train.size and test.size]


def _find_single_group_classes(labels: IndexArray, groups: IndexArray) -> NDArray[np.bool_]:
    """Return, for each class, whether all its rows are in one group."""
    first_group = np.full(labels.max() + 1, groups.max() + 1)
    last_group = np.full(labels.max() + 1, -1)
    np.minimum.at(first_group, labels, groups)
    np.maximum.at(last_group, labels, groups)
    return first_group == last_group


def _assign_groups_to_folds(
    group_sizes: IndexArray, fractions: NDArray[np.float64], rng: np.random.Generator
) -> IndexArray:
    """Return each group's fold. Folds get `fractions` of the rows, and consecutive groups are interleaved."""
    target_sizes = fractions * group_sizes.sum()
    fold_sizes = np.zeros(fractions.size)
    folds = np.zeros(group_sizes.size, np.intp)
    is_large = group_sizes > max(_MAX_SMALL_GROUP_FRACTION * target_sizes.min(), 1)
    large = np.flatnonzero(is_large)
    if large.size:
        # Largest first, by size rounded to a power of two, so that similar groups stay stratified.
        rank = np.floor(np.log2(group_sizes[large]) + rng.random())
        for index in large[np.argsort(-rank, kind="stable")]:
            folds[index] = np.argmin(fold_sizes / target_sizes)
            fold_sizes[folds[index]] += group_sizes[index]
    if small_count := group_sizes.size - large.size:
        # Weighted round robin, with each fold's remaining capacity as its weight.
        capacities = np.maximum(target_sizes - fold_sizes, 0)
        counts = np.ceil(small_count * capacities / capacities.sum()).astype(np.intp)
        keys = [np.arange(count) / size for count, size in zip(counts, capacities, strict=True) if count]
        order = np.argsort(np.concatenate(keys), kind="stable")[:small_count]
        folds[~is_large] = np.repeat(np.arange(fractions.size), counts)[order]
    return folds


def make_time_series_splits(time_ranks: IndexArray, *, test_fraction: float, split_count: int) -> list[Split]:
    """Return up to `split_count` splits that each test on a block of late rows and train on all earlier ones.

    `time_ranks`, of shape (rows,), holds integers that sort as the times do. Each block has about
    `test_fraction` of the rows, and rows with equal times are never separated.
    """
    ordered = np.sort(time_ranks)
    start_fractions = 1 - test_fraction * np.arange(split_count, 0, -1)
    starts = ordered[(len(ordered) * start_fractions).astype(np.intp)]
    edges = [*np.unique(np.maximum(starts, ordered[0] + 1)), ordered[-1] + 1]
    splits = [
        (np.flatnonzero(time_ranks < start), np.flatnonzero((time_ranks >= start) & (time_ranks < stop)))
        for start, stop in pairwise(edges)
    ]
    return [(train, test) for train, test in splits if test.size]
