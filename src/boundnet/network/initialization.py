"""Initial weights."""

import numpy as np

from boundnet._common.arrays import FloatArray
from boundnet.network.layout import count_weights, split_layers

# For each sigmoid, half the range of inputs over which it is active, and the range of its outputs.
_SIGMOIDS = {"logistic": (4.0, 0.0, 1.0), "tanh": (2.0, -1.0, 1.0)}


def draw_fan_in_weights(
    layer_sizes: tuple[int, ...], activation: str, rng: np.random.Generator
) -> FloatArray:
    """Draw weights that keep each unit near its steepest point, and the outputs within 1 / sqrt(fan-in)."""
    weights = rng.uniform(-1.0, 1.0, count_weights(layer_sizes))
    layers = split_layers(weights, layer_sizes)
    for index, layer in enumerate(layers):
        is_output = index == len(layers) - 1
        gain = 1.0 if is_output else 2.0 if activation == "logistic" else 1.5
        layer *= gain / np.sqrt(len(layer) - 1)
        if is_output:
            layer[-1] = 0.0
        if activation == "logistic" and index > 0:
            layer[-1] -= 0.5 * layer[:-1].sum(axis=0)  # Its inputs are centred on a half.
    return weights


def draw_nguyen_widrow_weights(
    layer_sizes: tuple[int, ...],
    activation: str,
    output: str,
    low: FloatArray,
    high: FloatArray,
    rng: np.random.Generator,
) -> FloatArray:
    """Spread each sigmoid layer's active regions over its inputs' ranges (Nguyen and Widrow 1990).

    The constants are those of MATLAB's toolbox. Other layers are uniform on [-1, 1].
    """
    weights = rng.uniform(-1.0, 1.0, count_weights(layer_sizes))
    units = [activation] * (len(layer_sizes) - 2) + [output]
    for layer, unit in zip(split_layers(weights, layer_sizes), units, strict=True):
        matrix = layer[:-1]
        biases = layer[-1]
        varies = high > low
        active_half_range, next_low, next_high = _SIGMOIDS.get(unit, (0.0, -1.0, 1.0))
        matrix[~varies] = 0.0
        if active_half_range and varies.any():
            length = active_half_range * 0.7 * biases.size ** (1 / varies.sum())
            matrix *= length / np.linalg.norm(matrix, axis=0)
            positions = np.linspace(-1.0, 1.0, biases.size) if biases.size > 1 else 0.0
            biases[:] = length * positions * np.sign(matrix[varies.argmax()])
            span = np.where(varies, high - low, 1.0)
            biases -= (high + low) / span @ matrix
            matrix *= (2.0 / span)[:, None]
        low = np.full(biases.size, next_low)
        high = np.full(biases.size, next_high)
    return weights


def shrink_into_bounds(
    weights: FloatArray, layer_sizes: tuple[int, ...], lower: FloatArray, upper: FloatArray
) -> FloatArray:
    """Scale each unit's weights and bias by one factor until they fit the bounds, which keeps its hyperplane.

    A weight whose bounds allow only the other sign is mirrored, and any that still lies outside is clipped.
    """
    weights = np.where((lower >= 0) & (weights < 0) | (upper <= 0) & (weights > 0), -weights, weights)
    limit = np.where(weights > 0, upper, lower)
    scalable = (lower <= 0) & (upper >= 0) & (limit != 0)
    excess = np.divide(weights, limit, out=np.zeros_like(weights), where=scalable)
    for layer, ratios in zip(
        split_layers(weights, layer_sizes), split_layers(excess, layer_sizes), strict=True
    ):
        layer /= np.maximum(ratios.max(axis=0), 1.0)
    return np.clip(weights, lower, upper)
