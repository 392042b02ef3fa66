"""Validate parameters and arrays."""

import numbers
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray


def check_number(
    name: str, value: Any, expected: str, low: float, high: float = np.inf, is_integer: bool = False
) -> None:
    """Raise ValueError unless `value` is a number with `low <= value < high`. `expected` describes that."""
    number_type = numbers.Integral if is_integer else numbers.Real
    if isinstance(value, bool) or not isinstance(value, number_type) or not low <= float(value) < high:
        raise ValueError(f"{name} must be {expected}, not {value!r}.")


def check_choice(name: str, value: Any, choices: Iterable[Any]) -> None:
    """Raise ValueError unless `value`, the parameter `name`, is one of `choices`."""
    allowed = list(dict.fromkeys(choices))
    if not (value is None or isinstance(value, str)) or value not in allowed:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, allowed))}, not {value!r}.")


def check_float_dtype(dtype: DTypeLike) -> np.dtype:
    """Return the working precision that `dtype` names."""
    for supported in (np.dtype(np.float32), np.dtype(np.float64)):
        if dtype is not None and supported == dtype:
            return supported
    raise ValueError(f"dtype must be 'float32' or 'float64', not {dtype!r}.")


def check_matrix(values: ArrayLike, name: str, dtype: np.dtype, allow_1d: bool = False) -> NDArray[Any]:
    """Return a non-empty matrix of numbers that are finite in the given precision."""
    matrix = np.asarray(values)
    if matrix.dtype.kind not in "biufO":
        raise ValueError(f"{name} must hold real numbers, not {matrix.dtype}.")
    if matrix.dtype.kind == "O":
        matrix = matrix.astype(np.float64)
    if allow_1d and matrix.ndim == 1:
        matrix = matrix[:, None]
    if matrix.ndim != 2:
        raise ValueError(
            f"{name} must be a matrix with one row for each sample, but its shape is {matrix.shape}."
        )
    if matrix.size == 0:
        raise ValueError(f"{name} is empty: its shape is {matrix.shape}.")
    largest = float(np.finfo(dtype).max)
    if not -largest <= float(matrix.min()) <= float(matrix.max()) <= largest:
        row, column = np.argwhere(~(np.abs(matrix) <= np.float64(largest)))[0]
        value = matrix[row, column]
        problem = (
            "NaN" if np.isnan(value) else "infinity" if np.isinf(value) else f"a number too large for {dtype}"
        )
        raise ValueError(f"{name} contains {problem} in row {row}, column {column}.")
    return matrix


def check_sample_weight(weights: ArrayLike | None, row_count: int) -> NDArray[np.float64] | None:
    """Return one finite, non-negative weight for each row, not all zero."""
    if weights is None:
        return None
    vector = np.asarray(weights, np.float64)
    if vector.ndim == 0:
        vector = np.full(row_count, vector)
    if vector.shape != (row_count,):
        raise ValueError(
            f"sample_weight must have one entry for each of {row_count} rows, not the shape {vector.shape}."
        )
    check_matrix(vector, "sample_weight", vector.dtype, allow_1d=True)
    if vector.min() < 0:
        raise ValueError(
            f"sample_weight must not be negative, but row {vector.argmin()} has {vector.min():g}."
        )
    if vector.max() == 0:
        raise ValueError("Every sample_weight is zero. Give at least one row a non-zero weight.")
    if vector.max() > 1e280:
        raise ValueError(
            f"sample_weight reaches {vector.max():g}, and its sums would overflow. Scale it down."
        )
    return vector
