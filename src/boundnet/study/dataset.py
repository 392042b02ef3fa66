"""Validate and encode the data of a study."""

import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from boundnet.preprocessing.labels import encode_labels
from boundnet.preprocessing.matrix import Matrix, infer_schema
from boundnet.preprocessing.schema import Schema


@dataclass(frozen=True, eq=False)
class StudyDataset:
    """`X` and `y` as the estimators receive them, and their encoding for splitting and hashing.

    `targets` holds indices into `classes`, of shape (rows,); or, if `classes` is None, floats of shape
    (rows, targets).
    """

    name: str
    X: Any
    y: NDArray[Any]
    schema: Schema
    matrix: Matrix
    classes: NDArray[Any] | None
    targets: NDArray[Any]


def encode_dataset(name: str, X: Any, y: Any, *, is_classification: bool) -> StudyDataset:
    """Return the dataset of `X`, of shape (rows, columns), and `y`, of shape (rows,) or (rows, targets)."""
    schema, matrix = infer_schema(X)
    y = _check_targets(y, len(matrix))
    if not is_classification:
        if y.dtype.kind not in "biuf" or not np.isfinite(y).all():
            raise ValueError("Regressors need finite numbers in y. For class labels, compare classifiers.")
        return StudyDataset(name, X, y, schema, matrix, None, y.astype(np.float64).reshape(len(y), -1))
    if y.ndim != 1:
        raise ValueError(f"Classifiers are compared on one column of labels, but y has the shape {y.shape}.")
    classes, class_indices = encode_labels(y)
    if len(classes) < 2:
        raise ValueError(f"y has only the class '{classes[0]}'. A comparison needs two or more.")
    return StudyDataset(name, X, y, schema, matrix, classes, class_indices)


def _check_targets(y: Any, row_count: int) -> NDArray[Any]:
    """Return `y` as an array, with a numeric dtype if it holds only numbers. A single column becomes 1-D."""
    values = np.asarray(y)
    if values.shape[:1] != (row_count,):
        raise ValueError(f"X has {row_count} rows but y has the shape {values.shape}.")
    if pd.isna(values).any():
        raise ValueError("y has missing values. Drop those rows.")
    if values.dtype.kind == "O" and all(isinstance(value, numbers.Real | np.bool_) for value in values.flat):
        values = np.array(values.tolist())
    return values[:, 0] if values.shape[1:] == (1,) else values
