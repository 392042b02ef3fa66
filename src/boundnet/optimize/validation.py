"""Parse and validate the initial point and the bounds."""

from collections.abc import Iterator, ValuesView
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from boundnet.optimize.objective import Vector


def convert_to_float64(values: ArrayLike, name: str) -> Vector:
    """Return `values` as float64. Complex values raise an error that refers to them as `name`."""
    array = np.asarray(values)
    if array.dtype.kind == "c":
        raise ValueError(f"{name} is complex. Treat its real and imaginary parts as separate real numbers.")
    return array.astype(np.float64, copy=False)


def validate_initial_point(x0: ArrayLike, size: int | None = None) -> Vector:
    """Return `x0` as a finite vector, which must have `size` elements if that is given."""
    x = np.atleast_1d(convert_to_float64(x0, "x0"))
    if x.ndim != 1 or x.size == 0:
        raise ValueError(f"x0 must be a vector with at least one entry, but its shape is {x.shape}.")
    if size is not None and x.size != size:
        raise ValueError(f"x0 has {x.size} entries, but the objective has {size} variables.")
    is_finite = np.isfinite(x)
    if np.count_nonzero(is_finite) < x.size:
        raise ValueError(f"x0[{is_finite.argmin()}] is {x[is_finite.argmin()]}. Every entry must be finite.")
    return x


def validate_bounds(lower: ArrayLike | None, upper: ArrayLike | None, size: int) -> tuple[Vector, Vector]:
    """Return `lower` and `upper` with shape (size,). Each may be a vector, a scalar or None."""
    low = _broadcast_bound(lower, -np.inf, size)
    high = _broadcast_bound(upper, np.inf, size)
    is_valid = (low <= high) & (low < np.inf) & (high > -np.inf)
    if np.count_nonzero(is_valid) < size:
        i = is_valid.argmin()
        cause = (
            "the lower bound exceeds the upper bound"
            if low[i] > high[i]
            else "no finite number lies between them"
        )
        if np.isnan(low[i]) or np.isnan(high[i]):
            cause = "a bound cannot be NaN; use None or infinity for no bound"
        raise ValueError(f"The bounds of variable {i} are ({low[i]}, {high[i]}): {cause}.")
    return low, high


def _broadcast_bound(values: ArrayLike | None, default: float, size: int) -> Vector:
    bound = convert_to_float64(default if values is None else values, "A bound")
    if bound.shape == (size,):
        return bound
    if bound.size != 1:
        raise ValueError(f"The bounds have shape {bound.shape}, but there are {size} variables.")
    return np.full(size, bound.item())


def _stack_pairs(bounds: Any) -> NDArray[Any]:
    """Return `bounds` as an array with a row for each pair. As in SciPy, a bound may be a size-1 array."""
    try:
        pairs = np.array(bounds, ndmin=2)
    except ValueError:  # Scalars and arrays are mixed.
        return np.array([[np.asarray(bound).item() for bound in pair] for pair in bounds])
    return pairs[..., 0] if pairs.shape[2:] == (1,) else pairs


def parse_bounds(bounds: Any, size: int) -> tuple[Vector, Vector]:
    """Return (lower, upper) from a `scipy.optimize.Bounds`, a pair for each variable, or one pair for all."""
    if bounds is None:
        return validate_bounds(None, None, size)
    if hasattr(bounds, "lb"):
        return validate_bounds(bounds.lb, bounds.ub, size)
    accepted_forms = (
        "one (lower, upper) pair, a pair for each variable, or scipy.optimize.Bounds(lower, upper)"
    )
    try:
        pairs = _stack_pairs(list(bounds) if isinstance(bounds, Iterator | ValuesView) else bounds)
    except TypeError, ValueError:
        raise ValueError(f"The entries of bounds differ in length. Give {accepted_forms}.") from None
    if pairs.shape not in ((1, 2), (size, 2)):
        raise ValueError(f"bounds has shape {pairs.shape}, and x0 has {size} entries. Give {accepted_forms}.")
    if pairs.dtype == object:
        pairs = np.where(np.equal(pairs, np.array(None)), [-np.inf, np.inf], pairs)
    return validate_bounds(pairs[:, 0], pairs[:, 1], size)
