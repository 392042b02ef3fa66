"""Infer the schema of `X`, and convert `X` to one matrix of numbers under a schema."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boundnet.preprocessing.categories import CategoryMatcher, UnseenCategories, UnseenCategoryWarning
from boundnet.preprocessing.columns import PACKAGE_PREFIXES, InputColumn
from boundnet.preprocessing.containers import (
    Container,
    as_array,
    find_named_columns,
    get_column_names,
    has_string_names,
    validate_container,
)
from boundnet.preprocessing.schema import ColumnType, Schema
from boundnet.preprocessing.text import TextMatrix

__all__ = ["Matrix", "as_array", "convert_table", "infer_schema", "to_matrix"]

type Matrix = NDArray[Any]

_MAX_WARNED_COLUMNS = 10


def infer_schema(X: Any, categorical_features: Any = "from_dtype") -> tuple[Schema, Matrix]:
    """Return the schema of `X`, and its matrix of shape (rows, columns). A numeric array is not copied.

    `categorical_features` names the columns that are categorical whatever their dtype.
    """
    container = validate_container(X)
    categorical = _resolve_categorical_features(categorical_features, container)
    array = container if isinstance(container, np.ndarray) else _get_numeric_array(X, container)
    if array is not None and array.dtype.kind in "biuf" and not categorical:
        matrix = array
        schema = Schema(
            (None,) * matrix.shape[1], get_column_names(container), True, _infer_array_types(matrix)
        )
    else:
        schema, matrix = _infer_columns(container, categorical)
    _check_no_infinity(matrix, schema)
    return schema, matrix


def _resolve_categorical_features(features: Any, container: Container) -> set[int]:
    """Return the column indices for names, indices or a boolean mask, as in scikit-learn."""
    if features is None or (isinstance(features, str) and features == "from_dtype"):
        return set()
    column_count = container.shape[1]
    entries = np.asarray(features)
    if entries.ndim != 1 or (entries.size and entries.dtype.kind not in "biuUO"):
        raise ValueError(
            f"categorical_features must be 'from_dtype', or a list of names, indices or booleans, "
            f"not {features!r}."
        )
    if entries.dtype.kind == "b":
        if entries.size != column_count:
            raise ValueError(
                f"categorical_features has {entries.size} booleans, but X has {column_count} columns."
            )
        return set(np.flatnonzero(entries).tolist())
    indices: dict[Any, int] = {name: index for index, name in enumerate(get_column_names(container) or ())}
    indices |= {index: index for index in range(column_count)}
    if unknown := [entry for entry in entries.tolist() if entry not in indices]:
        raise ValueError(f"categorical_features holds {unknown[0]!r}, which is not a column of X.")
    return {indices[entry] for entry in entries.tolist()}


def to_matrix(X: Any, schema: Schema, owner: str = "the model", *, check_names: bool = True) -> Matrix:
    """Return the matrix of `X` under `schema`, and warn of unseen categories.

    Parameters
    ----------
    X : array-like or DataFrame of shape (rows, columns)
        Named columns are matched by name, and extra ones are ignored.
    schema : Schema
    owner : str
        The estimator's name, for messages.
    check_names : bool
        Whether to warn, as scikit-learn does, if only one of `X` and `schema` has feature names.
    """
    matrix, unseen = _convert(X, schema, owner, check_names)
    if unseen:
        sentences = [str(column) for column in unseen[:_MAX_WARNED_COLUMNS]]
        if len(unseen) > _MAX_WARNED_COLUMNS:
            sentences.append(f"So have {len(unseen) - _MAX_WARNED_COLUMNS:,} more columns.")
        sentences.append("A value that matches no category, or several, is encoded as none of them.")
        warnings.warn(" ".join(sentences), UnseenCategoryWarning, skip_file_prefixes=PACKAGE_PREFIXES)
    return matrix


def convert_table(X: Any, schema: Schema, owner: str = "the model") -> tuple[Matrix, list[UnseenCategories]]:
    """Return the matrix that `to_matrix` gives, and the unseen categories by column. Issue no warning."""
    return _convert(X, schema, owner, check_names=False)


def _convert(X: Any, schema: Schema, owner: str, check_names: bool) -> tuple[Matrix, list[UnseenCategories]]:
    if schema.accepts_numeric_array and hasattr(X, "iloc") and _has_pandas_columns(X, schema.names):
        # In pandas, reading column by column takes longer than a small prediction.
        array = np.asarray(X)
        if array.dtype.kind in "biuf":
            X = array
            check_names = False
    container = validate_container(X)
    column_indices = find_named_columns(container, schema)
    if column_indices is None:
        if container.shape[1] != len(schema.categories):
            raise ValueError(
                f"X has {container.shape[1]} features, but {owner} is expecting {len(schema.categories)} "
                "features as input."
            )
        if check_names:
            _warn_of_positional_match(container, schema, owner)
    unseen: list[UnseenCategories] = []
    if schema.accepts_numeric_array and isinstance(container, np.ndarray) and container.dtype.kind in "biuf":
        matrix = container
    else:
        matrix, unseen = _convert_columns(container, schema, column_indices or range(len(schema.categories)))
    _check_no_infinity(matrix, schema)
    return matrix, unseen


def _has_pandas_columns(X: Any, names: tuple[str, ...] | None) -> bool:
    """Return whether `X` is an in-memory pandas DataFrame whose columns are exactly `names`."""
    return X.ndim == 2 and tuple(X.columns) == names and not hasattr(type(X), "__dask_graph__")


def _convert_columns(
    container: Container, schema: Schema, column_indices: list[int] | range
) -> tuple[Matrix, list[UnseenCategories]]:
    """Convert the container's columns at `column_indices`, one for each column of `schema`."""
    matrix = np.empty((len(container), len(column_indices)), order="F")
    unseen = []
    term_counts = {}
    for index, (column_index, categories) in enumerate(zip(column_indices, schema.categories, strict=True)):
        column_type = schema.column_types[index] if schema.column_types else None
        if column_type == "empty":
            matrix[:, index] = np.nan
            continue
        column = InputColumn(container, column_index, schema.feature_names[index])
        if column_type == "text":
            matrix[:, index], term_counts[index] = column.convert_to_documents()
            continue
        if categories is None:
            matrix[:, index] = column.convert_to_numbers(column_type)
            continue
        matrix[:, index], unseen_in_column = column.convert_to_codes(
            schema.category_matchers[index], reject_ambiguous_numbers=column_type is not None
        )
        if unseen_in_column is not None:
            unseen.append(unseen_in_column)
    return TextMatrix.attach(matrix, term_counts) if term_counts else matrix, unseen


def _get_numeric_array(X: Any, container: Container) -> Matrix | None:
    """Return the values of a pandas DataFrame with string names and NumPy's numeric dtypes; else None."""
    if not (hasattr(X, "iloc") and _has_pandas_columns(X, get_column_names(container))):
        return None
    return np.asarray(X) if all(isinstance(d, np.dtype) and d.kind in "iuf" for d in X.dtypes) else None


def _infer_columns(container: Container, categorical: set[int]) -> tuple[Schema, Matrix]:
    """Infer the type of each column and convert it, reading each column once."""
    names = get_column_names(container)
    matrix = np.empty(container.shape, order="F")
    column_types = []
    all_categories = []
    term_counts = {}
    for index, name in enumerate(Schema((None,) * matrix.shape[1], names).feature_names):
        column = InputColumn(container, index, name)
        column_type, categories = column.infer_type(index in categorical)
        if column_type == "empty":
            matrix[:, index] = np.nan
        elif column_type == "text":
            matrix[:, index], term_counts[index] = column.convert_to_documents()
        elif categories is None:
            matrix[:, index] = column.convert_to_numbers(column_type)
        else:
            matrix[:, index] = column.convert_to_codes(CategoryMatcher(categories))[0]
        column_types.append(column_type)
        all_categories.append(categories)
    schema = Schema(
        tuple(all_categories), names, names is None or has_string_names(container), tuple(column_types)
    )
    return schema, TextMatrix.attach(matrix, term_counts) if term_counts else matrix


def _infer_array_types(matrix: Matrix) -> tuple[ColumnType, ...]:
    """Return "empty" for each column that is all NaN, else "number"."""
    return tuple(
        "empty" if starts_with_nan and np.isnan(matrix[:, index]).all() else "number"
        for index, starts_with_nan in enumerate(np.isnan(matrix[0]).tolist())
    )


def _warn_of_positional_match(container: Container, schema: Schema, owner: str) -> None:
    """Issue scikit-learn's warnings in its exact words, which users' warning filters match."""
    if schema.feature_names_in is not None:
        message = f"X does not have valid feature names, but {owner} was fitted with feature names"
    elif has_string_names(container):
        message = f"X has feature names, but {owner} was fitted without feature names"
    else:
        return
    warnings.warn(message, skip_file_prefixes=PACKAGE_PREFIXES)


def _check_no_infinity(matrix: Matrix, schema: Schema) -> None:
    if matrix.dtype.kind == "f" and np.count_nonzero(np.isinf(matrix)):
        row_index, column_index = np.argwhere(np.isinf(matrix))[0]
        raise ValueError(
            f'Column "{schema.feature_names[column_index]}" contains infinity in row {row_index}. '
            "Use NaN for a missing value."
        )
