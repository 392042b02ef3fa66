"""The line search of CG_DESCENT (Hager and Zhang 2005, 2006): Wolfe, then approximate Wolfe conditions.

The search follows the projected path phi(t) = f(P(x + t d)) (Livieris and Pintelas 2019, Table 2), and
phi'(t) is its right derivative. Until the approximate conditions are enabled, the interval [a, b] brackets a
minimum of h(t) = phi(t) - sigma1 t phi'(0), and afterwards of h = phi. The invariant is h(a) <= max_value,
h'(a) < 0 and h'(b) >= 0.

Departures:

- A non-finite value is treated as above `max_value` with a negative derivative.
- No trial exceeds `step_limit`, and a trial there with h' < 0 is returned without the curvature condition.
"""

import dataclasses
import math

from boundnet._jit import jit_inline, jit_reduction
from boundnet.optimize.evaluation import (
    RUNNING,
    accept_point,
    evaluate_point,
    get_rounding_tolerance,
    get_trial_point,
    project_step,
)
from boundnet.optimize.options import SolverOptions, declare_float
from boundnet.optimize.records import (
    Point,
    SolverState,
    get_bounds,
    get_current_point,
    get_point,
    get_vectors,
    view_float64,
)

SEARCHING, ACCEPTED, AT_LIMIT, FAILED = range(4)

INITIAL_STEP_FACTOR = 0.01  # psi0
PROBE_FACTOR = 0.1  # psi1
PREVIOUS_STEP_FACTOR = 2.0  # psi2
EXPANSION_FACTOR = 5.0  # rho
BISECTION_THRESHOLD = 0.66  # gamma
AVERAGE_DECAY = 0.7  # Delta
APPROXIMATE_THRESHOLD = 1e-3  # omega
_MAX_TRIALS = 100


@dataclasses.dataclass(frozen=True)
class WolfeOptions(SolverOptions):
    """The constants of the sufficient decrease and curvature conditions."""

    sigma1: float = declare_float(0.1, 0, 0.5)
    sigma2: float = declare_float(0.9, 0, 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_order("sigma1", "sigma2")


class WolfeState(WolfeOptions):
    """The state of a sequence of searches."""

    uses_approximate_wolfe: bool
    skips_probe: bool  # The last change in f was too small for quadratic interpolation.
    search_status: int
    trial_count: int
    trial_index: int  # Of the latest trial point.
    average_weight: float  # Q
    average_magnitude: float  # C, an exponential moving average of |f|.
    max_value: float
    initial_derivative: float  # phi'(0)
    step_length: float  # Of the latest trial.
    a: float
    b: float
    a_derivative: float  # h'(a)
    b_derivative: float  # h'(b)


@jit_inline
def reset_wolfe_search(
    state: WolfeState, value: float, x_norm: float, gradient_norm: float, squared_gradient_norm: float
) -> None:
    """Start a sequence of searches, given f, the infinity norms of x and g, and g'g."""
    state.uses_approximate_wolfe = state.skips_probe = False
    state.average_weight = state.average_magnitude = 0.0
    if x_norm > 0.0:
        state.step_length = INITIAL_STEP_FACTOR * x_norm / gradient_norm
    else:
        state.step_length = INITIAL_STEP_FACTOR * abs(value) / squared_gradient_norm if value != 0.0 else 1.0


@jit_inline
def run_wolfe_search(
    solver_state: SolverState,
    state: WolfeState,
    derivative: float,
    step_limit: float,
    approximate_threshold: float,
) -> bool:
    """Search along the projected path, where phi'(0) is `derivative`. Return whether a point was accepted.

    The approximate Wolfe conditions are enabled after a failed search, or after a step whose relative change
    in f is at most `approximate_threshold`.
    """
    f = get_current_point(solver_state).value
    state.average_weight = 1.0 + AVERAGE_DECAY * state.average_weight
    state.average_magnitude += (abs(f) - state.average_magnitude) / state.average_weight
    state.max_value = f + get_rounding_tolerance(solver_state, state.average_magnitude)
    state.initial_derivative = derivative
    initial_step, is_interpolated = _choose_initial_step(solver_state, state, step_limit)
    while True:
        _bracket_minimum(solver_state, state, initial_step, is_interpolated, step_limit)
        while state.search_status == SEARCHING:
            _shrink_interval(solver_state, state)
        if (state.search_status != FAILED) | state.uses_approximate_wolfe:
            break
        state.uses_approximate_wolfe = True
    trial = get_point(solver_state, state.trial_index)
    change = abs(trial.value - f)
    state.uses_approximate_wolfe |= change <= approximate_threshold * state.average_magnitude
    state.skips_probe = change <= max(1e-12, 100.0 * solver_state.epsilon) * abs(f)
    if state.search_status != FAILED:
        accept_point(solver_state, trial)
    return state.search_status != FAILED


@jit_inline
def _choose_initial_step(
    solver_state: SolverState, state: WolfeState, step_limit: float
) -> tuple[float, bool]:
    """Return the first step length, and whether it minimizes a quadratic fitted through a probe."""
    t = PREVIOUS_STEP_FACTOR * state.step_length
    probe_length = PROBE_FACTOR * t
    if state.skips_probe | (step_limit < 0.1 * probe_length):
        return min(t, step_limit), False
    probe_length = min(probe_length, 0.9 * step_limit)
    trial = get_trial_point(solver_state, solver_state.current_index)
    project_step(solver_state, trial, solver_state.direction, probe_length)
    change = evaluate_point(solver_state, trial, False) - get_current_point(solver_state).value
    curvature = change / probe_length - state.initial_derivative
    if (change < 0.0) & (curvature > 0.0):
        t = -0.5 * probe_length * state.initial_derivative / curvature
        return min(t, step_limit), t <= step_limit
    return min(t, step_limit), False


@jit_inline
def _bracket_minimum(
    solver_state: SolverState, state: WolfeState, t: float, may_accept: bool, step_limit: float
) -> None:
    """Expand the step length `t` until b is finite or the search ends."""
    state.search_status = SEARCHING
    state.trial_count = 0
    state.a = 0.0
    state.b = math.inf
    state.a_derivative = state.initial_derivative - _get_derivative_offset(state)
    while state.search_status == SEARCHING:
        if not 0.0 < t < math.inf:
            state.search_status = FAILED
        _update_interval(solver_state, state, t, may_accept)
        if (state.search_status != SEARCHING) | (state.b < math.inf):
            return
        if (t == step_limit) | (state.trial_count >= _MAX_TRIALS // 2):
            state.search_status = AT_LIMIT
        t = min(EXPANSION_FACTOR * t, step_limit)
        may_accept = False


@jit_inline
def _shrink_interval(solver_state: SolverState, state: WolfeState) -> None:
    """Take the double secant step, and bisect if it shrinks the interval too little."""
    a, a_derivative, b, b_derivative = _get_interval(state)
    trial_count = state.trial_count
    t = _compute_secant_step(a, a_derivative, b, b_derivative)
    _update_interval(solver_state, state, t, True)
    if t == state.b:
        _update_interval(
            solver_state, state, _compute_secant_step(b, b_derivative, state.b, state.b_derivative), True
        )
    elif t == state.a:
        _update_interval(
            solver_state, state, _compute_secant_step(a, a_derivative, state.a, state.a_derivative), True
        )
    if state.b - state.a > BISECTION_THRESHOLD * (b - a):
        _update_interval(solver_state, state, 0.5 * (state.a + state.b), True)
    if (state.search_status == SEARCHING) & (state.trial_count == trial_count):  # No float lies in (a, b).
        state.search_status = FAILED


@jit_inline
def _get_interval(state: WolfeState) -> tuple[float, float, float, float]:
    return state.a, state.a_derivative, state.b, state.b_derivative


@jit_inline
def _compute_secant_step(p: float, p_derivative: float, q: float, q_derivative: float) -> float:
    return (p * q_derivative - q * p_derivative) / (q_derivative - p_derivative)


@jit_inline
def _get_derivative_offset(state: WolfeState) -> float:
    """Return phi' - h'."""
    return 0.0 if state.uses_approximate_wolfe else state.sigma1 * state.initial_derivative


@jit_inline
def _update_interval(solver_state: SolverState, state: WolfeState, t: float, may_accept: bool) -> None:
    """Make `t` an endpoint of the interval. If h'(t) < 0 but h(t) > `max_value`, bisect toward a."""
    current = get_current_point(solver_state)
    offset = _get_derivative_offset(state)
    rejected_step = math.inf
    while (state.search_status == SEARCHING) & (state.a < t < state.b):
        trial = get_trial_point(solver_state, solver_state.current_index)
        squared_norm = project_step(solver_state, trial, solver_state.direction, t)[1]
        value = evaluate_point(solver_state, trial, True)
        derivative = _compute_path_derivative(solver_state, trial) if value < math.inf else -math.inf
        state.trial_count += 1
        state.trial_index = trial.index
        state.step_length = t
        # A new active bound restarts CG, so a more exact minimum along the path would not help conjugacy.
        may_accept |= trial.active_count > current.active_count
        if may_accept & (squared_norm > 0.0) & _satisfies_wolfe(state, current.value, t, value, derivative):
            state.search_status = ACCEPTED
        elif (solver_state.status != RUNNING) | (state.trial_count >= _MAX_TRIALS):
            state.search_status = FAILED
        elif derivative >= offset:
            state.b = t
            state.b_derivative = derivative - offset
        elif value - t * offset <= state.max_value:
            state.a = t
            state.a_derivative = derivative - offset
        else:
            rejected_step = t
        if rejected_step == math.inf:
            return
        t = t if t == state.b else 0.5 * (state.a + rejected_step)
        may_accept = True
        if (state.search_status == SEARCHING) & ((t == state.a) | (t == rejected_step)):
            state.search_status = FAILED


@jit_inline
def _satisfies_wolfe(state: WolfeState, f: float, t: float, value: float, derivative: float) -> bool:
    """Test phi(t) = `value` and phi'(t) = `derivative` against the enabled conditions; phi(0) is `f`."""
    initial = state.initial_derivative
    has_decrease = value - f <= state.sigma1 * t * initial
    is_approximate = (value <= state.max_value) & (derivative <= (2.0 * state.sigma1 - 1.0) * initial)
    has_decrease |= is_approximate & bool(state.uses_approximate_wolfe)
    return (derivative >= state.sigma2 * initial) & has_decrease


@jit_reduction
def _compute_path_derivative(solver_state: SolverState, trial: Point) -> float:
    """Return phi' at `trial`: the sum of g_i d_i over the variables strictly inside their bounds."""
    x, g = get_vectors(trial)
    lower, upper = get_bounds(solver_state)
    d = view_float64(solver_state.direction)
    derivative = 0.0
    for i in range(solver_state.padded_size):
        is_free = (x[i] > lower[i]) & (x[i] < upper[i])
        derivative += g[i] * d[i] * is_free
    return derivative
