"""The driver: a resumable run of one method, with its limits, callbacks and timing."""

import functools
import math
from collections.abc import Callable, Mapping
from numbers import Real
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from boundnet.optimize.evaluation import RUNNING
from boundnet.optimize.loop import run_iterations
from boundnet.optimize.methods import METHODS, find_method
from boundnet.optimize.objective import Objective, Vector
from boundnet.optimize.options import UNLIMITED, SolverOptions
from boundnet.optimize.records import Point
from boundnet.optimize.status import Status
from boundnet.optimize.validation import validate_bounds, validate_initial_point
from boundnet.optimize.workspace import Workspace

type Callback = Callable[[Solver], object]

_STATIONARY_STATUSES = (Status.CONVERGED, Status.STALLED)
_CHUNK_SECONDS = 0.03  # Compiled code returns to Python, which handles signals, about this often.
_MAX_CHUNK_ITERATIONS = 4096


class Solver:
    """A minimization that can be paused, given new bounds or a new objective, saved and resumed.

    Nothing is evaluated until `run`. An instance is not thread-safe.

    Parameters
    ----------
    objective : Objective
        The function, with its gradient.
    x0 : array_like of shape (n,)
        The initial point, which is clipped to the bounds.
    lower, upper : float or array_like of shape (n,), optional
        The bounds.
    method : str, default="lbfgs"
        A key of `METHODS`.
    options : mapping or SolverOptions, optional
        As for `minimize`, but with no default limit on iterations. Limits apply to all runs in total.
    tol : float, optional
        The tolerance on the infinity norm of the projected gradient: by default 1e-6, or 1e-5 for an
        objective in float32.

    Attributes
    ----------
    method : Method
    options : SolverOptions
    seconds : float
        The time spent in `run`, without compilation.
    """

    def __init__(
        self,
        objective: Objective,
        x0: ArrayLike,
        lower: ArrayLike | None = None,
        upper: ArrayLike | None = None,
        method: str = "lbfgs",
        options: Mapping[str, Any] | SolverOptions | None = None,
        tol: float | None = None,
    ) -> None:
        if tol is not None and not (isinstance(tol, float | Real) and 0 <= tol < math.inf):
            raise ValueError(f"tol must be a finite number >= 0, or None, not {tol!r}.")
        self.method = find_method(method)
        self.options = self.method.parse_options(options)
        self.seconds = 0.0
        self._tol = tol
        self._objective = objective
        self._is_running = False
        self._max_chunk_size = 1  # The maximum iteration count so far in one call of compiled code.
        self._seconds_per_iteration = math.inf
        x = validate_initial_point(x0, objective.size)
        storage_size = self.method.get_storage_size(self.options)
        self._workspace = Workspace(x.size, self.method.state_class, *storage_size)
        self._state = self._workspace.solver_state
        self._set_bounds(*validate_bounds(lower, upper, x.size))
        self._write_options()
        self._set_iterate(x)
        self._step = self.method.prepare_step(self._workspace, objective, self.options)
        _compile_loop()

    def _set_bounds(self, lower: Vector, upper: Vector) -> None:
        has_bounds = bool(np.count_nonzero(np.isfinite(lower)) or np.count_nonzero(np.isfinite(upper)))
        if has_bounds and not self.method.takes_bounds:
            names = ", ".join(repr(name) for name, method in METHODS.items() if method.takes_bounds)
            raise ValueError(
                f"Method {self.method.name!r} takes no bounds. Omit them, or use one of {names}."
            )
        self._workspace.lower[:] = lower
        self._workspace.upper[:] = upper
        self._state.has_bounds = has_bounds

    def _write_options(self) -> None:
        max_step = self.options.max_step
        if max_step == "auto":
            max_step = self._objective.natural_step if self.method.limits_step_length else None
        self._state.max_step = max_step or math.inf
        self._state.max_evaluations = int(min(self.options.maxfun or UNLIMITED, UNLIMITED))
        self._state.target = -math.inf if self.options.target is None else self.options.target
        self._state.max_stall_iterations = int(self.options.patience)
        self._state.is_scale_unknown = self._objective.natural_step is None
        self._write_tolerance()
        self.options.write_to_record(self._workspace.method_state)

    def _write_tolerance(self) -> None:
        epsilon = self._state.epsilon = self._objective.epsilon
        self._state.tol = (1e-5 if epsilon > 1e-10 else 1e-6) if self._tol is None else self._tol

    def _set_iterate(self, x: Vector) -> None:
        workspace = self._workspace
        np.minimum(np.maximum(x, workspace.lower), workspace.upper, out=workspace.get_x(workspace.current))
        workspace.current.value = math.nan
        workspace.current.has_gradient = False
        self._state.best_index = self._state.current_index
        self._state.status = RUNNING
        self._state.is_stale = self._state.needs_restart = True

    def refresh(
        self,
        x: ArrayLike | None = None,
        lower: ArrayLike | None = None,
        upper: ArrayLike | None = None,
        objective: Objective | None = None,
    ) -> None:
        """Reset the status and make the next `run` reevaluate the objective. Curvature estimates are kept.

        An omitted argument keeps its value; `x` defaults to `iterate`, and is clipped to the bounds. If
        nothing has changed, including the objective's values, the following iterates are unaffected.
        """
        self._check_not_running()
        workspace = self._workspace
        size = workspace.lower.size
        current_x = workspace.get_x(workspace.current)
        new_x = current_x if x is None else validate_initial_point(x, size)
        has_changed = x is not None and _is_different(new_x, current_x)
        if objective is not None:
            if objective.size != size:
                raise ValueError(f"The new objective has {objective.size} variables, not {size}.")
            self._step = self.method.prepare_step(workspace, objective, self.options)
            self._objective = objective
            self._max_chunk_size = 1
            self._seconds_per_iteration = math.inf
            self._write_options()
        if lower is not None or upper is not None:
            lower, upper = validate_bounds(
                workspace.lower if lower is None else lower, workspace.upper if upper is None else upper, size
            )
            has_changed |= _is_different(lower, workspace.lower) or _is_different(upper, workspace.upper)
            self._set_bounds(lower, upper)
        if has_changed:
            self._set_iterate(new_x)
        self._state.status = RUNNING
        self._state.is_stale = True

    def run(
        self,
        iterations: int | None = None,
        callback: Callback | None = None,
        progress: Callback | None = None,
    ) -> Status:
        """Iterate until a termination criterion holds, or for at most `iterations` more.

        Parameters
        ----------
        iterations : int, optional
            With 0, only a new or refreshed point is evaluated. Splitting a run into calls does not change
            its result, except for "wcnn", which discards its correction pairs at each call.
        callback : callable, optional
            Called with the solver after each iteration. A true result stops the run, which can be resumed.
        progress : callable, optional
            The same, but called only about every 30 ms and after the last iteration, at negligible cost.

        Returns
        -------
        Status
            `Status.RUNNING` if `iterations` were completed without termination.
        """
        self._check_not_running()
        if self._state.status == Status.STOPPED:
            self._state.status = RUNNING
        if self._state.status == RUNNING:
            self._is_running = True
            try:
                with self._workspace.attach_callbacks(self._objective, self._step):
                    self._run_chunks(iterations, callback, progress)
            finally:
                self._is_running = False
        return self.status

    def _run_chunks(
        self, iterations: int | None, callback: Callback | None, progress: Callback | None
    ) -> None:
        state = self._state
        maxiter = UNLIMITED if self.options.maxiter is None else int(min(self.options.maxiter, UNLIMITED))
        end_iteration = maxiter if iterations is None else min(maxiter, self.iterations + int(iterations))
        max_time = math.inf if self.options.max_time is None else self.options.max_time
        chunk_start_time = progress_time = perf_counter()

        def run_chunk(chunk_size: int) -> bool:
            """Run up to `chunk_size` iterations, then the callbacks. Return whether to continue."""
            nonlocal chunk_start_time, progress_time
            completed_count = self._run_compiled_loop(chunk_size)
            now = perf_counter()
            should_stop = completed_count and callback is not None and callback(self)
            if completed_count:
                self._max_chunk_size = max(self._max_chunk_size, chunk_size)
                self._seconds_per_iteration = (now - chunk_start_time) / completed_count + 1e-9
            self.seconds += now - chunk_start_time
            chunk_start_time = now
            is_last = (
                state.status != RUNNING or state.iteration_count >= end_iteration or self.seconds >= max_time
            )
            is_progress_due = should_stop or is_last or now - progress_time > _CHUNK_SECONDS / 2
            if progress is not None and chunk_size and is_progress_due:
                should_stop = progress(self) or should_stop
                progress_time = now
            if state.status == RUNNING:
                if should_stop:
                    state.status = Status.STOPPED
                elif state.iteration_count >= maxiter:
                    state.status = Status.MAX_ITERATIONS
                elif self.seconds >= max_time:
                    state.status = Status.MAX_TIME
            return not (should_stop or is_last)

        should_continue = run_chunk(0) if state.is_stale or self.iterations >= end_iteration else True
        self._write_tolerance()  # The precision of a Python function is known only after its first call.
        if should_continue and self.method.run_loop is not None:
            self.method.run_loop(self._workspace, self.options, lambda: run_chunk(1))
            return
        while should_continue:
            timed_size = min(_CHUNK_SECONDS, (max_time - self.seconds) / 2) / self._seconds_per_iteration
            max_size = 1 if callback is not None else min(_MAX_CHUNK_ITERATIONS, 16 * self._max_chunk_size)
            should_continue = run_chunk(
                max(1, min(int(timed_size), max_size, end_iteration - self.iterations))
            )

    def _run_compiled_loop(self, iteration_count: int) -> int:
        """Run up to `iteration_count` iterations, and return the number completed."""
        start_iteration = self._state.iteration_count
        self._workspace.reserve_history(iteration_count)
        run_iterations(self._workspace.address, iteration_count)
        self._workspace.raise_pending_error()
        if self._state.status in _STATIONARY_STATUSES and self._objective.is_saturated(self.x):
            self._state.status = Status.SATURATED
        return self._state.iteration_count - start_iteration

    def _check_not_running(self) -> None:
        if self._is_running:
            raise RuntimeError("This solver is running. Stop it from the callback, or create another.")

    def export_state(self) -> dict[str, NDArray[Any]]:
        """Return the points, bounds, counters and curvature as byte arrays. The history is omitted."""
        return self._workspace.export_state(self.method.checksum_seed)

    def restore_state(self, state: Mapping[str, ArrayLike]) -> None:
        """Resume exactly from `export_state` of a solver with the same method, memory and size."""
        self._check_not_running()
        self._workspace.restore_state(state, self.method.checksum_seed)
        self._write_options()

    @property
    def _solution(self) -> Point:
        has_converged = self._state.status == Status.CONVERGED
        return self._workspace.current if has_converged else self._workspace.points[self._state.best_index]

    @property
    def status(self) -> Status:
        """`Status.RUNNING`, or the reason for termination."""
        return Status(self._state.status)

    @property
    def x(self) -> Vector:
        """A copy of the solution: the point that converged, or else the best since the problem changed."""
        return self._workspace.get_x(self._solution).copy()

    @property
    def value(self) -> float:
        """The value at `x`; NaN until it is evaluated."""
        return self._solution.value

    @property
    def gradient(self) -> Vector:
        """A copy of the gradient at `x`; NaN until it is evaluated."""
        point = self._solution
        gradient = self._workspace.get_gradient(point)
        return (
            gradient.copy()
            if point.has_gradient and math.isfinite(point.value)
            else np.full_like(gradient, np.nan)
        )

    @property
    def residual(self) -> float:
        """The infinity norm of the projected gradient at `x`; NaN until it is evaluated."""
        point = self._solution
        is_known = point.has_gradient and math.isfinite(point.gradient_norm)
        return point.projected_gradient_norm if is_known else math.nan

    @property
    def iterate(self) -> Vector:
        """A copy of the last accepted point. With a nonmonotone method, its value may exceed `value`."""
        return self._workspace.get_x(self._workspace.current).copy()

    @property
    def iterate_value(self) -> float:
        """The value at `iterate`."""
        return self._workspace.current.value

    @property
    def tol(self) -> float:
        """The tolerance on `residual`, after the default is applied."""
        return self._state.tol

    @property
    def iterations(self) -> int:
        """The number of iterations in all runs so far."""
        return self._state.iteration_count

    @property
    def evaluations(self) -> int:
        """The number of objective evaluations in all runs so far."""
        return self._state.evaluation_count

    @property
    def gradient_evaluations(self) -> int:
        """The number of `evaluations` that included the gradient."""
        return self._state.gradient_count

    @property
    def history(self) -> NDArray[np.void]:
        """A row for each iteration: value, residual, phase, horizon, on_bound and evaluations. Read-only."""
        rows = self._workspace.history
        rows.flags.writeable = False
        return rows


def _is_different(first: Vector, second: Vector) -> bool:
    return bool(np.count_nonzero(first != second))


@functools.cache
def _compile_loop() -> None:
    """Compile `run_iterations`, so that `seconds` excludes compilation."""
    run_iterations.compile("(int64, int64)")  # type: ignore[attr-defined]
