"""The layout of the flat weight vector: layer by layer, the matrix by rows and then the biases."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray


def count_weights(layer_sizes: Sequence[int]) -> int:
    """Return the number of weights and biases, given the layer sizes from the inputs to the outputs."""
    return sum((fan_in + 1) * fan_out for fan_in, fan_out in pairwise(layer_sizes))


def split_layers(flat: NDArray[Any], layer_sizes: Sequence[int]) -> list[NDArray[Any]]:
    """Return a view of each layer as a (fan-in + 1) x fan-out matrix whose last row is the biases."""
    layers = []
    start = 0
    for fan_in, fan_out in pairwise(layer_sizes):
        stop = start + (fan_in + 1) * fan_out
        layers.append(flat[start:stop].reshape(fan_in + 1, fan_out))
        start = stop
    return layers


def make_bias_mask(layer_sizes: Sequence[int]) -> NDArray[np.bool_]:
    """Return a mask of the biases."""
    mask = np.zeros(count_weights(layer_sizes), bool)
    for layer in split_layers(mask, layer_sizes):
        layer[-1] = True
    return mask
