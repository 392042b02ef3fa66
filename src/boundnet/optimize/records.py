"""The records that Python and compiled code share, and typed views of them.

A record is declared as a class whose annotations give its fields in memory order. The class is never
instantiated: Python accesses the memory through ctypes, and compiled code through one pointer, which is
faster to compile and to pass than arrays.

Saved solver states contain these bytes. Fields may be renamed; after any other change of layout, change the
`checksum_seed` of each affected method.
"""

import ctypes
import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from boundnet._jit import jit_inline, make_address_view
from boundnet.optimize.options import get_method_options

type Address = int
type Pointer = Any  # A Numba pointer, indexed like an array but without bounds checks.

POINT_COUNT = 4  # The current point, the best point, a trial, and the best trial of a line search.
POINTER_FIELD_COUNT = 14  # The leading fields of `SolverState`, which are not saved.
INTERRUPTED = -2  # An internal status: a Python callback raised an exception that is still pending.


class SolverState:
    """The state of a run that is common to all methods."""

    # The first four fields are the frame that a compiled objective receives.
    frame_context: int
    frame_point: Address
    frame_gradient: Address
    frame_value: Address
    address: Address  # Of this record.
    objective_callback: Address
    step_callback: Address  # 0 if the method runs its own loop.
    history: Address
    points: Address
    method_state: Address
    lower: Address
    upper: Address
    direction: Address
    method_vectors: Address

    variable_count: int
    padded_size: int  # Vectors are padded to this length with variables fixed at 0.
    has_bounds: bool
    max_evaluations: int
    max_stall_iterations: int
    is_scale_unknown: bool  # The objective has no `natural_step`.
    tol: float
    target: float
    max_step: float
    epsilon: float

    status: int
    iteration_count: int
    evaluation_count: int
    gradient_count: int
    history_length: int
    current_index: int
    best_index: int
    is_stale: bool  # The current point must be reevaluated.
    needs_restart: bool  # The method must discard all its state except curvature estimates.
    has_moved: bool  # The latest step accepted a point.
    phase: int
    memory_length: int
    stall_count: int  # Iterations since the value or the projected gradient norm last decreased.
    plateau_length: int  # Iterations since the projected gradient norm last decreased.
    probe_threshold: float  # The projected gradient norm below which stationarity is probed again.
    start_value: float
    divergence_limit: float
    min_value: float
    min_projected_gradient_norm: float
    resumed_value: float  # The best value when the run last resumed from the best point.
    last_nonfinite_value: float  # In the latest step; 0 if there was none.


class Point:
    """A point and its evaluation. All norms are infinity norms."""

    x: Address
    g: Address
    index: int
    has_gradient: bool
    active_count: int  # The number of variables on a bound.
    value: float
    projected_gradient_norm: float
    x_norm: float
    gradient_norm: float
    feasible_gradient_norm: float  # Over the components along which the bounds allow a descent step.


class HistoryRow:
    """One iteration. The field names are public, as the dtype of `Solver.history`."""

    value: float
    residual: float
    phase: int
    horizon: int
    on_bound: int
    evaluations: int


@functools.cache
def make_structure(record_class: Any) -> Any:
    """Return the ctypes structure of `record_class`: a float is a float64, and any other field an int64.

    If the class derives from a method's options, the method-specific options come first.
    """
    has_options = dataclasses.is_dataclass(record_class)
    options = get_method_options(record_class) if has_options else []
    field_types = {option.name: option.metadata["record_type"] for option in options}
    for base in reversed(record_class.__mro__):
        if "__dataclass_fields__" not in vars(base):
            field_types |= inspect.get_annotations(base)
    fields = [(name, ctypes.c_double if t is float else ctypes.c_int64) for name, t in field_types.items()]
    return type(record_class.__name__, (ctypes.Structure,), {"_fields_": fields, "__slots__": ()})


def get_record_size(record_class: Any) -> int:
    """Return the size of a record in bytes."""
    return ctypes.sizeof(make_structure(record_class))


def make_record_view[T](record_class: type[T]) -> Callable[[Address], T]:
    """Make a function that, in compiled code, reads an address as a `record_class`."""
    declaration: Any = record_class
    return make_address_view(make_structure(declaration)._fields_)


POINT_BYTES = get_record_size(Point)
HISTORY_DTYPE = np.dtype(make_structure(HistoryRow)._fields_)
HISTORY_ROW_BYTES = HISTORY_DTYPE.itemsize

view_float64 = make_address_view(np.float64)
view_float32 = make_address_view(np.float32)
view_solver_state = make_record_view(SolverState)
view_history_row = make_record_view(HistoryRow)
_view_point = make_record_view(Point)


@jit_inline
def get_point(solver_state: SolverState, index: int) -> Point:
    """Return the point with `index`, from 0 to `POINT_COUNT` - 1."""
    return _view_point(solver_state.points + index * POINT_BYTES)


@jit_inline
def get_current_point(solver_state: SolverState) -> Point:
    """Return the last accepted point."""
    return get_point(solver_state, solver_state.current_index)


@jit_inline
def get_vectors(point: Point) -> tuple[Pointer, Pointer]:
    """Return the coordinates and the gradient of `point`."""
    return view_float64(point.x), view_float64(point.g)


@jit_inline
def get_bounds(solver_state: SolverState) -> tuple[Pointer, Pointer]:
    """Return the lower and upper bounds."""
    return view_float64(solver_state.lower), view_float64(solver_state.upper)
