"""Symmetric quantization: a weight is an integer times its unit's scale and, in the first layer, its input's.

The weights of bins and rare categories are far smaller than a unit's largest, and would otherwise round to 0.
"""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boundnet._common.arrays import FloatArray
from boundnet.model.record import Member, Model
from boundnet.network.layout import split_layers

INTEGER_DTYPES: dict[int, Any] = {8: np.int8, 16: np.int16}
_MIN_INPUT_SCALE = 2.0**-16


class ExportLayer(NamedTuple):
    """A dense layer whose pre-activations are `scales * ((inputs * input_scales) @ weights) + biases`."""

    weights: NDArray[Any]  # (fan-in, fan-out).
    scales: FloatArray | None  # (fan-out,) quantization scales; None if `weights` are floats.
    biases: FloatArray  # (fan-out,).
    input_scales: FloatArray | None = None  # (fan-in,), in (0, 1]; only in a quantized first layer.

    def dequantize_weights(self) -> FloatArray:
        """Return the weights as floats, with their scales applied."""
        weights = self.weights if self.scales is None else self.weights * self.scales
        return weights if self.input_scales is None else weights * self.input_scales[:, None]


def make_export_layers(member: Member, bits: int | None) -> list[ExportLayer]:
    """Return the member's layers, with integer weights if `bits` is given. Biases are never quantized."""
    arrays = (split_layers(flat, member.layer_sizes) for flat in (member.weights, member.lower, member.upper))
    return [
        _quantize_layer(layer, lower, upper, bits, index == 0)
        if bits
        else ExportLayer(layer[:-1], None, layer[-1])
        for index, (layer, lower, upper) in enumerate(zip(*arrays, strict=True))
    ]


def _quantize_layer(
    layer: FloatArray, lower: FloatArray, upper: FloatArray, bits: int, has_input_scales: bool
) -> ExportLayer:
    """Quantize a layer of shape (fan-in + 1, fan-out), whose last row is the biases, within its bounds.

    The zero point is 0, so no weight changes sign and a monotonic model stays monotonic.
    """
    max_integer = np.iinfo(INTEGER_DTYPES[bits]).max
    max_magnitudes = np.abs(layer[:-1]).max(axis=0)
    unit_scales = np.where(max_magnitudes > 1e-290, max_magnitudes / max_integer, 1.0)
    scales = unit_scales
    input_scales = None
    if has_input_scales:
        input_scales = np.clip(
            np.abs(layer[:-1] / unit_scales).max(axis=1) / max_integer, _MIN_INPUT_SCALE, 1.0
        )
        scales = np.outer(input_scales, unit_scales)
    nearest = np.rint(layer[:-1] / scales)
    with np.errstate(over="ignore"):
        min_feasible = np.ceil(lower[:-1] / scales - 1e-9)
        max_feasible = np.floor(upper[:-1] / scales + 1e-9)
    # A weight that rounds out of its bounds takes the adjacent integer, if that is feasible.
    adjacent = (nearest + (nearest < min_feasible) - (nearest > max_feasible)).clip(-max_integer, max_integer)
    integers = np.where((min_feasible <= adjacent) & (adjacent <= max_feasible), adjacent, nearest)
    return ExportLayer(integers.astype(INTEGER_DTYPES[bits]), unit_scales, layer[-1], input_scales)


def quantize_model(model: Model, bits: int) -> Model:
    """Return the model, with float64 weights, that an export with `bits` computes."""
    members = []
    for member in model.members:
        layers = make_export_layers(member, bits)
        arrays = [np.append(layer.dequantize_weights(), layer.biases) for layer in layers]
        members.append(dataclasses.replace(member, weights=np.concatenate(arrays)))
    return dataclasses.replace(model, members=tuple(members))
