"""The compiled part of the driver: take steps, record them, and test for termination."""

import math

from boundnet._jit import call_address, jit_entry_point, jit_inline
from boundnet.optimize.evaluation import (
    RUNNING,
    call_objective,
    evaluate_point,
    get_rounding_tolerance,
    get_trial_point,
    project_step,
)
from boundnet.optimize.records import (
    HISTORY_ROW_BYTES,
    INTERRUPTED,
    Address,
    Point,
    SolverState,
    get_bounds,
    get_current_point,
    get_point,
    get_vectors,
    view_float64,
    view_history_row,
    view_solver_state,
)
from boundnet.optimize.status import Status

CONVERGED = int(Status.CONVERGED)
STALLED = int(Status.STALLED)
NOT_FINITE = int(Status.NOT_FINITE)
UNBOUNDED = int(Status.UNBOUNDED)
TARGET_REACHED = int(Status.TARGET_REACHED)

DIVERGENCE_FACTOR = 1e30  # The objective is unbounded if it decreases while |x| grows by this factor,
UNBOUNDED_VALUE_LIMIT = -1e150  # or if it decreases below this value, near which squares overflow.
DIVERGENCE_PROBE_PLATEAU = 100  # The `plateau_length` at which unboundedness is probed.


@jit_entry_point
def run_iterations(address: Address, iteration_count: int) -> None:
    """Evaluate the current point if it is stale, then take up to `iteration_count` steps."""
    solver_state = view_solver_state(address)
    while (solver_state.status == RUNNING) & (solver_state.is_stale | (iteration_count > 0)):
        if solver_state.is_stale:
            if not _reevaluate_current_point(solver_state):
                continue
            step_failed = False
        else:
            iteration_count -= 1
            step_failed = not _take_step(solver_state)
        if solver_state.status == RUNNING:
            _check_termination(solver_state, step_failed)
        best = get_point(solver_state, solver_state.best_index)
        if (not best.has_gradient) & (solver_state.status != INTERRUPTED):
            call_objective(solver_state, best, True)
    if solver_state.status != RUNNING:
        solver_state.needs_restart = True  # A step may have been aborted.


@jit_inline
def _reevaluate_current_point(solver_state: SolverState) -> bool:
    """Evaluate the current point. Return whether it has changed and needs a termination test."""
    current = get_current_point(solver_state)
    trial = get_trial_point(solver_state, solver_state.current_index)
    for i in range(solver_state.padded_size):
        view_float64(trial.x)[i] = view_float64(current.x)[i]
    value = evaluate_point(solver_state, trial, True)
    if solver_state.status != RUNNING:
        return False
    solver_state.is_stale = False
    is_same = (value == current.value) & (trial.projected_gradient_norm == current.projected_gradient_norm)
    if is_same & (trial.gradient_norm == current.gradient_norm) & (not solver_state.needs_restart):
        return False  # The same function at the same point: resume with the method's state intact.
    solver_state.current_index = solver_state.best_index = trial.index
    solver_state.needs_restart = True
    solver_state.stall_count = solver_state.plateau_length = 0
    solver_state.probe_threshold = solver_state.resumed_value = math.inf
    solver_state.start_value = solver_state.min_value = value
    solver_state.min_projected_gradient_norm = trial.projected_gradient_norm
    solver_state.divergence_limit = DIVERGENCE_FACTOR * max(1.0, trial.x_norm)
    if value == math.inf:
        solver_state.status = NOT_FINITE
    return solver_state.status == RUNNING


@jit_inline
def _take_step(solver_state: SolverState) -> bool:
    """Call the method's step function and record the iteration. Return whether it accepted a point."""
    if solver_state.step_callback != 0:  # Otherwise the method runs its own loop, and has just stepped.
        call_address(solver_state.step_callback, solver_state.address)
    if not solver_state.has_moved:
        return False
    solver_state.has_moved = solver_state.needs_restart = False
    current = get_current_point(solver_state)
    row = view_history_row(solver_state.history + solver_state.history_length * HISTORY_ROW_BYTES)
    row.value = current.value
    row.residual = current.projected_gradient_norm
    row.on_bound = current.active_count
    row.phase = solver_state.phase
    row.horizon = solver_state.memory_length
    row.evaluations = solver_state.evaluation_count
    solver_state.history_length += 1
    solver_state.iteration_count += 1
    solver_state.plateau_length += 1
    if current.projected_gradient_norm < 0.99 * solver_state.min_projected_gradient_norm:
        solver_state.plateau_length = 0
        solver_state.min_projected_gradient_norm = current.projected_gradient_norm
    has_improved = (current.value < solver_state.min_value) | (solver_state.plateau_length == 0)
    solver_state.stall_count = 0 if has_improved else solver_state.stall_count + 1
    solver_state.min_value = min(solver_state.min_value, current.value)
    return True


@jit_inline
def _check_termination(solver_state: SolverState, step_failed: bool) -> None:
    """Set the status if a termination criterion holds at the current point."""
    current = get_current_point(solver_state)
    nonfinite_value = solver_state.last_nonfinite_value
    is_stalled = step_failed | (solver_state.stall_count >= solver_state.max_stall_iterations)
    tol = solver_state.tol if is_stalled else min(solver_state.tol, solver_state.probe_threshold)
    status = RUNNING
    if current.value <= solver_state.target:
        status = TARGET_REACHED
    elif current.projected_gradient_norm <= tol and _probe_stationarity(solver_state):
        status = _confirm_convergence(solver_state)
    elif _is_unbounded(solver_state, is_stalled):
        status = UNBOUNDED
    elif is_stalled & (nonfinite_value == 0.0):
        # After a nonmonotone increase, `max_stall_iterations` may not suffice to return below the best value.
        status = RUNNING if _confirm_convergence(solver_state) == RUNNING else STALLED
    elif is_stalled:
        status = UNBOUNDED if nonfinite_value < 0.0 else NOT_FINITE
    solver_state.last_nonfinite_value = 0.0
    if solver_state.status == RUNNING:
        solver_state.status = status


@jit_inline
def _confirm_convergence(solver_state: SolverState) -> int:
    """Resume from the best point and return RUNNING if its value is significantly below the current one.

    Otherwise return the status of a stationary point: CONVERGED, or STALLED if resuming has already failed.
    """
    current = get_current_point(solver_state)
    best = get_point(solver_state, solver_state.best_index)
    value_scale = max(abs(current.value), solver_state.start_value - best.value)
    if current.value - best.value <= get_rounding_tolerance(solver_state, value_scale):
        return CONVERGED
    if best.value >= solver_state.resumed_value:
        return STALLED
    solver_state.resumed_value = best.value
    if (not best.has_gradient) | (not math.isfinite(best.gradient_norm)):
        return CONVERGED
    solver_state.current_index = solver_state.best_index
    solver_state.needs_restart = True
    solver_state.stall_count = 0
    return RUNNING


@jit_inline
def _make_descent_trial(solver_state: SolverState, distance: float) -> Point:
    """Return the projection of a feasible steepest-descent step whose infinity norm is `distance`."""
    current = get_current_point(solver_state)
    trial = get_trial_point(solver_state, solver_state.current_index)
    x, g = get_vectors(current)
    lower, upper = get_bounds(solver_state)
    d = view_float64(trial.g)  # Scratch space: the method's direction must be preserved.
    for i in range(solver_state.padded_size):
        is_binding = ((x[i] == lower[i]) & (g[i] > 0.0)) | ((x[i] == upper[i]) & (g[i] < 0.0))
        d[i] = 0.0 if is_binding else -g[i]
    project_step(solver_state, trial, trial.g, distance / current.feasible_gradient_norm)
    return trial


@jit_inline
def _probe_stationarity(solver_state: SolverState) -> bool:
    """Return whether the directional derivative changes sign within a short steepest-descent step.

    This distinguishes a minimum from a function whose scale is below the tolerance.
    """
    current = get_current_point(solver_state)
    if (current.projected_gradient_norm == 0.0) | (not solver_state.is_scale_unknown):
        return True
    trial = _make_descent_trial(
        solver_state, max(solver_state.tol, 100.0 * solver_state.epsilon * current.x_norm)
    )
    # The probe lies within the tolerance of the current point, so it becomes the best only if the test fails.
    best_index = solver_state.best_index
    value = evaluate_point(solver_state, trial, True)
    solver_state.best_index = best_index
    trial_x, trial_g = get_vectors(trial)
    lower, upper = get_bounds(solver_state)
    derivative = 0.0
    for i in range(solver_state.padded_size):
        if (trial_x[i] > lower[i]) & (trial_x[i] < upper[i]):
            derivative += trial_g[i] * (trial_x[i] - view_float64(current.x)[i])
    if (value == math.inf) | (derivative >= 0.0):
        return solver_state.status == RUNNING
    if value <= get_point(solver_state, best_index).value:
        solver_state.best_index = trial.index
    solver_state.probe_threshold = 0.1 * current.projected_gradient_norm
    return False


@jit_inline
def _is_unbounded(solver_state: SolverState, is_stalled: bool) -> bool:
    """Return whether the objective appears to be unbounded below. This may evaluate it."""
    current = get_current_point(solver_state)
    limit = solver_state.divergence_limit
    if (current.value < solver_state.start_value) & (
        (current.x_norm > limit) | (current.value < UNBOUNDED_VALUE_LIMIT)
    ):
        return True
    needs_probe = is_stalled | (solver_state.plateau_length == DIVERGENCE_PROBE_PLATEAU)
    if (not solver_state.is_scale_unknown) | (not needs_probe):
        return False
    # A method with bounded steps would never reach `limit`, so probe at geometrically increasing distances.
    distance = max(1.0, current.x_norm)
    last_value = current.value
    while (
        (distance < 100.0 * limit)
        & (last_value > UNBOUNDED_VALUE_LIMIT)
        & (solver_state.max_step == math.inf)
    ):
        trial = _make_descent_trial(solver_state, distance)
        value = evaluate_point(solver_state, trial, True)
        if not value < last_value:
            return False
        if trial.x_norm > limit:
            return True
        distance *= 10.0
        last_value = value
    return (last_value <= UNBOUNDED_VALUE_LIMIT) & (last_value < current.value)
