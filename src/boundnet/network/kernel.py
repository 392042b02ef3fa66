"""The compiled pass over packed rows: each block goes forward and backward while it is in cache."""

import ctypes
import functools
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numba import carray

from boundnet import _jit
from boundnet._common.arrays import FloatArray
from boundnet.network.activations import ACTIVATIONS
from boundnet.network.layers import add_gradient, backward, copy_units, forward, pack_weights
from boundnet.network.layout import count_weights
from boundnet.network.loss_kernel import add_loss
from boundnet.network.rows import PackedRows, allocate_aligned
from boundnet.network.simd import (
    FLUSH_TO_ZERO,
    PANEL_COLUMN_BYTES,
    as_pointer,
    get_panel_row_count,
    swap_float_mode,
)
from boundnet.optimize.objective import CONTEXT, FRAME_SIZE, GRADIENT, POINT, VALUE, CompiledCallback

# The fields that `Kernel` itself sets. It writes the first five as an array.
COMMON_ARGUMENTS = [
    *(
        (name, np.int64)
        for name in (
            "start",  # The range of panels.
            "stop",
            "output",  # If not 0, run forward only, and copy layers to this address as (units, rows).
            "output_stride",
            "first_output_layer",
            "data",
            "activation",
            "loss",
            "weight_count",
            "totals",
            "penalty",  # 0 for none.
            "threshold",  # Huber's, in the working precision.
        )
    ),
    ("factor", np.float64),
    ("constant", np.float64),
]
_KERNEL_ARGUMENTS = np.dtype(
    COMMON_ARGUMENTS
    + [
        (name, np.int64)
        for name in (
            "block_size",  # Panels in a block, which fits the L2 cache.
            "l1_block_size",  # Panels that cross a layer together, so that a narrow one has work to overlap.
            "depth",
            "layers",
            "weights",  # The point in the working precision.
            "packed_weights",  # The same, in the order of `pack_weights`.
        )
    ]
)
# The address and stride of a layer's panels in the current block, and the offset of its incoming weights.
_LAYER_RECORD = np.dtype([(name, np.int64) for name in ("size", "address", "stride", "offset")])

_L1_BLOCK_BYTES = 20 * 1024
_BLOCK_BYTES = 256 * 1024
_MAX_CACHED_WEIGHT_COUNT = 2**18
_MIN_BLOCK_SIZE = 1024 // PANEL_COLUMN_BYTES
_MAX_BLOCK_SIZE = 4096 // PANEL_COLUMN_BYTES


@_jit.jit_reduction
def _add_penalty(penalty: FloatArray, point: FloatArray, gradient: FloatArray) -> float:
    """Add the gradient of the L2 penalty to `gradient`, and return its value."""
    total = 0.0
    for i in range(point.size):
        total += penalty[i] * point[i] * point[i]
    for i in range(gradient.size):
        gradient[i] += penalty[i] * point[i]
    return 0.5 * total


@_jit.jit_inline
def _get_operands(below: Any, above: Any, start: int, panel_count: int) -> tuple[int, ...]:
    """Return the fields of `LayerOperands` for some panels of the current block."""
    source = below.address + start * below.stride
    target = above.address + start * above.stride
    return source, below.stride, below.size, target, above.stride, above.size, panel_count


@functools.cache
def _compile_kernel(dtype: np.dtype) -> Any:
    real = dtype.type
    itemsize = dtype.itemsize
    panel_row_count = get_panel_row_count(dtype)

    def evaluate_network(frame: Any) -> None:
        args = carray(as_pointer(frame[CONTEXT]), 1, _KERNEL_ARGUMENTS)[0]
        layers = carray(as_pointer(args.layers), args.depth + 1, _LAYER_RECORD)
        point = carray(as_pointer(frame[POINT]), args.weight_count, np.float64)
        gradient = carray(
            as_pointer(frame[GRADIENT]), args.weight_count if frame[GRADIENT] else 0, np.float64
        )
        weights = carray(as_pointer(args.weights), args.weight_count, real)
        totals = carray(as_pointer(args.totals), panel_row_count, np.float64)
        inputs = layers[0]
        outputs = layers[args.depth]
        for index in range(1, args.depth + 1):
            offset = layers[index].offset
            sizes = (layers[index - 1].size, layers[index].size)
            pack_weights(real, (frame[POINT] + offset * 8, *sizes, args.packed_weights + offset * itemsize))
        # No delta is propagated through the first layer.
        for i in range(np.uint64((inputs.size + 1) * layers[1].size), np.uint64(gradient.size)):
            weights[i] = point[i]
        for i in range(gradient.size):
            gradient[i] = 0.0
        for row in range(panel_row_count):
            totals[row] = 0.0

        mode = swap_float_mode(FLUSH_TO_ZERO)
        for block_start in range(args.start, args.stop, args.block_size):
            panel_count = min(args.block_size, args.stop - block_start)
            inputs.address = args.data + block_start * inputs.stride
            for start in range(0, panel_count, args.l1_block_size):
                count = min(args.l1_block_size, panel_count - start)
                for index in range(1, args.depth + 1):
                    operands = _get_operands(layers[index - 1], layers[index], start, count)
                    activation = args.activation if index < args.depth else 0
                    forward(
                        real, (args.packed_weights + layers[index].offset * itemsize, activation, *operands)
                    )
                for panel in range(start, start + count):
                    if args.output:
                        output = args.output + (block_start + panel - args.start) * panel_row_count * 8
                        for index in range(args.first_output_layer, args.depth + 1):
                            layer = layers[index]
                            units = layer.address + panel * layer.stride
                            copy_units(real, (units, layer.size, output, args.output_stride))
                            output += layer.size * args.output_stride
                        continue
                    targets = inputs.address + panel * inputs.stride + (inputs.size + 1) * PANEL_COLUMN_BYTES
                    raw = outputs.address + panel * outputs.stride
                    add_loss(real, (raw, targets, outputs.size, args.loss, args.threshold, args.totals))
            for index in range(args.depth if gradient.size else 0, 0, -1):
                below = layers[index - 1]
                layer = layers[index]
                operands = _get_operands(below, layer, 0, panel_count)
                add_gradient(real, (frame[GRADIENT] + layer.offset * 8, *operands))
                for start in range(0, panel_count if index > 1 else 0, args.l1_block_size):
                    operands = _get_operands(
                        below, layer, start, min(args.l1_block_size, panel_count - start)
                    )
                    backward(real, (args.weights + layer.offset * itemsize, args.activation, *operands))
        swap_float_mode(mode)
        finish_evaluation(frame, args, point, gradient, totals)

    return _jit.compile_c_function(evaluate_network, dtype.name)


@_jit.jit_inline
def finish_evaluation(
    frame: Any, args: Any, point: FloatArray, gradient: FloatArray, totals: FloatArray
) -> None:
    """Apply the `LossParameters` in `args` to `gradient` and to the sum of `totals`, and store the value."""
    # The terms that do not depend on the rows belong to the shard with the first panel.
    value = args.constant if args.start == 0 else 0.0
    if args.start == 0 and args.penalty:
        value += _add_penalty(carray(as_pointer(args.penalty), point.size, np.float64), point, gradient)
    for row in range(totals.size):
        value += totals[row]
    factor = args.factor
    for i in range(gradient.size):
        gradient[i] *= factor
    carray(as_pointer(frame[VALUE]), 1, np.float64)[0] = factor * value


class LossParameters(NamedTuple):
    """The value is `factor * (constant + sum of weighted row losses + sum(penalty * weights**2) / 2)`."""

    loss_index: int = 0  # In LOSSES.
    factor: float = 1.0
    constant: float = 0.0
    penalty: FloatArray | None = None
    threshold: float = 1.0


def get_block_size(layer_sizes: tuple[int, ...]) -> int:
    """Return the panels in a block: enough to amortize horizontal sums, and few enough for the cache."""
    if count_weights(layer_sizes) > _MAX_CACHED_WEIGHT_COUNT:  # Every block passes over the whole gradient.
        return _MAX_BLOCK_SIZE
    column_count = sum(layer_sizes) + len(layer_sizes)
    return min(max(_BLOCK_BYTES // (column_count * PANEL_COLUMN_BYTES), _MIN_BLOCK_SIZE), _MAX_BLOCK_SIZE)


class Kernel:
    """One thread's working memory for a network on some packed rows.

    It alone turns arrays into the addresses that the compiled pass reads, and keeps them alive.
    """

    def __init__(
        self,
        rows: PackedRows,
        layer_sizes: tuple[int, ...],
        activation: str,
        loss_parameters: LossParameters | None = None,
    ) -> None:
        self._has_loss = loss_parameters is not None
        if rows.input_count != layer_sizes[0] or (self._has_loss and rows.target_count != layer_sizes[-1]):
            raise ValueError(f"The rows do not match a network with layer_sizes={layer_sizes}.")
        dtype = rows.panels.dtype
        weight_count = count_weights(layer_sizes)
        self._rows = rows
        self._layer_sizes = layer_sizes
        self._point, self._gradient, self._penalty = np.zeros((3, weight_count))
        self._value = (ctypes.c_double * 1)()
        self._totals = allocate_aligned((rows.panel_row_count,), np.float64)
        self._threshold = np.ones(1, dtype)
        self._arguments, self._address = self._allocate_layers()
        self._arguments["data"] = rows.panels.ctypes.data
        self._arguments["activation"] = list(ACTIVATIONS).index(activation)
        self._arguments["weight_count"] = weight_count
        self._arguments["totals"] = get_address(self._totals)
        self._arguments["threshold"] = get_address(self._threshold)
        if loss_parameters is not None:
            self.set_loss_parameters(loss_parameters)
        # A ctypes view is written faster than a record: it covers the five fields that vary between calls.
        self._request = (ctypes.c_int64 * 5).from_buffer(self._arguments.data)
        self._uses_own_buffers = False
        self._frame = (ctypes.c_int64 * FRAME_SIZE)()
        self._frame[CONTEXT] = self._arguments.ctypes.data
        self._frame[VALUE] = ctypes.addressof(self._value)
        self._run = functools.partial(ctypes.CFUNCTYPE(None)(self._address), ctypes.byref(self._frame))

    def _allocate_layers(self) -> tuple[np.ndarray, int]:
        """Return the argument record with the layers' buffers in it, and the address of the compiled pass."""
        rows = self._rows
        sizes = self._layer_sizes
        dtype = rows.panels.dtype
        l1_block_size = max(_L1_BLOCK_BYTES // (max(map(sum, pairwise(sizes))) * PANEL_COLUMN_BYTES), 1)
        block_count = -(-len(rows.panels) // (get_block_size(sizes) if self._has_loss else l1_block_size))
        block_size = -(-len(rows.panels) // block_count)
        units = [allocate_aligned((block_size, size + 1, rows.panel_row_count), dtype) for size in sizes[1:]]
        layers = np.zeros(len(sizes), _LAYER_RECORD)
        layers[0] = (sizes[0], 0, rows.panels.strides[0], 0)
        for index, panels in enumerate(units, 1):
            panels[:, -1] = 1.0
            layers[index] = (
                sizes[index],
                get_address(panels),
                panels.strides[0],
                count_weights(sizes[:index]),
            )
        weights = np.empty((2, self._point.size), dtype)
        self._buffers: list[Any] = [units, layers, weights]

        arguments = np.zeros(1, _KERNEL_ARGUMENTS)
        arguments["block_size"] = block_size
        arguments["l1_block_size"] = l1_block_size
        arguments["depth"] = len(sizes) - 1
        arguments["layers"] = layers.ctypes.data
        arguments["weights"], arguments["packed_weights"] = map(get_address, weights)
        return arguments, _compile_kernel(dtype).address

    def set_loss_parameters(self, parameters: LossParameters) -> None:
        """Change the loss, also for a solver that already holds the callback."""
        if parameters.penalty is not None:
            self._penalty[:] = parameters.penalty
        self._arguments["loss"], self._arguments["factor"], self._arguments["constant"] = parameters[:3]
        self._arguments["penalty"] = 0 if parameters.penalty is None else get_address(self._penalty)
        self._threshold[0] = parameters.threshold

    def get_callback(self) -> CompiledCallback:
        """Return the address at which a solver evaluates all the rows."""
        self._set_request(0, len(self._rows.panels), self._point, None)
        return CompiledCallback(self._address, self._frame[CONTEXT])

    def evaluate(self, point: FloatArray) -> tuple[float, FloatArray]:
        """Return the value and gradient on all rows. A small copy is cheaper than finding an address."""
        if not self._uses_own_buffers:
            self._set_request(0, len(self._rows.panels), self._point, self._gradient)
            self._uses_own_buffers = True
        self._point[...] = point
        self._run()
        return self._value[0], self._gradient.copy()

    def evaluate_shard(self, point: FloatArray, gradient: FloatArray | None, start: int, stop: int) -> float:
        """Return the value's term from panels `start` to `stop`, and write that of `gradient`."""
        self._set_request(start, stop, point, gradient)
        self._run()
        return self._value[0]

    def compute_outputs(
        self, point: FloatArray, start: int, stop: int, with_hidden: bool = False
    ) -> FloatArray:
        """Return the last layer on panels `start` to `stop` as (units, rows), or all the layers."""
        first_layer = 1 if with_hidden else len(self._layer_sizes) - 1
        result = np.empty((sum(self._layer_sizes[first_layer:]), (stop - start) * self._rows.panel_row_count))
        self._set_request(start, stop, point, None, (get_address(result), result.strides[0], first_layer))
        self._run()
        return result[:, : self._rows.row_count - start * self._rows.panel_row_count]

    def _set_request(
        self,
        start: int,
        stop: int,
        point: FloatArray,
        gradient: FloatArray | None,
        output: tuple[int, ...] = (0, 0, 0),
    ) -> None:
        if not (0 <= start < stop <= len(self._rows.panels) and (output[0] or self._has_loss)):
            raise ValueError(f"Panels {start} to {stop} cannot be evaluated.")
        if not self._is_compatible(point):
            self._point[...] = point
            point = self._point
        if not (gradient is None or self._is_compatible(gradient)):
            raise ValueError(f"gradient must be a contiguous float64 array of size {self._point.size}.")
        self._request[:] = [start, stop, *output]
        self._frame[POINT] = get_address(point)
        self._frame[GRADIENT] = 0 if gradient is None else get_address(gradient)
        self._uses_own_buffers = False

    def _is_compatible(self, vector: FloatArray) -> bool:
        return vector.shape == self._point.shape and vector.dtype == np.float64 and vector.flags.carray


def get_address(array: np.ndarray) -> int:
    """Return the address of a writable, contiguous array, in a quarter of the time of `array.ctypes.data`."""
    return ctypes.addressof(ctypes.c_char.from_buffer(array.data))
