"""The backtracking loop of AANN's Phase I, `nmcg` and Rprop. Each supplies its own acceptance test."""

from collections.abc import Callable
from typing import Any, NamedTuple

from boundnet._jit import jit_inline
from boundnet.optimize.evaluation import RUNNING, accept_point, evaluate_point, get_trial_point, project_step
from boundnet.optimize.records import SolverState, get_current_point


class BacktrackingSearch(NamedTuple):
    """The constants of one search along P(x + t d)."""

    max_trial_count: int
    reference_value: float  # The value from which a decrease is measured.
    derivative: float  # g'd
    squared_norm: float  # d'd
    has_unit_trial: bool  # The trial point for t = 1 is already written.
    allows_zero_step: bool  # Otherwise the search fails when the trial point rounds to x.


@jit_inline
def run_backtracking_search(
    solver_state: SolverState,
    state: Any,
    search: BacktrackingSearch,
    step_length: float,
    test_trial: Callable[..., tuple[bool, float]],
) -> tuple[float, int]:
    """Shorten `step_length` until a trial is accepted, which sets `solver_state.has_moved`.

    `test_trial(state, search, step_length, value, initial_value, backtrack_count)` returns whether to accept
    the trial, and the step length to try if not. Return the last step length and the number of backtracks.
    """
    initial_value = get_current_point(solver_state).value
    for backtrack_count in range(search.max_trial_count):
        trial = get_trial_point(solver_state, solver_state.current_index)
        if not (search.has_unit_trial & (step_length == 1.0)):
            squared_norm = project_step(solver_state, trial, solver_state.direction, step_length)[1]
            if (squared_norm == 0.0) & (not search.allows_zero_step):
                break
        value = evaluate_point(solver_state, trial, True)
        is_accepted, next_length = test_trial(
            state, search, step_length, value, initial_value, backtrack_count
        )
        if is_accepted:
            accept_point(solver_state, trial)
        if is_accepted | (solver_state.status != RUNNING):
            break
        step_length = next_length
    return step_length, backtrack_count
