"""Phase I: adaptive nonmonotone gradient projection (Livieris and Pintelas 2019, Table 1).

The reference value and the backtracking, which the paper only constrains, are ASA's (Hager and Zhang 2006).
"""

import math

from boundnet._jit import jit_inline, jit_reduction
from boundnet.optimize.backtracking import BacktrackingSearch, run_backtracking_search
from boundnet.optimize.conjugate import ASA, PAPER
from boundnet.optimize.evaluation import clip, get_trial_point
from boundnet.optimize.methods.aann.state import AANN_STATE_BYTES, AannState
from boundnet.optimize.nonmonotone import append_value, get_recent_maximum
from boundnet.optimize.records import SolverState, get_bounds, get_current_point, get_vectors, view_float64

CYCLE_END_COSINE = 0.975  # A cosine of s and y at or above this ends a cycle early.
_MAX_TRIALS = 51
# The first trial step's infinity norm relative to that of x. ASA's value, 1, saturates a wide network.
NETWORK_FIRST_STEP = 0.01


@jit_inline
def restart_projection(solver_state: SolverState, state: AannState) -> None:
    """Initialize the step length eta, the reference value and the counters."""
    current = get_current_point(solver_state)
    if state.sy > 0.0:
        eta = state.ss / state.sy
    elif solver_state.iteration_count == 0:
        relative_step = 1.0 if solver_state.is_scale_unknown else NETWORK_FIRST_STEP
        eta = relative_step * (current.x_norm if current.x_norm else 1.0) / current.gradient_norm
    else:
        eta = _compute_fallback_step(current.x_norm, current.projected_gradient_norm)
    state.eta = clip(eta, state.eta_min, state.eta_max)
    state.reference_value = state.best_value = state.max_value_since_best = current.value
    state.steps_since_best = state.full_step_count = state.cycle_step_count = 0
    state.unchanged_step_count = state.appended_count = 0
    append_value(state, solver_state.method_state + AANN_STATE_BYTES, state.horizon_max, current.value)


@jit_inline
def _compute_fallback_step(x_norm: float, projected_gradient_norm: float) -> float:
    return (min(1.0, x_norm) if x_norm else 1.0) / projected_gradient_norm


@jit_inline
def take_projection_step(solver_state: SolverState, state: AannState) -> None:
    """Take one step (Table 1). It sets `solver_state.has_moved` unless it fails."""
    derivative, squared_norm, is_truncated = _compute_projected_direction(
        solver_state, state.eta
    )  # Steps 1-2
    if not ((derivative < 0.0) & (squared_norm < math.inf)):
        return
    update_memory_length(state)  # Step 4
    buffer = solver_state.method_state + AANN_STATE_BYTES
    f_max = get_recent_maximum(state, buffer, state.horizon_max, state.memory_length)  # Step 5
    reference = update_reference_value(state, get_current_point(solver_state).value, f_max)  # Steps 6-7
    search = BacktrackingSearch(
        _MAX_TRIALS, reference, derivative, squared_norm, has_unit_trial=True, allows_zero_step=False
    )
    full_length = min(1.0, solver_state.max_step / math.sqrt(squared_norm))
    step_length, _ = run_backtracking_search(
        solver_state, state, search, full_length, _test_armijo
    )  # Steps 8-13
    if solver_state.has_moved:
        value = get_current_point(solver_state).value
        append_value(state, buffer, state.horizon_max, value)
        record_step(state, value, step_length == full_length)
        state.ends_cycle = state.is_phase_start | is_truncated | (step_length < 1.0)


@jit_reduction
def _compute_projected_direction(solver_state: SolverState, eta: float) -> tuple[float, float, bool]:
    """Set the trial point to P(x - eta g), exactly on its bounds, and d to its difference from x.

    Return g'd, d'd and whether the projection truncated a nonzero component.
    """
    x, g = get_vectors(get_current_point(solver_state))
    lower, upper = get_bounds(solver_state)
    trial_x = view_float64(get_trial_point(solver_state, solver_state.current_index).x)
    d = view_float64(solver_state.direction)
    derivative = squared_norm = 0.0
    truncated_count = 0
    for i in range(solver_state.padded_size):
        unprojected = x[i] - eta * g[i]
        projected = clip(unprojected, lower[i], upper[i])
        component = projected - x[i]
        truncated_count += (projected != unprojected) & (component != 0.0)
        derivative += g[i] * component
        squared_norm += component * component
        trial_x[i] = projected
        d[i] = component
    return derivative, squared_norm, truncated_count > 0


@jit_inline
def update_reference_value(state: AannState, f: float, f_max: float) -> float:
    """Update the reference value, and return the value from which this step's Armijo test measures."""
    # ASA's ratio tests, with gamma1 = M/L and gamma2 = A/M, multiplied out since a divisor can be zero.
    if state.steps_since_best == state.reset_after:
        recent_range = state.max_value_since_best - state.best_value
        exceeds_ratio = (f_max - state.best_value) * state.reset_after > state.memory_length * recent_range
        state.reference_value = state.max_value_since_best if exceeds_ratio else f_max
        state.steps_since_best = 0
    elif state.full_step_count > state.tighten_after:
        exceeds_ratio = (
            (state.reference_value - f) * state.memory_length > state.tighten_after * (f_max - f) > 0.0
        )
        state.reference_value = f_max if exceeds_ratio else state.reference_value
    if (state.rules == ASA) & (state.cycle_step_count == 0):
        return state.reference_value
    return min(state.reference_value, f_max)


@jit_inline
def _test_armijo(
    state: AannState, search: BacktrackingSearch, t: float, value: float, f: float, backtrack_count: int
) -> tuple[bool, float]:
    """Return whether `value` at step length `t` is accepted, and a safeguarded quadratic interpolation."""
    is_accepted = value <= search.reference_value + state.sigma * t * search.derivative
    # A short enough step always passes through rounding, so a shortened one must decrease strictly.
    is_accepted &= (backtrack_count == 0) | (value < search.reference_value)
    minimizer = -0.5 * t * t * search.derivative / (value - f - t * search.derivative)
    return is_accepted, minimizer if 0.1 * t <= minimizer <= 0.9 * t else 0.5 * t


@jit_inline
def record_step(state: AannState, value: float, is_full_step: bool) -> None:
    """Update the counters and extreme values on which the reference value depends."""
    state.cycle_step_count += is_full_step | (state.rules == PAPER)  # ASA counts only full steps.
    state.full_step_count = state.full_step_count + 1 if is_full_step else 0
    if value < state.best_value:
        state.best_value = state.max_value_since_best = value
        state.steps_since_best = 0
    else:
        state.steps_since_best += 1
        state.max_value_since_best = max(state.max_value_since_best, value)


@jit_inline
def update_cyclic_step(state: AannState, x_norm: float, projected_gradient_norm: float) -> None:
    """Choose eta, the cyclic Barzilai-Borwein step length: (5) and (6)."""
    is_parallel = state.sy >= CYCLE_END_COSINE * math.sqrt(state.ss) * math.sqrt(state.yy)
    ends_early = (state.rules == ASA) & (state.ends_cycle | is_parallel)  # (6) has a fixed cycle length.
    if not (ends_early | (state.cycle_step_count >= state.cycle)):
        return
    if state.sy > 0.0:
        eta = state.ss / state.sy
    elif 2 * state.cycle_step_count >= 3 * state.cycle:  # Without positive curvature, a cycle is 50% longer.
        eta = max(state.eta, _compute_fallback_step(x_norm, projected_gradient_norm))
    else:
        return
    state.eta = clip(eta, state.eta_min, state.eta_max)
    state.cycle_step_count = 0


@jit_inline
def record_lipschitz_estimate(state: AannState) -> None:
    """Record L_k = |y|/|s| after a step of either phase, and the change in M that it implies: Step 3."""
    estimate = clip(math.sqrt(state.yy / state.ss), state.lipschitz_min, state.lipschitz_max)
    state.memory_length_change = 0
    if state.estimate_count >= 2:
        if state.previous_lipschitz > state.lipschitz > estimate:
            state.memory_length_change = 1
        elif state.previous_lipschitz < state.lipschitz < estimate:
            state.memory_length_change = -1
    state.previous_lipschitz = state.lipschitz
    state.lipschitz = estimate
    state.estimate_count += 1


@jit_inline
def update_memory_length(state: AannState) -> None:
    """Increment M if the last three Lipschitz estimates decrease, and decrement it if they increase."""
    length = state.memory_length + state.memory_length_change
    state.memory_length = max(state.horizon_min, min(length, state.horizon_max))
    state.memory_length_change = 0
