import contextlib
import signal
import threading
import zlib

import numpy as np
import pytest
from numba import cfunc, types

from boundnet._jit import make_address_view
from boundnet.optimize import METHODS, Objective, Solver, Status
from boundnet.optimize.objective import CONTEXT, GRADIENT, POINT, VALUE, CompiledCallback
from boundnet.optimize.records import Point, SolverState, make_structure
from tests.optimize.objectives import BOUNDED_METHODS, RESUMABLE_METHODS, make_logistic_objective

resumable_methods = pytest.mark.parametrize("method", RESUMABLE_METHODS)
view_float64 = make_address_view(np.float64)


def make_solver(method, objective=None, **arguments):
    bounds = (-0.4, 0.4) if METHODS[method].takes_bounds else (None, None)
    return Solver(objective or make_logistic_objective(), np.full(12, 0.3), *bounds, method, **arguments)


def get_outcome(solver):
    return solver.status, solver.x, solver.value, solver.iterate, solver.iterations


@resumable_methods
@pytest.mark.parametrize("chunk", [1, 3])
def test_chunk_size_changes_nothing(method, chunk):
    uninterrupted = make_solver(method)
    interrupted = make_solver(method)
    assert uninterrupted.run() is Status.CONVERGED
    while interrupted.run(chunk) is Status.RUNNING:
        assert interrupted.iterations % chunk == 0
    np.testing.assert_equal(
        (get_outcome(interrupted), interrupted.history), (get_outcome(uninterrupted), uninterrupted.history)
    )


@resumable_methods
def test_refreshing_an_unchanged_problem_changes_nothing(method):
    uninterrupted = make_solver(method)
    interrupted = make_solver(method)
    uninterrupted.run()
    while interrupted.run(2) is Status.RUNNING:
        interrupted.refresh(interrupted.iterate)
    np.testing.assert_equal(get_outcome(interrupted), get_outcome(uninterrupted))


@resumable_methods
def test_saved_state_resumes_exactly(method):
    uninterrupted = make_solver(method)
    first = make_solver(method)
    second = Solver(make_logistic_objective(), np.zeros(12), method=method)
    uninterrupted.run()
    first.run(3)
    saved = first.export_state()
    del first
    second.restore_state(saved)
    second.run()
    np.testing.assert_equal(
        (get_outcome(second), second.history), (get_outcome(uninterrupted), uninterrupted.history[3:])
    )


@pytest.mark.parametrize(
    ("method", "checksum_seed", "layout_checksum"),
    [
        ("lbfgs", 0xD3219C83, 0x304E9F79),
        ("aann", 0xADA129D9, 0x7F7E1350),
        ("cg-descent", 0x4A9D1C3F, 0x9B66DB9F),
        ("nmcg", 0x68E65C20, 0xB5775522),
        ("rprop", 0x361F7D7F, 0x2897C40F),
        ("lm", 0x1FB85C41, 0x93E55EFA),
        ("wcnn", 0x0B96249D, 0x69542290),
    ],
)
def test_checksum_seed_identifies_the_record_layout(method, checksum_seed, layout_checksum):
    """If a layout changes, so must the method's `checksum_seed`, or saved states would be misread."""
    records = [SolverState, Point, METHODS[method].state_class]
    field_types = "".join(field[1]._type_ for record in records for field in make_structure(record)._fields_)
    assert zlib.crc32(bytes(code == "d" for code in field_types)) == layout_checksum
    assert METHODS[method].checksum_seed == checksum_seed


def test_incompatible_or_corrupt_state_is_rejected():
    solver = make_solver("lbfgs")
    saved = make_solver("lbfgs").export_state()
    corrupt = saved | {"records": saved["records"] + np.uint8(1)}
    for state in (
        corrupt,
        {},
        make_solver("aann").export_state(),
        make_solver("lbfgs", options={"memory": 4}).export_state(),
    ):
        with pytest.raises(ValueError, match="saved state"):
            solver.restore_state(state)
    assert solver.run() is Status.CONVERGED


@pytest.mark.parametrize("method", [*BOUNDED_METHODS, "lm"])
def test_path_of_bounds(method):
    solver = make_solver(method)
    for bound in (0.1, 0.2, 0.8, 0.3):
        solver.refresh(lower=-bound, upper=bound)
        assert solver.status is Status.RUNNING
        assert solver.run() is Status.CONVERGED
        fresh = Solver(make_logistic_objective(), np.zeros(12), -bound, bound, "lm", tol=1e-9)
        fresh.run()
        assert solver.value == pytest.approx(fresh.value, rel=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_refresh_detects_a_changed_function(method):
    objective = make_logistic_objective()
    solver = make_solver(method, objective)
    expected = make_solver(method, make_logistic_objective(ridge=2.0))
    solver.run()
    expected.run()
    objective.ridge += 2.0
    solver.refresh()
    assert solver.run() is Status.CONVERGED
    assert solver.value == pytest.approx(expected.value, rel=1e-6)
    solver.refresh(objective=make_logistic_objective(seed=1))
    solver.run(0)
    assert solver.value == make_logistic_objective(seed=1).evaluate_point(solver.x, None)


def test_refresh_keeps_the_curvature():
    warm = Solver(make_logistic_objective(), np.zeros(12), options={"memory": 30})
    warm.run()
    start = warm.x + 0.05
    before = warm.iterations
    cold = Solver(make_logistic_objective(), start, options={"memory": 30})
    warm.refresh(start)
    assert warm.run() is cold.run() is Status.CONVERGED
    assert warm.iterations - before < 0.8 * cold.iterations


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("failing_call", [1, 2, 4])
def test_exception_leaves_the_last_accepted_point(method, failing_call):
    objective = make_logistic_objective()
    function = objective.function

    def raise_once(x):
        if len(objective.points) == failing_call:
            objective.function = function
            raise OSError
        return function(x)

    objective.function = raise_once
    solver = make_solver(method, objective)
    accepted = [solver.iterate]
    with pytest.raises(OSError):  # noqa: PT011
        solver.run(callback=lambda solver: accepted.append(solver.iterate))
    np.testing.assert_array_equal(solver.iterate, accepted[-1])
    assert solver.status is Status.RUNNING
    assert solver.run() is Status.CONVERGED


def test_run_stopped_by_a_callback_is_resumable():
    solver = make_solver("aann")
    reported_iterations = []
    assert solver.run(callback=lambda solver: solver.iterations == 2) is Status.STOPPED
    assert solver.run(1, progress=lambda solver: True) is Status.STOPPED
    assert (
        solver.run(progress=lambda solver: reported_iterations.append(solver.iterations)) is Status.CONVERGED
    )
    assert reported_iterations[-1] == solver.iterations > 3
    with pytest.raises(RuntimeError, match="is running"):
        make_solver("lbfgs").run(callback=lambda solver: solver.refresh())


class CompiledRosenbrock(Objective):
    """Rosenbrock's function, compiled."""

    def __init__(self, size):
        self.size = size

    @staticmethod
    def evaluate_frame(frame):
        x = view_float64(frame[POINT])
        value = 0.0
        for i in range(frame[CONTEXT]):
            if frame[GRADIENT]:
                view_float64(frame[GRADIENT])[i] = 200 * (x[i] - x[i - 1] ** 2) if i else 0.0
            if i + 1 < frame[CONTEXT]:
                difference = x[i + 1] - x[i] ** 2
                value += 100 * difference**2 + (1 - x[i]) ** 2
                if frame[GRADIENT]:
                    view_float64(frame[GRADIENT])[i] -= 400 * x[i] * difference + 2 * (1 - x[i])
        view_float64(frame[VALUE])[0] = value

    def open(self):
        if not hasattr(CompiledRosenbrock, "compiled"):
            CompiledRosenbrock.compiled = cfunc(types.void(types.CPointer(types.int64)))(self.evaluate_frame)
        return contextlib.nullcontext(CompiledCallback(CompiledRosenbrock.compiled.address, self.size))


@pytest.mark.parametrize("method", ["lbfgs", "aann", "wcnn"])
def test_compiled_objective(method):
    solver = Solver(CompiledRosenbrock(20), np.zeros(20), -2, 2, method)
    assert solver.run() is Status.CONVERGED
    np.testing.assert_allclose(solver.x, 1, atol=1e-5)


def test_ctrl_c_stops_a_compiled_run():
    solver = Solver(CompiledRosenbrock(50_000), np.zeros(50_000), options={"max_time": 300})
    solver.run(1)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
        with pytest.raises(KeyboardInterrupt):
            solver.run()
    finally:
        signal.signal(signal.SIGINT, previous)
    before = solver.iterations
    assert solver.run(2) is Status.RUNNING
    assert solver.iterations == before + 2
