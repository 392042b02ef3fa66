"""Validate `X`, reduce its container to a Narwhals DataFrame or a 2-D array, and locate its columns."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from boundnet.preprocessing.schema import Schema

type Container = NDArray[Any] | nw.DataFrame[Any]

_MAX_DENSE_ELEMENT_COUNT = 500_000_000
_MAX_LISTED_COLUMNS = 5


def as_array(values: Any) -> NDArray[Any]:
    """Convert as NumPy does, except that numbers and NaN among strings are not converted to strings."""
    array = np.asarray(values)
    if array.dtype.kind in "US" and not isinstance(values, np.ndarray):
        return np.asarray(values, object)
    return array


def validate_container(X: Any) -> Container:
    """Return `X` as a Narwhals DataFrame or a 2-D array with at least one row and one column."""
    container = X if type(X) is np.ndarray else _convert_container(X)
    shape = container.shape
    if len(shape) != 2:
        raise ValueError(
            f"X must be a table with one row for each example, but its shape is {shape}. "
            "Reshape your data with X.reshape(-1, 1) for one feature, or X.reshape(1, -1) for one row."
        )
    if 0 in shape:
        axis_name = "sample" if shape[0] == 0 else "feature"
        raise ValueError(
            f"X is empty: it has 0 {axis_name}(s) (shape={shape}) while a minimum of 1 is required."
        )
    if isinstance(container, np.ndarray) and container.dtype.kind == "c":
        raise ValueError("Complex data not supported in X.")
    return container


def _convert_container(X: Any) -> Container:
    if isinstance(X, list | tuple):
        return _convert_rows(X)
    sparse = sys.modules.get("scipy.sparse")
    if sparse is not None and sparse.issparse(X):
        if np.prod(X.shape, dtype=float) > _MAX_DENSE_ELEMENT_COUNT:
            raise ValueError(f"A sparse X is made dense, and its shape {X.shape} is too large for that.")
        return X.toarray()
    if isinstance(X, Mapping):  # After the sparse test, since a DOK matrix is a dict.
        raise ValueError(
            "X is a dict. Pass [X] if it is one row, or a DataFrame if it maps names to columns."
        )
    if isinstance(X, np.ma.MaskedArray):
        return np.ma.filled(X.astype(float if X.dtype.kind in "biuf" else object), np.nan)
    if hasattr(type(X), "__dask_graph__"):
        X = X.compute()
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        return frame
    if hasattr(type(X), "collect"):
        raise ValueError("X is a lazy frame. Call its collect method first.")
    return as_array(X)


def _convert_rows(rows: Sequence[Any]) -> Container:
    """Convert a list of dicts to a DataFrame, in which an absent key is a missing value; else to an array."""
    if not (rows and isinstance(rows[0], Mapping)):
        return as_array(rows)
    for row_index, row in enumerate(rows):
        if not isinstance(row, Mapping):
            raise ValueError(f"Row 0 of X is a dict, but row {row_index} is a {type(row).__name__}.")
    import pandas as pd

    return nw.from_native(pd.DataFrame(list(map(dict, rows))), eager_only=True)


def get_column_names(container: Container) -> tuple[str, ...] | None:
    """Return the column labels as strings, or None for an array or for the labels 0, 1, 2, ..."""
    if isinstance(container, np.ndarray):
        return None
    labels: list[Any] = container.columns
    if labels == list(range(len(labels))):
        return None
    names = tuple(map(str, labels))
    if len(set(names)) < len(names):
        raise ValueError('X has column labels that are equal as strings, such as 1 and "1". Rename one.')
    return names


def has_string_names(container: Container) -> bool:
    """Return whether the container is a DataFrame whose column labels are all strings."""
    return not isinstance(container, np.ndarray) and all(isinstance(name, str) for name in container.columns)


def find_named_columns(container: Container, schema: Schema) -> list[int] | None:
    """Return the container's index of each schema column, or None if either side has no column names."""
    if isinstance(container, np.ndarray):
        return None
    names = get_column_names(container)
    expected_names = schema.names
    if names is None or expected_names is None:
        # The default labels 0, 1, 2, ... match the same labels reordered, or read back from a CSV file.
        default_names = tuple(map(str, range(len(schema.categories))))
        if container.shape[1] != len(default_names):
            return None
        names = names or default_names
        expected_names = expected_names or default_names
        if set(names) != set(expected_names):
            return None
    indices = {name: index for index, name in enumerate(names)}
    if absent := [name for name in expected_names if name not in indices]:
        listed = ", ".join(f'"{name}"' for name in absent[:_MAX_LISTED_COLUMNS])
        listed += ", ..." if len(absent) > _MAX_LISTED_COLUMNS else ""
        raise ValueError(f"X lacks {len(absent)} of the columns that the model was trained on: {listed}.")
    return [indices[name] for name in expected_names]
