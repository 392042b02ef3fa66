"""The columns that a model was trained on."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Literal

from boundnet.preprocessing.categories import CategoryMatcher

UNSEEN = -1.0
MAX_LOW_CARDINALITY = 32

# An "empty" column had only missing values in training, and is ignored.
ColumnType = Literal["number", "category", "datetime", "duration", "time", "text", "empty"]


@dataclass(frozen=True)
class Schema:
    """The names, types and categories of the columns of `X`.

    Under a schema, `X` becomes a matrix with the same columns. A categorical value becomes its index in
    `categories`, or `UNSEEN`; a datetime, duration or time becomes seconds; a missing value becomes NaN.
    A "text" column has no categories, and becomes an index into the term counts of a `TextMatrix`.
    """

    categories: tuple[
        tuple[str, ...] | None, ...
    ]  # For each column its sorted categories, or None if numeric.
    names: tuple[str, ...] | None = None  # None for a plain matrix.
    has_string_names: bool = True  # False if `names` is the text of other labels, such as integers.
    column_types: tuple[ColumnType, ...] | None = None  # None if not recorded: no type is then checked.

    @property
    def feature_names_in(self) -> tuple[str, ...] | None:
        """scikit-learn's `feature_names_in_`: the names if every column label was a string, else None."""
        return self.names if self.has_string_names else None

    @cached_property
    def feature_names(self) -> tuple[str, ...]:
        """The column names, or x0, x1, ... for a plain matrix."""
        return self.names or tuple(f"x{index}" for index in range(len(self.categories)))

    @cached_property
    def text_columns(self) -> tuple[int, ...]:
        return tuple(
            index for index, column_type in enumerate(self.column_types or ()) if column_type == "text"
        )

    @cached_property
    def accepts_numeric_array(self) -> bool:
        """Whether an array of numbers is its own matrix, with no conversion."""
        return not any(self.categories) and set(self.column_types or ()) <= {"number", "empty"}

    @cached_property
    def category_matchers(self) -> dict[int, CategoryMatcher]:
        """The matcher of each categorical column, by column index."""
        return {
            index: CategoryMatcher(categories)
            for index, categories in enumerate(self.categories)
            if categories
        }

    def __getstate__(self) -> dict[str, Any]:
        """Omit the cached properties, so that predicting does not change a pickle or its hash."""
        return {field.name: getattr(self, field.name) for field in fields(self)}
