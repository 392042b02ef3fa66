"""The two-loop recursion (Nocedal 1980) on the free variables.

The passes over the vectors are limited by memory bandwidth, so each one applies the update of the previous
pair and computes the inner product of the next. Without bounds, they skip the mask of free variables.
"""

import math

import numpy as np

from boundnet._jit import jit_inline, jit_reduction
from boundnet.optimize.evaluation import OVERSHOOT
from boundnet.optimize.methods.lbfgs.pairs import (
    DIAGONAL,
    FREE_MASK,
    WORK_VECTOR,
    CorrectionPair,
    LbfgsState,
    get_pair,
    get_pair_vectors,
    get_vector_address,
    round_to_float32,
)
from boundnet.optimize.records import (
    Address,
    Pointer,
    SolverState,
    get_bounds,
    get_current_point,
    get_vectors,
    view_float32,
    view_float64,
)

ONE = np.float32(1.0)
ACTIVE_STEP_FRACTION = 0.5  # A variable is moved to its bound if this fraction of a gradient step reaches it.


@jit_inline
def compute_direction(solver_state: SolverState, state: LbfgsState) -> float:
    """Set d = -Hg, and return its Euclidean norm."""
    if state.pair_count == 0:
        state.gamma = 0.0
        _reset_diagonal(solver_state)
    _select_free_variables(solver_state, ACTIVE_STEP_FRACTION * state.gamma)
    alpha = 0.0
    previous = get_vector_address(solver_state, FREE_MASK)  # Any finite vector: its coefficient is 0.
    newest_valid_age = -1
    for age in range(state.pair_count):
        pair = get_pair(solver_state, state, age)
        sq, sy = _apply_first_loop(solver_state, alpha, previous, pair)
        pair.sy = sy if sy > 1e-30 else 0.0  # Restricted to the free variables, s'y may not be positive.
        pair.alpha = alpha = sq / sy if pair.sy else 0.0
        previous = pair.y
        newest_valid_age = age if (newest_valid_age < 0) & (pair.sy > 0.0) else newest_valid_age
    pair = get_pair(solver_state, state, max(newest_valid_age, 0))
    ydy = _apply_diagonal(solver_state, alpha, previous, pair)
    if (newest_valid_age >= 0) & (ydy > 0.0):
        state.gamma = pair.scale_ratio * pair.sy / ydy
    coefficient = 0.0
    for age in range(state.pair_count - 1, -1, -1):
        pair = get_pair(solver_state, state, age)
        yq = _apply_second_loop(solver_state, coefficient, previous, pair)
        scaled_alpha = pair.alpha * pair.scale_ratio * pair.curvature_correction / state.gamma
        coefficient = scaled_alpha - yq / pair.sy if pair.sy else 0.0
        previous = pair.s
    scale = state.gamma * get_current_point(solver_state).feasible_gradient_norm if state.pair_count else 1.0
    return _write_direction(solver_state, coefficient, previous, scale)


@jit_inline
def _get_work_vectors(solver_state: SolverState) -> tuple[Pointer, Pointer, Pointer]:
    """Return q, the mask of free variables, and the diagonal D."""
    q = view_float32(get_vector_address(solver_state, WORK_VECTOR))
    free_mask = view_float32(get_vector_address(solver_state, FREE_MASK))
    return q, free_mask, view_float32(get_vector_address(solver_state, DIAGONAL))


@jit_inline
def _reset_diagonal(solver_state: SolverState) -> None:
    diagonal = view_float32(get_vector_address(solver_state, DIAGONAL))
    for i in range(solver_state.padded_size):
        diagonal[i] = 1.0


@jit_inline
def _select_free_variables(solver_state: SolverState, step_length: float) -> None:
    """Mark the variables that x - step_length D g leaves inside their bounds, and set q to g on them.

    For the other variables, set d to the displacement to the bound.
    """
    current = get_current_point(solver_state)
    x, g = get_vectors(current)
    lower, upper = get_bounds(solver_state)
    q, free_mask, diagonal = _get_work_vectors(solver_state)
    d = view_float64(solver_state.direction)
    scale = 1.0 / current.feasible_gradient_norm
    if not solver_state.has_bounds:
        for i in range(solver_state.padded_size):
            q[i] = round_to_float32(g[i] * scale)
        return
    for i in range(solver_state.padded_size):
        to_lower = lower[i] - x[i]
        to_upper = upper[i] - x[i]
        to_bound = to_lower if g[i] > 0.0 else to_upper
        is_free = abs(to_bound) > step_length * diagonal[i] * abs(g[i])
        d[i] = 0.0 if is_free else to_bound * OVERSHOOT
        q[i] = round_to_float32(g[i] * scale * is_free)
        free_mask[i] = np.float32(is_free)


@jit_reduction
def _apply_first_loop(
    solver_state: SolverState, alpha: float, previous: Address, pair: CorrectionPair
) -> tuple[float, float]:
    """Apply q -= alpha v, where v is the previous pair's y. Return s'q and s'y for `pair`."""
    q, free_mask, _ = _get_work_vectors(solver_state)
    has_bounds = solver_state.has_bounds
    v = view_float32(previous)
    s, y = get_pair_vectors(pair)
    weight = np.float32(alpha)
    sq = sy = np.float32(0.0)
    if (
        (not has_bounds) & (pair.sy > 0.0) & (not solver_state.needs_restart)
    ):  # The stored s'y is still valid.
        for i in range(solver_state.padded_size):
            q[i] -= weight * v[i]
            sq += s[i] * q[i]
        return np.float64(sq), pair.sy
    for i in range(solver_state.padded_size):
        updated = q[i] - weight * v[i] * (free_mask[i] if has_bounds else ONE)
        sq += s[i] * updated
        sy += s[i] * y[i] * (free_mask[i] if has_bounds else ONE)
        q[i] = updated
    return np.float64(sq), np.float64(sy)


@jit_reduction
def _apply_diagonal(
    solver_state: SolverState, alpha: float, previous: Address, pair: CorrectionPair
) -> float:
    """Apply the last update of the first loop, and multiply q by D. Return y'Dy for `pair`."""
    q, free_mask, diagonal = _get_work_vectors(solver_state)
    has_bounds = solver_state.has_bounds
    v = view_float32(previous)
    y = view_float32(pair.y)
    weight = np.float32(alpha)
    ydy = np.float32(0.0)
    for i in range(solver_state.padded_size):
        scaling = diagonal[i] * (free_mask[i] if has_bounds else ONE)
        ydy += y[i] * y[i] * scaling
        q[i] = (q[i] - weight * v[i]) * scaling
    return np.float64(ydy)


@jit_reduction
def _apply_second_loop(
    solver_state: SolverState, coefficient: float, previous: Address, pair: CorrectionPair
) -> float:
    """Apply q += coefficient v, where v is the previous pair's s. Return y'q for `pair`."""
    q, free_mask, _ = _get_work_vectors(solver_state)
    has_bounds = solver_state.has_bounds
    v = view_float32(previous)
    y = view_float32(pair.y)
    weight = np.float32(coefficient)
    yq = np.float32(0.0)
    for i in range(solver_state.padded_size):
        updated = q[i] + weight * v[i] * (free_mask[i] if has_bounds else ONE)
        yq += y[i] * updated
        q[i] = updated
    return np.float64(yq)


@jit_reduction
def _write_direction(solver_state: SolverState, coefficient: float, previous: Address, scale: float) -> float:
    """Apply the last update of the second loop, set d = -scale q on the free variables, and return |d|."""
    d = view_float64(solver_state.direction)
    q, free_mask, _ = _get_work_vectors(solver_state)
    v = view_float32(previous)
    squared_norm = 0.0
    has_bounds = solver_state.has_bounds
    for i in range(solver_state.padded_size):
        component = -scale * (q[i] + coefficient * v[i])
        component = d[i] + component * free_mask[i] if has_bounds else component
        squared_norm += component * component
        d[i] = component
    return math.sqrt(squared_norm)
