"""The memory of one run. Only this module passes addresses to compiled code, and it keeps them valid."""

import contextlib
import ctypes
import zlib
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from boundnet._jit import jit_entry_point
from boundnet.optimize.evaluation import RUNNING, evaluate_point
from boundnet.optimize.objective import CompiledCallback, Objective, PythonCallback, Vector
from boundnet.optimize.records import (
    HISTORY_DTYPE,
    HISTORY_ROW_BYTES,
    INTERRUPTED,
    POINT_BYTES,
    POINT_COUNT,
    POINTER_FIELD_COUNT,
    Address,
    Point,
    SolverState,
    get_point,
    get_record_size,
    make_structure,
    view_solver_state,
)

_CFunction = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_ALIGNMENT = 64  # Bytes in a cache line, and in the widest vector register.
_LOWER_ROW, _UPPER_ROW, _DIRECTION_ROW, _FIRST_POINT_ROW = range(4)  # A point has rows for x and g.
_FIRST_METHOD_ROW = _FIRST_POINT_ROW + 2 * POINT_COUNT
_STATE_KEYS = ("records", "vectors", "seal")  # The saved header, vectors and checksum.
# Offsets in bytes. The objective writes its value at the first.
_VALUE_OFFSET = get_record_size(SolverState)
_POINTS_OFFSET = _VALUE_OFFSET + 8
_METHOD_STATE_OFFSET = _POINTS_OFFSET + POINT_COUNT * POINT_BYTES


class Workspace:
    """One aligned buffer: a header with the solver state, the points and the method state, then the vectors.

    Parameters
    ----------
    variable_count : int
        The length of x.
    state_class : type
        The declaration of the method's record.
    vector_count, scalar_count : int
        The number of float64 vectors that the method needs, and of float64 values after its record.
    """

    def __init__(self, variable_count: int, state_class: Any, vector_count: int, scalar_count: int) -> None:
        self._padded_size = _round_up(variable_count, 16)
        state_end = _METHOD_STATE_OFFSET + get_record_size(state_class)
        self._header_size = _round_up(state_end + 8 * scalar_count, _ALIGNMENT)
        shape = (_FIRST_METHOD_ROW + vector_count, variable_count)
        byte_count = self._header_size + 8 * self._padded_size * shape[0]
        allocation = np.zeros(byte_count + _ALIGNMENT, np.uint8)
        offset = -_get_address(allocation) % _ALIGNMENT
        self._bytes = allocation[offset : offset + byte_count]
        self.address = _get_address(self._bytes)
        self.solver_state: SolverState = make_structure(SolverState).from_buffer(self._bytes)
        self.points: Sequence[Point] = _view_points(self._bytes)
        self.method_state = make_structure(state_class).from_buffer(self._bytes, _METHOD_STATE_OFFSET)
        self._rows = np.ndarray(shape, np.float64, self._bytes, self._header_size, (8 * self._padded_size, 8))
        self.lower = self._rows[_LOWER_ROW]
        self.upper = self._rows[_UPPER_ROW]
        self._history = np.empty(0, HISTORY_DTYPE)
        self._pending_errors: list[BaseException] = []
        self._initialize_pointers()

    def _get_row_address(self, row: int) -> Address:
        return self.address + self._header_size + 8 * self._padded_size * row

    def _initialize_pointers(self) -> None:
        solver_state = self.solver_state
        solver_state.variable_count = self.lower.size
        solver_state.padded_size = self._padded_size
        solver_state.address = self.address
        solver_state.frame_value = self.address + _VALUE_OFFSET
        solver_state.points = self.address + _POINTS_OFFSET
        solver_state.method_state = self.address + _METHOD_STATE_OFFSET
        solver_state.lower = self._get_row_address(_LOWER_ROW)
        solver_state.upper = self._get_row_address(_UPPER_ROW)
        solver_state.direction = self._get_row_address(_DIRECTION_ROW)
        solver_state.method_vectors = self._get_row_address(_FIRST_METHOD_ROW)
        for index, point in enumerate(self.points):
            point.index = index
            point.x = self._get_row_address(_FIRST_POINT_ROW + 2 * index)
            point.g = point.x + 8 * self._padded_size

    @property
    def current(self) -> Point:
        """The last accepted point."""
        return self.points[self.solver_state.current_index]

    def get_x(self, point: Point) -> Vector:
        """Return a view of the coordinates of `point`, of shape (variable_count,)."""
        return self._rows[_FIRST_POINT_ROW + 2 * point.index]

    def get_gradient(self, point: Point) -> Vector:
        """Return a view of the gradient at `point`, of shape (variable_count,)."""
        return self._rows[_FIRST_POINT_ROW + 2 * point.index + 1]

    @property
    def history(self) -> NDArray[np.void]:
        """A view of the history rows recorded so far."""
        return self._history[: self.solver_state.history_length]

    def reserve_history(self, row_count: int) -> None:
        """Ensure that the history has capacity for `row_count` more rows."""
        length = self.solver_state.history_length
        if length + row_count > self._history.size:
            buffer = np.empty((2 * length + max(row_count, 128)) * HISTORY_ROW_BYTES, np.uint8)
            buffer[: length * HISTORY_ROW_BYTES] = np.frombuffer(self.history, np.uint8)
            self._history = np.frombuffer(buffer, HISTORY_DTYPE)
            self.solver_state.history = _get_address(buffer)

    @contextlib.contextmanager
    def attach_callbacks(self, objective: Objective, step: Address | Callable[[], None]) -> Iterator[None]:
        """Within the block, let compiled code call `objective` and `step`, a C or Python function."""
        solver_state = self.solver_state
        references: list[Any] = []
        with objective.open() as callback:
            if isinstance(callback, CompiledCallback):
                solver_state.objective_callback, solver_state.frame_context = callback
            else:
                solver_state.objective_callback = self._make_c_function(
                    self._bind_frame(callback), references
                )
            solver_state.step_callback = self._make_c_function(step, references) if callable(step) else step
            try:
                yield
            finally:
                self._pending_errors.clear()
                if solver_state.status == INTERRUPTED:
                    solver_state.status = RUNNING

    def _bind_frame(self, callback: PythonCallback) -> Callable[[], None]:
        """Return a function that calls `callback` with the arguments in the frame, and stores its result."""
        rows = range(_FIRST_POINT_ROW, _FIRST_METHOD_ROW)
        views: dict[Address, Any] = {0: None} | {self._get_row_address(row): self._rows[row] for row in rows}
        solver_state = self.solver_state
        result = self._bytes.data[_VALUE_OFFSET:_POINTS_OFFSET].cast("d")

        def evaluate_frame() -> None:
            result[0] = callback(views[solver_state.frame_point], views[solver_state.frame_gradient])

        return evaluate_frame

    def _make_c_function(self, function: Callable[[], None], references: list[Any]) -> Address:
        """Return the address of a C wrapper of `function`, valid for as long as `references` exists."""
        generator = _call_on_resume(function, self.solver_state, self._pending_errors)
        next(generator)
        references.append(_CFunction(generator.send))
        return ctypes.c_ssize_t.from_buffer(references[-1]).value

    def raise_pending_error(self) -> None:
        """Raise the exception, if any, from a Python function that compiled code called."""
        if self._pending_errors:
            raise self._pending_errors.pop()

    def evaluate_trial(self, x: Vector) -> tuple[Point, float]:
        """Evaluate P(x) for a method written in Python. Return the point, and its value or infinity."""
        trial = self.points[min({0, 1, 2} - {self.solver_state.current_index, self.solver_state.best_index})]
        np.fmin(np.fmax(x, self.lower), self.upper, out=self.get_x(trial))
        value = _evaluate_index(self.address, trial.index)
        self.raise_pending_error()
        return trial, value

    def export_state(self, checksum_seed: int) -> dict[str, NDArray[Any]]:
        """Return a copy of the buffer, with its pointers set to 0, and a checksum of the header."""
        header = self._bytes[: self._header_size].copy()
        header[: 8 * POINTER_FIELD_COUNT] = 0
        for point in _view_points(header):
            point.x = point.g = 0
        vectors = self._bytes[self._header_size :].copy()
        return dict(
            zip(_STATE_KEYS, (header, vectors, self._compute_checksum(header, checksum_seed)), strict=True)
        )

    def restore_state(self, saved: Mapping[str, ArrayLike], checksum_seed: int) -> None:
        """Load the result of `export_state`, and clear the history."""
        header, vectors, checksum = (np.asarray(saved.get(key, ())) for key in _STATE_KEYS)
        has_shapes = (header.shape, vectors.shape) == (
            (self._header_size,),
            (self._bytes.size - header.size,),
        )
        # The header contains indices, so a corrupt one must never reach compiled code.
        if not (has_shapes and np.array_equal(checksum, self._compute_checksum(header, checksum_seed))):
            raise ValueError(
                "The saved state is corrupt, or comes from another method, memory, number of variables or "
                "version of boundnet. Construct the solver with the same arguments as the saved one."
            )
        self._bytes[: self._header_size] = header
        self._bytes[self._header_size :] = vectors
        self._initialize_pointers()
        self._history = np.empty(0, HISTORY_DTYPE)
        self.solver_state.history_length = 0

    def _compute_checksum(self, header: NDArray[Any], seed: int) -> NDArray[np.uint8]:
        content = f"{self._rows.shape})".encode() + header.astype(np.uint8).tobytes()
        return np.frombuffer(zlib.crc32(content, seed).to_bytes(4), np.uint8).copy()


def _round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


def _get_address(buffer: NDArray[np.uint8]) -> Address:
    return ctypes.addressof(ctypes.c_char.from_buffer(buffer.data))


def _view_points(header: NDArray[np.uint8]) -> list[Point]:
    return list((make_structure(Point) * POINT_COUNT).from_buffer(header, _POINTS_OFFSET))


@jit_entry_point
def _evaluate_index(address: Address, index: int) -> float:
    solver_state = view_solver_state(address)
    return evaluate_point(solver_state, get_point(solver_state, index), True)


def _call_on_resume(
    function: Callable[[], None], solver_state: SolverState, errors: list[BaseException]
) -> Generator[None, Any]:
    """Call `function` each time the generator resumes, and append any exception to `errors`.

    A plain function can receive KeyboardInterrupt on entry, before its `try`, and ctypes would discard it.
    A generator resumes inside its `try`.
    """
    try:
        while True:
            yield
            function()
    except BaseException as error:
        if isinstance(error, GeneratorExit) and error.__traceback__ and not error.__traceback__.tb_next:
            raise  # The generator itself is being closed.
        errors.append(error)
        solver_state.status = INTERRUPTED
    while True:
        yield
