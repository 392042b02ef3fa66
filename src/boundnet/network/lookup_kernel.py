"""The compiled pass of a network whose first layer is a sum of table lookups.

It computes what the dense kernel does on one-hot and piecewise-linear inputs, at a cost for each row that
does not depend on the number of categories or bins.
"""

import functools
from typing import Any

import numpy as np
from numba import carray

from boundnet import _jit
from boundnet._common.arrays import FloatArray
from boundnet.network.kernel import COMMON_ARGUMENTS, Kernel, LossParameters, finish_evaluation, get_address
from boundnet.network.layers import copy_units
from boundnet.network.lookup_layers import (
    COPY_BYTES,
    TILE_HEIGHT,
    add_gradient,
    backward,
    build_table,
    compute_last_layer,
    copy_record,
    forward,
    reduce_table_gradient,
    scatter_deltas,
    sum_lookups,
    transpose_matrix,
)
from boundnet.network.lookup_layout import LookupLayout, LookupRows
from boundnet.network.loss_kernel import add_loss
from boundnet.network.rows import PackedRows, allocate_aligned
from boundnet.network.simd import (
    FLUSH_TO_ZERO,
    PANEL_COLUMN_BYTES,
    as_pointer,
    get_panel_row_count,
    swap_float_mode,
)
from boundnet.optimize.objective import CONTEXT, GRADIENT, POINT

LOOKUP_ARGUMENTS = np.dtype(
    COMMON_ARGUMENTS
    + [
        (name, np.int64)
        for name in (
            "order",  # If not 0, the row indices of a minibatch pass, which leaves the weights to its caller.
            "row_count",  # Of `order`, or of the data.
            "keeps_weights",  # If not 0, the padded weights are current and the point is ignored.
            "record_stride",
            "dense_count",
            "binned_count",
            "categorical_count",
            "output_count",
            "depth",  # Hidden layers.
            "layers",
            "tables",
            "indices",  # `LookupLayout.indices`.
            "weights",  # Padded. Their gradient follows them.
            "gradient_offset",  # In bytes.
            "first_table",
            "records",  # One panel's.
            "outputs",
            "targets",
        )
    ]
)
# Widths are in bytes, and the other fields are addresses.
_LAYER_RECORD = np.dtype([(name, np.int64) for name in ("width", "units", "matrix", "bias", "transposed")])
_TABLE_RECORD = np.dtype([(name, np.int64) for name in ("address", "size", "coefficients")])


@_jit.jit_inline
def _gather_records(real: Any, args: Any, first: int, height: int) -> None:
    """Copy the records of one panel, from row `first`, and transpose their targets and weights."""
    slot = PANEL_COLUMN_BYTES // height
    order = carray(as_pointer(args.order), args.row_count, np.intp)
    targets = carray(as_pointer(args.targets), (args.output_count + 1) * height, real)
    for row in range(height):
        index = min(first + row, args.row_count - 1)
        upcoming = min(index + height, args.row_count - 1)
        if args.order:
            index = order[index]
            upcoming = order[upcoming]
        source = args.data + index * args.record_stride
        target = args.records + row * args.record_stride
        copy_record(real, (source, args.record_stride, target, args.data + upcoming * args.record_stride))
        if not args.output:
            address = source + args.record_stride - (args.output_count + 1) * slot
            values = carray(as_pointer(address), args.output_count + 1, real)
            for column in range(args.output_count + 1):
                targets[column * height + row] = values[column]
            if first + row >= args.row_count:
                targets[args.output_count * height + row] = 0.0


@_jit.jit_inline
def _get_inputs(args: Any, layers: Any, depth: int, slot: int) -> tuple[int, int, int, int]:
    """Return the address, the two strides and the count of a layer's inputs."""
    if depth == 0:
        return args.records, args.record_stride, slot, args.dense_count
    return layers[depth - 1].units, layers[depth - 1].width, slot, layers[depth - 1].width // slot


@_jit.jit_inline
def _get_lookups(args: Any, first: Any, table: int, slot: int) -> tuple[int, ...]:
    address = args.records + args.dense_count * slot
    return (
        address,
        args.record_stride,
        args.binned_count,
        args.categorical_count,
        table,
        first.units,
        first.width,
    )


@_jit.jit_inline
def _forward_panel(real: Any, args: Any, layers: Any, slot: int) -> None:
    sum_lookups(real, (layers[0].bias, *_get_lookups(args, layers[0], args.first_table, slot)))
    for depth in range(args.depth):
        layer = layers[depth]
        initial = (layer.bias, 0) if depth else (layer.units, layer.width)
        inputs = _get_inputs(args, layers, depth, slot)
        forward(real, (layer.matrix, *initial, layer.units, layer.width, args.activation, *inputs))
    top = layers[args.depth - 1]
    last = layers[args.depth]
    compute_last_layer(real, (top.units, top.width, last.matrix, last.bias, args.output_count, args.outputs))


@_jit.jit_reduction
def _backward_panel(real: Any, args: Any, layers: Any, slot: int) -> None:
    height = PANEL_COLUMN_BYTES // slot
    shift = args.gradient_offset
    output_deltas = carray(as_pointer(args.outputs), args.output_count * height, real)
    bias_gradient = carray(as_pointer(layers[args.depth].bias + shift), args.output_count, real)
    for output in range(args.output_count):
        total = real(0.0)
        for row in range(height):
            total += output_deltas[output * height + row]
        bias_gradient[output] += total
    deltas = (args.outputs, slot, PANEL_COLUMN_BYTES, args.output_count)
    for depth in range(args.depth, -1, -1):
        # The last matrix is transposed, so its gradient is too.
        is_last = depth == args.depth
        right = layers[depth - 1 if is_last else depth]
        left = deltas if is_last else _get_inputs(args, layers, depth, slot)
        add_gradient(real, (layers[depth].matrix + shift, right.units, right.width, *left))
        if depth:
            below = layers[depth - 1]
            operands = (below.units, below.width, args.activation, below.bias + shift)
            backward(real, (layers[depth].transposed, *operands, *deltas))
            deltas = _get_inputs(args, layers, depth, slot)
    scatter_deltas(real, _get_lookups(args, layers[0], args.first_table + shift, slot))


@functools.cache
def _compile_kernel(dtype: np.dtype, has_loss: bool) -> Any:
    """Without `has_loss`, only the forward pass is compiled."""
    real = dtype.type
    slot = dtype.itemsize
    height = get_panel_row_count(dtype)

    def evaluate_lookup_network(frame: Any) -> None:
        args = carray(as_pointer(frame[CONTEXT]), 1, LOOKUP_ARGUMENTS)[0]
        layers = carray(as_pointer(args.layers), args.depth + 1, _LAYER_RECORD)
        tables = carray(as_pointer(args.tables), args.binned_count + args.categorical_count, _TABLE_RECORD)
        indices = carray(as_pointer(args.indices), args.weight_count, np.uint64)
        point = carray(as_pointer(frame[POINT]), args.weight_count, np.float64)
        weights = carray(as_pointer(args.weights), args.gradient_offset // slot, real)
        padded_gradient = carray(as_pointer(args.weights + args.gradient_offset), weights.size, real)
        totals = carray(as_pointer(args.totals), height, np.float64)
        needs_gradient = frame[GRADIENT] != 0 or args.order != 0
        mode = swap_float_mode(FLUSH_TO_ZERO)
        if not (args.order or args.keeps_weights):
            for i in range(point.size):
                weights[indices[i]] = point[i]
            for table in tables:
                build_table(real, (table.address, table.size, layers[0].width, table.coefficients))
            for i in range(weights.size if needs_gradient else 0):
                padded_gradient[i] = 0.0
            for row in range(height):
                totals[row] = 0.0
        if has_loss:
            for depth in range(1, args.depth if needs_gradient else 0):
                layer = layers[depth]
                transpose_matrix(real, (layer.matrix, layer.width, layer.transposed, layers[depth - 1].width))
        for panel in range(args.start, args.stop):
            _gather_records(real, args, panel * height, height)
            _forward_panel(real, args, layers, slot)
            if args.output:
                output = args.output + (panel - args.start) * height * 8
                copy_units(real, (args.outputs, args.output_count, output, args.output_stride))
            elif has_loss:
                add_loss(
                    real,
                    (args.outputs, args.targets, args.output_count, args.loss, args.threshold, args.totals),
                )
                if needs_gradient:
                    _backward_panel(real, args, layers, slot)
        if has_loss and not (args.order or args.output):
            gradient = carray(as_pointer(frame[GRADIENT]), point.size if needs_gradient else 0, np.float64)
            for index in range(tables.size if needs_gradient else 0):
                table = tables[index]
                address = table.address + args.gradient_offset
                reduce_table_gradient(real, (address, table.size, layers[0].width, table.coefficients))
            for i in range(gradient.size):
                gradient[i] = padded_gradient[indices[i]]
            finish_evaluation(frame, args, point, gradient, totals)
        swap_float_mode(mode)

    return _jit.compile_c_function(evaluate_lookup_network, dtype.name + "_loss" * has_loss)


class LookupKernel(Kernel):
    """One thread's working memory for a network on `LookupRows`."""

    _rows: LookupRows

    def _allocate_layers(self) -> tuple[np.ndarray, int]:
        rows = self._rows
        dtype = rows.panels.dtype
        slot = dtype.itemsize
        lookups = rows.lookups
        layout = LookupLayout(lookups, self._layer_sizes, dtype)
        self.layout = layout
        self.weights, self.gradient = allocate_aligned((2, layout.size), dtype)
        self._buffers = []

        def allocate(size: int) -> int:
            self._buffers.append(allocate_aligned((size + COPY_BYTES,), dtype))
            return get_address(self._buffers[-1])

        base = get_address(self.weights)
        layers = np.zeros(len(layout.matrices), _LAYER_RECORD)
        for depth, (matrix, bias) in enumerate(zip(layout.matrices, layout.biases, strict=True)):
            address = base + matrix.offset * slot
            transposed = (
                allocate(matrix.row_count * matrix.width) if 0 < depth < len(layout.widths) else address
            )
            units = allocate(rows.panel_row_count * bias.width)
            layers[depth] = (bias.width * slot, units, address, base + bias.offset * slot, transposed)
        tables = np.zeros(lookups.starts.size, _TABLE_RECORD)
        tables["address"] = base + layout.table_rows * layout.widths[0] * slot
        tables["size"] = lookups.sizes
        tables["coefficients"] = layout.coefficients.ctypes.data + layout.table_rows * 2 * slot
        self._buffers += [layers, tables]
        output_count = self._layer_sizes[-1]
        if not layout.has_hidden_layer:
            self.weights[layout.matrices[-1].offset + np.arange(output_count) * (layout.widths[0] + 1)] = 1.0

        fields = {
            "row_count": rows.row_count,
            "record_stride": rows.panels.strides[2],
            "dense_count": lookups.dense.size,
            "binned_count": lookups.binned_count,
            "categorical_count": lookups.starts.size - lookups.binned_count,
            "output_count": output_count,
            "depth": len(layout.widths),
            "layers": layers.ctypes.data,
            "tables": tables.ctypes.data,
            "indices": get_address(layout.indices),
            "weights": base,
            "gradient_offset": layout.size * slot,
            "first_table": base + layout.dense_row_count * layout.widths[0] * slot,
            "records": allocate(rows.panel_row_count * rows.panels.shape[1]),
            "outputs": allocate(rows.panel_row_count * (output_count + TILE_HEIGHT)),
            "targets": allocate(rows.panel_row_count * (output_count + 1)),
        }
        arguments = np.zeros(1, LOOKUP_ARGUMENTS)
        for name, value in fields.items():
            arguments[name] = value
        return arguments, _compile_kernel(dtype, self._has_loss).address

    def freeze_weights(self, weights: FloatArray) -> None:
        """Build the tables for `weights` once. Later calls ignore their `point`."""
        self.compute_outputs(weights, 0, 1)
        self._arguments["keeps_weights"] = 1

    def get_minibatch_callback(self) -> tuple[int, int]:
        """Return the addresses of the compiled pass and of a frame for it, whose `order` the caller sets."""
        self._set_request(0, 1, self._point, None)
        return self._address, np.frombuffer(self._frame, np.int64).ctypes.data


def make_kernel(
    rows: PackedRows,
    layer_sizes: tuple[int, ...],
    activation: str,
    loss_parameters: LossParameters | None = None,
) -> Kernel:
    """Return the kernel that reads this type of `rows`."""
    if not isinstance(rows, LookupRows):
        return Kernel(rows, layer_sizes, activation, loss_parameters)
    return LookupKernel(
        rows, layer_sizes, activation if len(layer_sizes) > 2 else "identity", loss_parameters
    )
