"""Check that a numeric column of a later file has the type, the unit and the scale of its training column."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from boundnet._common.formatting import quote_value
from boundnet.files.tables.cells import CURRENCY
from boundnet.files.tables.notations import DURATION_NOTATION, MAGNITUDE_NOTATION
from boundnet.files.tables.numbers import ParsedNumbers
from boundnet.files.tables.raw_table import RawTable, is_string_column, to_mask
from boundnet.files.tables.read_schema import ColumnSchema, ReadSchema

_SCALE_ROW_COUNT = 1000
_MIN_MAGNITUDE = 1000  # The smallest suffix, k.


def compute_scale(values: np.ndarray) -> float | None:
    """Return the median absolute value of the first nonzero `values`, to two digits; None if all are 0."""
    head = np.abs(values[:_SCALE_ROW_COUNT])
    magnitudes = head[head > 0]
    if not len(magnitudes):
        magnitudes = np.abs(values[np.abs(values) > 0])
    return float(f"{np.median(magnitudes):.2g}") if len(magnitudes) else None


def get_expected_notation(training_column: ColumnSchema) -> str:
    """Return the notation that a later file may use for `training_column`, or "" for none."""
    is_large = (training_column.scale or 0) >= _MIN_MAGNITUDE and not training_column.special_tokens
    if not training_column.notation and is_large and not _get_measurement_unit(training_column.unit):
        return MAGNITUDE_NOTATION
    return training_column.notation


def check_parsed(table: RawTable, numbers: ParsedNumbers, training_column: ColumnSchema) -> None:
    """Raise ValueError for an unparsed cell, unless the same string was read as missing in training."""
    if len(rows := numbers.unparsed_rows):
        is_known = pc.is_in(numbers.cells.take(rows), pa.array(training_column.special_tokens, pa.string()))
        rows = rows[~to_mask(is_known) & ~np.isin(table.line_numbers[rows], table.total_lines)]
    if len(rows):
        mismatch = _describe_mismatch(table, numbers, rows[0], training_column, "numbers")
        raise ValueError(f"{mismatch}. Correct the cell, or empty it if the value is unknown.")


def check_unit(
    table: RawTable,
    index: int,
    numbers: ParsedNumbers,
    training_column: ColumnSchema,
    training_schema: ReadSchema,
) -> None:
    """Raise ValueError if column `index`, parsed as `numbers`, may be on another scale than in training."""
    scale = compute_scale(numbers.values)
    if scale is None:
        return
    is_nonzero = np.abs(numbers.values) > 0
    is_stored = table.declared_numeric is not None
    if table.is_stored_number is not None:
        is_stored = bool(table.is_stored_number[is_nonzero, index].all())
    if _is_compatible(numbers, scale, is_stored, training_column, training_schema):
        return
    has_unit = is_nonzero
    if numbers.unit and is_string_column(numbers.cells):
        has_unit = is_nonzero & to_mask(pc.match_substring(numbers.cells, numbers.unit))
    content = "numbers without a unit"
    if training_column.scale is not None and numbers.unit == training_column.unit:
        content = f"numbers near {training_column.scale:g}"
        training_column = ColumnSchema(training_column.name, True)
    mismatch = _describe_mismatch(table, numbers, int(has_unit.argmax()), training_column, content)
    raise ValueError(f"{mismatch}, which may be on another scale. Write the values as in the training file.")


def _describe_mismatch(
    table: RawTable, numbers: ParsedNumbers, row: int, column: ColumnSchema, content: str
) -> str:
    """Contrast the cell at index `row` with the unit of the training `column`, or else with `content`."""
    if column.notation == DURATION_NOTATION:
        content = 'durations such as "2h 50m"'
    elif column.unit:
        content = f"numbers in {quote_value(column.unit)}"
    cell = quote_value(numbers.cells[row].as_py())
    location = table.format_lines([row])
    return f"column {quote_value(column.name)} held {content} in training, but {location} has {cell}"


def _get_measurement_unit(unit: str) -> str:
    """Return `unit`, or "" for a currency, which spreadsheets add and remove as formatting."""
    return "" if re.fullmatch(CURRENCY, unit) else unit


def _is_compatible(
    numbers: ParsedNumbers,
    scale: float,
    is_stored: bool,
    training_column: ColumnSchema,
    training_schema: ReadSchema,
) -> bool:
    """Compare the units. `is_stored` means that the file's format holds the values as binary numbers."""
    unit = numbers.unit
    training_unit = training_column.unit
    training_scale = training_column.scale
    if unit and training_unit and unit != training_unit:
        return False
    if _get_measurement_unit(unit) == _get_measurement_unit(training_unit):
        if training_scale is None or numbers.notation == training_column.notation:
            return True
        # Only one of the two files has suffixes, and the other may count in thousands or millions.
        return 1 / _MIN_MAGNITUDE < scale / training_scale < _MIN_MAGNITUDE
    # A workbook stores 5% as 0.05 and a duration as seconds, so only the scale shows the unit.
    if training_unit == "%":
        return is_stored and scale <= max(1, training_scale or 0) * 2 and scale < 10 * (training_scale or 1)
    if training_column.notation == DURATION_NOTATION:
        return is_stored and scale > (training_scale or 0) / 10
    if unit != "%":
        return False
    # A column that was not read from a training file has no recorded unit or scale to contradict.
    if training_schema.sep is None or (training_scale is None and training_schema.version > 1):
        return training_scale is None or training_scale <= 1
    return training_scale is not None and training_scale <= 1 and scale > training_scale / 10
