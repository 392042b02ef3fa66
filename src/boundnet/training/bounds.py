"""Expand the parameters `bounds` and `bias_bounds` to a lower and an upper bound for each weight."""

import numbers
from typing import Any, NamedTuple

import numpy as np

from boundnet._common.arrays import FloatArray
from boundnet.network.layout import count_weights, split_layers

_FORMS = "a number b for [-b, b], a tuple (lower, upper), a list of those for each layer, 'auto' or None"


class Bounds(NamedTuple):
    lower: FloatArray
    upper: FloatArray

    def intersect(self, other: Bounds) -> Bounds:
        return Bounds(np.maximum(self.lower, other.lower), np.minimum(self.upper, other.upper))


def is_auto(parameter: Any) -> bool:
    return isinstance(parameter, str) and parameter == "auto"


def has_bounds_by_input(bounds: Any) -> bool:
    """Return whether the parameter `bounds` holds an array with one row for each input of a layer."""
    if isinstance(bounds, list | tuple):
        return any(map(has_bounds_by_input, bounds))
    return isinstance(bounds, np.ndarray) and bounds.ndim == 2 and len(bounds) > 1


def make_infinite_bounds(layer_sizes: tuple[int, ...]) -> Bounds:
    size = count_weights(layer_sizes)
    return Bounds(np.full(size, -np.inf), np.full(size, np.inf))


def expand_bounds(bounds: Any, bias_bounds: Any, layer_sizes: tuple[int, ...]) -> Bounds:
    """Return the bounds that the two parameters fix. "auto" fixes none: the path adds its own."""
    expanded = make_infinite_bounds(layer_sizes)
    depth = len(layer_sizes) - 1
    if all(parameter is None or is_auto(parameter) for parameter in (bounds, bias_bounds)):
        return expanded
    weights = _parse_by_layer("bounds", None if is_auto(bounds) else bounds, depth)
    if isinstance(bounds, list) and any(isinstance(entry, numbers.Real) and entry == 0 for entry in bounds):
        raise ValueError(
            f"bounds={bounds} fixes a whole layer at 0. For a range, write a tuple (lower, upper)."
        )
    if is_auto(bias_bounds):
        biases = [
            pair if all(bound.ndim == 0 for bound in pair) else _parse_pair("bounds", None)
            for pair in weights
        ]
    else:
        biases = _parse_by_layer("bias_bounds", bias_bounds, depth)
    layers = zip(
        split_layers(expanded.lower, layer_sizes), split_layers(expanded.upper, layer_sizes), strict=True
    )
    for index, (lower, upper) in enumerate(layers):
        _assign_bounds(f"bounds of layer {index}", weights[index], lower[:-1], upper[:-1])
        _assign_bounds(f"bias_bounds of layer {index}", biases[index], lower[-1], upper[-1])
    return expanded


def _parse_by_layer(name: str, parameter: Any, depth: int) -> list[tuple[FloatArray, FloatArray]]:
    def list_entries(part: Any) -> list[Any]:
        if not isinstance(part, list):
            return [part] * depth
        if len(part) != depth:
            raise ValueError(
                f"{name} lists {len(part)} entries, but the network has {depth} layers of weights. "
                "A list has one entry for each layer; for one range throughout, write a tuple (lower, upper)."
            )
        return part

    if isinstance(parameter, tuple) and len(parameter) == 2:
        return [_parse_pair(name, pair) for pair in zip(*map(list_entries, parameter), strict=True)]
    return [_parse_pair(name, entry) for entry in list_entries(parameter)]


def _parse_pair(name: str, entry: Any) -> tuple[FloatArray, FloatArray]:
    def parse_bound(value: Any, default: float) -> FloatArray:
        is_numeric = isinstance(value, numbers.Real | np.ndarray | list) and not isinstance(value, bool)
        if value is not None and not (is_numeric and np.asarray(value).dtype.kind in "iuf"):
            raise ValueError(f"{name} must be {_FORMS}; {entry!r} is none of those.")
        return np.asarray(default if value is None else value, np.float64)

    if isinstance(entry, tuple) and len(entry) == 2:
        return parse_bound(entry[0], -np.inf), parse_bound(entry[1], np.inf)
    limit = parse_bound(entry, np.inf)
    if np.any(limit < 0):
        raise ValueError(
            f"{name} holds {limit.min():g}, but a number b means [-b, b] and cannot be negative. "
            "For a range, write a tuple (lower, upper)."
        )
    return -limit, limit


def _assign_bounds(
    description: str, pair: tuple[FloatArray, FloatArray], lower: FloatArray, upper: FloatArray
) -> None:
    for bound, target in zip(pair, (lower, upper), strict=True):
        if bound.ndim and (
            bound.ndim != target.ndim
            or any(n not in (1, m) for n, m in zip(bound.shape, target.shape, strict=True))
        ):
            raise ValueError(
                f"The {description} have the shape {bound.shape}, but the layer's is {target.shape}."
            )
        if np.isnan(bound).any():
            raise ValueError(f"The {description} contain NaN. Use None or infinity for no bound.")
        target[...] = bound
    if (infeasible := np.argwhere((lower > upper) | (lower == np.inf) | (upper == -np.inf))).size:
        index = tuple(infeasible[0].tolist())
        raise ValueError(
            f"The {description} are infeasible at {index}: {lower[index]:g} is above {upper[index]:g}."
        )


def summarize_bounds(bounds: Bounds, layer_sizes: tuple[int, ...]) -> Any:
    """Return the weights' bounds in their shortest form: None, a pair, or a list of pairs."""

    def simplify(bound: FloatArray) -> Any:
        return float(bound.flat[0]) if np.all(bound == bound.flat[0]) else bound.copy()

    by_layer = ([simplify(layer[:-1]) for layer in split_layers(bound, layer_sizes)] for bound in bounds)
    pairs = list(zip(*by_layer, strict=True))
    if all(isinstance(bound, float) for pair in pairs for bound in pair) and len(set(pairs)) == 1:
        return None if pairs[0] == (-np.inf, np.inf) else pairs[0]
    return pairs
