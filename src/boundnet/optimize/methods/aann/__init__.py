"""AANN: the adaptive nonmonotone active-set algorithm of Livieris and Pintelas (2019), Table 3.

It builds on ASA (Hager and Zhang 2006), which supplies the details that the paper omits. Departures:

- `rules="asa"`, the default, switches phases as ASA does; `rules="paper"` follows the printed rules.
- The undecided set uses the distance to a bound, since as printed no negative weight could be in it.
- Where s'y <= 0, (5) would give the step length eta_min, so ASA's fallback step length is used.
- Phase II restarts periodically, and uses the approximate Wolfe conditions where rounding masks a decrease.
- `max_step` limits the length of every trial step.
- When one phase fails to find a step, the other is tried before a stall is reported.
"""

from boundnet.optimize.conjugate import restart_conjugate, take_conjugate_step
from boundnet.optimize.evaluation import RUNNING
from boundnet.optimize.methods.aann.projection import restart_projection, take_projection_step
from boundnet.optimize.methods.aann.state import CONJUGATE, PROJECTION, AannOptions, AannState
from boundnet.optimize.methods.aann.switching import choose_phase, measure_step, reset_switching
from boundnet.optimize.methods.method import Method
from boundnet.optimize.records import Address, get_current_point, make_record_view, view_solver_state

_view_state = make_record_view(AannState)


def take_aann_step(address: Address) -> None:
    """Take one step of the current phase and choose the next, given the address of the `SolverState`."""
    solver_state = view_solver_state(address)
    state = _view_state(solver_state.method_state)
    previous = get_current_point(solver_state)
    if solver_state.needs_restart:
        reset_switching(state, previous.projected_gradient_norm)  # Steps 1-2
    for _ in range(2):
        if state.phase == PROJECTION:
            if state.is_phase_start:
                restart_projection(solver_state, state)
            take_projection_step(solver_state, state)  # Step 5
        elif not state.is_phase_start or restart_conjugate(solver_state, state):
            take_conjugate_step(solver_state, state)  # Step 19
        if solver_state.has_moved | (solver_state.status != RUNNING):
            break
        state.phase = CONJUGATE if state.phase == PROJECTION else PROJECTION
        state.is_phase_start = True
    if solver_state.has_moved:
        solver_state.phase = state.phase
        solver_state.memory_length = state.memory_length
        measure_step(solver_state, state, previous)
        choose_phase(solver_state, state, previous)  # Steps 7-17 and 20-30


METHOD = Method(
    name="aann",
    takes_bounds=True,
    options=AannOptions,
    state_class=AannState,
    checksum_seed=0xADA129D9,
    get_storage_size=lambda options: (0, int(options.horizon_max)),
    compiled_step=take_aann_step,
)
