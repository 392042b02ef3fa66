"""The base class of the losses, and the operations in which their formulas are written."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from boundnet._common.arrays import FloatArray
from boundnet.losses.links import MAX_EXPONENT, Link

type OutputFunction = Callable[[Any, Any], Any]  # Of one output's raw predictions z and targets y.


class Batch(Protocol):
    """The raw predictions and targets of some rows, as NumPy arrays or as the kernel's SIMD vectors.

    A formula written in these operations and in arithmetic serves both validation and training.
    """

    threshold: Any  # Huber's.
    exp: Callable[[Any], Any]
    log1p: Callable[[Any], Any]
    logistic: Callable[[Any], Any]
    clip: Callable[[Any, Any, Any], Any]
    where: Callable[[Any, Any, Any], Any]
    multiply_add: Callable[[Any, Any, Any], Any]

    def compute_maximum(self) -> Any:
        """Return each row's largest raw prediction."""

    def sum_outputs(self, function: OutputFunction, derivative: OutputFunction | None = None) -> Any:
        """Return each row's sum of `function`, and do `set_derivative` in the same loop if one is given."""

    def set_derivative(self, derivative: OutputFunction) -> None:
        """Give the derivative of the row's loss by z. It is the last operation on z."""

    def transform_outputs(self, function: OutputFunction) -> None:
        """Replace z with `function(z, y)`."""


class ArrayBatch:
    """A `Batch` over arrays of shape (outputs, rows), which evaluates no derivative."""

    log1p = staticmethod(np.log1p)
    clip = staticmethod(np.clip)
    where = staticmethod(np.where)

    def __init__(self, raw: FloatArray, targets: FloatArray) -> None:
        self._raw = raw
        self._targets = targets
        self.threshold = 1.0

    def exp(self, x: FloatArray) -> FloatArray:
        return np.exp(np.minimum(x, MAX_EXPONENT))

    def logistic(self, x: FloatArray) -> FloatArray:
        return 1.0 / (1.0 + self.exp(-x))

    def multiply_add(self, left: Any, right: Any, term: Any) -> Any:
        return left * right + term

    def compute_maximum(self) -> FloatArray:
        return self._raw.max(axis=0)

    def sum_outputs(self, function: OutputFunction, derivative: OutputFunction | None = None) -> FloatArray:
        return function(self._raw, self._targets).sum(axis=0)

    def transform_outputs(self, function: OutputFunction) -> None:
        self._raw = function(self._raw, self._targets)

    def set_derivative(self, derivative: OutputFunction) -> None:
        pass


class Loss(ABC):
    """A loss under one link."""

    name: str
    link: Link
    default_metric = "r2"
    target_range = (-np.inf, np.inf)
    is_least_squares = False
    is_robust = False  # Targets are scaled by robust statistics, and `Batch.threshold` follows the residuals.
    is_log_loss = False

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other)

    def __hash__(self) -> int:
        return hash(type(self))

    @abstractmethod
    def compute_row_losses(self, batch: Batch) -> Any:
        """Return each row's loss, before `get_normalizer` and `compute_constant`."""

    def get_normalizer(self, output_count: int) -> float:
        """Return the divisor of a row's loss. A deviance is halved there, and averaged over outputs."""
        return 1.0 if self.is_log_loss else output_count / 2

    def compute_constant(self, targets: FloatArray) -> FloatArray | float:
        """Return, for each element of `targets`, the term of the loss that no prediction affects."""
        return 0.0

    def compute_validation_losses(self, raw: FloatArray, targets: FloatArray) -> FloatArray:
        """Return each row's loss for model selection. Both arrays are scaled, of shape (outputs, rows)."""
        constants = np.broadcast_to(self.compute_constant(targets), targets.shape).sum(axis=0)
        batch: Any = ArrayBatch(raw, targets)
        return (self.compute_row_losses(batch) + constants) / self.get_normalizer(len(raw))

    def count_outputs(self, class_count: int, is_monotonic: bool) -> int:
        """Return a classifier's number of outputs: one for each class, or one probability for two classes."""
        return 1 if class_count == 2 and (self.is_log_loss or is_monotonic) else class_count

    def check_targets(self, targets: FloatArray, name: str) -> None:
        """Raise ValueError if `targets`, the parameter `name`, has a value outside `target_range`."""
        lower, upper = self.target_range
        for value in (targets.min(), targets.max()):
            if not lower <= value <= upper:
                expected = f"at least {lower:g}" if upper == np.inf else f"between {lower:g} and {upper:g}"
                raise ValueError(
                    f"loss={self.name!r} requires {name} to be {expected}, but it holds {value:g}."
                )
