"""Convert a column to strings: trim and normalize its categories, and replace missing-value tokens."""

from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from boundnet._common.formatting import quote_values
from boundnet.files.tables.missing import record_missing
from boundnet.files.tables.raw_table import RawTable, match_cells, to_mask, trim_cells
from boundnet.files.tables.read_schema import ColumnSchema
from boundnet.preprocessing.categories import CategoryMatcher, fold_text, normalize_text
from boundnet.preprocessing.missing_values import CATEGORICAL_NA_VALUES
from boundnet.preprocessing.text import is_free_text

STRING_DTYPE = pd.StringDtype("pyarrow", na_value=np.nan)
_BOOLEAN_TOKENS = ("true", "True", "TRUE", "false", "False", "FALSE")
_SPECIAL_TOKENS = pa.array([*CATEGORICAL_NA_VALUES, *_BOOLEAN_TOKENS])
_UPPERCASE_WORDS = {"NO", "YES", "OK", "ON", "OFF", "LOW", "HIGH", "TRUE", "MALE"}  # These are not codes.
_MAX_COMPARED_COUNT = 1000


def convert_strings(
    table: RawTable, index: int, name: str, training_column: ColumnSchema | None
) -> tuple[pd.Series, ColumnSchema]:
    """Return column `index` as trimmed strings, with tokens such as "?" as missing, and its schema."""
    cells = table.columns[index].cast(pa.large_string())
    cells = cells.fill_null("") if cells.null_count else cells
    distinct = pc.unique(cells)
    categories = trim_cells(unescape_formulas(distinct) if table.has_formula_escapes else distinct)
    if not pc.all(pc.string_is_ascii(categories)).as_py():
        categories = pa.array(map(normalize_text, categories.to_pylist()), cells.type)
    if not categories.equals(distinct):
        cells = pa.chunked_array([categories]).take(pc.index_in(cells, distinct))
        categories = pc.unique(categories)
    tokens = categories.filter(pc.is_in(categories, _SPECIAL_TOKENS)).to_pylist()
    if training_column is None:
        kept_tokens = _find_special_categories(table, name, categories, tokens)
    else:
        kept_tokens = training_column.special_tokens
        cells = _match_booleans(table, name, cells, tokens, kept_tokens)
    na_values = CATEGORICAL_NA_VALUES.difference(kept_tokens)
    kept_tokens += tuple(token for token in table.categories.get(index, ()) if token and token in na_values)
    if na_tokens := [token for token in tokens if token in na_values and token not in kept_tokens]:
        is_missing = pc.is_in(cells, pa.array(na_tokens))
        record_missing(table, name, cells, np.flatnonzero(to_mask(is_missing)))
        cells = pc.if_else(is_missing, pa.scalar(None, cells.type), cells)
    return pd.Series(cells, dtype=STRING_DTYPE), ColumnSchema(name, False, special_tokens=kept_tokens)


def is_text_column(column: pd.Series) -> bool:
    """Return whether the estimators treat `column`, from a table's frame, as free text."""
    if not isinstance(column.dtype, pd.StringDtype) or not column.str.contains(" ", regex=False).any():
        return False
    return is_free_text(sorted(column.dropna().unique().tolist()), len(column))


def unescape_formulas(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Remove the apostrophe that a CSV writer puts before a string that a spreadsheet would evaluate."""
    if not pc.any(pc.starts_with(cells, "'")).as_py():
        return cells
    return pc.replace_substring_regex(cells, r"^'('*\s*[-+=@])", r"\1", max_replacements=1)


def _find_special_categories(
    table: RawTable, name: str, categories: pa.Array, tokens: list[str]
) -> tuple[str, ...]:
    """Return the missing-value and boolean `tokens` that are categories, and note similar `categories`."""
    is_na_category = "NA" in tokens and _are_uppercase_codes(categories)
    if is_na_category:
        table.add_column_note(name, '"NA" is read as a category, since the other values are similar codes')
    # A model file keeps the notes, so they must not quote free text, even if few of its rows are labeled.
    if len(categories) <= _MAX_COMPARED_COUNT and not is_free_text(
        sorted(set(categories.to_pylist()) - CATEGORICAL_NA_VALUES), row_count=0
    ):
        keys = {category: fold_text(category) for category in categories.to_pylist()}
        key_counts = Counter(keys.values())
        similar = [category for category, key in keys.items() if key and key_counts[key] > 1]
        if similar:
            listed = quote_values(sorted(similar, key=keys.__getitem__))
            table.add_column_note(name, f"{listed} are near-duplicates, but are kept as different categories")
    return tuple(token for token in tokens if token in _BOOLEAN_TOKENS or (token == "NA" and is_na_category))


def _match_booleans(
    table: RawTable, name: str, cells: pa.ChunkedArray, tokens: list[str], training_tokens: tuple[str, ...]
) -> pa.ChunkedArray:
    """Spell boolean `tokens` as in `training_tokens`: spreadsheets, R and Python each use their own case."""
    matcher = CategoryMatcher(training_tokens)
    for token in tokens:
        is_unseen = token in _BOOLEAN_TOKENS and token not in training_tokens
        if is_unseen and (index := matcher.find_index(token)) is not None:
            cells = pc.if_else(pc.equal(cells, token), training_tokens[index], cells)
            table.add_column_note(name, f'"{token}" is read as "{training_tokens[index]}", as in training')
    return cells


def _are_uppercase_codes(categories: pa.Array) -> bool:
    """Return whether `categories` are codes such as EU and AS, among which NA is not a missing value."""
    others = categories.filter(pc.invert(pc.is_in(categories, pa.array(CATEGORICAL_NA_VALUES))))
    are_codes = len(others) > 1 and bool(match_cells(others, "[A-Z]{2,5}").all())
    return are_codes and _UPPERCASE_WORDS.isdisjoint(others[:_MAX_COMPARED_COUNT].to_pylist())
