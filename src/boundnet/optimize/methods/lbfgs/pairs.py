"""The memory of L-BFGS: its correction pairs (s, y) of changes in x and g, and its diagonal scaling D."""

import dataclasses
import math
from typing import Any

import numpy as np

from boundnet._jit import jit_inline, jit_reduction
from boundnet.optimize.evaluation import clip
from boundnet.optimize.options import SolverOptions, declare_float, declare_integer
from boundnet.optimize.records import (
    Address,
    Point,
    Pointer,
    SolverState,
    get_current_point,
    get_record_size,
    get_vectors,
    make_record_view,
    view_float32,
)

# The indices of the float32 vectors. The mask is 1 for a free variable; each pair has s, then y.
WORK_VECTOR, FREE_MASK, DIAGONAL, FIRST_PAIR = range(4)
# Entries of a normalized vector outside this range would make float32 products subnormal or infinite.
MIN_MAGNITUDE = 1e-18
MAX_MAGNITUDE = 1e15
SPARE_AGE = -1  # The age of the pair that holds the current trial step.


@dataclasses.dataclass(frozen=True)
class LbfgsOptions(SolverOptions):
    """The options of projected L-BFGS."""

    memory: int = declare_integer(10, 1, 1000)
    sigma1: float = declare_float(1e-4, 0, 0.5)
    sigma2: float = declare_float(0.9, 0, 1)


class LbfgsState(LbfgsOptions):
    """The state of L-BFGS. A ring buffer of `memory` + 1 `CorrectionPair` records follows it in memory."""

    newest_index: int
    pair_count: int
    gamma: float  # The initial inverse Hessian is gamma D.


class CorrectionPair:
    """The normalized s and y of one step."""

    s: Address
    y: Address
    scale_ratio: float  # The scale of s divided by that of y.
    curvature_correction: float
    gamma: float  # s'y / y'y when the pair was stored.
    sy: float  # Over the free variables.
    alpha: float  # From the first loop of the recursion.


_STATE_BYTES = get_record_size(LbfgsState)
_PAIR_BYTES = get_record_size(CorrectionPair)
_view_pair = make_record_view(CorrectionPair)


def get_storage_size(options: LbfgsOptions) -> tuple[int, int]:
    """Return the number of float64 vectors and values that hold the pairs, including the spare."""
    capacity = int(options.memory) + 1
    return capacity + (FIRST_PAIR + 1) // 2, capacity * _PAIR_BYTES // 8


@jit_inline
def get_vector_address(solver_state: SolverState, index: int) -> Address:
    """Return the address of the float32 vector with `index`."""
    return solver_state.method_vectors + 4 * solver_state.padded_size * index


@jit_inline
def get_pair(solver_state: SolverState, state: LbfgsState, age: int) -> CorrectionPair:
    """Return the pair stored `age` steps before the newest, or the spare for `SPARE_AGE`."""
    index = state.newest_index + age
    index += (state.memory + 1) * ((index < 0) - (index > state.memory))
    pair = _view_pair(solver_state.method_state + _STATE_BYTES + index * _PAIR_BYTES)
    pair.s = get_vector_address(solver_state, FIRST_PAIR + 2 * index)
    pair.y = get_vector_address(solver_state, FIRST_PAIR + 2 * index + 1)
    return pair


@jit_inline
def get_pair_vectors(pair: CorrectionPair) -> tuple[Pointer, Pointer]:
    """Return s and y."""
    return view_float32(pair.s), view_float32(pair.y)


@jit_inline
def round_to_float32(value: float) -> np.float32:
    """Round an entry of a normalized vector, flushing small magnitudes to 0 and clipping large ones."""
    return np.float32(clip(value, -MAX_MAGNITUDE, MAX_MAGNITUDE) if abs(value) > MIN_MAGNITUDE else 0.0)


@jit_reduction
def write_spare_pair(
    solver_state: SolverState, state: LbfgsState, trial: Point, derivative: float, step_norm: float
) -> float:
    """Write the step s to `trial` into the spare pair. Given g's and |s|, return g's at `trial`."""
    current = get_current_point(solver_state)
    pair = get_pair(solver_state, state, SPARE_AGE)
    x, g = get_vectors(current)
    trial_x, trial_g = get_vectors(trial)
    s, y = get_pair_vectors(pair)
    s_scale = 1.0 / step_norm
    y_scale = 1.0 / current.feasible_gradient_norm
    end_derivative = yy = 0.0
    for i in range(solver_state.padded_size):
        x_change = trial_x[i] - x[i]
        g_change = (trial_g[i] - g[i]) * y_scale
        end_derivative += trial_g[i] * x_change
        yy += g_change * g_change if x_change != 0.0 else 0.0
        s[i] = round_to_float32(x_change * s_scale)
        y[i] = round_to_float32(g_change)
    pair.scale_ratio = step_norm * y_scale
    pair.curvature_correction = 1.0
    pair.sy = 0.0
    pair.gamma = (end_derivative - derivative) * y_scale / yy * y_scale
    return end_derivative


@jit_inline
def store_spare_pair(
    solver_state: SolverState, state: LbfgsState, value: float, derivative: float, end_derivative: float
) -> None:
    """Make the spare pair the newest if s'y > 0. Its step ends at `value`; the derivatives are g's."""
    pair = get_pair(solver_state, state, SPARE_AGE)
    f = get_current_point(solver_state).value
    if not 0.0 < pair.gamma < math.inf:
        return
    if solver_state.is_scale_unknown:
        if abs(f - value) > 1e3 * solver_state.epsilon * abs(f):
            # The mean of Biggs's (1971) and Yuan's (1991) estimates of the curvature at the end of the step.
            curvature_ratio = 4.0 * (f - value + end_derivative) / (end_derivative - derivative) - 1.0
            pair.curvature_correction = 1.0 / clip(curvature_ratio, 0.2, 5.0)
        _update_diagonal_and_pair(solver_state, state, pair)
    state.gamma = min(state.gamma, pair.gamma) if state.pair_count else pair.gamma
    state.newest_index = state.newest_index - 1 if state.newest_index else state.memory
    state.pair_count = min(state.pair_count + 1, state.memory)


@jit_reduction
def _update_diagonal_and_pair(solver_state: SolverState, state: LbfgsState, pair: CorrectionPair) -> None:
    """Update D, and make `pair` conjugate to the previous pair if the function is nearly quadratic.

    D follows the diagonal of the BFGS update (Gilbert and Lemarechal 1989), at half the rate. Conjugate
    pairs (Vlcek and Luksan 2013) preserve the previous secant equation, as an exact line search would.
    """
    previous = get_pair(solver_state, state, 0)
    s, y = get_pair_vectors(pair)
    old_s, old_y = get_pair_vectors(previous)
    diagonal = view_float32(get_vector_address(solver_state, DIAGONAL))
    zero = np.float32(0.0)
    one = np.float32(1.0)
    sy = s_old_y = old_s_y = old_sy = ydy = sds = trace = zero
    for i in range(solver_state.padded_size):
        sy += s[i] * y[i]
        s_old_y += s[i] * old_y[i]
        old_s_y += old_s[i] * y[i]
        old_sy += old_s[i] * old_y[i]
        ydy += y[i] * y[i] * diagonal[i] if s[i] != zero else zero
        sds += s[i] * s[i] / diagonal[i]
        trace += diagonal[i]
    if not 1e-30 < ydy < math.inf:
        return
    a = s_old_y / old_sy
    b = old_s_y / old_sy
    relative_scale = math.sqrt(pair.scale_ratio / previous.scale_ratio)
    corrected_sy = sy - a * b * old_sy
    asymmetry = a * relative_scale - b / relative_scale
    is_quadratic = (corrected_sy > 1e-4 * sy) & (asymmetry**2 * old_sy < 1e-4 * corrected_sy)
    if not ((state.pair_count > 0) & (a * b > 0) & is_quadratic):
        a = b = zero
    inverse_ydy = one / ydy
    inverse_sds = one / sds
    normalization: Any = np.float32(solver_state.padded_size / trace)
    for i in range(solver_state.padded_size):
        y_term = y[i] * y[i] * diagonal[i] * inverse_ydy if s[i] != zero else zero
        factor = max(one + y_term - s[i] * s[i] / diagonal[i] * inverse_sds, np.float32(1e-3))
        diagonal[i] = max(diagonal[i] * normalization / math.sqrt(factor), np.float32(1e-12))
        s[i] -= a * old_s[i]
        y[i] -= b * old_y[i]
    state.gamma /= normalization
    pair.gamma = pair.scale_ratio * sy / (ydy * normalization)
