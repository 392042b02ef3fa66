"""Bin edges for the piecewise-linear encoding of a numeric column."""

import numpy as np

from boundnet._common.arrays import FloatArray, IndexArray


def choose_bin_edges(distinct: FloatArray, counts: np.ndarray, bin_count: int) -> FloatArray:
    """Return the edges of up to `bin_count` bins, given sorted `distinct` values and their `counts`.

    Plain quantiles would coincide on a frequent value. These are quantiles of the distinct values, weighted
    by the root of their count, and no value weighs more than one bin.
    """
    if distinct.size <= bin_count + 1:
        return distinct
    weights = np.sqrt(counts)
    for _ in range(3):
        weights = np.minimum(weights, weights.sum() / bin_count)
    midpoints = np.cumsum(weights) - weights / 2
    indices = midpoints.searchsorted(np.linspace(midpoints[0], midpoints[-1], bin_count + 1))
    return distinct[np.unique(np.minimum(indices, distinct.size - 1))]


def locate_in_bins(values: FloatArray, edges: FloatArray) -> tuple[IndexArray, FloatArray]:
    """Return each value's bin index, and its position in that bin from 0 to 1."""
    bins = edges[1:-1].searchsorted(values, "right")
    return bins, np.clip((values / 2 - edges[bins] / 2) / np.diff(edges / 2)[bins], 0.0, 1.0)
