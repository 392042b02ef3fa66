"""WCNN (Livieris 2018): L-BFGS-B with seven correction pairs. This module runs SciPy's L-BFGS-B.

Departures:

- The driver's termination tests replace SciPy's.
- A non-finite value is reported to SciPy as an increase, so that it shortens the step.
- If SciPy terminates after making progress, it is restarted.
"""

import contextlib
import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from boundnet.optimize.evaluation import RUNNING, accept_point
from boundnet.optimize.methods.method import Method
from boundnet.optimize.objective import Vector
from boundnet.optimize.options import SolverOptions, declare_integer
from boundnet.optimize.records import Point
from boundnet.optimize.workspace import Workspace

_DISABLED_TERMINATION = {"ftol": 0, "gtol": 0, "maxiter": 2**31 - 1, "maxfun": 2**31 - 1}


@dataclasses.dataclass(frozen=True)
class WcnnOptions(SolverOptions):
    """The options of WCNN."""

    memory: int = declare_integer(7, 1, 1000)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.max_step not in ("auto", None):
            raise ValueError(
                f"Method 'wcnn' does not support max_step={self.max_step}. Omit it, or use 'lbfgs'."
            )


class _RunTerminated(Exception):
    """The driver has terminated the run."""


def _run_loop(workspace: Workspace, options: WcnnOptions, report_step: Callable[[], bool]) -> None:
    from scipy.optimize import Bounds, minimize

    solver_state = workspace.solver_state
    last_trial: Point | None = None  # The last evaluated point, if it is new and its value is finite.

    def evaluate_objective(x: Vector) -> tuple[float, Vector]:
        nonlocal last_trial
        last_trial = None
        current = workspace.current
        g = workspace.get_gradient(current)
        step = x - workspace.get_x(current)
        if not step.any():
            return current.value, g.copy()
        trial, value = workspace.evaluate_trial(x)
        if solver_state.status != RUNNING:
            raise _RunTerminated
        if value == np.inf:
            return current.value + abs(float(g @ step)), -3.0 * g  # A quadratic minimized at step / 4.
        last_trial = trial
        return value, workspace.get_gradient(trial).copy()

    def accept_step(intermediate_result: Any) -> None:
        if last_trial is None:
            raise StopIteration
        accept_point(solver_state, last_trial)
        if not report_step():
            raise _RunTerminated

    arguments: dict[str, Any] = {
        "jac": True,
        "bounds": Bounds(workspace.lower, workspace.upper),
        "callback": accept_step,
    }
    arguments["options"] = _DISABLED_TERMINATION | {"maxcor": int(options.memory)}
    with contextlib.suppress(_RunTerminated):
        while True:
            start_iteration = solver_state.iteration_count
            x0 = workspace.get_x(workspace.current).copy()
            minimize(evaluate_objective, x0, method="L-BFGS-B", **arguments)
            # A report with no accepted point tells the driver that the step has failed.
            if solver_state.iteration_count == start_iteration and not report_step():
                return


METHOD = Method(
    name="wcnn",
    takes_bounds=True,
    options=WcnnOptions,
    state_class=WcnnOptions,
    checksum_seed=0x0B96249D,
    limits_step_length=False,
    run_loop=_run_loop,
)
