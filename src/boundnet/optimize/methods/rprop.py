"""Rprop (Riedmiller and Braun 1993) in the form of MATLAB's trainrp, and iRprop+ (Igel and Huesken 2000).

Departures:

- Steps are projected onto the bounds. The gradient of a variable at a binding bound is treated as zero, so
  its step size does not grow.
- If the value is not finite, all step sizes decrease and the step is retried.
"""

import dataclasses
import math

from boundnet._jit import jit_inline, jit_reduction
from boundnet.optimize.backtracking import BacktrackingSearch, run_backtracking_search
from boundnet.optimize.methods.method import Method
from boundnet.optimize.options import SolverOptions, declare_choice, declare_float, declare_integer
from boundnet.optimize.records import (
    Address,
    Point,
    Pointer,
    SolverState,
    get_bounds,
    get_current_point,
    get_vectors,
    make_record_view,
    view_float64,
    view_solver_state,
)

TRAINRP, IRPROP_PLUS = range(2)
_MAX_TRIALS = 60


@dataclasses.dataclass(frozen=True)
class RpropOptions(SolverOptions):
    """The options of Rprop."""

    patience: int = declare_integer(200)  # With no line search, many iterations may fail to decrease f.
    variant: str = declare_choice("trainrp", "irprop+")
    initial_size: float = declare_float(0.07)
    max_size: float = declare_float(50.0)
    increase: float = declare_float(1.2, 1)
    decrease: float = declare_float(0.5, 0, 1)


class RpropState(RpropOptions):
    """The scalar state of Rprop."""

    previous_value: float


_view_state = make_record_view(RpropState)


def take_rprop_step(address: Address) -> None:
    """Take one step, given the address of the `SolverState`."""
    solver_state = view_solver_state(address)
    state = _view_state(solver_state.method_state)
    start = get_current_point(solver_state)
    if solver_state.needs_restart:
        _reset_step_sizes(solver_state, state)
    squared_norm = _update_direction(solver_state, state, start.value > state.previous_value)
    state.previous_value = start.value
    step_length = min(1.0, solver_state.max_step / math.sqrt(squared_norm))
    search = BacktrackingSearch(
        _MAX_TRIALS, math.inf, 0.0, squared_norm, has_unit_trial=False, allows_zero_step=True
    )
    _, retry_count = run_backtracking_search(solver_state, state, search, step_length, _test_finite)
    if solver_state.has_moved:
        _record_step(solver_state, start, state.decrease ** float(retry_count))


@jit_inline
def _test_finite(
    state: RpropState, search: BacktrackingSearch, t: float, value: float, f: float, backtrack_count: int
) -> tuple[bool, float]:
    return value < math.inf, t * state.decrease


@jit_inline
def _get_rprop_vectors(solver_state: SolverState) -> tuple[Pointer, Pointer, Pointer]:
    """Return the step sizes, the previous signs of the gradient, and the previous step."""
    first = solver_state.method_vectors
    stride = 8 * solver_state.padded_size
    return view_float64(first), view_float64(first + stride), view_float64(first + 2 * stride)


@jit_inline
def _reset_step_sizes(solver_state: SolverState, state: RpropState) -> None:
    g = view_float64(get_current_point(solver_state).g)
    step_sizes, signs, _ = _get_rprop_vectors(solver_state)
    is_first = solver_state.iteration_count == 0
    copies_gradient = is_first & (state.variant == TRAINRP)  # trainrp compares the first g with itself.
    for i in range(solver_state.padded_size):
        # After the problem changes, step sizes that had decayed to 0 must be able to recover.
        step_sizes[i] = state.initial_size if is_first else max(step_sizes[i], 1e-3 * state.initial_size)
        signs[i] = g[i] if copies_gradient else 0.0


@jit_reduction
def _update_direction(solver_state: SolverState, state: RpropState, has_increased: bool) -> float:
    """Adapt the step sizes and set d. Return d'd. `has_increased` refers to f over the previous step."""
    x, g = get_vectors(get_current_point(solver_state))
    lower, upper = get_bounds(solver_state)
    d = view_float64(solver_state.direction)
    step_sizes, signs, previous_step = _get_rprop_vectors(solver_state)
    increase = state.increase
    decrease = state.decrease
    max_size = state.max_size
    is_irprop = state.variant == IRPROP_PLUS
    squared_norm = 0.0
    for i in range(solver_state.padded_size):
        is_positive = (g[i] > 0.0) & (x[i] > lower[i])
        is_negative = (g[i] < 0.0) & (x[i] < upper[i])
        sign = 1.0 if is_positive else -1.0 if is_negative else 0.0
        sign_product = sign * signs[i]
        factor = increase if sign_product > 0.0 else decrease if sign_product < 0.0 else 1.0
        step_size = min(step_sizes[i] * factor, max_size)
        skips_update = is_irprop & (sign_product < 0.0)
        component = (-previous_step[i] if has_increased else 0.0) if skips_update else -sign * step_size
        squared_norm += component * component
        step_sizes[i] = step_size
        signs[i] = 0.0 if skips_update else sign
        d[i] = component
    return squared_norm


@jit_inline
def _record_step(solver_state: SolverState, previous: Point, size_factor: float) -> None:
    """Store the step from `previous`, and multiply the step sizes by `size_factor`."""
    x = view_float64(get_current_point(solver_state).x)
    previous_x = view_float64(previous.x)
    step_sizes, _, previous_step = _get_rprop_vectors(solver_state)
    for i in range(solver_state.padded_size):
        previous_step[i] = x[i] - previous_x[i]
        step_sizes[i] *= size_factor


METHOD = Method(
    name="rprop",
    takes_bounds=True,
    options=RpropOptions,
    state_class=RpropState,
    checksum_seed=0x361F7D7F,
    get_storage_size=lambda options: (3, 0),
    limits_step_length=False,
    compiled_step=take_rprop_step,
)
