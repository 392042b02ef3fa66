"""The line search of projected L-BFGS: extrapolate along the projected path, and backtrack along its chord.

A derivative here is g's, where s is the projected step.
"""

import math

from boundnet._jit import jit_inline
from boundnet.optimize.evaluation import (
    RUNNING,
    accept_point,
    clip,
    evaluate_point,
    get_rounding_tolerance,
    get_trial_point,
    project_step,
)
from boundnet.optimize.methods.lbfgs.pairs import LbfgsState, store_spare_pair, write_spare_pair
from boundnet.optimize.records import Point, SolverState, get_bounds, get_current_point, view_float64

_MAX_TRIALS = 40
MIN_EXPANSION = 4.0
MAX_EXPANSION = 1000.0


@jit_inline
def run_line_search(solver_state: SolverState, state: LbfgsState, direction_norm: float) -> bool:
    """Accept a point along d and store its correction pair, or return False."""
    current = get_current_point(solver_state)
    f = current.value
    tolerance = get_rounding_tolerance(solver_state, f)
    step_limit = solver_state.max_step / direction_norm
    t = min(1.0 if state.pair_count else _choose_first_step(solver_state, direction_norm), step_limit)
    best_trial = current  # An acceptable point, retained during extrapolation.
    best_derivative = best_norm = 0.0
    may_expand = True
    for _ in range(_MAX_TRIALS):
        has_best_trial = best_trial.index != current.index
        trial = get_trial_point(solver_state, best_trial.index)
        derivative, squared_norm = project_step(solver_state, trial, solver_state.direction, t)
        step_norm = math.sqrt(squared_norm)
        if (
            not (best_norm < step_norm < math.inf and direction_norm < math.inf)
            or solver_state.status != RUNNING
        ):
            break
        if not derivative < 0.0:  # The projected step is not a descent direction.
            if has_best_trial:
                break
            t *= 0.5
            may_expand = False
            continue
        value = evaluate_point(solver_state, trial, True)
        end_derivative = (
            write_spare_pair(solver_state, state, trial, derivative, step_norm) if value < math.inf else 0.0
        )
        has_curvature = end_derivative >= state.sigma2 * derivative
        has_no_increase = value <= f + tolerance
        is_acceptable = (value < f) & (value <= f + state.sigma1 * derivative)
        # The approximate Wolfe conditions (Hager and Zhang 2005), for a decrease below rounding error.
        is_acceptable |= has_no_increase & has_curvature & (end_derivative <= -0.8 * derivative)
        expands = may_expand & has_no_increase & (not has_curvature) & (t < step_limit)
        if has_best_trial & ((value > best_trial.value + tolerance) | (not (is_acceptable | expands))):
            break
        if expands:
            if is_acceptable:
                best_trial = trial
                best_derivative = derivative
                best_norm = step_norm
            t = min(t * _compute_expansion(derivative, end_derivative, state.pair_count == 0), step_limit)
        elif is_acceptable:
            store_spare_pair(solver_state, state, value, derivative, end_derivative)
            accept_point(solver_state, trial)
            return True
        else:
            _set_direction_to_trial(solver_state, trial)
            t = _interpolate_step(value - f, derivative, end_derivative)
            may_expand = False
    if best_trial.index == current.index:
        return False
    end_derivative = write_spare_pair(solver_state, state, best_trial, best_derivative, best_norm)
    store_spare_pair(solver_state, state, best_trial.value, best_derivative, end_derivative)
    accept_point(solver_state, best_trial)
    return True


@jit_inline
def _choose_first_step(solver_state: SolverState, direction_norm: float) -> float:
    """Return t for a step of norm 1 or, if all bounds are finite and that is longer, for the step -g."""
    lower, upper = get_bounds(solver_state)
    for i in range(solver_state.padded_size):
        if upper[i] - lower[i] == math.inf:
            return 1.0 / direction_norm
    return max(1.0 / direction_norm, get_current_point(solver_state).feasible_gradient_norm)


@jit_inline
def _set_direction_to_trial(solver_state: SolverState, trial: Point) -> None:
    x = view_float64(get_current_point(solver_state).x)
    trial_x = view_float64(trial.x)
    d = view_float64(solver_state.direction)
    for i in range(solver_state.padded_size):
        d[i] = trial_x[i] - x[i]


@jit_inline
def _compute_expansion(derivative: float, end_derivative: float, has_no_pairs: bool) -> float:
    """Return the factor by which to lengthen a step that fails the curvature condition."""
    if end_derivative > derivative:
        return clip(derivative / (derivative - end_derivative), MIN_EXPANSION, MAX_EXPANSION)
    return MAX_EXPANSION if has_no_pairs else MIN_EXPANSION


@jit_inline
def _interpolate_step(change: float, derivative: float, end_derivative: float) -> float:
    """Return the fraction of a rejected step, which changed f by `change`, that minimizes an interpolant."""
    if change == math.inf:
        return 0.25
    change /= -derivative  # Scale so that the initial derivative is -1.
    end_derivative /= -derivative
    quadratic = 0.5 / (change + 1.0)
    theta = end_derivative - 1.0 - 3.0 * change
    root = math.sqrt(theta * theta + end_derivative)
    cubic = 1.0 - (end_derivative + root - theta) / (end_derivative + 1.0 + 2.0 * root)
    fraction = cubic if cubic < quadratic else 0.5 * (cubic + quadratic)  # More and Thuente (1994), case 1.
    return clip(fraction if fraction > 0.0 else quadratic, 0.01, 0.5)
