"""Encode class labels, group labels and times as integers."""

import enum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boundnet._common.arrays import IndexArray
from boundnet._common.validation import check_matrix
from boundnet.preprocessing.categories import format_category, is_missing
from boundnet.preprocessing.containers import as_array


def encode_labels(labels: NDArray[Any]) -> tuple[NDArray[Any], IndexArray]:
    """Return the sorted classes of `labels`, of shape (rows,), and each row's index among them."""
    if labels.dtype.kind == "O":
        distinct = set(labels.tolist())  # Sorting every row's string would take longer than a small fit.
        if any(map(is_missing, distinct)):
            raise ValueError("y contains a missing label (NaN or None). Drop those rows.")
        is_string = [isinstance(label, str) for label in distinct]
        if all(is_string):
            indices = {label: index for index, label in enumerate(sorted(distinct))}
            return np.array(list(indices), object), np.fromiter(map(indices.__getitem__, labels), np.intp)
        if any(is_string):
            raise ValueError("y mixes string labels with other types. Convert them all to strings.")
        for label in distinct:
            if isinstance(label, enum.Enum) and not isinstance(label, int):
                raise ValueError(
                    f"y holds {label!r}, which a model file cannot store. Pass its value instead."
                )
        labels = np.array(labels.tolist())
    if labels.dtype.kind in "fc":
        check_matrix(labels, "y", np.dtype(np.float64), allow_1d=True)
        if np.any(labels != np.round(labels)):
            raise ValueError("Unknown label type: continuous. Use a regressor, or convert y to classes.")
    return np.unique(labels, return_inverse=True)


def encode_groups(groups: Any, row_count: int) -> IndexArray | None:
    """Return an ID from 0 for each row of `groups`, or None for None. Labels are compared as categories."""
    if groups is None:
        return None
    labels = _check_row_values("groups", groups, row_count)
    return np.unique(np.array(list(map(format_category, labels.tolist()))), return_inverse=True)[1]


def rank_times(times: Any, row_count: int) -> IndexArray | None:
    """Return the dense rank of each row of `times`, or None for None."""
    if times is None:
        return None
    if hasattr(times, "cat"):  # The order of a pandas Categorical is that of its categories.
        times = times.cat.codes.where(times.notna())
    return np.unique(_check_row_values("times", times, row_count), return_inverse=True)[1]


def _check_row_values(name: str, values: Any, row_count: int) -> NDArray[Any]:
    array = as_array(values)
    if array.shape != (row_count,):
        raise ValueError(f"{name} has the shape {array.shape}, but X has {row_count} rows.")
    missing = np.fromiter(map(is_missing, array), bool) if array.dtype.kind == "O" else array != array
    if missing.any():
        raise ValueError(f"{name} is missing in row {missing.argmax()}. Give it a value, or drop the row.")
    return array
