"""Termination statuses and their messages."""

import math
from enum import IntEnum


class Status(IntEnum):
    """The status of a run: `RUNNING`, or the reason for termination."""

    RUNNING = -1
    CONVERGED = 0
    MAX_ITERATIONS = 1
    STALLED = 2
    MAX_EVALUATIONS = 3
    MAX_TIME = 4
    NOT_FINITE = 5
    UNBOUNDED = 6
    TARGET_REACHED = 7
    SATURATED = 8
    STOPPED = 99  # SciPy's code for termination by a callback.

    @property
    def success(self) -> bool:
        """Whether the returned point satisfies the convergence test or reaches the target."""
        return self in (Status.CONVERGED, Status.TARGET_REACHED)

    @property
    def message(self) -> str:
        """A description of the status, with a suggested remedy."""
        return _MESSAGES[self]


def format_gradient_test(gradient_norm: float, tol: float, tol_name: str) -> str:
    """Return a sentence, with a leading space, that compares the projected `gradient_norm` with `tol`.

    `tol_name` is the caller's parameter for `tol`. If `gradient_norm` is NaN, the result is empty.
    """
    if math.isnan(gradient_norm):
        return ""
    comparison = "<=" if gradient_norm <= tol else ">"
    return f" Projected gradient norm: {gradient_norm:.3g} {comparison} {tol_name}={tol:g}."


_MESSAGES = {
    Status.RUNNING: "No termination test has been met; the solver can resume.",
    Status.CONVERGED: "Converged: the projected gradient is within the tolerance.",
    Status.MAX_ITERATIONS: "Reached the limit on iterations. Raise it, or start again from this point.",
    Status.STALLED: (
        "Stalled: no step lowers the value, but convergence could not be confirmed. Check the gradient "
        "(scipy.optimize.check_grad). If it is right, the function is too noisy or too rough here for "
        "this tolerance: loosen tol, or rescale the problem."
    ),
    Status.MAX_EVALUATIONS: "Reached the limit on evaluations. Raise maxfun, or start again from this point.",
    Status.MAX_TIME: "Reached the limit on time. Raise it, or start again from this point.",
    Status.NOT_FINITE: (
        "The value or the gradient is not finite (NaN or infinite) at this point or at the next step. "
        "Start where both are finite, and set bounds that keep them so."
    ),
    Status.UNBOUNDED: "The function seems unbounded below, or has no minimum. Check its sign, or add bounds.",
    Status.TARGET_REACHED: "The value reached the target.",
    Status.SATURATED: (
        "The network's outputs are saturated at wrong values, so the gradient vanishes at a high loss. Use "
        "loss='log_loss', smaller initial weights (init='fan-in'), narrower bounds or a smaller max_step."
    ),
    Status.STOPPED: "The callback asked to stop.",
}
