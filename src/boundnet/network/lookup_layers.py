"""SIMD code for a network whose first layer is a sum of table lookups.

Hidden units lie along the SIMD lanes here, so that a table row adds to them directly, and every layer is
padded to whole tiles. A function handles one panel of rows. Its arguments are counts, addresses, and strides
and widths in bytes.
"""

from typing import NamedTuple

from boundnet.network.activations import ACTIVATIONS
from boundnet.network.layers import sum_horizontally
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

TILE_BYTES = 2 * REGISTER_BYTES
TILE_HEIGHT = REGISTER_COUNT // 4  # The accumulators of a tile fill half of the registers.
COPY_BYTES = 64
_ACTIVATIONS = list(ACTIVATIONS.values())


class _Scalars(NamedTuple):
    """The left operand of a product: a matrix whose elements are broadcast."""

    address: IntegerValue
    row_stride: IntegerValue
    depth_stride: IntegerValue
    depth: IntegerValue


class _Lookups(NamedTuple):
    """A panel's lookups: in each record, (index, fraction) pairs and then category indices."""

    address: IntegerValue
    record_stride: IntegerValue
    binned_count: IntegerValue
    categorical_count: IntegerValue
    table: IntegerValue
    units: IntegerValue
    width: IntegerValue


def _multiply_tile(
    code: KernelBuilder,
    initial: list[SimdVector],
    left: _Scalars,
    row: IntegerValue,
    right: IntegerValue,
    width: IntegerValue,
) -> list[SimdVector]:
    """Return `initial[i] + sum(left[row + i, k] * right[k] for k)` for each row i of a tile."""
    sums = [Accumulator(vector) for vector in initial]
    first = left.address + row * left.row_stride
    for k in code.range(left.depth):
        vector = code.load(right + k * width, TILE_BYTES)
        for i, total in enumerate(sums):
            total.add_product(
                vector, code.broadcast(first + k * left.depth_stride + left.row_stride * i, TILE_BYTES)
            )
    return [total.get() for total in sums]


@simd_function
def copy_record(
    code: KernelBuilder,
    source: IntegerValue,
    size: IntegerValue,
    target: IntegerValue,
    upcoming: IntegerValue,
) -> None:
    """Copy `size` bytes, rounded up to `COPY_BYTES`, and prefetch as many at `upcoming`."""
    for offset in code.range(size, COPY_BYTES):
        code.prefetch(upcoming + offset)
        code.load(source + offset, COPY_BYTES).store(target + offset)


@simd_function
def sum_lookups(code: KernelBuilder, bias: IntegerValue, *fields: IntegerValue) -> None:
    """Set each row's units to `bias` plus its table rows. A binned feature interpolates between two."""
    lookups = _Lookups(*fields)
    slot = code.itemsize
    pair_bytes = lookups.binned_count * (2 * slot)
    for row in code.range(PANEL_COLUMN_BYTES // slot):
        record = lookups.address + row * lookups.record_stride
        for column in code.range(lookups.width, TILE_BYTES):
            table = lookups.table + column
            total = Accumulator(code.load(bias + column, TILE_BYTES))
            increments = Accumulator(code.zeros(TILE_BYTES))
            for offset in code.range(pair_bytes, 2 * slot):
                entry = table + code.load_index(record + offset) * lookups.width
                lower = code.load(entry, TILE_BYTES)
                upper = code.load(entry + lookups.width, TILE_BYTES)
                total.set(total.get() + lower)
                increments.add_product(upper - lower, code.broadcast(record + offset + slot, TILE_BYTES))
            for offset in code.range(lookups.categorical_count * slot, slot):
                entry = table + code.load_index(record + pair_bytes + offset) * lookups.width
                total.set(total.get() + code.load(entry, TILE_BYTES))
            (total.get() + increments.get()).store(lookups.units + row * lookups.width + column)


@simd_function
def scatter_deltas(code: KernelBuilder, *fields: IntegerValue) -> None:
    """Add each row's deltas to the gradients of the table rows that it read: the adjoint of `sum_lookups`."""
    lookups = _Lookups(*fields)
    slot = code.itemsize
    pair_bytes = lookups.binned_count * (2 * slot)
    for row in code.range(PANEL_COLUMN_BYTES // slot):
        record = lookups.address + row * lookups.record_stride
        for column in code.range(lookups.width, TILE_BYTES):
            table = lookups.table + column
            delta = code.load(lookups.units + row * lookups.width + column, TILE_BYTES)
            for offset in code.range(pair_bytes, 2 * slot):
                entry = table + code.load_index(record + offset) * lookups.width
                upper = delta * code.broadcast(record + offset + slot, TILE_BYTES)
                (delta - upper).add_to(entry)
                upper.add_to(entry + lookups.width)
            for offset in code.range(lookups.categorical_count * slot, slot):
                delta.add_to(table + code.load_index(record + pair_bytes + offset) * lookups.width)


@simd_function
def forward(
    code: KernelBuilder,
    matrix: IntegerValue,
    initial: IntegerValue,
    initial_stride: IntegerValue,
    units: IntegerValue,
    width: IntegerValue,
    activation: IntegerValue,
    *inputs: IntegerValue,
) -> None:
    """Set `units` to the activation of `initial + inputs @ matrix`."""
    row_count = PANEL_COLUMN_BYTES // code.itemsize
    for column in code.range(width, TILE_BYTES):
        for row in code.range(row_count, TILE_HEIGHT):
            sums = [
                code.load(initial + (row + i) * initial_stride + column, TILE_BYTES)
                for i in range(TILE_HEIGHT)
            ]
            for i, total in enumerate(
                _multiply_tile(code, sums, _Scalars(*inputs), row, matrix + column, width)
            ):
                total.store(units + (row + i) * width + column)
    for case in code.switch(activation, range(1, len(_ACTIVATIONS))):
        for offset in code.range(width * row_count, 2 * TILE_BYTES):
            _ACTIVATIONS[case].apply(code.load(units + offset, 2 * TILE_BYTES)).store(units + offset)


@simd_function
def backward(
    code: KernelBuilder,
    transposed: IntegerValue,
    units: IntegerValue,
    width: IntegerValue,
    activation: IntegerValue,
    bias_gradient: IntegerValue,
    *deltas: IntegerValue,
) -> None:
    """Replace `units` with their deltas, given the next layer's, and add their sum to `bias_gradient`."""
    for column in code.range(width, TILE_BYTES):
        for row in code.range(PANEL_COLUMN_BYTES // code.itemsize, TILE_HEIGHT):
            sums = [code.zeros(TILE_BYTES)] * TILE_HEIGHT
            sums = _multiply_tile(code, sums, _Scalars(*deltas), row, transposed + column, width)
            for case in code.switch(activation, range(len(_ACTIVATIONS))):
                total = code.load(bias_gradient + column, TILE_BYTES)
                for i, value in enumerate(sums):
                    address = units + (row + i) * width + column
                    delta = _ACTIVATIONS[case].backward(value, code.load(address, TILE_BYTES))
                    delta.store(address)
                    total = total + delta
                total.store(bias_gradient + column)


@simd_function
def add_gradient(
    code: KernelBuilder, gradient: IntegerValue, right: IntegerValue, width: IntegerValue, *left: IntegerValue
) -> None:
    """Add `left.T @ right` to `gradient`, whose rows are padded to a multiple of `TILE_HEIGHT`."""
    address, row_stride, column_stride, height = left
    transposed = _Scalars(
        address, column_stride, row_stride, height.coerce(PANEL_COLUMN_BYTES // code.itemsize)
    )
    for column in code.range(width, TILE_BYTES):
        for row in code.range(height, TILE_HEIGHT):
            addresses = [gradient + (row + i) * width + column for i in range(TILE_HEIGHT)]
            sums = [code.load(target, TILE_BYTES) for target in addresses]
            sums = _multiply_tile(code, sums, transposed, row, right + column, width)
            for total, target in zip(sums, addresses, strict=True):
                total.store(target)


@simd_function
def compute_last_layer(
    code: KernelBuilder,
    units: IntegerValue,
    width: IntegerValue,
    transposed: IntegerValue,
    bias: IntegerValue,
    output_count: IntegerValue,
    outputs: IntegerValue,
) -> None:
    """Write one panel column for each output, with rows along the lanes, as the losses expect."""
    lane_count = REGISTER_BYTES // code.itemsize
    for output in code.range(output_count):
        for row in code.range(PANEL_COLUMN_BYTES // code.itemsize, lane_count):
            sums = [Accumulator(code.zeros(REGISTER_BYTES)) for _ in range(lane_count)]
            for column in code.range(width, REGISTER_BYTES):
                weights = code.load(transposed + output * width + column, REGISTER_BYTES)
                for i, total in enumerate(sums):
                    total.add_product(weights, code.load(units + (row + i) * width + column, REGISTER_BYTES))
            (products,) = sum_horizontally([total.get() for total in sums])
            products = products + code.broadcast(bias + output * code.itemsize, REGISTER_BYTES)
            products.store(outputs + output * PANEL_COLUMN_BYTES + row * code.itemsize)


@simd_function
def transpose_matrix(
    code: KernelBuilder,
    source: IntegerValue,
    source_width: IntegerValue,
    target: IntegerValue,
    target_width: IntegerValue,
) -> None:
    """Transpose square blocks in registers, by repeated perfect shuffles."""
    count = REGISTER_BYTES // code.itemsize
    low = [i // 2 + count * (i % 2) for i in range(count)]
    masks = (low, [i + count // 2 for i in low])
    for row in code.range(target_width // code.itemsize, count):
        for column in code.range(source_width // code.itemsize, count):
            first = source + row * source_width + column * code.itemsize
            vectors = [code.load(first + source_width * i, REGISTER_BYTES) for i in range(count)]
            for _ in range(count.bit_length() - 1):
                pairs = zip(vectors[: count // 2], vectors[count // 2 :], strict=True)
                vectors = [left.shuffle(mask, right) for left, right in pairs for mask in masks]
            for i, vector in enumerate(vectors):
                vector.store(target + (column + i) * target_width + row * code.itemsize)


@simd_function
def build_table(
    code: KernelBuilder,
    table: IntegerValue,
    count: IntegerValue,
    width: IntegerValue,
    coefficients: IntegerValue,
) -> None:
    """Turn the weights W in rows 1 to `count` of `table` into the lookup table T, in place.

    T[0] = sum(offset[r] W[r]), and T[r] = T[0] + gain[r] W[r] + carry (T[r - 1] - T[0]). `coefficients` holds
    (gain, offset) for each row; row 0's gain is the carry, 1 for bins and 0 for categories.
    """
    pair = 2 * code.itemsize
    carry = code.broadcast(coefficients, TILE_BYTES)
    for column in code.range(width, TILE_BYTES):
        base = Accumulator(code.zeros(TILE_BYTES))
        for r in code.range(count):
            offset = code.broadcast(coefficients + (r + 1) * pair + code.itemsize, TILE_BYTES)
            base.add_product(code.load(table + (r + 1) * width + column, TILE_BYTES), offset)
        base.get().store(table + column)
        total = Accumulator(code.zeros(TILE_BYTES))
        for r in code.range(count):
            address = table + (r + 1) * width + column
            gain = code.broadcast(coefficients + (r + 1) * pair, TILE_BYTES)
            total.set(total.get().multiply_add(carry, code.load(address, TILE_BYTES) * gain))
            (total.get() + base.get()).store(address)


@simd_function
def reduce_table_gradient(
    code: KernelBuilder,
    table: IntegerValue,
    count: IntegerValue,
    width: IntegerValue,
    coefficients: IntegerValue,
) -> None:
    """Turn the gradient by T into the gradient by W, in place: the adjoint of `build_table`."""
    carry = code.broadcast(coefficients, TILE_BYTES)
    for column in code.range(width, TILE_BYTES):
        total = Accumulator(code.zeros(TILE_BYTES))
        for r in code.range(count + 1):
            total.set(total.get() + code.load(table + r * width + column, TILE_BYTES))
        code.zeros(TILE_BYTES).store(table + column)
        suffix = Accumulator(code.zeros(TILE_BYTES))
        for step in code.range(count):
            address = table + (count - step) * width + column
            pair = coefficients + (count - step) * (2 * code.itemsize)
            suffix.set(suffix.get().multiply_add(carry, code.load(address, TILE_BYTES)))
            offset = code.broadcast(pair + code.itemsize, TILE_BYTES)
            total.get().multiply_add(offset, suffix.get() * code.broadcast(pair, TILE_BYTES)).store(address)
