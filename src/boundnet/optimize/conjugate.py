"""A step of CG_DESCENT (Hager and Zhang 2005, 2006) on the free variables: `cg-descent` and AANN's Phase II.

Equation and step numbers are those of Livieris and Pintelas (2019), Table 2. Departures:

- The direction restarts periodically, when d'y <= 0, and when it is not a descent direction.
- With `rules="asa"`, the lower limit of beta is ASA's instead of (10).
"""

import dataclasses
import math
from typing import NamedTuple

from boundnet._jit import convert_bits_to_float, get_magnitude_bits, jit_inline, jit_reduction
from boundnet.optimize.evaluation import OVERSHOOT, get_rounding_tolerance
from boundnet.optimize.options import declare_choice, declare_float, declare_integer
from boundnet.optimize.records import (
    Point,
    SolverState,
    get_bounds,
    get_current_point,
    get_vectors,
    view_float64,
)
from boundnet.optimize.wolfe import (
    APPROXIMATE_THRESHOLD,
    WolfeOptions,
    WolfeState,
    reset_wolfe_search,
    run_wolfe_search,
)

ASA, PAPER = range(2)


@dataclasses.dataclass(frozen=True)
class ConjugateOptions(WolfeOptions):
    """The options of CG_DESCENT (Table 5)."""

    rules: str = declare_choice("asa", "paper")
    delta: float = declare_float(0.4)
    theta: float = declare_float(1.0, 0.25)
    restart_every: int = declare_integer(6)


class ConjugateState(WolfeState, ConjugateOptions):
    """The state of CG_DESCENT."""

    steps_since_restart: int  # 0 requests a restart.
    next_beta: float


class StepProducts(NamedTuple):
    """Inner products over the variables that were free before a step. g is the new gradient, y its change."""

    dy: float
    dg: float
    yy: float
    yg: float
    previous_gg: float


@jit_inline
def restart_conjugate(solver_state: SolverState, state: ConjugateState) -> bool:
    """Start on the current free variables. Return whether their gradient is nonzero."""
    x_norm, gradient_norm, squared_gradient_norm = _compute_free_norms(solver_state)
    reset_wolfe_search(
        state, get_current_point(solver_state).value, x_norm, gradient_norm, squared_gradient_norm
    )
    state.steps_since_restart = 0
    return gradient_norm > 0.0


@jit_inline
def take_conjugate_step(solver_state: SolverState, state: ConjugateState) -> bool:
    """Take one step (Table 2), and return whether a point was accepted."""
    previous = get_current_point(solver_state)
    beta = state.next_beta if state.steps_since_restart else 0.0
    while True:
        derivative, squared_norm, last_breakpoint = _update_direction(solver_state, beta)  # (7)
        if (derivative < 0.0) & (squared_norm < math.inf):
            break
        if beta == 0.0:
            return False
        beta = 0.0
        state.steps_since_restart = 0
    step_limit = min(last_breakpoint, solver_state.max_step / math.sqrt(squared_norm))
    # Table 2 has no approximate Wolfe conditions, so rules="paper" enables them only at rounding level.
    threshold = get_rounding_tolerance(solver_state, 1.0) if state.rules == PAPER else APPROXIMATE_THRESHOLD
    if not run_wolfe_search(solver_state, state, derivative, step_limit, threshold):  # Step 3
        return False
    current = get_current_point(solver_state)
    products = _compute_step_products(solver_state, previous, current)
    state.next_beta = compute_beta(state, products, derivative, squared_norm)
    state.steps_since_restart += 1
    free_count = solver_state.variable_count - current.active_count
    if (not products.dy > 0.0) | (state.steps_since_restart >= state.restart_every * free_count):
        state.steps_since_restart = 0
    return True


@jit_inline
def compute_beta(state: ConjugateState, products: StepProducts, derivative: float, dd: float) -> float:
    """Return beta for the next direction. `derivative` is d'g before the step, and `dd` is d'd."""
    dy, dg, yy, yg, previous_gg = products
    beta = (yg - state.theta * yy * dg / dy) / dy  # (9)
    if state.rules == PAPER:
        return max(beta, -1.0 / (math.sqrt(dd) * min(state.delta, math.sqrt(previous_gg))))  # (8), (10)
    return max(beta, state.delta * derivative / dd)


@jit_reduction
def _update_direction(solver_state: SolverState, beta: float) -> tuple[float, float, float]:
    """Set d = -g + beta d on the free variables.

    Return g'd, d'd and the step length t beyond which P(x + t d) is constant (infinite if there is none).
    """
    x, g = get_vectors(get_current_point(solver_state))
    lower, upper = get_bounds(solver_state)
    d = view_float64(solver_state.direction)
    derivative = squared_norm = 0.0
    last_breakpoint_bits = 0
    for i in range(solver_state.padded_size):
        lower_distance = x[i] - lower[i]
        upper_distance = upper[i] - x[i]
        previous_term = beta * d[i] if beta != 0.0 else 0.0
        component = previous_term - g[i] if (lower_distance > 0.0) & (upper_distance > 0.0) else 0.0
        derivative += g[i] * component
        squared_norm += component * component
        d[i] = component
        bits = get_magnitude_bits((upper_distance if component > 0.0 else lower_distance) / component)
        last_breakpoint_bits = max(last_breakpoint_bits, bits * (component != 0.0))
    return derivative, squared_norm, convert_bits_to_float(last_breakpoint_bits) * OVERSHOOT


@jit_reduction
def _compute_free_norms(solver_state: SolverState) -> tuple[float, float, float]:
    """Return the infinity norms of x and g, and g'g, over the free variables."""
    x, g = get_vectors(get_current_point(solver_state))
    lower, upper = get_bounds(solver_state)
    x_bits = gradient_bits = 0
    squared_norm = 0.0
    for i in range(solver_state.padded_size):
        is_free = (x[i] > lower[i]) & (x[i] < upper[i])
        free_g = g[i] if is_free else 0.0
        x_bits = max(x_bits, get_magnitude_bits(x[i] if is_free else 0.0))
        gradient_bits = max(gradient_bits, get_magnitude_bits(free_g))
        squared_norm += free_g * free_g
    return convert_bits_to_float(x_bits), convert_bits_to_float(gradient_bits), squared_norm


@jit_reduction
def _compute_step_products(solver_state: SolverState, previous: Point, current: Point) -> StepProducts:
    previous_x, previous_g = get_vectors(previous)
    lower, upper = get_bounds(solver_state)
    g = view_float64(current.g)
    d = view_float64(solver_state.direction)
    dy = dg = yy = yg = previous_gg = 0.0
    for i in range(solver_state.padded_size):
        free_mask = 1.0 if (previous_x[i] > lower[i]) & (previous_x[i] < upper[i]) else 0.0
        y = (g[i] - previous_g[i]) * free_mask
        dy += d[i] * y
        dg += d[i] * g[i]
        yy += y * y
        yg += y * g[i]
        previous_gg += previous_g[i] * previous_g[i] * free_mask
    return StepProducts(dy, dg, yy, yg, previous_gg)
