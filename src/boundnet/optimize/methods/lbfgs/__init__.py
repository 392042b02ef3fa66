"""Projected L-BFGS: Nocedal's two-loop recursion (1980) inside Bertsekas's two-metric projection (1982).

Departures from L-BFGS-B:

- There is no Cauchy search. Variables that a gradient step would take to a bound are moved there, the pairs
  are restricted to the others, and the step is projected, so many bounds can change status in one step.
- The pairs are stored normalized in float32, which halves the memory and the time.
- Where the scale of the variables is unknown, the pairs are corrected and a diagonal scaling is estimated.
"""

from boundnet.optimize.evaluation import RUNNING
from boundnet.optimize.methods.lbfgs.direction import compute_direction
from boundnet.optimize.methods.lbfgs.line_search import run_line_search
from boundnet.optimize.methods.lbfgs.pairs import LbfgsOptions, LbfgsState, get_storage_size
from boundnet.optimize.methods.method import Method
from boundnet.optimize.records import Address, make_record_view, view_solver_state

_view_state = make_record_view(LbfgsState)


def take_lbfgs_step(address: Address) -> None:
    """Take one step. If the line search fails, discard the pairs and retry along the negative gradient."""
    solver_state = view_solver_state(address)
    state = _view_state(solver_state.method_state)
    while True:
        direction_norm = compute_direction(solver_state, state)
        if (
            run_line_search(solver_state, state, direction_norm)
            | (state.pair_count == 0)
            | (solver_state.status != RUNNING)
        ):
            return
        state.pair_count = 0


METHOD = Method(
    name="lbfgs",
    takes_bounds=True,
    options=LbfgsOptions,
    state_class=LbfgsState,
    checksum_seed=0xD3219C83,
    get_storage_size=get_storage_size,
    compiled_step=take_lbfgs_step,
)
