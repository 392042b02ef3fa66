"""The formulas of derived features as an expression graph, which each backend translates.

A transform runs unchanged on `Expression` objects, so the backends contain nothing about any one transform.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from boundnet._common.arrays import FloatArray
from boundnet.preprocessing.derived import TextScores, Transform
from boundnet.preprocessing.schema import Schema

_FLOAT64 = np.dtype(np.float64)


@dataclass(frozen=True, eq=False)
class Expression:
    """One value for each row. NaN propagates.

    Attributes
    ----------
    operator : str
        With these operands: "column" (an index); "constant" (a float); "+", "-", "*" or "/" (two
        expressions); "floor" (an expression); "look_up" (a `Lookup` and an output index).
    dtype : numpy.dtype
        Arithmetic is always in float64, in which keys and calendars are exact.
    """

    operator: str
    operands: tuple[Any, ...]
    dtype: np.dtype = _FLOAT64

    def _combine(self, operator: str, other: Expression | float) -> Expression:
        second = other if isinstance(other, Expression) else Expression("constant", (float(other),))
        return Expression(operator, (self, second))

    def __add__(self, other: Expression | float) -> Expression:
        return self._combine("+", other)

    def __sub__(self, other: Expression | float) -> Expression:
        return self._combine("-", other)

    def __mul__(self, other: Expression | float) -> Expression:
        return self._combine("*", other)

    def __truediv__(self, other: Expression | float) -> Expression:
        return self._combine("/", other)


@dataclass(frozen=True, eq=False)
class Lookup:
    """The arguments of `Operations.look_up`. `keys` has the dtype of `key`."""

    key: Expression
    keys: np.ndarray
    values: FloatArray


class _TracingOperations:
    """The `Operations` of one transform, which reject what an export in `dtype` cannot compute exactly."""

    def __init__(self, transform: Transform, schema: Schema, dtype: np.dtype) -> None:
        self._dtype = dtype
        self._column_name = schema.feature_names[transform.columns[0]]
        # Category codes are exact in either type.
        self._has_rounded_inputs = dtype != _FLOAT64 and not reads_only_categories(transform, schema)

    def _check_exact_arithmetic(self) -> None:
        if self._has_rounded_inputs:
            self._raise_precision_error("to the precision that its derived features need")

    def _raise_precision_error(self, reason: str) -> NoReturn:
        raise ValueError(
            f'{self._dtype} cannot hold the values of column "{self._column_name}" {reason}. Export the '
            "model in float64, or train it without that column, or with small integers in its place."
        )

    def floor(self, value: Expression) -> Expression:
        self._check_exact_arithmetic()
        return Expression("floor", (value,))

    def look_up(self, key: Expression, keys: FloatArray, values: FloatArray) -> list[Expression]:
        if key.operator != "column":
            self._check_exact_arithmetic()
        with np.errstate(over="ignore"):
            rounded_keys = keys.astype(key.dtype)  # A rounded value then matches its rounded key.
        distinct_keys, rows, indices = np.unique(rounded_keys, return_index=True, return_inverse=True)
        if not (np.isfinite(distinct_keys).all() and np.array_equal(values[rows[indices]], values[:-2])):
            self._raise_precision_error("as distinct keys of its target encoding")
        lookup = Lookup(key, distinct_keys, values[np.r_[rows, -2, -1]])
        return [Expression("look_up", (lookup, index), self._dtype) for index in range(values.shape[1])]

    def score_text(self, document: Expression, transform: TextScores) -> NoReturn:
        name = self._column_name
        raise ValueError(
            f'This model reads column "{name}" as free text, which cannot be exported. Drop the column, or '
            "name it in categorical_features, and train again (--drop or --categorical on the command line)."
        )


def reads_only_categories(transform: Transform, schema: Schema) -> bool:
    return all(schema.categories[column] for column in transform.columns)


def trace_features(transforms: Sequence[Transform], schema: Schema, dtype: np.dtype) -> list[Expression]:
    """Return an expression for each output of `transforms`, on columns of the type `dtype`.

    Raises ValueError if a transform reads text, or needs more precision than `dtype` has.
    """
    columns = [Expression("column", (index,), dtype) for index in range(len(schema.categories))]
    return [
        feature
        for transform in transforms
        for feature in transform.compute(
            _TracingOperations(transform, schema, dtype), *(columns[index] for index in transform.columns)
        )
    ]
