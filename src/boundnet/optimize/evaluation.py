"""Evaluate the objective: count calls, enforce `maxfun`, track the best point, and handle non-finite values.

In all compiled code, P is the projection onto the bounds, x and g are the current point and its gradient,
and d is the search direction. Conditions use `&` and `|` where branches would slow compilation or a loop.
"""

import math

from boundnet._jit import call_address, convert_bits_to_float, get_magnitude_bits, jit_inline, jit_reduction
from boundnet.optimize.records import (
    INTERRUPTED,
    Address,
    Point,
    SolverState,
    get_bounds,
    get_current_point,
    get_point,
    get_vectors,
    view_float64,
)
from boundnet.optimize.status import Status

RUNNING = int(Status.RUNNING)
MAX_EVALUATIONS = int(Status.MAX_EVALUATIONS)

# A step to a bound is multiplied by this factor, so that it reaches the bound despite rounding.
OVERSHOOT = 1.0 + 1e-15


@jit_inline
def clip(value: float, low: float, high: float) -> float:
    """Return the number in [low, high] that is nearest to `value`; NaN gives `low`."""
    value = value if value > low else low
    return value if value < high else high


@jit_inline
def get_rounding_tolerance(solver_state: SolverState, value: float) -> float:
    """Return the largest increase in `value` that is attributed to rounding error."""
    return max(1e-6, 16.0 * solver_state.epsilon) * abs(value)


@jit_inline
def get_trial_point(solver_state: SolverState, reserved_index: int) -> Point:
    """Return a point that may be overwritten: not the current, the best, or that at `reserved_index`."""
    index = 0
    while (
        (index == solver_state.current_index) | (index == solver_state.best_index) | (index == reserved_index)
    ):
        index += 1
    return get_point(solver_state, index)


@jit_reduction
def project_step(
    solver_state: SolverState, trial: Point, direction: Address, step_length: float
) -> tuple[float, float]:
    """Set `trial` to P(x + step_length * direction). Return g's and s's, where s = trial - x."""
    x, g = get_vectors(get_current_point(solver_state))
    lower, upper = get_bounds(solver_state)
    d = view_float64(direction)
    trial_x = view_float64(trial.x)
    derivative = squared_norm = 0.0
    has_bounds = solver_state.has_bounds
    for i in range(solver_state.padded_size):
        coordinate = x[i] + step_length * d[i]
        coordinate = clip(coordinate, lower[i], upper[i]) if has_bounds else coordinate
        s = coordinate - x[i]
        derivative += g[i] * s
        squared_norm += s * s
        trial_x[i] = coordinate
    return derivative, squared_norm


@jit_inline
def _compute_norms(solver_state: SolverState, trial: Point) -> None:
    """Set the norms and the `active_count` of `trial`, which has its gradient."""
    x, g = get_vectors(trial)
    lower, upper = get_bounds(solver_state)
    projected_bits = x_bits = gradient_bits = feasible_bits = active_count = 0
    has_bounds = solver_state.has_bounds
    for i in range(solver_state.padded_size):
        projected = g[i]
        if has_bounds:  # x - P(x - g), in a form without cancellation when |g| is much less than |x|.
            projected = clip(projected, x[i] - upper[i], x[i] - lower[i])
            active_count += (x[i] == lower[i]) | (x[i] == upper[i])
        projected_bits = max(projected_bits, get_magnitude_bits(projected))
        feasible_bits = max(feasible_bits, get_magnitude_bits(g[i] * (projected != 0.0)))
        x_bits = max(x_bits, get_magnitude_bits(x[i]))
        gradient_bits = max(gradient_bits, get_magnitude_bits(g[i]))
    trial.projected_gradient_norm = convert_bits_to_float(projected_bits)
    trial.x_norm = convert_bits_to_float(x_bits)
    trial.gradient_norm = convert_bits_to_float(gradient_bits)
    trial.feasible_gradient_norm = convert_bits_to_float(feasible_bits)
    trial.active_count = (
        active_count - (solver_state.padded_size - solver_state.variable_count) if has_bounds else 0
    )


@jit_inline
def call_objective(solver_state: SolverState, trial: Point, with_gradient: bool) -> bool:
    """Evaluate `trial` regardless of `max_evaluations`. Return whether all requested results are finite."""
    solver_state.frame_point = trial.x
    solver_state.frame_gradient = trial.g if with_gradient else 0
    trial.has_gradient = False
    call_address(solver_state.objective_callback, solver_state.address)
    if solver_state.status == INTERRUPTED:
        return False
    solver_state.evaluation_count += 1
    trial.value = view_float64(solver_state.frame_value)[0]
    if not with_gradient:
        return math.isfinite(trial.value)
    solver_state.gradient_count += 1
    trial.has_gradient = True
    _compute_norms(solver_state, trial)
    if not math.isfinite(trial.value):  # The objective need not have written a gradient.
        trial.gradient_norm = math.nan
    return math.isfinite(trial.gradient_norm)


@jit_inline
def evaluate_point(solver_state: SolverState, trial: Point, with_gradient: bool) -> float:
    """Return the value at `trial`: infinity if it or the gradient is not finite, or if the run has ended."""
    best = get_point(solver_state, solver_state.best_index)
    remaining_count = solver_state.max_evaluations - solver_state.evaluation_count
    # The last evaluation is reserved for the gradient of the best point, if that is missing.
    reserved_count = (not best.has_gradient) & (not solver_state.is_stale)
    if (solver_state.status == RUNNING) & (remaining_count <= reserved_count):
        solver_state.status = MAX_EVALUATIONS
    if solver_state.status != RUNNING:
        return math.inf
    if not call_objective(solver_state, trial, with_gradient | (remaining_count == 1)):
        solver_state.last_nonfinite_value = -math.inf if trial.value == -math.inf else math.nan
        return math.inf
    if (trial.value <= best.value) & (not solver_state.is_stale):
        solver_state.best_index = trial.index
    return trial.value


@jit_inline
def accept_point(solver_state: SolverState, trial: Point) -> None:
    """Make `trial`, which has its gradient, the current point. A step that does not call this has failed."""
    solver_state.current_index = trial.index
    solver_state.has_moved = True
