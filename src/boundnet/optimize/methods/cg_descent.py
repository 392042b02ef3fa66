"""CG_DESCENT (Hager and Zhang 2005, 2006), the CGHZ of Livieris and Pintelas (2019).

Departures:

- theta is 1, as in the 2019 paper.
- A failed line search is repeated once along the negative gradient.
"""

from boundnet.optimize.conjugate import (
    ConjugateOptions,
    ConjugateState,
    restart_conjugate,
    take_conjugate_step,
)
from boundnet.optimize.evaluation import RUNNING
from boundnet.optimize.methods.method import Method
from boundnet.optimize.records import Address, make_record_view, view_solver_state

_view_state = make_record_view(ConjugateState)


def take_cg_descent_step(address: Address) -> None:
    """Take one step, given the address of the `SolverState`."""
    solver_state = view_solver_state(address)
    state = _view_state(solver_state.method_state)
    is_restart = bool(solver_state.needs_restart)
    while True:
        if is_restart:
            restart_conjugate(solver_state, state)
        if take_conjugate_step(solver_state, state) | is_restart | (solver_state.status != RUNNING):
            return
        is_restart = True


METHOD = Method(
    name="cg-descent",
    takes_bounds=False,
    options=ConjugateOptions,
    state_class=ConjugateState,
    checksum_seed=0x4A9D1C3F,
    compiled_step=take_cg_descent_step,
)
