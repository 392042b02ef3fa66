"""From a path to a DataFrame: detect the format, extract the data region, and infer the column types."""

import re
from dataclasses import replace
from functools import partial
from typing import Any

import charset_normalizer
import numpy as np
import pandas as pd
import pyarrow as pa

from boundnet._common.formatting import format_count, format_option, quote_values
from boundnet.files.atomic import StrPath
from boundnet.files.tables.arff import is_arff, read_arff
from boundnet.files.tables.columns import convert_columns
from boundnet.files.tables.data_region import extract_data_region
from boundnet.files.tables.delimited import read_delimited
from boundnet.files.tables.fast_path import read_fast_path
from boundnet.files.tables.missing import describe_missing, has_any_token
from boundnet.files.tables.names import make_unique_names, match_names, normalize_name
from boundnet.files.tables.options import NaValues, ParserOptions
from boundnet.files.tables.parquet import is_parquet, read_parquet
from boundnet.files.tables.raw_table import RawTable
from boundnet.files.tables.read_schema import SCHEMA_VERSION, ReadSchema
from boundnet.files.tables.sentinels import describe_sentinels
from boundnet.files.tables.source import decompress, get_source_name, read_bytes
from boundnet.files.tables.strings import unescape_formulas
from boundnet.files.tables.subtotals import remove_subtotals
from boundnet.files.tables.table import Table
from boundnet.files.tables.workbook import is_workbook, read_workbook

_ENCODINGS = {"utf_8": "UTF-8", "utf_16": "UTF-16", "cp1252": "Windows-1252"}  # In order of preference.


def read_table(
    path: StrPath,
    *,
    sep: str | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    encoding: str | None = None,
    header: bool | int | str | None = None,
    sheet: str | int | None = None,
    na_values: NaValues = None,
) -> pd.DataFrame:
    """Read a table as it was saved: CSV, TSV, space-separated text, xlsx, xls, ods, Parquet or ARFF.

    The content decides the format. The options are needed only where a file is ambiguous, and the
    error then names the required one.

    Parameters
    ----------
    path : path
        The file, or "-" for standard input. It may be compressed with gzip, bzip2, xz, zstd or zip, and
        holds at most 2 GB and 100,000 columns.
    sep : str, optional
        The field separator: one character, "tab", or "space" for any run of spaces and tabs.
    decimal : {".", ","}, optional
        The decimal separator, which resolves ambiguous numbers such as 1,234.
    thousands : {",", ".", " ", "'", ""}, optional
        The thousands separator, which also resolves them.
    encoding : str, optional
        Any of Python's codecs. UTF-8, UTF-16 and Windows-1252 are detected without it.
    header : bool or int, optional
        The line that holds the names, counted from 1; False if there is none, and the columns are
        then "1", "2", ...; True if there is one, wherever it is.
    sheet : str or int, optional
        A workbook's sheet, by name or counted from 1.
    na_values : str, number or list of these, optional
        More values to read as missing in every column, such as -200 or "unknown".

    Returns
    -------
    pandas.DataFrame
        Columns are int64 if all their values are integers, float64 for other numbers, and
        otherwise strings, dates included. Missing values are NaN. ``frame.attrs["notes"]`` says how the
        file was read, with every row that was skipped and every value that was read as missing.

    Raises
    ------
    ValueError
        If the file is ambiguous, damaged or beyond the limits.
    OSError
        If it cannot be opened.
    """
    table = _read_file(path, ParserOptions(sep, decimal, thousands, encoding, header, sheet, na_values))
    table.frame.attrs["notes"] = table.notes
    if sentinels := table.find_sentinels():
        advice = f"If it is a missing value, add it to {format_option('na_values')}."
        table.frame.attrs["notes"] += (f"{describe_sentinels(sentinels)}. {advice}",)
    if table.sample_weight is not None:
        table.frame.attrs["sample_weight"] = tuple(table.sample_weight.tolist())
    return table.frame


def read_with_notes(path: StrPath, *, like: ReadSchema | None = None, **options: Any) -> Table:
    """Read a table as `read_table` does, and return it with its diagnostics and its read schema.

    Parameters
    ----------
    path, sep, decimal, thousands, encoding, header, sheet, na_values
        As for `read_table`.
    like : ReadSchema, optional
        The read schema of a training file. Every feature must be present, in any order, and gets its
        training name and type; a non-numeric value in a numeric feature is an error. The targets may
        be absent. Other columns are read as strings.
    keep_all_rows : bool, default=False
        Keep total rows and rows of empty cells, so that an output can have one row for each input row.
    keep_original_values : bool, default=False
        Keep the unparsed cells, for `Table.get_original_values`.
    """
    return _read_file(path, ParserOptions(training_schema=like, **options))


def _read_file(path: StrPath, options: ParserOptions) -> Table:
    source = get_source_name(path)
    parse_bytes = partial(_parse_bytes, options=options)
    try:
        table, parsed = read_fast_path(path, parse_bytes, options) or (parse_bytes(read_bytes(path)), {})
        table, parsed = remove_subtotals(table, parsed, options.keep_all_rows)
        frame, schema = convert_columns(table, parsed, options)
    except ValueError as error:
        raise ValueError(f"Cannot read {source}: {error}") from error.__cause__
    shape = f"{format_count(len(frame), 'row')} and {format_count(frame.shape[1], 'column')}"
    notes = [f"Read {shape} from {source}: {table.description}.", *table.notes, *describe_missing(table)]
    if (tokens := options.given_na_tokens) and not has_any_token(table, tokens):
        option = format_option("na_values")
        notes.append(f"No cell matches {option} {quote_values(tokens)}. Give each value separately.")
    original = table if options.keep_original_values else None
    total_lines = tuple(table.total_lines)
    result = Table(frame, tuple(notes), table.line_numbers, source, schema, table.sample_weight, total_lines)
    return replace(result, _raw_table=original, _training_schema=options.training_schema)


def _parse_bytes(data: bytes, options: ParserOptions) -> RawTable:
    """Return the data region of a file's content, with its final column names."""
    data, container = decompress(data)
    table = _split_cells(data, options)
    if container:
        table.description += f", {container}"
    if table.names is None:
        table = extract_data_region(table, options)
        if table.has_formula_escapes:
            table.names = make_unique_names(unescape_formulas(pa.array(table.names)).to_pylist(), table.notes)
    elif len(table.line_numbers) and table.columns:
        table.names = make_unique_names(table.names, table.notes)
    else:
        raise ValueError("it has no rows.")
    if (schema := options.training_schema) is not None:
        table.names = match_names(table.names or [], schema.all_names, schema.feature_names)
    return table


def _split_cells(data: bytes, options: ParserOptions) -> RawTable:
    """Detect the format of the decompressed `data`, and split it into cells."""
    schema = options.training_schema
    expected_names = set(map(normalize_name, schema.feature_names if schema and schema.has_header else ()))
    if is_workbook(data):
        return read_workbook(data, options.sheet, expected_names)
    if options.sheet is not None:
        raise ValueError(f"it is not a workbook, so it has no sheets. Omit {format_option('sheet')}.")
    if is_parquet(data):
        return read_parquet(data)
    if data.startswith(b"%PDF-"):
        raise ValueError("it is a PDF document. Save the table as CSV or xlsx.")
    text, encoding = _convert_to_utf8(data, options.encoding)
    if re.match(rb'\s*(?:\[\s*)?\{\s*"|\s*<(?:!doctype|html|\?xml|table)', text[:1000], re.IGNORECASE):
        raise ValueError("it is JSON, XML or a web page. Save the table as CSV or xlsx.")
    if not re.search(rb'[^\s,;"]', text):
        raise ValueError("it is empty.")
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    table = read_arff(text) if is_arff(text) else read_delimited(text, options, expected_names)
    table.has_formula_escapes = table.names is None and (schema is None or schema.version == SCHEMA_VERSION)
    table.description = f"{encoding} text, {table.description}"
    return table


def _convert_to_utf8(data: bytes, encoding: str | None) -> tuple[bytes, str]:
    """Return `data` as UTF-8 without a byte-order mark, and the name of its encoding."""
    option = format_option("encoding")
    if encoding is None:
        # Tables have many symbols that count as noise in prose, so the noise threshold is disabled.
        candidates = charset_normalizer.from_bytes(
            data, cp_isolation=list(_ENCODINGS), threshold=np.inf, preemptive_behaviour=False
        )
        match = min(candidates, key=lambda match: list(_ENCODINGS).index(match.encoding), default=None)
        if match is None or str(match).count("\0", 0, 1000) > min(len(data), 1000) / 4:
            raise ValueError(f"it is not UTF-8, UTF-16 or Windows-1252 text. For other text, give {option}.")
        return str(match).removeprefix("\ufeff").encode(), _ENCODINGS[match.encoding]
    try:
        return data.decode(encoding).removeprefix("\ufeff").encode(), encoding
    except UnicodeError:
        raise ValueError(f"it is not {encoding} text. Give another {option}, or none.") from None
