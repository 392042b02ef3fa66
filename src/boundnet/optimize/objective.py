"""The objective interface: a callback for the value and gradient, and optional Gauss-Newton terms."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

type Vector = NDArray[np.float64]

# The indices in the int64 frame that a compiled callback receives. All but the first hold the address
# of contiguous float64 data; GRADIENT is 0 when only the value is requested.
CONTEXT, POINT, GRADIENT, VALUE = range(4)
FRAME_SIZE = 4


class CompiledCallback(NamedTuple):
    """The C function `void f(int64 *frame)`, and the value to pass in `frame[CONTEXT]`."""

    address: int
    context: int


# Returns the value at the first array, which it must not change, and fills the second unless it is None.
type PythonCallback = Callable[[Vector, Vector | None], float]


class Linearization(Protocol):
    """The residuals e and their Jacobian J at one point."""

    @property
    def residuals(self) -> Vector:
        """Return e."""

    def compute_normal_matrix(self) -> Vector:
        """Return J'J."""

    def compute_gram_matrix(self, columns: NDArray[np.bool_]) -> Vector:
        """Return JJ' over the columns of J where `columns` is True."""

    def matvec(self, step: Vector) -> Vector:
        """Return J step."""

    def rmatvec(self, weights: Vector) -> Vector:
        """Return J' weights."""


class LeastSquares(NamedTuple):
    """The terms of an objective whose value is (e'e + sum(ridge x^2)) / divisor."""

    residual_count: int
    divisor: float
    ridge: Vector  # The L2 penalty of each variable, with few distinct values.
    linearize: Callable[[Vector], Linearization]


class Objective(ABC):
    """A function that computes its own gradient, which `minimize` takes in place of `fun` and `jac`."""

    size: int
    """The number of variables."""

    epsilon: float = float(np.finfo(np.float64).eps)
    """The machine epsilon of the precision in which it computes."""

    natural_step: float | None = None
    """The default of `max_step`, where the scale of the variables is known.

    Such an objective converges by the projected gradient norm alone, with no stationarity probe.
    """

    @abstractmethod
    def open(self) -> AbstractContextManager[CompiledCallback | PythonCallback]:
        """Yield a callback for one thread. It and its memory stay valid until the block exits."""

    def is_saturated(self, x: Vector) -> bool:
        """Return whether saturation, not a minimum, explains a small gradient at `x`, of shape (size,).

        If so, a run that converges or stalls at `x` ends with `Status.SATURATED`.
        """
        return False

    def get_least_squares(self) -> LeastSquares | None:
        """Return the Gauss-Newton terms, or None if the value is not a sum of squares."""
        return None
