"""The rules that switch between the phases (Livieris and Pintelas 2019, Table 3), tested at the new point."""

import math

from boundnet._jit import convert_bits_to_float, get_magnitude_bits, jit_inline, jit_reduction
from boundnet.optimize.conjugate import PAPER
from boundnet.optimize.evaluation import clip
from boundnet.optimize.methods.aann.projection import record_lipschitz_estimate, update_cyclic_step
from boundnet.optimize.methods.aann.state import CONJUGATE, PROJECTION, AannState
from boundnet.optimize.records import Point, SolverState, get_bounds, get_current_point, get_vectors

# ASA assumes a nonempty undecided set until the projected gradient norm has decreased by this factor.
UNDECIDED_TEST_FACTOR = 1e-4


@jit_inline
def reset_switching(state: AannState, projected_gradient_norm: float) -> None:
    """Start in Phase I, with the initial mu and M and no Lipschitz estimates: Steps 1-2."""
    state.phase = PROJECTION
    state.is_phase_start = True
    state.current_mu = state.mu
    state.memory_length = max(state.horizon_min, min(state.horizon_start, state.horizon_max))
    state.estimate_count = state.memory_length_change = 0
    state.undecided_threshold = UNDECIDED_TEST_FACTOR * max(1.0, projected_gradient_norm)
    state.tests_undecided_set = state.rules == PAPER


@jit_reduction
def measure_step(solver_state: SolverState, state: AannState, previous: Point) -> None:
    """Store the inner products of the step from `previous`, and the norms at the current point."""
    current = get_current_point(solver_state)
    x, g = get_vectors(current)
    previous_x, previous_g = get_vectors(previous)
    lower, upper = get_bounds(solver_state)
    ss = sy = yy = free_gg = projected_gg = 0.0
    change_count = free_bits = 0
    for i in range(solver_state.padded_size):
        s = x[i] - previous_x[i]
        y = g[i] - previous_g[i]
        ss += s * s
        sy += s * y
        yy += y * y
        is_free = (x[i] > lower[i]) & (x[i] < upper[i])
        change_count += is_free != ((previous_x[i] > lower[i]) & (previous_x[i] < upper[i]))
        free_g = g[i] if is_free else 0.0
        projected_g = clip(g[i], x[i] - upper[i], x[i] - lower[i])
        free_gg += free_g * free_g
        free_bits = max(free_bits, get_magnitude_bits(free_g))
        projected_gg += projected_g * projected_g
    state.ss = ss
    state.sy = sy
    state.yy = yy
    state.active_set_change_count = change_count
    is_euclidean = state.rules == PAPER
    state.free_gradient_norm = math.sqrt(free_gg) if is_euclidean else convert_bits_to_float(free_bits)
    state.projected_gradient_norm = (
        math.sqrt(projected_gg) if is_euclidean else current.projected_gradient_norm
    )


@jit_inline
def choose_phase(solver_state: SolverState, state: AannState, previous: Point) -> None:
    """Choose the phase of the next step, and whether that phase restarts."""
    current = get_current_point(solver_state)
    state.tests_undecided_set |= current.projected_gradient_norm < state.undecided_threshold
    new_active_count = current.active_count - previous.active_count
    needs_test = (state.phase == PROJECTION) | (0 < new_active_count <= state.n2)
    has_undecided = not state.tests_undecided_set or (
        needs_test and _has_undecided_variable(solver_state, state)
    )
    record_lipschitz_estimate(state)
    if state.phase == PROJECTION:
        update_cyclic_step(state, current.x_norm, current.projected_gradient_norm)
        switch_after_projection(state, has_undecided)
    else:
        switch_after_conjugate(state, has_undecided, new_active_count)


@jit_inline
def switch_after_projection(state: AannState, has_undecided: bool) -> None:
    """Apply Steps 6-17."""
    state.unchanged_step_count = 0 if state.active_set_change_count else state.unchanged_step_count + 1
    state.is_phase_start = False
    free_norm = state.free_gradient_norm
    is_face_unsolved = (free_norm >= state.current_mu * state.projected_gradient_norm) & (free_norm > 0.0)
    if is_face_unsolved & ((not has_undecided) | (state.unchanged_step_count >= state.n1)):  # Steps 11, 15
        state.phase = CONJUGATE
        state.is_phase_start = True
    elif not has_undecided:
        state.current_mu *= state.rho  # Step 9


@jit_inline
def switch_after_conjugate(state: AannState, has_undecided: bool, new_active_count: int) -> None:
    """Apply Steps 20-30. `new_active_count` is the growth of the active set in the latest step."""
    is_face_solved = state.free_gradient_norm < state.current_mu * state.projected_gradient_norm  # (11)
    state.is_phase_start = is_face_solved | (new_active_count > 0)
    if is_face_solved | (has_undecided & (0 < new_active_count <= state.n2)):  # Steps 21, 25
        state.phase = PROJECTION


@jit_inline
def _has_undecided_variable(solver_state: SolverState, state: AannState) -> bool:
    """Return whether some variable has a large gradient and is far from its bound."""
    x, g = get_vectors(get_current_point(solver_state))
    lower, upper = get_bounds(solver_state)
    min_gradient = state.projected_gradient_norm**state.alpha
    min_distance = state.projected_gradient_norm**state.beta
    uses_nearest = state.rules == PAPER
    undecided_count = 0
    for i in range(solver_state.padded_size):
        undecided_count += is_undecided(
            g[i], x[i] - lower[i] >= min_distance, upper[i] - x[i] >= min_distance, min_gradient, uses_nearest
        )
    return undecided_count > 0


@jit_inline
def is_undecided(
    g: float, is_lower_far: bool, is_upper_far: bool, min_gradient: float, uses_nearest: bool
) -> bool:
    """Test one variable against its nearest bound or, as ASA does, the bound in the direction of -g."""
    if uses_nearest:
        return (abs(g) >= min_gradient) & is_lower_far & is_upper_far
    return ((g > min_gradient) & is_lower_far) | ((g < -min_gradient) & is_upper_far)
