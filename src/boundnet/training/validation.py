"""The validation splits that a fit makes for itself."""

from dataclasses import replace

import numpy as np

from boundnet._common.arrays import FloatArray, IndexArray
from boundnet.preprocessing.schema import MAX_LOW_CARDINALITY
from boundnet.splitting.constraints import SplitConstraints
from boundnet.splitting.duplicates import has_low_cardinality
from boundnet.splitting.folds import Split, make_stratified_group_splits, make_time_series_splits
from boundnet.training.data import TrainingData

_MIN_PANEL_SPLIT_COUNT = 3
_MAX_NEW_CATEGORY_FRACTION = 0.6  # Of the validation rows.
_MAX_EXPANDED_ROW_COUNT = 20_000
_MAX_AGGREGATED_ROW_COUNT = 4000  # With more rows, a validation row has similar training rows anyway.


def make_validation_splits(
    data: TrainingData, test_fraction: float, split_count: int, rng: np.random.Generator
) -> list[Split]:
    """Return up to `split_count` stratified splits of the weighted rows, with each group on one side."""
    rows = data.select_weighted_rows(np.arange(len(data.matrix)))
    labels = None if data.classes is None else data.targets[rows]
    splits = make_stratified_group_splits(
        labels, data.duplicate_ids[rows], test_fraction=test_fraction, split_count=split_count, rng=rng
    )
    return [(rows[train], rows[validation]) for train, validation in splits]


def make_chronological_splits(
    data: TrainingData, test_fraction: float, split_count: int, rng: np.random.Generator
) -> list[Split]:
    """Return splits that validate on later rows, of other groups if there are groups; none without times.

    A classifier's split needs two classes in training, and one of those in validation.
    """
    if data.time_ranks is None:
        return []
    rows = data.select_weighted_rows(np.arange(len(data.matrix)))
    labels = data.targets[rows]
    time_ranks = data.time_ranks[rows]
    if data.group_ids is None:
        splits = make_time_series_splits(time_ranks, test_fraction=test_fraction, split_count=split_count)
        splits = [_share_new_categories(data, rows, split) for split in splits]
    else:
        constraints = SplitConstraints(data.group_ids[rows], data.group_ids[rows], time_ranks)
        strata = None if data.classes is None else labels
        splits = constraints.make_splits(strata, max(split_count, _MIN_PANEL_SPLIT_COUNT), rng)
    return [
        (rows[train], rows[validation])
        for train, validation in splits
        if data.classes is None
        or (np.ptp(labels[train]) and np.isin(labels[validation], labels[train]).any())
    ]


def _share_new_categories(data: TrainingData, rows: IndexArray, split: Split) -> Split:
    """Move the earlier half of each category that `split` only validates on to its training rows.

    The refit on all rows learns such a category, so validation must measure how well it can be learned.
    A column whose categories mostly change with time, such as a month's name, is skipped: its future
    categories will be unseen too. `split` indexes `rows`.
    """
    assert data.time_ranks is not None
    train, validation = split
    time_ranks = data.time_ranks[rows[validation]]
    is_moved = np.zeros(validation.size, bool)
    for column, categories in enumerate(data.schema.categories):
        if categories is None or len(categories) > MAX_LOW_CARDINALITY:
            continue
        codes = np.asarray(data.matrix[:, column])[rows]
        validation_codes = codes[validation]
        is_new = ~np.isin(validation_codes, codes[train]) & ~np.isnan(validation_codes)
        if is_new.mean() > _MAX_NEW_CATEGORY_FRACTION:
            continue
        for code in np.unique(validation_codes[is_new]):
            is_category = validation_codes == code
            is_moved |= is_category & (time_ranks < np.median(time_ranks[is_category]))
    return np.union1d(train, validation[is_moved]), validation[~is_moved]


def expand_aggregated_rows(data: TrainingData, counts: FloatArray | None) -> tuple[TrainingData, IndexArray]:
    """Repeat the rows of an aggregated dataset, so that a split can divide each row's count.

    Holding out a whole row of such a dataset removes all the evidence about its features.

    Parameters
    ----------
    counts : array of shape (rows,) or None
        The user's `sample_weight`.

    Returns
    -------
    expanded : TrainingData
        With the same total weight for each original row; `data` itself unless it is aggregated.
    source_indices : array of shape (expanded rows,)
        Each row's index in `data`.
    """
    all_rows = np.arange(len(data.matrix))
    is_constrained = data.group_ids is not None or data.time_ranks is not None
    if counts is None or is_constrained or counts.max() < 2 or data.row_count > _MAX_AGGREGATED_ROW_COUNT:
        return data, all_rows
    assert data.sample_weight is not None
    rows = data.select_weighted_rows(all_rows)
    if not has_low_cardinality(data.matrix[rows], data.targets[rows], np.maximum(counts[rows], 1)):
        return data, all_rows
    scale = min(_MAX_EXPANDED_ROW_COUNT / counts.sum(), 1.0)
    repeats = np.maximum(np.round(scale * counts), 1).astype(np.intp)
    sources = np.repeat(all_rows, repeats)
    weights = (data.sample_weight / repeats)[sources]
    return replace(
        data, matrix=data.matrix[sources], targets=data.targets[sources], sample_weight=weights
    ), sources
