"""Projected minibatch Adam (Kingma and Ba 2015) on the lookup kernel.

Departures: the weight decay is decoupled (Loshchilov and Hutter 2019); each step ends with an L1 shrinkage of
the first layer and a projection on to the bounds; and an input's weights are a learned scale times bounded
parameters.
"""

import ctypes
import functools
from typing import Any, NamedTuple

import numpy as np
from numba import carray

from boundnet import _jit
from boundnet._common.arrays import FloatArray, IndexArray
from boundnet.network.kernel import get_address
from boundnet.network.layout import split_layers
from boundnet.network.lookup_kernel import LOOKUP_ARGUMENTS, LookupKernel
from boundnet.network.lookup_layers import build_table, reduce_table_gradient
from boundnet.network.rows import allocate_aligned
from boundnet.network.simd import (
    FLUSH_TO_ZERO,
    REGISTER_BYTES,
    Accumulator,
    IntegerValue,
    KernelBuilder,
    as_pointer,
    get_panel_row_count,
    simd_function,
    swap_float_mode,
)
from boundnet.optimize.objective import CONTEXT

_BETA_1 = 0.9
_BETA_2 = 0.99
_EPSILON = 1e-10  # Under the root. Gradients are sums over a minibatch.
_MIN_SCALE = 0.02
_MAX_SCALE = 20.0
_AVERAGING_INTERVAL = 4  # Steps between updates of the moving average.
_PARAMETER, _FIRST_MOMENT, _SECOND_MOMENT, _LOWER, _UPPER, _AVERAGE = range(6)  # The rows of the state.

# Consecutive rows of the padded weights that share their hyperparameters. `offset` and `width` are in bytes.
_SEGMENT_RECORD = np.dtype(
    [
        (name, np.int64)
        for name in ("offset", "row_count", "width", "coefficients", "bounds_stride", "feature")
    ]
    + [(name, np.float64) for name in ("gain", "decay", "shrinkage", "penalty")]
)
_ADAM_ARGUMENTS = np.dtype(
    [
        (name, np.int64)
        for name in (
            *("kernel", "frame", "order", "row_count", "first_panel", "panels_per_step"),
            *("first_step", "step_count", "learning_rates", "segments", "segment_count"),
            *("state", "scales", "scale_gradients", "feature_count", "constants"),
        )
    ]
    + [("scale_rate", np.float64), ("averaging_rate", np.float64)]
)


class AdamRegularization(NamedTuple):
    """The strengths of the regularizers. All but `penalty` are multiplied by the learning rate."""

    decay: float
    first_layer_decay: float
    shrinkage: float  # L1, on the first layer.
    penalty: float  # The coefficient of the L2 term in a minibatch's summed loss.
    scale_rate: float  # The feature scales' learning rate; 0 fixes them at 1.


@simd_function
def _update_segment(
    code: KernelBuilder,
    weights: IntegerValue,
    state: IntegerValue,
    stride: IntegerValue,
    row_count: IntegerValue,
    width: IntegerValue,
    bounds_stride: IntegerValue,
    constants: IntegerValue,
    scale_gradient: IntegerValue,
) -> None:
    """Update the parameters from the gradient, zero it, and write the new weights.

    Arrays are `stride` apart.
    """
    size = REGISTER_BYTES
    step, retention, shrinkage, scale, penalty = (
        code.broadcast(constants + i * code.itemsize, size) for i in range(5)
    )
    products = Accumulator(code.load(scale_gradient, size))
    for row in code.range(row_count):
        for column in code.range(width, size):
            offset = row * width + column
            u, m, v = (code.load(state + stride * k + offset, size) for k in range(_LOWER))
            g = u.multiply_add(penalty, code.load(weights + stride + offset, size))
            products.add_product(g, u)
            m = m.multiply_add(_BETA_1, g)
            v = v.multiply_add(_BETA_2, g * g)
            u = (m * (v + _EPSILON).approximate_rsqrt()).multiply_add(step, u * retention)
            u = u - u.maximum(-shrinkage).minimum(shrinkage)
            bounds = state + row * bounds_stride + column
            u = u.maximum(code.load(bounds + stride * _LOWER, size)).minimum(
                code.load(bounds + stride * _UPPER, size)
            )
            for k, value in enumerate((u, m, v)):
                value.store(state + stride * k + offset)
            (u * scale).store(weights + offset)
            code.zeros(size).store(weights + stride + offset)
    products.get().store(scale_gradient)


@_jit.jit_inline
def _update_scales(scales: Any, gradients: Any, step: float) -> None:
    """Take an Adam step on each feature's scale. Feature 0 stands for the weights that have none."""
    for feature in range(1, scales.shape[1]):
        g = 0.0
        for lane in range(gradients.shape[1]):
            g += gradients[feature, lane]
            gradients[feature, lane] = 0.0
        scales[1, feature] = _BETA_1 * scales[1, feature] + g
        scales[2, feature] = _BETA_2 * scales[2, feature] + g * g
        scale = scales[0, feature] + step * scales[1, feature] / np.sqrt(scales[2, feature] + _EPSILON)
        scales[0, feature] = min(max(scale, _MIN_SCALE), _MAX_SCALE)


@_jit.jit_inline
def _update_average(average: Any, current: Any, rate: Any) -> None:
    for i in range(average.size):
        average[i] += rate * (current[i] - average[i])


@functools.cache
def _compile_adam(dtype: np.dtype) -> Any:
    real = dtype.type
    slot = dtype.itemsize
    height = get_panel_row_count(dtype)

    def run_adam_steps(pointer: Any) -> None:
        args = carray(as_pointer(pointer[0]), 1, _ADAM_ARGUMENTS)[0]
        network = carray(
            as_pointer(carray(as_pointer(args.frame), 1, np.int64)[CONTEXT]), 1, LOOKUP_ARGUMENTS
        )[0]
        segments = carray(as_pointer(args.segments), args.segment_count, _SEGMENT_RECORD)
        learning_rates = carray(as_pointer(args.learning_rates), args.step_count, np.float64)
        stride = network.gradient_offset
        state = carray(as_pointer(args.state), (_AVERAGE + 1, stride // slot), real)
        scales = carray(as_pointer(args.scales), (4, args.feature_count), np.float64)
        scale_gradients = carray(
            as_pointer(args.scale_gradients), (args.feature_count, REGISTER_BYTES // slot), real
        )
        constants = carray(as_pointer(args.constants), 5, real)
        network.order = args.order
        network.row_count = args.row_count
        network.stop = args.first_panel
        mode = swap_float_mode(FLUSH_TO_ZERO)
        for k in range(args.step_count):
            network.start = network.stop
            network.stop = min(network.start + args.panels_per_step, (args.row_count + height - 1) // height)
            _jit.call_address(args.kernel, args.frame)
            t = float(args.first_step + k + 1)
            rate = learning_rates[k]
            # The moments are stored without their factors 1 - beta, so the bias correction includes those.
            step = -rate * (1 - _BETA_1) / (1 - _BETA_1**t) * np.sqrt((1 - _BETA_2**t) / (1 - _BETA_2))
            for segment in segments:
                weights = network.weights + segment.offset
                shape = (segment.row_count, segment.width)
                if segment.coefficients:
                    reduce_table_gradient(
                        real, (weights + stride - segment.width, *shape, segment.coefficients)
                    )
                constants[0] = step
                constants[1] = 1 - rate * segment.decay
                constants[2] = rate * segment.shrinkage
                constants[3] = scales[0, segment.feature] * segment.gain
                constants[4] = segment.penalty * constants[3]
                gradient = args.scale_gradients + REGISTER_BYTES * segment.feature
                arrays = (weights, args.state + segment.offset, stride)
                _update_segment(real, (*arrays, *shape, segment.bounds_stride, args.constants, gradient))
                if segment.coefficients:
                    build_table(real, (weights - segment.width, *shape, segment.coefficients))
            _update_scales(scales, scale_gradients, step * args.scale_rate)
            if (args.first_step + k + 1) % _AVERAGING_INTERVAL == 0:
                averaging_rate = min(_AVERAGING_INTERVAL * max(args.averaging_rate, 1 / t), 1.0)
                _update_average(state[_AVERAGE], state[_PARAMETER], real(averaging_rate))
                _update_average(scales[3], scales[0], averaging_rate)
        swap_float_mode(mode)

    return _jit.compile_c_function(run_adam_steps, dtype.name)


class ProjectedAdam:
    """The state of Adam for one network. Vectors of weights have the layout of `split_layers`.

    A first-layer weight is `gain * scale * parameter`, with its input's constant gain and its feature's
    learned scale. Any other weight is its parameter. `lower` and `upper` bound the parameters after every
    step.

    Parameters
    ----------
    kernel : LookupKernel
        With a loss, and for this optimizer's use alone.
    features, gains : arrays of shape (inputs,)
        Each input's feature index and gain; both are equal within a table.
    averaging_rate : float
        The weight of one step in the exponential moving average.
    """

    def __init__(
        self,
        kernel: LookupKernel,
        parameters: FloatArray,
        bounds: tuple[FloatArray, FloatArray],
        features: IndexArray,
        gains: FloatArray,
        regularization: AdamRegularization,
        averaging_rate: float,
    ) -> None:
        layout = kernel.layout
        dtype = kernel.weights.dtype
        self._kernel = kernel
        self._features = features + 1
        self._gains = gains
        self._bounds = bounds
        self.step_count = 0
        self._state = allocate_aligned((_AVERAGE + 1, layout.size), dtype)
        for row, values in zip((_PARAMETER, _LOWER, _UPPER), (parameters, *bounds), strict=True):
            self._state[row][layout.indices] = values
        self._state[_AVERAGE] = self._state[_PARAMETER]
        feature_count = int(self._features.max()) + 1
        self._scales = np.zeros((4, feature_count))  # The scales, their two moments and their average.
        self._scales[[0, 3]] = 1.0
        self._scale_gradients = allocate_aligned((feature_count, REGISTER_BYTES // dtype.itemsize), dtype)
        self._constants = np.zeros(5, dtype)
        self._segments = self._make_segments(regularization)
        kernel.freeze_weights(self.export_weights()[0])

        self._arguments = np.zeros(1, _ADAM_ARGUMENTS)
        self._arguments["kernel"], self._arguments["frame"] = kernel.get_minibatch_callback()
        for name in ("segments", "state", "scales", "scale_gradients", "constants"):
            self._arguments[name] = getattr(self, f"_{name}").ctypes.data
        self._arguments["segment_count"] = self._segments.size
        self._arguments["feature_count"] = feature_count
        self._arguments["scale_rate"] = regularization.scale_rate
        self._arguments["averaging_rate"] = averaging_rate
        argument = ctypes.byref(ctypes.c_int64(self._arguments.ctypes.data))
        self._run = functools.partial(ctypes.CFUNCTYPE(None)(_compile_adam(dtype).address), argument)

    def _make_segments(self, regularization: AdamRegularization) -> np.ndarray:
        """Return one segment for each dense input, each table, each later matrix and each bias vector."""
        layout = self._kernel.layout
        lookups = layout.lookups
        slot = self._state.itemsize
        inputs = np.concatenate([lookups.dense, lookups.starts])
        first = np.zeros(inputs.size, _SEGMENT_RECORD)
        first["width"] = layout.widths[0] * slot
        first["offset"] = layout.input_rows[inputs] * first["width"]
        first["row_count"] = np.concatenate([np.ones_like(lookups.dense), lookups.sizes])
        first["coefficients"][lookups.dense.size :] = (
            layout.coefficients.ctypes.data + layout.table_rows * 2 * slot
        )
        first["feature"] = self._features[inputs]
        first["gain"] = self._gains[inputs]
        first["decay"] = regularization.first_layer_decay
        first["shrinkage"] = regularization.shrinkage
        first["penalty"] = regularization.penalty
        # A table whose rows have equal bounds reads only its first row's, which stay in cache.
        is_new = np.zeros(layout.layer_sizes[0], bool)
        for bound in self._bounds:
            matrix = split_layers(bound, layout.layer_sizes)[0][:-1]
            is_new[1:] |= (matrix[1:] != matrix[:-1]).any(axis=1)
        is_new[inputs] = False
        first["bounds_stride"] = first["width"] * is_new.any()
        matrices = layout.matrices[1:] if layout.has_hidden_layer else []
        biases = layout.biases if layout.has_hidden_layer else layout.biases[:1]
        others = [
            (offset * slot, row_count, width * slot, 0, width * slot, 0, 1.0, decay, 0.0, penalty)
            for blocks, decay, penalty in (
                (matrices, regularization.decay, regularization.penalty),
                (biases, 0.0, 0.0),
            )
            for offset, row_count, width in blocks
        ]
        return np.concatenate([first, np.array(others, _SEGMENT_RECORD)])

    def run_steps(
        self, order: IndexArray, first_batch: int, batch_size: int, learning_rates: FloatArray
    ) -> None:
        """Take one step for each learning rate, on consecutive minibatches of the row indices `order`.

        `batch_size` is a multiple of 64. Both arrays are contiguous, and `order` indexes the kernel's rows.
        """
        panels_per_step = batch_size // get_panel_row_count(self._state.dtype)
        arguments = self._arguments[0]
        arguments["order"] = get_address(order)
        arguments["row_count"] = order.size
        arguments["first_panel"] = first_batch * panels_per_step
        arguments["panels_per_step"] = panels_per_step
        arguments["first_step"] = self.step_count
        arguments["step_count"] = learning_rates.size
        arguments["learning_rates"] = get_address(learning_rates)
        self._run()
        self.step_count += learning_rates.size

    def export_weights(self, averaged: bool = True) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return the moving average of the weights, or the latest ones, and their lower and upper bounds."""
        layout = self._kernel.layout
        parameters = self._state[_AVERAGE if averaged else _PARAMETER].take(layout.indices)
        lower, upper = self._bounds
        # Clipping in float64 removes the rounding of the bounds to the working precision.
        vectors = (np.minimum(np.maximum(parameters, lower), upper), lower.copy(), upper.copy())
        factors = (self._scales[3 if averaged else 0, self._features] * self._gains)[:, None]
        for vector in vectors:
            split_layers(vector, layout.layer_sizes)[0][:-1] *= factors
        return vectors
