"""A bounded sketch of the training rows, from which `evaluate` counts the rows that a model has seen.

It is a bottom-k sketch: 32 bits from each of the 16,384 smallest row hashes, in sorted order. The hash is
part of the model file format, so it must not change.
"""

import base64
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from boundnet.preprocessing.text import TextMatrix

_MAX_HASH_COUNT = 2**14
_MIN_DISTINCT_FRACTION = 0.9
_MAX_MEAN_REPEATS = 5
_MAX_HASH = 2**64 - 1
_TEXT_HASH_MODULUS = 2**24 - 3  # The largest prime below which float32 holds every integer.


class Overlap(NamedTuple):
    """The rows that equal a training row. `is_trained` marks them, or is None if the count is an estimate."""

    row_count: int
    is_trained: NDArray[np.bool_] | None


def hash_features(features: pd.DataFrame) -> str:
    """Return a hash of all the rows that is independent of their order. It identifies the training file."""
    return f"{pd.util.hash_pandas_object(features, index=False).to_numpy().sum():x}"


def hash_text_columns(matrix: NDArray[Any]) -> NDArray[Any]:
    """Return `matrix` with a hash of each text's terms instead of its index, which depends on the file."""
    if not isinstance(matrix, TextMatrix):
        return matrix
    hashed = np.array(matrix)
    for column in matrix.term_counts:
        counts = matrix.get_term_counts(column, hashed[:, column])
        counts.data *= _hash_rows(counts.indices) % _TEXT_HASH_MODULUS if counts.nnz else 0
        hashed[:, column] = np.ravel(counts.sum(axis=1)) % _TEXT_HASH_MODULUS
    return hashed


def _hash_rows(*matrices: NDArray[Any]) -> NDArray[np.uint64]:
    """Hash each row by SplitMix64's finalizer, at float32 precision, which saving a table again preserves."""
    hashes = np.zeros(len(matrices[0]), np.uint64)
    for matrix in matrices:
        for column in matrix.reshape(len(hashes), -1).T:
            with np.errstate(over="ignore"):
                values = column.astype(np.float32) + np.float32(0)
            hashes += np.where(np.isnan(values), _MAX_HASH >> 32, values.view(np.uint32))
            hashes += np.uint64(0x9E3779B97F4A7C15)
            for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
                hashes ^= hashes >> np.uint64(shift)
                hashes *= np.uint64(multiplier)
    return hashes


def _sort_distinct(hashes: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Return what `np.unique` does; its hash table is several times slower for distinct values."""
    ordered = np.sort(hashes)
    return ordered[np.append(True, ordered[1:] != ordered[:-1])]


def make_row_sketch(matrix: NDArray[Any], targets: NDArray[Any]) -> dict[str, Any] | None:
    """Return the sketch as data for JSON, or None if rows repeat too often for a match to mean anything.

    `matrix` holds the features under the model's schema, and `targets`, of shape (rows,), the first target's
    values or class indices. The target is hashed only if the features alone do not distinguish the rows.
    """
    matrix = hash_text_columns(matrix)
    hashes = _sort_distinct(_hash_rows(matrix))
    includes_target = hashes.size < _MIN_DISTINCT_FRACTION * len(matrix)
    if includes_target:
        hashes = _sort_distinct(_hash_rows(matrix, targets))
    if hashes.size * _MAX_MEAN_REPEATS < len(matrix):
        return None
    limit = int(hashes[_MAX_HASH_COUNT - 1]) if hashes.size > _MAX_HASH_COUNT else _MAX_HASH
    stored = np.sort(hashes[:_MAX_HASH_COUNT].astype("<u4"))
    return {
        "includes_target": includes_target,
        "limit": f"{limit:x}",
        "hashes": base64.b64encode(stored.tobytes()).decode(),
    }


def count_trained_rows(
    sketch: Mapping[str, Any], matrix: NDArray[Any], targets: NDArray[Any] | None
) -> Overlap | None:
    """Count the rows of `matrix` that are in `sketch`; None if it cannot tell.

    The arguments are those of `make_row_sketch`; `targets` is None if the first target is unavailable.
    """
    try:
        includes_target = sketch["includes_target"]
        limit = np.uint64(int(sketch["limit"], 16))
        stored = np.frombuffer(base64.b64decode(sketch["hashes"]), "<u4")
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise ValueError("The model file's sketch of the training rows is corrupt. Train again.") from error
    matrix = hash_text_columns(matrix)
    if not includes_target:
        hashes = _hash_rows(matrix)
    elif targets is not None:
        hashes = _hash_rows(matrix, targets)
    else:
        return None
    sampled = hashes[hashes <= limit]
    if not sampled.size:
        return None
    is_trained = np.isin(sampled.astype(np.uint32), stored)
    return Overlap(round(is_trained.mean() * len(matrix)), is_trained if limit == _MAX_HASH else None)
