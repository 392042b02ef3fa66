"""Apply the user's `na_values`, and report the values that were read as missing."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from boundnet._common.formatting import format_count, format_line_numbers, quote_values
from boundnet.files.tables.raw_table import MissingValues, RawTable, is_string_column, to_mask, trim_cells


def record_missing(table: RawTable, name: str, cells: pa.ChunkedArray, row_indices: np.ndarray) -> None:
    """Record those of `row_indices` whose cell in column `name` is not empty, but is read as missing."""
    if len(row_indices) and is_string_column(cells):
        selected = cells.take(row_indices)
        row_indices = row_indices[to_mask(pc.not_equal(selected, ""))]
        if len(row_indices):
            tokens = tuple(filter(None, pc.unique(selected).to_pylist()))
            table.missing_values.append(MissingValues(name, tokens, table.line_numbers[row_indices]))


def has_any_token(table: RawTable, tokens: Sequence[str]) -> bool:
    """Return whether a cell of `table` was read as missing because it matches one of `tokens`."""
    recorded = [token for record in table.missing_values for token in record.tokens]
    return not {*tokens, *parse_codes(tokens)}.isdisjoint([*recorded, *parse_codes(recorded)])


def describe_missing(table: RawTable) -> list[str]:
    """Return one note for each set of tokens that was read as missing in `table`."""
    groups: dict[frozenset[str], list[MissingValues]] = {}
    for record in table.missing_values:
        groups.setdefault(frozenset(record.tokens), []).append(record)
    notes = []
    for group in groups.values():
        names = list(dict.fromkeys(record.column_name for record in group))
        line_numbers = np.concatenate([record.line_numbers for record in group])
        subject = f"{quote_values(names)}: {quote_values(group[0].tokens)} taken as missing,"
        location = format_line_numbers(np.unique(line_numbers), table.line_noun)
        if len(names) == 1:
            notes.append(f"Column {subject} on {location}.")
        else:
            notes.append(f"Columns {subject} in {format_count(len(line_numbers), 'cell')} on {location}.")
    return notes


def clear_tokens(table: RawTable, tokens: Sequence[str], parsed_indices: Collection[int]) -> RawTable:
    """Return `table` with the text cells that equal one of `tokens` emptied.

    The columns at `parsed_indices` are numbers already, and `mask_numbers` handles them.
    """
    if not tokens:
        return table
    columns = list(table.columns)
    for index, (name, cells) in enumerate(zip(table.names or (), table.columns, strict=True)):
        if index not in parsed_indices and is_string_column(cells):
            trimmed = trim_cells(cells)
            is_token = to_mask(pc.is_in(trimmed, pa.array(tokens, cells.type)))
            record_missing(table, name, trimmed, np.flatnonzero(is_token))
            columns[index] = pc.if_else(is_token, "", cells)
    return replace(table, columns=columns)


def parse_codes(tokens: Sequence[str]) -> tuple[float, ...]:
    """Return those of `tokens` that are numbers, with either decimal separator."""
    codes = []
    for token in tokens:
        with suppress(ValueError):
            codes.append(float(token.replace(",", ".")))
    return tuple(codes)


def mask_numbers(
    name: str, values: np.ndarray, codes: Sequence[float], line_numbers: np.ndarray
) -> tuple[np.ndarray, list[MissingValues]]:
    """Return `values` with NaN for `codes`, and the record of those rows if there are any."""
    if not codes or not (is_code := np.isin(values, codes)).any():
        return values, []
    tokens = tuple(f"{code:.15g}" for code in np.unique(values[is_code]))
    return np.where(is_code, np.nan, values), [MissingValues(name, tokens, line_numbers[is_code])]
