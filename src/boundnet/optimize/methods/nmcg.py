"""Nonmonotone conjugate gradients with sufficient descent (Livieris and Pintelas 2015).

The direction and the modified Armijo test (2.1) are the paper's. The estimate of the Lipschitz constant, the
default options and the three baseline forms are a reconstruction. Departures:

- The direction divides by |g|^2 where the paper prints |g|.
- The nonmonotone memory length grows by one at each step, up to `horizon`.
- A failed line search is repeated once along the negative gradient.
"""

import dataclasses
import math

from boundnet._jit import jit_inline, jit_reduction
from boundnet.optimize.backtracking import BacktrackingSearch, run_backtracking_search
from boundnet.optimize.evaluation import RUNNING, clip
from boundnet.optimize.methods.method import Method
from boundnet.optimize.nonmonotone import NonmonotoneState, append_value, get_recent_maximum
from boundnet.optimize.options import declare_choice, declare_float, declare_integer
from boundnet.optimize.records import (
    Address,
    Point,
    SolverState,
    get_current_point,
    get_record_size,
    get_vectors,
    make_record_view,
    view_float64,
    view_solver_state,
)
from boundnet.optimize.wolfe import (
    APPROXIMATE_THRESHOLD,
    WolfeOptions,
    WolfeState,
    reset_wolfe_search,
    run_wolfe_search,
)

NONMONOTONE, MONOTONE, CLASSICAL, CLASSICAL_ARMIJO = range(4)
HESTENES_STIEFEL, POLAK_RIBIERE, FLETCHER_REEVES = range(3)
AUTO, NORM_RATIO, BB1, BB2 = range(4)
_MAX_TRIALS = 61


@dataclasses.dataclass(frozen=True)
class NmcgOptions(WolfeOptions):
    """The options of `nmcg`. The Wolfe constants apply only to form="classical"."""

    patience: int = declare_integer(300)  # The value can stay above its minimum for many iterations.
    form: str = declare_choice("nonmonotone", "monotone", "classical", "classical-armijo")
    beta: str = declare_choice("hs", "pr", "fr")
    lipschitz: str = declare_choice("auto", "norm-ratio", "bb1", "bb2")
    horizon: int = declare_integer(10, 0, 10_000)
    sigma: float = declare_float(1e-4, 0, 0.5)
    rho: float = declare_float(0.5, 0, 1)
    mu: float = declare_float(1.0, 0, 2, closed=True)
    lipschitz_min: float = declare_float(1e-8)
    lipschitz_max: float = declare_float(1e8)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_order("lipschitz_min", "lipschitz_max")


class NmcgState(NonmonotoneState, WolfeState, NmcgOptions):
    """The state of `nmcg`. The ring buffer of `horizon` + 1 recent values follows it in memory."""

    steps_since_restart: int
    lipschitz_estimate: float
    next_beta: float
    gradient_coefficient: float  # The next direction is next_beta d - gradient_coefficient g.


_STATE_BYTES = get_record_size(NmcgState)
_view_state = make_record_view(NmcgState)


def take_nmcg_step(address: Address) -> None:
    """Take one step, given the address of the `SolverState`."""
    solver_state = view_solver_state(address)
    state = _view_state(solver_state.method_state)
    start = get_current_point(solver_state)
    is_restart = bool(solver_state.needs_restart)
    if is_restart:
        state.appended_count = state.steps_since_restart = 0
        state.lipschitz_estimate = state.lipschitz_estimate if state.lipschitz_estimate else 1.0
    append_value(state, solver_state.method_state + _STATE_BYTES, state.horizon + 1, start.value)
    while True:
        if state.steps_since_restart == 0:
            state.next_beta = 0.0
            state.gradient_coefficient = 1.0
        derivative, squared_norm = _update_direction(
            solver_state, state.next_beta, state.gradient_coefficient
        )
        if is_restart:
            reset_wolfe_search(state, start.value, start.x_norm, start.gradient_norm, squared_norm)
        if (derivative < 0.0) & (squared_norm < math.inf):
            _run_line_search(solver_state, state, derivative, squared_norm)
            if solver_state.has_moved:
                _update_coefficients(solver_state, state, start)
            if solver_state.has_moved | is_restart | (solver_state.status != RUNNING):
                return
            is_restart = True
        elif state.steps_since_restart == 0:
            return
        state.steps_since_restart = 0


@jit_reduction
def _update_direction(
    solver_state: SolverState, beta: float, gradient_coefficient: float
) -> tuple[float, float]:
    """Set d = beta d - gradient_coefficient g. Return g'd and d'd."""
    g = view_float64(get_current_point(solver_state).g)
    d = view_float64(solver_state.direction)
    derivative = squared_norm = 0.0
    for i in range(solver_state.padded_size):
        component = (beta * d[i] if beta != 0.0 else 0.0) - gradient_coefficient * g[i]
        derivative += g[i] * component
        squared_norm += component * component
        d[i] = component
    return derivative, squared_norm


@jit_inline
def _run_line_search(
    solver_state: SolverState, state: NmcgState, derivative: float, squared_norm: float
) -> None:
    """Run the search of `state.form`, given g'd and d'd. It sets `solver_state.has_moved` unless it fails."""
    step_limit = solver_state.max_step / math.sqrt(squared_norm)
    if state.form == CLASSICAL:
        run_wolfe_search(solver_state, state, derivative, step_limit, APPROXIMATE_THRESHOLD)
        return
    solver_state.memory_length = state.horizon if state.form == NONMONOTONE else 0
    buffer = solver_state.method_state + _STATE_BYTES
    reference = get_recent_maximum(state, buffer, state.horizon + 1, solver_state.memory_length + 1)
    search = BacktrackingSearch(
        _MAX_TRIALS, reference, derivative, squared_norm, has_unit_trial=False, allows_zero_step=False
    )
    step_length = min(-derivative / (state.lipschitz_estimate * squared_norm), step_limit)
    run_backtracking_search(solver_state, state, search, step_length, _test_modified_armijo)


@jit_inline
def _test_modified_armijo(
    state: NmcgState, search: BacktrackingSearch, t: float, value: float, f: float, backtrack_count: int
) -> tuple[bool, float]:
    """Return whether `value` at step length `t` satisfies (2.1), and the next step length."""
    mu = 0.0 if state.form == CLASSICAL_ARMIJO else state.mu  # With mu = 0, (2.1) is the Armijo condition.
    curvature_term = 0.5 * t * mu * state.lipschitz_estimate * search.squared_norm
    max_change = state.sigma * t * (search.derivative + curvature_term)
    return value - search.reference_value <= max_change, t * state.rho


@jit_reduction
def _update_coefficients(solver_state: SolverState, state: NmcgState, previous: Point) -> None:
    """From the step from `previous`, update the Lipschitz estimate and the next direction's coefficients."""
    x, g = get_vectors(get_current_point(solver_state))
    previous_x, previous_g = get_vectors(previous)
    d = view_float64(solver_state.direction)
    ss = sy = yy = yg = dy = dg = gg = previous_gg = 0.0
    for i in range(solver_state.padded_size):
        s = x[i] - previous_x[i]
        y = g[i] - previous_g[i]
        ss += s * s
        sy += s * y
        yy += y * y
        yg += y * g[i]
        dy += d[i] * y
        dg += d[i] * g[i]
        gg += g[i] * g[i]
        previous_gg += previous_g[i] * previous_g[i]
    estimate = _estimate_lipschitz(state, ss, sy, yy)
    state.lipschitz_estimate = clip(estimate, state.lipschitz_min, state.lipschitz_max)
    divisor = dy if state.beta == HESTENES_STIEFEL else previous_gg
    state.next_beta = (gg if state.beta == FLETCHER_REEVES else yg) / divisor if divisor else 0.0
    state.steps_since_restart += 1
    if (state.form == NONMONOTONE) | (state.form == MONOTONE):
        state.gradient_coefficient = 1.0 + state.next_beta * dg / gg  # So that g'd = -|g|^2 for any beta.
    elif state.steps_since_restart >= solver_state.variable_count:
        state.steps_since_restart = 0


@jit_inline
def _estimate_lipschitz(state: NmcgState, ss: float, sy: float, yy: float) -> float:
    """Return the estimate that the option `lipschitz` selects, from the inner products s's, s'y and y'y.

    "bb1" and "bb2" are the reciprocals of the Barzilai-Borwein step lengths, and require s'y > 0.
    """
    default_formula = BB2 if state.beta == POLAK_RIBIERE else NORM_RATIO
    formula = default_formula if state.lipschitz == AUTO else state.lipschitz
    if (formula == NORM_RATIO) | (not sy > 0.0):
        return math.sqrt(yy / ss)
    return sy / ss if formula == BB1 else yy / sy


METHOD = Method(
    name="nmcg",
    takes_bounds=False,
    options=NmcgOptions,
    state_class=NmcgState,
    checksum_seed=0x68E65C20,
    get_storage_size=lambda options: (0, int(options.horizon) + 1),
    compiled_step=take_nmcg_step,
)
