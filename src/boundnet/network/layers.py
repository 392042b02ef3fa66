"""The three matrix products of a layer, tiled so that their sums stay in registers.

Arguments are counts and byte addresses. A panel holds one column for each unit of a layer, and then a
column of ones, which makes the biases the last row of the next layer's matrix.
"""

import functools
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from boundnet.network.activations import ACTIVATIONS
from boundnet.network.simd import (
    PANEL_COLUMN_BYTES,
    REGISTER_BYTES,
    REGISTER_COUNT,
    Accumulator,
    IntegerValue,
    KernelBuilder,
    SimdVector,
    simd_function,
)

_ACTIVATIONS = list(ACTIVATIONS.values())
_TILE_WIDTH = 6  # Three quarters of the registers.
_ACTIVATION_TILE_WIDTH = (
    4 * REGISTER_BYTES // PANEL_COLUMN_BYTES
)  # Four registers, whose long chains then overlap.
# This many deltas, over a block, take half the L2 cache: 512 KB beside AVX2, 1 MB beside AVX-512.
_GRADIENT_BLOCK_WIDTH = 4 * REGISTER_COUNT
_GRADIENT_ROWS = 3 * REGISTER_COUNT // 16
_GRADIENT_COLUMNS = 4


def _multiply_tile(
    code: KernelBuilder, source: IntegerValue, depth: IntegerValue, weights: list[IntegerValue], stride: int
) -> list[SimdVector]:
    """Return one weighted sum of `depth` panel columns for each address in `weights`."""
    sums = [Accumulator(code.zeros()) for _ in weights]
    for k in code.range(depth):
        unit = code.load(source + k * PANEL_COLUMN_BYTES)
        for total, first in zip(sums, weights, strict=True):
            total.add_product(unit, code.broadcast(first + k * stride))
    return [total.get() for total in sums]


@simd_function
def pack_weights(
    code: KernelBuilder,
    matrix: IntegerValue,
    fan_in: IntegerValue,
    fan_out: IntegerValue,
    packed: IntegerValue,
) -> None:
    """Copy a float64 matrix into the order in which `forward` reads it: a tile's columns at a time."""
    for k in code.range(fan_in + 1):
        for start, width in code.iterate_tiles(fan_out, _TILE_WIDTH):
            row = code.load_rounded(matrix + (k * fan_out + start) * 8, width)
            row.store(packed + (start * (fan_in + 1) + k * width) * code.itemsize)


class LayerOperands(NamedTuple):
    """A layer's inputs and outputs on some panels. Each has an address, a stride and a size."""

    source: IntegerValue
    source_stride: IntegerValue
    fan_in: IntegerValue
    target: IntegerValue
    target_stride: IntegerValue
    fan_out: IntegerValue
    panel_count: IntegerValue

    def iterate_panels(self, code: KernelBuilder) -> Iterator[tuple[IntegerValue, IntegerValue]]:
        """Loop over the panels, and yield the addresses of their inputs and outputs."""
        for panel in code.range(self.panel_count):
            yield self.source + panel * self.source_stride, self.target + panel * self.target_stride


@simd_function
def forward(
    code: KernelBuilder, packed: IntegerValue, activation: IntegerValue, *operands: IntegerValue
) -> None:
    """Compute a layer's outputs."""
    layer = LayerOperands(*operands)
    depth = layer.fan_in + 1
    for start, width in code.iterate_tiles(layer.fan_out, _TILE_WIDTH):
        columns = [packed + (start * depth + j) * code.itemsize for j in range(width)]
        for source, target in layer.iterate_panels(code):
            for j, unit in enumerate(_multiply_tile(code, source, depth, columns, width * code.itemsize)):
                unit.store(target + (start + j) * PANEL_COLUMN_BYTES)
    for case in code.switch(activation, range(1, len(_ACTIVATIONS))):
        for _, target in layer.iterate_panels(code):
            for start, width in code.iterate_tiles(layer.fan_out, _ACTIVATION_TILE_WIDTH):
                address = target + start * PANEL_COLUMN_BYTES
                _ACTIVATIONS[case].apply(code.load(address, width * PANEL_COLUMN_BYTES)).store(address)


@simd_function
def backward(
    code: KernelBuilder, weights: IntegerValue, activation: IntegerValue, *operands: IntegerValue
) -> None:
    """Replace a layer's inputs with their deltas, given the deltas of its outputs."""
    layer = LayerOperands(*operands)
    for start, width in code.iterate_tiles(layer.fan_in, _TILE_WIDTH):
        rows = [weights + (start + i) * layer.fan_out * code.itemsize for i in range(width)]
        for source, target in layer.iterate_panels(code):
            sums = _multiply_tile(code, target, layer.fan_out, rows, code.itemsize)
            for case in code.switch(activation, range(len(_ACTIVATIONS))):
                for i, delta in enumerate(sums):
                    address = source + (start + i) * PANEL_COLUMN_BYTES
                    _ACTIVATIONS[case].backward(delta, code.load(address)).store(address)


def sum_horizontally(vectors: list[SimdVector]) -> list[SimdVector]:
    """Return vectors whose lanes, read in order, start with the sum of each given vector."""
    count = vectors[0].value.type.count
    for level in range(count.bit_length() - 1):
        # Lanes with this bit clear gather the left vector's sum, and the others the right's.
        bit = 1 << level
        own = [lane + count * bool(lane & bit) for lane in range(count)]
        pairs = zip(vectors[::2], [*vectors[1::2], vectors[-1]], strict=False)
        vectors = [
            left.shuffle(own, right) + left.shuffle([i ^ bit for i in own], right) for left, right in pairs
        ]
    return vectors


def _add_outer_product(
    code: KernelBuilder,
    sums: list[Accumulator],
    left: IntegerValue,
    height: int,
    right: IntegerValue,
    width: int,
) -> None:
    """Multiply a register of each panel column on the left by one of each on the right, lane by lane."""

    @functools.cache
    def load_register(on_left: bool, unit: int) -> SimdVector:
        return code.load((left if on_left else right) + unit * PANEL_COLUMN_BYTES, REGISTER_BYTES)

    # The shorter side stays in registers while the longer one passes by.
    for i, j in sorted(product(range(height), range(width)), key=lambda pair: pair[height < width]):
        sums[i * width + j].add_product(load_register(True, i), load_register(False, j))


@simd_function
def add_gradient(code: KernelBuilder, gradient: IntegerValue, *operands: IntegerValue) -> None:
    """Add the products of a layer's inputs and deltas, over a block of panels, to a float64 gradient."""
    layer = LayerOperands(*operands)
    lane_count = REGISTER_BYTES // code.itemsize
    for first in code.range(layer.fan_out, _GRADIENT_BLOCK_WIDTH):
        for row, height in code.iterate_tiles(layer.fan_in + 1, _GRADIENT_ROWS):
            for column, width in code.iterate_tiles(
                (layer.fan_out - first).minimum(_GRADIENT_BLOCK_WIDTH), _GRADIENT_COLUMNS
            ):
                sums = [Accumulator(code.zeros(REGISTER_BYTES)) for _ in range(height * width)]
                for source, target in layer.iterate_panels(code):
                    inputs, deltas = (
                        source + row * PANEL_COLUMN_BYTES,
                        target + (first + column) * PANEL_COLUMN_BYTES,
                    )
                    for pair in code.range(PANEL_COLUMN_BYTES, 2 * REGISTER_BYTES):
                        for part in (pair, pair + REGISTER_BYTES):
                            _add_outer_product(code, sums, inputs + part, height, deltas + part, width)
                totals = sum_horizontally([total.get() for total in sums])
                for i in range(height):
                    vector, lane = divmod(i * width, lane_count)
                    following = totals[min(vector + 1, len(totals) - 1)]
                    part_of_row = totals[vector].shuffle(range(lane, lane + width), following)
                    part_of_row.extend_to_float64().add_to(
                        gradient + ((row + i) * layer.fan_out + first + column) * 8
                    )


@simd_function
def copy_units(
    code: KernelBuilder, source: IntegerValue, width: IntegerValue, target: IntegerValue, stride: IntegerValue
) -> None:
    """Copy a layer's units on one panel into the rows of a float64 matrix."""
    for unit in code.range(width):
        code.load(source + unit * PANEL_COLUMN_BYTES).extend_to_float64().store(target + unit * stride)
