"""Read a large, regular text file with pandas' parser.

The general path parses the first and last lines, which determines the header and the columns of plain
numbers. pandas then parses those columns directly from disk, and returns the others as strings. If the
result could differ from that of the general path, the caller falls back to it.
"""

import os
import warnings
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from boundnet.files.atomic import StrPath
from boundnet.files.tables.columns import MAX_EXACT_INTEGER, infer_code_width
from boundnet.files.tables.data_region import add_empty_rows_note
from boundnet.files.tables.numbers import ParsedColumns, ParsedNumbers, parse_numbers
from boundnet.files.tables.options import ParserOptions
from boundnet.files.tables.raw_table import MAX_BYTES, RawTable, check_shape, match_cells, trim_cells
from boundnet.files.tables.source import STANDARD_INPUT, is_compressed
from boundnet.files.tables.strings import STRING_DTYPE

MIN_BYTES = 1 << 20
# The sample has more lines than the general path inspects for the header and the footer.
_HEAD_LINE_COUNT = 320
_TAIL_LINE_COUNT = 40
_BLOCK_BYTES = 1 << 19
_PLAIN_NUMBER = r"(?:-?\d+(?:[.,]\d+)?(?:[eE][-+]?\d+)?)?"
_CONVERTIBLE = r"(?i)[-+.,\d\se]*|true|false|nan|[-+]?inf\w*"  # pandas may infer a type other than string.

type _StringColumns = dict[int, pa.ChunkedArray]


def read_fast_path(
    path: StrPath, parse_bytes: Callable[[bytes], RawTable], options: ParserOptions
) -> tuple[RawTable, ParsedColumns] | None:
    """Return the table and its plain numeric columns, or None if the file needs the general path.

    `parse_bytes` is the general path. In the table, the plain numeric columns hold only the sample's cells.
    """
    if options.keep_original_values or os.fspath(path) == STANDARD_INPUT:
        return None
    try:
        _require_condition(os.path.isfile(path) and MIN_BYTES <= os.path.getsize(path) <= MAX_BYTES)
        lines, blank_count = _read_sample_lines(path)
        sample = parse_bytes(b"".join(lines))
        _require_condition(_is_regular(sample, len(lines)))
        first_line = int(sample.line_numbers[0])
        offset = sum(map(len, lines[: first_line - 1]))
        sep = str(sample.sep)
        with ThreadPoolExecutor(1) as pool:
            counts = pool.submit(_count_delimiters, path, offset, sep)
            if pa.cpu_count() == 1:
                wait([counts])
            parsed, strings = _read_columns(path, sample, options)
        separator_count, line_count = counts.result()
        row_count = len(next(iter(parsed.values())).values)
        excess_count = separator_count - row_count * (len(sample.columns) - 1)
        if excess_count > 0:  # Quoted cells may contain the separator.
            excess_count -= sum(pc.sum(pc.count_substring(cells, sep)).as_py() for cells in strings.values())
        _require_condition(not excess_count and line_count == row_count + blank_count)
        _require_condition(not _has_irregular_rows(parsed, strings))
    except ValueError, OSError:
        return None
    add_empty_rows_note(sample, np.arange(blank_count) + first_line + row_count)
    columns = [strings.get(index, cells) for index, cells in enumerate(sample.columns)]
    line_numbers = np.arange(first_line, first_line + row_count)
    return replace(sample, columns=columns, line_numbers=line_numbers, row_lengths=None), parsed


def _require_condition(condition: object) -> None:
    if not condition:
        raise ValueError("The file needs the general path.")


def _read_sample_lines(path: StrPath) -> tuple[list[bytes], int]:
    """Return the first and the last lines, and the number of blank lines at the end of the file."""
    with open(path, "rb") as file:
        head = [file.readline(MIN_BYTES) for _ in range(_HEAD_LINE_COUNT)]
        file.seek(max(file.tell(), os.path.getsize(path) - 2 * _TAIL_LINE_COUNT * max(map(len, head))))
        tail = file.read()
    stripped = tail.rstrip(b"\r\n")
    _require_condition(all(line.endswith(b"\n") and b"\0" not in line for line in head))
    _require_condition(stripped.count(b"\n") >= _TAIL_LINE_COUNT and not is_compressed(head[0]))
    blank_count = max(0, tail.count(b"\n", len(stripped)) - 1)
    return head + stripped.splitlines(keepends=True)[-_TAIL_LINE_COUNT:], blank_count


def _is_regular(sample: RawTable, line_count: int) -> bool:
    """Return whether every line of `sample` below the header is one complete row."""
    return (
        sample.sep in (",", ";", "\t", "|")
        and not (sample.had_padding or sample.total_lines)
        and sample.description.startswith("UTF-8 ")
        and np.array_equal(sample.line_numbers, np.arange(sample.line_numbers[0], line_count + 1))
        and bool(np.all(sample.row_lengths == len(sample.columns)))
    )


def _find_plain_columns(sample: RawTable, options: ParserOptions) -> tuple[str, ParsedColumns]:
    """Return the decimal separator, and the numeric columns of `sample` that have no ambiguity."""
    expected = options.training_schema.columns if options.training_schema else None
    columns = {}
    for index, (name, cells) in enumerate(zip(sample.names or (), sample.columns, strict=True)):
        may_be_numeric = expected is None or (name in expected and expected[name].numeric)
        if may_be_numeric and match_cells(cells, _PLAIN_NUMBER).all():
            columns[index] = parse_numbers(cells)
    decimal = "," if any("," in numbers.decimal_counts for numbers in columns.values()) else "."
    _require_condition(options.is_decimal(decimal) is not False)
    return decimal, {
        index: numbers
        for index, numbers in columns.items()
        if set(numbers.ambiguous_rows) <= set(numbers.decimal_counts) <= {decimal}
    }


def _read_columns(
    path: StrPath, sample: RawTable, options: ParserOptions
) -> tuple[ParsedColumns, _StringColumns]:
    """Return the numeric and the string columns. One that contradicts its sample is reread as strings."""
    decimal, plain = _find_plain_columns(sample, options)
    _require_condition(plain)
    # An explicit dtype slows pandas down, so it infers the columns that can only be strings.
    are_convertible = [match_cells(cells, _CONVERTIBLE).all() for cells in sample.columns]
    inferred = {index for index, is_convertible in enumerate(are_convertible) if not is_convertible}
    frame = _call_read_csv(path, sample, decimal, plain, inferred)
    is_decimal_known = sample.sep == "," or any(numbers.decimal_counts for numbers in plain.values())
    parsed = {}
    for index, numbers in plain.items():
        values = frame[index].to_numpy()
        if _is_unambiguous(values, numbers, is_decimal_known):
            values.flags.writeable = True  # There is no other reference to the parser's frame.
            parsed[index] = replace(numbers, values=values, ambiguous_rows={}, has_na_tokens=False)
    _require_condition(parsed)
    if len(parsed) < len(plain) or any(frame[index].dtype != STRING_DTYPE for index in inferred):
        frame = _call_read_csv(path, sample, decimal, parsed, set())
    check_shape(*frame.shape)
    strings = {index: pa.table({"": frame[index].array})[0] for index in frame if index not in parsed}
    for cells in strings.values():  # pandas ignores a quote that follows a space.
        if pc.any(pc.starts_with(cells, " ")).as_py():
            _require_condition(not match_cells(cells, '(?s) +".*').any())
    return parsed, strings


def _call_read_csv(
    path: StrPath, sample: RawTable, decimal: str, numeric: Collection[int], inferred: set[int]
) -> pd.DataFrame:
    """Parse the file. The columns whose index is in neither `numeric` nor `inferred` are strings."""
    indices = range(len(sample.columns))
    skipped_count = int(sample.line_numbers[0]) - 1
    # A column of mixed types is reread as strings.
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        return pd.read_csv(
            os.path.abspath(path),  # pandas would interpret some relative paths as URLs.
            sep=sample.sep,
            decimal=decimal,
            header=0 if skipped_count else None,  # `skiprows` slows the whole parse, but a header does not.
            skiprows=skipped_count - 1 if skipped_count > 1 else None,
            names=indices,
            compression=None,
            dtype=dict.fromkeys(set(indices).difference(numeric, inferred), STRING_DTYPE) or None,
            keep_default_na=False,
            na_values={index: [""] for index in numeric},
        )


def _is_unambiguous(values: np.ndarray, sample: ParsedNumbers, is_decimal_known: bool) -> bool:
    """Return whether the general path would give `values`, whichever strings pandas parsed them from.

    If `is_decimal_known`, the file's decimal separator is certain, so 1.000 can only be 1.
    """
    if values.dtype not in (np.int64, np.float64):
        return False
    minimum = np.fmin.reduce(values)
    if not -MAX_EXACT_INTEGER < minimum <= np.fmax.reduce(values) < MAX_EXACT_INTEGER:
        return False
    if np.any(sample.values % 1 > 0):
        return True
    # Outside the sample, 1.234 may have a thousands separator, and a short number may have had leading zeros.
    are_integers = values.dtype == np.int64 or (is_decimal_known and not np.any(values > np.floor(values)))
    code_width = infer_code_width(sample.cells)
    return are_integers and (not code_width or minimum >= 10 ** (code_width - 1))


def _count_delimiters(path: StrPath, offset: int, sep: str) -> tuple[int, int]:
    """Count separators and lines from byte `offset`, since pandas pads short rows and drops empty ones."""
    buffer = np.empty(_BLOCK_BYTES, np.uint8)
    is_equal = np.empty(_BLOCK_BYTES, bool)
    separator_count = 0
    line_count = 0
    with open(path, "rb", buffering=0) as file:
        file.seek(offset)
        while byte_count := file.readinto(buffer.data):
            block = buffer[:byte_count]
            _require_condition(block.min())  # pandas would end a cell at a null byte.
            separator_count += int(np.count_nonzero(np.equal(block, ord(sep), out=is_equal[:byte_count])))
            line_count += int(np.count_nonzero(np.equal(block, ord("\n"), out=is_equal[:byte_count])))
    return separator_count, line_count + int(block[-1] != ord("\n"))


def _has_irregular_rows(parsed: ParsedColumns, strings: _StringColumns) -> bool:
    """Return whether a row may have only separators, or the last row may be an unlabeled total."""
    columns = [numbers.values for numbers in parsed.values()]
    if all(values.dtype == np.float64 for values in columns):
        empty_rows = np.flatnonzero(np.isnan(columns[0]))
        for values in columns[1:]:
            empty_rows = empty_rows[np.isnan(values[empty_rows])]
        selections = (trim_cells(cells.take(empty_rows)) for cells in strings.values())
        if len(empty_rows) and not any(match_cells(cells, "(?s).+").all() for cells in selections):
            return True
    has_missing_number = any(np.isnan(values[-1]) for values in columns)
    has_empty_string = any(not cells[-1].as_py().strip() for cells in strings.values())
    return (has_missing_number or has_empty_string) and any(
        values[-1] and np.isclose(np.nansum(values[:-1]), values[-1], rtol=1e-3, atol=0) for values in columns
    )
