"""The result of an optimizer step."""

import math
from typing import NamedTuple

from boundnet.optimize import Status
from boundnet.optimize.status import format_gradient_test

_STALLED_MESSAGE = (
    "Stalled: no step decreases the loss, but convergence is not confirmed. This is common in float32 and at "
    "nondifferentiable points, such as ReLU's; float64 may reach a lower loss. If it is early, check that "
    "the closure neither clips gradients nor uses a random number generator other than PyTorch's default."
)


class StepStatus(NamedTuple):
    """The outcome of the latest step.

    Attributes
    ----------
    outcome : boundnet.Status
        `Status.RUNNING` if the step reached `max_iter`.
    loss : float
        The loss after the step; NaN before the first step.
    iterations, evaluations : int
        The number of iterations and of closure calls in the step.
    gradient_norm, tolerance_grad : float
        The infinity norm of the projected gradient at the best point, and its tolerance; NaN if unknown.
    """

    outcome: Status = Status.RUNNING
    loss: float = math.nan
    iterations: int = 0
    evaluations: int = 0
    gradient_norm: float = math.nan
    tolerance_grad: float = math.nan

    @property
    def running(self) -> bool:
        """Whether another step on the same loss is expected to decrease it."""
        return self.outcome is Status.RUNNING

    @property
    def converged(self) -> bool:
        """Whether the projected gradient norm is within `tolerance_grad`."""
        return self.outcome is Status.CONVERGED

    @property
    def stalled(self) -> bool:
        """Whether the line search found no lower loss, although convergence is not confirmed."""
        return self.outcome is Status.STALLED

    @property
    def message(self) -> str:
        """The termination message, with a suggested remedy, the projected gradient norm and its tolerance."""
        description = _STALLED_MESSAGE if self.stalled else self.outcome.message
        return description + format_gradient_test(self.gradient_norm, self.tolerance_grad, "tolerance_grad")
