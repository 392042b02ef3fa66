"""Data checks that no split can resolve: target leakage from a column, and serial dependence of the rows."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from boundnet.splitting.dependence import compute_von_neumann_ratio, is_monotonic

_MIN_ROW_COUNT = 30
_MAX_SAMPLE_ROW_COUNT = 5000
_MAX_SAMPLE_VALUE_COUNT = 5_000_000
_MAX_SERIAL_ROW_COUNT = 100_000
_MAX_LEAKAGE_RATIO = 0.02
_MAX_SERIAL_RATIO = 0.5
_MIN_EXPECTED_CHANGE_COUNT = 10  # With fewer, a random order may have no change by chance.


def find_leaking_columns(features: pd.DataFrame, target: pd.Series, is_classification: bool) -> list[str]:
    """Return the columns that alone nearly determine `target`: sorted by one, adjacent targets agree."""
    sample_size = min(_MAX_SAMPLE_ROW_COUNT, max(_MAX_SAMPLE_VALUE_COUNT // features.shape[1], 200))
    row_indices = np.random.default_rng(0).permutation(len(target))[:sample_size]  # This also breaks ties.
    is_distinct = ~pd.util.hash_pandas_object(features.iloc[row_indices], index=False).duplicated().to_numpy()
    # Duplicate rows agree trivially. A low-cardinality dataset has too few others, so it keeps them.
    if is_distinct.sum() >= _MIN_ROW_COUNT:
        row_indices = row_indices[is_distinct]
    if len(row_indices) < _MIN_ROW_COUNT:
        return []
    targets = _rank_targets(target.iloc[row_indices], is_classification)
    names = []
    for name, column in features.iloc[row_indices].items():
        if pd.api.types.is_numeric_dtype(column):
            sort_keys = column.to_numpy(np.float64)
        else:  # Categories are ordered by their mean target.
            codes = pd.factorize(column)[0] + 1
            counts = np.bincount(codes)
            if 4 * counts.size > codes.size:
                continue
            sort_keys = np.argsort(np.argsort(np.bincount(codes, targets) / np.maximum(counts, 1)))[codes]
        if _compute_adjacency_ratio(targets[np.argsort(sort_keys, kind="stable")]) < _MAX_LEAKAGE_RATIO:
            names.append(str(name))
    return names


def has_serial_dependence(features: pd.DataFrame, target: pd.Series, is_classification: bool) -> bool:
    """Return whether adjacent distinct rows have similar targets, although `target` is not sorted."""
    hashes = pd.util.hash_pandas_object(features.iloc[:_MAX_SERIAL_ROW_COUNT], index=False).to_numpy()
    row_indices = np.flatnonzero(np.diff(hashes, prepend=hashes[:1] + 1))
    targets = _rank_targets(target.iloc[row_indices], is_classification)
    if len(targets) < 2 * _MIN_ROW_COUNT or is_monotonic(targets):
        return False
    return _compute_adjacency_ratio(targets) < _MAX_SERIAL_RATIO


def _rank_targets(target: pd.Series, is_classification: bool) -> NDArray[Any]:
    """Rank classes by first occurrence, as integers, and values by size, as floats, which bounds outliers."""
    return pd.factorize(target)[0] if is_classification else target.rank().to_numpy(np.float64)


def _compute_adjacency_ratio(ranks: NDArray[Any]) -> float:
    """Return the difference between adjacent `ranks`, over its expectation in a random order.

    For floats this is the von Neumann ratio. For classes it counts the changes of class beyond the minimum.
    """
    if ranks.dtype.kind == "f":
        return compute_von_neumann_ratio(ranks[:, None])
    frequencies = np.unique(ranks, return_counts=True)[1] / ranks.size
    min_change_count = frequencies.size - 1
    expected_count = ranks.size * (1 - frequencies @ frequencies) - min_change_count
    if expected_count < _MIN_EXPECTED_CHANGE_COUNT:
        return 1.0
    return float((np.count_nonzero(np.diff(ranks)) - min_change_count) / expected_count)
