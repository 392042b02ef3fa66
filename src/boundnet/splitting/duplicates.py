"""Find duplicate rows, which must stay on one side of a split."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boundnet._common.arrays import IndexArray

# A dataset has low cardinality if its distinct feature rows repeat this often on average, and either
# this fraction of the repeated ones have conflicting targets, or they are a small full factorial design.
_MIN_LOW_CARDINALITY_REPEATS = 5
_MIN_CONFLICT_FRACTION = 0.1
_MAX_FACTORIAL_ROW_COUNT = 20
_HASH_CHUNK_SIZE = 2**16


def _factorize(keys: NDArray[Any]) -> IndexArray:
    """Number `keys` by first appearance, so that no split depends on units or on the order of columns."""
    if np.diff(np.sort(keys)).all():  # Sorting values is many times faster than sorting indices.
        return np.arange(len(keys))
    _, first_indices, codes = np.unique(keys, return_index=True, return_inverse=True)
    return first_indices.argsort().argsort()[codes]


def factorize_rows(matrix: NDArray[Any]) -> IndexArray:
    """Return an ID for each row of `matrix`, of shape (rows, columns). Equal rows have equal IDs."""
    multipliers = 2 * np.random.default_rng(0).integers(0, 2**63, matrix.shape[1], np.uint64) + 1
    hashes = np.empty(len(matrix), np.uint64)
    step = max(_HASH_CHUNK_SIZE // matrix.shape[1], 1)
    for start in range(0, len(matrix), step):
        bits = np.add(matrix[start : start + step], 0.0, dtype=np.float64).view(np.uint64)
        for _ in range(2):
            bits ^= bits >> np.uint64(32)
            bits *= multipliers
        hashes[start : start + step] = bits.sum(axis=1)
    return _factorize(hashes)


def has_low_cardinality(matrix: NDArray[Any], targets: NDArray[Any], counts: NDArray[Any]) -> bool:
    """Return whether independent observations share a few feature rows, if row i occurs `counts[i]` times."""
    return _has_low_cardinality(matrix, np.arange(len(matrix)), factorize_rows(matrix), targets, counts)


def _has_low_cardinality(
    matrix: NDArray[Any],
    row_indices: IndexArray,
    feature_ids: IndexArray,
    targets: NDArray[Any],
    counts: NDArray[Any] | None = None,
) -> bool:
    """`feature_ids`, `targets` and `counts` have one entry for each of `row_indices`."""
    repeat_counts = np.bincount(feature_ids, counts)
    if repeat_counts.mean() < _MIN_LOW_CARDINALITY_REPEATS:
        return False
    record_ids = factorize_rows(np.column_stack([feature_ids, targets]))
    first_indices = np.unique(record_ids, return_index=True)[1]
    conflict_count = np.count_nonzero(np.bincount(feature_ids[first_indices]) > 1)
    if conflict_count > _MIN_CONFLICT_FRACTION * np.count_nonzero(repeat_counts > 1):
        return True
    if repeat_counts.size >= _MAX_FACTORIAL_ROW_COUNT:
        return False
    columns = matrix[row_indices[first_indices]].T
    return math.prod(np.unique(column).size for column in columns) <= float(repeat_counts.sum())


def find_duplicate_rows(
    matrix: NDArray[Any], targets: NDArray[Any], row_indices: IndexArray | slice = slice(None)
) -> IndexArray:
    """Return a group ID for each of `row_indices`, shared by the rows that repeat one observation.

    Rows with equal features are duplicates, except in a low-cardinality dataset, where independent
    observations share a few feature rows. New data has those feature rows too, so holding them out
    whole would misestimate the test error.
    """
    feature_ids = _factorize(factorize_rows(matrix)[row_indices])
    targets = targets[row_indices]
    if not _has_low_cardinality(matrix, np.arange(len(matrix))[row_indices], feature_ids, targets):
        return feature_ids
    # Equal features with an equal continuous target are still duplicates; equal classes are expected.
    if targets.dtype.kind == "f":
        record_ids = factorize_rows(np.column_stack([feature_ids, targets]))
        if len(record_ids) < _MIN_LOW_CARDINALITY_REPEATS * (record_ids.max() + 1):
            return record_ids
    return np.arange(len(feature_ids))
