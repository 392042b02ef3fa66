"""Validation of the tuples and arrays that a model file stores."""

from typing import Any

import numpy as np

from boundnet.files.model_file.container import require_valid


def is_tuple_of(value: Any, item_type: Any, length: int | None = None) -> bool:
    """Return whether `value` is a non-empty tuple of `item_type`, with `length` items if that is given."""
    if not (isinstance(value, tuple) and value and length in (None, len(value))):
        return False
    return all(isinstance(item, item_type) and not isinstance(item, bool) for item in value)


def check_indices(value: Any, key: str, limit: int) -> None:
    """Validate that `key` stores a non-empty tuple of distinct integers in `range(limit)`."""
    is_valid = is_tuple_of(value, int) and min(value) >= 0 and max(value) < limit
    require_valid(
        is_valid and len(set(value)) == len(value), f'"{key}" is not distinct indices below {limit}'
    )


def check_array(
    array: Any, key: str, *shape: int | None, dtype: type = np.float64, is_finite: bool = True
) -> None:
    """Validate the array stored under `key`. None in `shape` allows any length along that axis."""
    require_valid(isinstance(array, np.ndarray) and array.dtype == dtype, f'"{key}" is not {dtype.__name__}')
    are_equal = (expected in (None, actual) for expected, actual in zip(shape, array.shape, strict=False))
    require_valid(array.ndim == len(shape) and all(are_equal), f'"{key}" has the wrong shape, {array.shape}')
    require_valid(not is_finite or np.isfinite(array).all(), f'"{key}" is not finite')
