"""A user's Python function as an objective."""

import contextlib
import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from boundnet.optimize.objective import Objective, PythonCallback, Vector
from boundnet.optimize.validation import convert_to_float64

_FLOAT64 = np.dtype(np.float64)


class FunctionObjective(Objective):
    """`fun` and `jac` as SciPy takes them. Each call receives its own copy of x."""

    def __init__(self, fun: Callable[..., Any], jac: Any, args: tuple[Any, ...], size: int) -> None:
        self.size = size
        self._fun = fun
        self._jac = jac
        self._args = args

    def open(self) -> AbstractContextManager[PythonCallback]:
        return contextlib.nullcontext(
            self._evaluate_jointly if self._jac is True else self._evaluate_separately
        )

    def _evaluate_jointly(self, x: Vector, gradient: Vector | None) -> float:
        result = self._fun(x.copy(), *self._args)
        try:
            value, returned_gradient = result
        except TypeError, ValueError:
            raise ValueError("With jac=True, fun must return the pair (value, gradient).") from None
        if not isinstance(value, float):
            value = self._convert_value(value)
        if gradient is not None and math.isfinite(value):
            is_float64_vector = (
                type(returned_gradient) is np.ndarray
                and returned_gradient.dtype is _FLOAT64
                and returned_gradient.shape == x.shape
            )
            gradient[...] = (
                returned_gradient if is_float64_vector else self._convert_gradient(returned_gradient)
            )
        return value

    def _evaluate_separately(self, x: Vector, gradient: Vector | None) -> float:
        value = self.compute_value(x)
        if gradient is not None and math.isfinite(value):
            gradient[...] = self._convert_gradient(self._jac(x.copy(), *self._args))
        return value

    def compute_value(self, x: Vector) -> float:
        """Return the value at `x`, where `fun` does not also return the gradient."""
        value = self._fun(x.copy(), *self._args)
        return float(value) if isinstance(value, float) else self._convert_value(value)

    def _convert_value(self, value: Any) -> float:
        if isinstance(value, tuple) and len(value) == 2:
            raise ValueError("fun returned a pair. If that is (value, gradient), pass jac=True.")
        array = np.asarray(value)
        if array.size != 1 or array.dtype.kind in "cSU" or value is None:
            raise ValueError(f"fun must return one real number, but it returned {value!r}.")
        if array.dtype.kind == "f":
            self.epsilon = max(self.epsilon, float(np.finfo(array.dtype).eps))
        return float(array.item())

    def _convert_gradient(self, gradient: Any) -> Vector:
        if gradient is None:
            raise ValueError("The gradient is None. Return it, or omit jac to use finite differences.")
        array = convert_to_float64(gradient, "The gradient").ravel()
        if array.size != self.size:
            raise ValueError(f"The gradient has {array.size} entries, but x0 has {self.size}.")
        return array
