"""Finite-difference gradients that evaluate only inside the bounds and estimate their own error."""

import contextlib
import math
from contextlib import AbstractContextManager

import numpy as np
from numpy.typing import ArrayLike

from boundnet.optimize.function import FunctionObjective
from boundnet.optimize.objective import Objective, PythonCallback, Vector

_FLOAT32 = np.finfo(np.float32)
_STEP_SCALE_FACTOR = 30.0


class EvaluationLimitError(Exception):
    """Another gradient would exceed `max_call_count`."""


class FiniteDifferenceObjective(Objective):
    """Forward differences while they resolve the gradient, and second-order differences afterward.

    Parameters
    ----------
    function : FunctionObjective
        Computes the values.
    lower, upper : ndarray of shape (size,)
        The bounds of every evaluated point. The gradient of a fixed variable is zero.
    max_call_count : float
        The maximum number of calls of `function`; may be infinite.
    is_second_order : bool
        Whether to start with second-order differences.
    """

    def __init__(
        self,
        function: FunctionObjective,
        lower: Vector,
        upper: Vector,
        max_call_count: float,
        is_second_order: bool,
    ) -> None:
        self.size = function.size
        self.call_count = 0
        self._function = function
        self._lower = lower
        self._upper = upper
        self._max_call_count = max_call_count
        self._unfixed_indices = np.flatnonzero(lower < upper).tolist()
        self._step_scales = np.ones(self.size)  # Factors on the second-order step sizes.
        self._is_second_order = is_second_order
        self._is_float32 = True  # All values so far are exact in float32, whatever their type.

    def open(self) -> AbstractContextManager[PythonCallback]:
        return contextlib.nullcontext(self._evaluate_with_gradient)

    def compute_value(self, x: Vector) -> float:
        """Call the function once, at `x`."""
        self._check_call_limit(1)
        self.call_count += 1
        value = self._function.compute_value(x)
        if self._is_float32 and math.isfinite(value):
            self._is_float32 = abs(value) <= float(_FLOAT32.max) and float(np.float32(value)) == value
        return value

    def _check_call_limit(self, required_count: int) -> None:
        if self.call_count + required_count > self._max_call_count:
            raise EvaluationLimitError

    def _evaluate_with_gradient(self, x: Vector, gradient: Vector | None) -> float:
        unfixed_count = len(self._unfixed_indices)
        if gradient is not None:
            self._check_call_limit(1 + unfixed_count * (1 + self._is_second_order))
        value = self.compute_value(x)
        if gradient is None or not math.isfinite(value):
            return value
        gradient[:] = 0.0
        if not self._is_second_order and not self._compute_forward_gradient(x, value, gradient):
            self._check_call_limit(2 * unfixed_count)
            self._is_second_order = True
        if self._is_second_order:
            self._update_epsilon()
            gradient[:] = self._compute_second_order_gradient(x, value, self._get_step_sizes(x, value))
            self._update_epsilon()
        return value

    def _update_epsilon(self) -> None:
        self.epsilon = max(self._function.epsilon, float(_FLOAT32.eps) if self._is_float32 else 0.0)

    def _project_gradient(self, x: Vector, gradient: ArrayLike) -> Vector:
        return np.clip(gradient, x - self._upper, x - self._lower)

    def _compute_quotient(self, x: Vector, value: float, index: int, step: float) -> tuple[float, float]:
        """Return `step` for variable `index` after clipping to the bounds, and its difference quotient."""
        shifted = x.copy()
        shifted[index] = min(max(x[index] + step, self._lower[index]), self._upper[index])
        step = float(shifted[index] - x[index])
        change = self.compute_value(shifted) - value
        return step, change / step if step else math.nan

    def _get_feasible_step(self, x: Vector, index: int, step: float) -> float:
        """Return a signed step of at most `step` that keeps variable `index` inside its bounds."""
        forward_step = min(step, self._upper[index] - x[index])
        backward_step = min(step, x[index] - self._lower[index])
        return forward_step if forward_step >= backward_step else -backward_step

    def _compute_forward_gradient(self, x: Vector, value: float, gradient: Vector) -> bool:
        """Write `gradient`, and return whether its projected norm is well above its error."""
        epsilon = self._function.epsilon
        steps = math.sqrt(epsilon) * np.maximum(1.0, np.abs(x))
        for i in self._unfixed_indices:
            gradient[i] = self._compute_quotient(x, value, i, self._get_feasible_step(x, i, steps[i]))[1]
        if self._is_float32 or not np.isfinite(gradient).all():
            return False
        # The truncation error is unknown; the second term allows for second derivatives up to about 1e4.
        error_bound = 1e3 * epsilon * abs(value) / steps.min() + 1e5 * math.sqrt(epsilon)
        return bool(np.abs(self._project_gradient(x, gradient)).max() > error_bound)

    def _get_step_sizes(self, x: Vector, value: float) -> Vector:
        """Return the step sizes of the second-order differences."""
        relative_step = min((self.epsilon * max(1.0, abs(value))) ** (1 / 3), 0.02) / 2
        return relative_step * self._step_scales * np.maximum(1.0, np.abs(x))

    def _compute_second_order_gradient(self, x: Vector, value: float, steps: Vector) -> Vector:
        """Return three-point differences: central, or one-sided where a bound is within the step."""
        gradient = np.zeros(self.size)
        for i in self._unfixed_indices:
            is_central = self._lower[i] <= x[i] - steps[i] and x[i] + steps[i] <= self._upper[i]
            step = steps[i] if is_central else self._get_feasible_step(x, i, 2 * steps[i])
            a, a_quotient = self._compute_quotient(x, value, i, step)
            b, b_quotient = self._compute_quotient(x, value, i, -step if is_central else step / 2)
            if math.isfinite(a_quotient) and math.isfinite(b_quotient) and a != b:
                gradient[i] = (a_quotient * b - b_quotient * a) / (b - a)
            else:
                gradient[i] = a_quotient if math.isfinite(a_quotient) else b_quotient
        return gradient

    def _estimate_rounding_error(self, x: Vector, value: float) -> Vector:
        return 0.5 * self.epsilon * abs(value) / self._get_step_sizes(x, value)

    def _estimate_truncation_error(self, x: Vector, value: float, steps: Vector, gradient: Vector) -> Vector:
        """Return the change in the projected `gradient` when `steps` are halved."""
        gradients = [gradient, self._compute_second_order_gradient(x, value, steps / 2)]
        return np.ptp(self._project_gradient(x, gradients), axis=0)

    def estimate_uncertainty(self, x: Vector, value: float, gradient: Vector) -> float:
        """Return the rounding error of the projected `gradient` at `x`, in the infinity norm."""
        error = self._estimate_rounding_error(x, value)
        extremes = self._project_gradient(x, [gradient - error, gradient + error])
        return float(np.ptp(extremes, axis=0).max() / 2)

    def refine_step_sizes(self, x: Vector, value: float, gradient: Vector, tol: float) -> bool:
        """Adapt the differences if the error of `gradient` may exceed `tol`. Return whether they changed."""
        if not self._is_second_order:
            self._is_second_order = True
            return True
        steps = self._get_step_sizes(x, value)
        rounding_error = self._estimate_rounding_error(x, value)
        truncation_error = self._estimate_truncation_error(x, value, steps, gradient)
        is_too_long = ~(truncation_error <= tol / 2 + 30 * rounding_error)
        if is_too_long.any():
            self._step_scales[is_too_long] /= _STEP_SCALE_FACTOR
            return True
        if self.estimate_uncertainty(x, value, gradient) <= tol:
            return False
        # Rounding error dominates. Longer steps reduce it, if the truncation error stays within `tol`.
        factors = np.where((rounding_error > tol) & (self._step_scales == 1), _STEP_SCALE_FACTOR, 1.0)
        steps *= factors
        gradient = self._compute_second_order_gradient(x, value, steps)
        if factors.max() == 1 or not np.all(
            self._estimate_truncation_error(x, value, steps, gradient) <= tol
        ):
            return False
        self._step_scales *= factors
        return True
