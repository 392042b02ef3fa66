"""Find clusters of rows that are noisy copies of one observation.

A row has near-duplicates if its first few neighbors are close and the next is at least twice as far. That
also happens by chance, most of all in few dimensions. So a sample of rows must show both that such gaps are
more common than with shuffled columns, and that the target agrees better before the gap than after it.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from boundnet._common.arrays import FloatArray, IndexArray

_MIN_CLUSTER_COUNT = 20
_MAX_CLUSTER_FRACTION = 0.1
_SAMPLE_SIZE = 600
_MAX_EXACT_ROW_COUNT = 5000
_NEIGHBOR_COUNT = 32  # The largest cluster whose gap is visible.
_LINK_COUNT = 6
_MAX_GAP_RATIO = 0.5
_MAX_RELATIVE_DISTANCE = 0.25  # Of the RMS distance between two random rows.
_MIN_LEAKAGE = 0.05  # In units of R2.
_MIN_Z_SCORE = 3.0
_MIN_RATE_OVER_CHANCE = 1.5
_CATEGORY_DIMENSIONS = 4
_CHUNK_VALUE_COUNT = 2**16


class _Gaps(NamedTuple):
    """For each sampled row that has a gap: its index, two neighbors, and the distance before the gap."""

    row_indices: IndexArray
    inner_indices: IndexArray
    outer_indices: IndexArray
    distances: FloatArray


def find_near_duplicates(
    matrix: NDArray[Any], is_categorical: Sequence[bool], target_values: FloatArray
) -> IndexArray | None:
    """Return a cluster ID for each row, or None if near-duplicates would not inflate a score.

    Parameters
    ----------
    matrix : array of shape (rows, columns)
        Distinct rows of numbers and category codes. NaN is missing.
    is_categorical : sequence of bool, one for each column
    target_values : array of shape (rows, any)
        From `standardize_targets`.
    """
    if len(matrix) < 2 * _MIN_CLUSTER_COUNT:
        return None
    rng = np.random.default_rng(0)
    points = _embed_rows(matrix, np.asarray(is_categorical, bool), rng)
    sample = rng.choice(len(points), min(len(points), _SAMPLE_SIZE), replace=False)
    tree = _build_tree(points)
    gaps = _find_gaps(tree, sample)
    if not _has_leakage(gaps, target_values, sample.size):
        return None
    shuffled = _embed_rows(rng.permuted(matrix, axis=0), np.asarray(is_categorical, bool), rng)
    chance_count = _find_gaps(_build_tree(shuffled), sample).row_indices.size
    if gaps.row_indices.size < _MIN_RATE_OVER_CHANCE * chance_count:
        return None
    return _cluster_points(tree, 2.5 * float(np.median(gaps.distances)))


def _embed_rows(
    matrix: NDArray[Any], is_categorical: NDArray[np.bool_], rng: np.random.Generator
) -> FloatArray:
    """Return points whose distances approximate those of the standardized, one-hot encoded rows.

    A random projection limits the dimension, on which the cost of a k-d tree depends exponentially.
    """
    numeric = np.flatnonzero(~is_categorical)
    sample = np.ma.masked_invalid(matrix[:: len(matrix) // 2000 + 1, numeric].astype(np.float64))
    centers = sample.mean(axis=0).filled(0)
    scales = sample.std(axis=0).filled(0)
    scales[scales == 0] = np.inf
    dimension = min(numeric.size, 32 if len(matrix) <= _MAX_EXACT_ROW_COUNT else 12)
    projection = np.linalg.qr(rng.normal(size=(numeric.size, dimension)))[0]
    projection *= np.sqrt(numeric.size / max(dimension, 1))
    points = np.zeros((len(matrix), dimension + _CATEGORY_DIMENSIONS * is_categorical.any()))
    step = max(_CHUNK_VALUE_COUNT // matrix.shape[1], 1)
    for start in range(0, len(matrix), step):
        standardized = (matrix[start : start + step, numeric] - centers) / scales
        points[start : start + step, :dimension] = np.nan_to_num(standardized.clip(-1e6, 1e6)) @ projection
    for index in np.flatnonzero(is_categorical):
        codes = np.nan_to_num(matrix[:, index], nan=-1).astype(np.intp)
        vectors = rng.normal(size=(codes.max() + 2, _CATEGORY_DIMENSIONS))
        points[:, dimension:] += (vectors / np.sqrt(_CATEGORY_DIMENSIONS))[codes]
    return points


def _build_tree(points: FloatArray) -> KDTree:
    return KDTree(points, leafsize=32, balanced_tree=False, compact_nodes=False)


def _find_gaps(tree: KDTree, sample: IndexArray) -> _Gaps:
    """Find the widest gap among the distances from each row of `sample` to its neighbors."""
    # An approximate search may miss a distant neighbor, but none within half of the last one's distance.
    tolerance = 0 if tree.n <= _MAX_EXACT_ROW_COUNT else 1
    distances, neighbors = tree.query(tree.data[sample], _NEIGHBOR_COUNT + 1, eps=tolerance)
    distances = distances[:, 1:]
    neighbors = neighbors[:, 1:]
    typical_distance = np.sqrt(2 * tree.data[sample].var(axis=0).sum())
    ratios = distances[:, :-1] / np.maximum(distances[:, 1:], 1e-300)
    ratios[(distances[:, :-1] > _MAX_RELATIVE_DISTANCE * typical_distance) | (distances[:, 1:] == 0)] = 1
    positions = np.flatnonzero(ratios.min(axis=1) < _MAX_GAP_RATIO)
    ranks = ratios[positions].argmin(axis=1)
    return _Gaps(
        sample[positions],
        neighbors[positions, ranks],
        neighbors[positions, ranks + 1],
        distances[positions, ranks],
    )


def _has_leakage(gaps: _Gaps, target_values: FloatArray, sample_size: int) -> bool:
    """Return whether the neighbor before a gap predicts the target better than the one after it."""
    if gaps.row_indices.size < _MIN_CLUSTER_COUNT:
        return False
    targets = target_values[gaps.row_indices]
    inner_errors = np.square(targets - target_values[gaps.inner_indices]).sum(axis=1) / 2
    outer_errors = np.square(targets - target_values[gaps.outer_indices]).sum(axis=1) / 2
    improvements = outer_errors - inner_errors
    is_significant = improvements.sum() > _MIN_Z_SCORE * improvements.std() * np.sqrt(improvements.size)
    return bool(is_significant and improvements.sum() > _MIN_LEAKAGE * sample_size)


def _cluster_points(tree: KDTree, radius: float) -> IndexArray | None:
    """Link the points within `radius`, which shrinks until the links form many small clusters."""
    # Queries in tree order reuse the cache. A copy is close along each axis, so `eps` can prune most cells.
    tolerance = 0 if tree.n <= _MAX_EXACT_ROW_COUNT else max(0.8 * np.sqrt(tree.m) - 1, 0)
    distances, neighbors = tree.query(
        tree.data[tree.indices], _LINK_COUNT + 1, eps=tolerance, distance_upper_bound=radius
    )
    for scale in (1.0, 0.7, 0.5):
        positions, ranks = np.nonzero(distances <= scale * radius)
        links = (tree.indices[positions], neighbors[positions, ranks])
        graph = coo_array((np.ones(ranks.size, bool), links), shape=(tree.n, tree.n))
        cluster_count, cluster_ids = connected_components(graph, directed=False)
        largest_size = np.bincount(cluster_ids).max()
        if cluster_count >= _MIN_CLUSTER_COUNT and largest_size <= _MAX_CLUSTER_FRACTION * tree.n:
            return cluster_ids.astype(np.intp)
    return None
