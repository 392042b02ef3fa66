"""Activation functions. Each is non-decreasing, and its derivative is a function of its output."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from boundnet.network import elementary
from boundnet.network.simd import SimdVector


class Activation(NamedTuple):
    apply: Callable[[SimdVector], SimdVector]
    # The vector-Jacobian product, given the delta and the unit's output. It runs on SIMD vectors in the
    # kernel and on arrays for the Jacobian.
    backward: Callable[[Any, Any], Any]
    max_derivative: float


def _apply_relu(z: SimdVector) -> SimdVector:
    # Without the sum, the compiler stores only the negative lanes, which is slow on AMD's AVX2.
    return (z + 0.0).maximum(0.0)


def _backward_relu(delta: Any, output: Any) -> Any:
    if isinstance(delta, np.ndarray):
        return delta * (output > 0.0)
    return delta.coerce(0.0).select(output > 0.0, delta)


ACTIVATIONS = {
    "identity": Activation(lambda z: z, lambda delta, a: delta, 1.0),
    "logistic": Activation(elementary.logistic, lambda delta, a: delta * (a * (1.0 - a)), 0.25),
    "tanh": Activation(elementary.tanh, lambda delta, a: delta * (1.0 - a * a), 1.0),
    "relu": Activation(_apply_relu, _backward_relu, 1.0),
}
