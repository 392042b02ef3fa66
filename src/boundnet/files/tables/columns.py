"""Infer which columns are numeric, and resolve ambiguous numbers such as 1,234 from the rest of the file."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from boundnet._common.formatting import format_list, format_option, quote_value
from boundnet.files.tables.cells import CellType, infer_cell_type, is_suffixed_number
from boundnet.files.tables.missing import clear_tokens, mask_numbers, parse_codes, record_missing
from boundnet.files.tables.notations import DURATION_NOTATION, PREFIX_NOTATION
from boundnet.files.tables.numbers import ParsedColumns, ParsedNumbers, parse_numbers
from boundnet.files.tables.options import OTHER_SEPARATOR, ParserOptions
from boundnet.files.tables.raw_table import WHITESPACE, RawTable, is_string_column, match_cells
from boundnet.files.tables.read_schema import ColumnSchema, ReadSchema
from boundnet.files.tables.strings import convert_strings
from boundnet.files.tables.units import check_parsed, check_unit, compute_scale, get_expected_notation

MAX_EXACT_INTEGER = 2.0**53  # From here on, float64 does not represent every integer.
_MAX_LOW_CARDINALITY = 12
_SAMPLE_ROW_COUNT = 100
_MAX_EXAMPLE_NOTE_COUNT = 3


def convert_columns(
    table: RawTable, parsed: ParsedColumns, options: ParserOptions
) -> tuple[pd.DataFrame, ReadSchema]:
    """Return the DataFrame of `table`, and its read schema with every column as a feature.

    `parsed` holds the columns that the fast path has already converted to numbers.
    """
    names = table.names or []
    table = clear_tokens(table, options.na_tokens, parsed)
    schema = options.training_schema
    training = schema.columns if schema else {}
    numeric = {}
    for index, name in enumerate(names):
        if numbers := parsed.get(index) or _parse_if_numeric(table, index, options, training.get(name)):
            numeric[name] = numbers
    decimals = {key for numbers in numeric.values() for key, _ in numbers.decimal_counts.most_common(1)}
    values = {}
    columns = {}
    examples = {}
    for index, name in enumerate(names):
        training_column = training.get(name)
        if name not in numeric or (schema and not training_column):
            values[name], columns[name] = convert_strings(table, index, name, training_column)
            continue
        numbers = numeric[name]
        for separator in numbers.ambiguous_rows:
            if not _is_decimal(separator, table, name, numbers, decimals, options):
                numbers.apply_thousands(separator)
        if example := _describe_example(table, numbers):
            examples[name] = example
        sentinels = training_column.sentinels if training_column else ()
        values[name], columns[name] = _finalize_numbers(table, name, numbers, options.na_tokens, sentinels)
        if schema and training_column:
            is_target = training_column in schema.targets
            if not is_target:
                check_parsed(table, numbers, training_column)
            if not (is_target and options.keep_all_rows):  # A prediction does not use the target.
                check_unit(table, index, numbers, training_column, schema)
    _add_example_notes(table, examples)
    inferred_decimal = decimals.pop() if len(decimals) == 1 else None
    return pd.DataFrame(values, copy=False), ReadSchema(
        features=tuple(columns.values()),
        column_names=tuple(columns),
        has_header=table.has_header,
        had_empty_columns=table.had_empty_columns,
        sep=table.sep,
        decimal=options.decimal or OTHER_SEPARATOR.get(options.thousands or "", inferred_decimal),
        na_values=options.na_tokens,
        has_na_values=options.na_values is not None or (schema is not None and schema.has_na_values),
    )


def _parse_if_numeric(
    table: RawTable, index: int, options: ParserOptions, training_column: ColumnSchema | None
) -> ParsedNumbers | None:
    """Return column `index` as numbers, or None if it is a string column."""
    cells = table.columns[index]
    is_declared = table.declared_numeric[index] if table.declared_numeric else None
    is_numeric = training_column.numeric if training_column else is_declared
    if is_numeric is False or (is_numeric is None and _is_mostly_text(cells)):
        return None
    is_stored = None if table.is_stored_number is None else table.is_stored_number[:, index]
    if is_declared:
        is_stored = np.ones(len(cells), dtype=bool)
    expected = (get_expected_notation(training_column), training_column.unit) if training_column else ()
    numbers = parse_numbers(cells, is_stored, options.is_decimal(".") is False, *expected)
    if training_column or (is_numeric and is_string_column(cells)):
        return numbers
    reason = _find_non_numeric_reason(table, numbers)
    if reason and options.training_schema is None:
        table.notes.append(f"Column {quote_value((table.names or [])[index])} is kept as text: {reason}.")
    return numbers if reason is None else None


def _is_mostly_text(cells: pa.ChunkedArray) -> bool:
    """Return whether samples of `cells` are so rarely numbers that parsing them all is unnecessary."""

    def get_text_fraction(row_indices: range) -> float:
        sample = [cells[row].as_py().strip(WHITESPACE) for row in row_indices]
        strings = [cell for cell in sample if infer_cell_type(cell) in (CellType.TEXT, CellType.TIME)]
        return sum(not is_suffixed_number(cell) for cell in strings) / len(sample)

    rows = range(len(cells))
    return get_text_fraction(rows[:8]) > 0.5 and get_text_fraction(rows[:: len(cells) // 50 + 1]) > 0.8


def _find_non_numeric_reason(table: RawTable, numbers: ParsedNumbers) -> str | None:
    """Return None for a numeric column; otherwise why it is kept as strings, or "" if that is evident."""
    values = numbers.values
    cells = numbers.cells
    if len(rows := numbers.unparsed_rows):
        parsed_values = values[~np.isnan(values)]
        fraction = len(rows) / (len(rows) + len(parsed_values))
        cardinality = len(pd.unique(parsed_values))
        token_count = pc.count_distinct(cells.take(rows)).as_py()
        if cardinality > _MAX_LOW_CARDINALITY:
            is_numeric = fraction <= 0.1 or (token_count <= 3 and fraction <= 0.5)
        else:  # A string that recurs among few numbers, as in 0, 1, 2, 3+, is one more category.
            is_numeric = token_count == len(rows) and (3 * token_count <= cardinality or fraction <= 0.01)
        if not is_numeric:
            example = quote_value(cells[rows[0]].as_py())
            return f"it has cells such as {example} on {table.format_lines(rows)}" if fraction <= 0.5 else ""
    if not are_integers(values, allow_nan=True):
        return None
    if np.isnan(values).all():  # "None" and "-" are categories in a column without numbers.
        return "" if cells.type == pa.string() and match_cells(cells, r"[Nn]one|-+").any() else None
    is_inexact = np.nanmax(np.abs(values)) >= MAX_EXACT_INTEGER and not pa.types.is_floating(cells.type)
    if is_inexact and not match_cells(cells.cast(pa.string()), r".*\d[.,eE].*").any():
        return "its integers have too many digits for float64"
    if is_string_column(cells) and np.nanmin(values) >= 0 and infer_code_width(cells):
        padded = cells.filter(pc.and_(pc.starts_with(cells, "0"), pc.greater(pc.binary_length(cells), 2)))
        if (is_code := match_cells(padded, r"\d+")).any():
            return f'it holds codes with leading zeros, such as "{padded[is_code.argmax()].as_py()[:60]}"'
    return None


def infer_code_width(cells: pa.ChunkedArray) -> int:
    """Return the digit count of the first `cells` if they have leading zeros or a fixed width; otherwise 0.

    Two digits, as in 07, are days, months or hours rather than codes.
    """
    digits = [cell for cell in cells[:_SAMPLE_ROW_COUNT].to_pylist() if cell.isdigit()]
    padded_widths = {len(cell) for cell in digits if cell.startswith("0") and len(cell) > 2}
    widths = set(map(len, digits))
    return max(padded_widths, default=max(widths) if len(widths) == 1 and max(widths) > 2 else 0)


def are_integers(values: np.ndarray, allow_nan: bool = False) -> bool:
    """Return whether all `values` (rows,) are integers. Testing the first rows first makes False cheap."""
    if len(values) > _SAMPLE_ROW_COUNT and not are_integers(values[:_SAMPLE_ROW_COUNT], allow_nan):
        return False
    is_integer = values == np.rint(values)
    return bool((is_integer | np.isnan(values) if allow_nan else is_integer).all())


def _is_decimal(
    separator: str, table: RawTable, name: str, numbers: ParsedNumbers, seen: set[str], options: ParserOptions
) -> bool:
    """Return whether `separator` is decimal in the ambiguous `numbers` of column `name`, or raise ValueError.

    `seen` are the decimal separators that the file's columns show. The strongest evidence is used first.
    """
    if (is_decimal := options.is_decimal(separator)) is not None:
        return is_decimal
    schema = options.training_schema
    decimal_count = numbers.decimal_counts[separator]
    thousands_count = numbers.decimal_counts[OTHER_SEPARATOR[separator]]
    if max(decimal_count, thousands_count) > 9 * min(decimal_count, thousands_count):
        return decimal_count > thousands_count
    if not decimal_count:
        if len(seen) == 1:
            return separator in seen
        if not seen and schema and schema.decimal is not None and schema.sep == table.sep:
            return separator == schema.decimal
        if table.sep == ",":
            return separator == "."
        ambiguous = set(numbers.ambiguous_rows)
        if ambiguous == {","} and table.sep == ";" and not seen:
            return True
        if ambiguous == {"."} and ("." in seen or not _may_be_thousands(table, name, numbers, schema)):
            return True
    row = numbers.ambiguous_rows[separator][0]
    raise ValueError(
        f"in column {quote_value(name)}, {quote_value(numbers.cells[row].as_py())} on "
        f'{table.format_lines([row])} is ambiguous: "{separator}" could be a decimal or thousands separator. '
        f"Give {format_option('decimal', separator)} or {format_option('thousands', separator)}."
    )


def _may_be_thousands(table: RawTable, name: str, numbers: ParsedNumbers, schema: ReadSchema | None) -> bool:
    """Return whether 1.234 could be 1234 in column `name`, when no number shows the decimal separator."""
    if schema and schema.version == 1 and table.sep != ";":
        return False  # The model was trained on the decimal interpretation.
    rows = numbers.ambiguous_rows["."]
    if schema and (training_scale := schema.columns[name].scale) is not None:
        return bool(np.median(np.abs(numbers.values[rows])) < training_scale / 30)
    # A spreadsheet with a point as the thousands separator would save 1.234 beside 987.
    return bool(np.sum(np.abs(numbers.values) > 0) > len(rows))


def _describe_example(table: RawTable, numbers: ParsedNumbers) -> str:
    """Return how one formatted number was parsed, or "" if all are in plain notation."""
    row = numbers.example_row
    if row is None and table.sep == ";" and "." in numbers.ambiguous_rows and not numbers.decimal_counts:
        row = numbers.ambiguous_rows["."][0]
    if row is None:
        return ""
    unit = f" {numbers.unit}" if numbers.notation in (DURATION_NOTATION, PREFIX_NOTATION) else ""
    return f"{quote_value(numbers.cells[row].as_py())} is read as {numbers.values[row]:.15g}{unit}"


def _add_example_notes(table: RawTable, examples: dict[str, str]) -> None:
    """Add a note for each column's example, or one note for all if there are many."""
    if len(examples) <= _MAX_EXAMPLE_NOTE_COUNT:
        for name, example in examples.items():
            table.add_column_note(name, example)
    else:
        parts = [f"{example} in {quote_value(name)}" for name, example in examples.items()]
        table.notes.append(f"Formatted numbers in {len(examples):,} columns: {format_list(parts)}.")


def _finalize_numbers(
    table: RawTable,
    name: str,
    numbers: ParsedNumbers,
    na_tokens: tuple[str, ...],
    sentinels: tuple[float, ...],
) -> tuple[np.ndarray, ColumnSchema]:
    """Return the values of column `name`, with NaN for `na_tokens` and `sentinels`, and its schema."""
    if numbers.has_na_tokens:
        record_missing(table, name, numbers.cells, np.flatnonzero(np.isnan(numbers.values)))
    codes = (*parse_codes(na_tokens), *sentinels)
    values, records = mask_numbers(name, numbers.values, codes, table.line_numbers)
    table.missing_values.extend(records)
    numbers.values = values
    rows = numbers.unparsed_rows
    tokens = tuple(pc.unique(numbers.cells.take(rows)).to_pylist()) if len(rows) else ()
    if values.dtype != np.int64 and are_integers(values) and np.abs(values).max() < MAX_EXACT_INTEGER:
        values = values.astype(np.int64)
    scale = compute_scale(values)
    return values, ColumnSchema(name, True, numbers.unit, tokens, numbers.notation, scale, sentinels)
