"""Split delimited text into cells: Arrow parses the regular lines, and Python's csv module the rest."""

import csv
import io
import re
from collections.abc import Iterator
from functools import partial
from itertools import batched, islice, zip_longest

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from boundnet._common.formatting import format_option, quote_value
from boundnet.files.tables import separators
from boundnet.files.tables.cells import COMMENT, CellType, infer_cell_type
from boundnet.files.tables.options import ParserOptions
from boundnet.files.tables.raw_table import RawTable, check_shape
from boundnet.files.tables.separators import find_modal_length

# Titles and footnotes are irregular, so Arrow never parses the first and last lines of a file.
_HEAD_ROW_COUNT = 200
_TAIL_LINE_COUNT = 30
_BATCH_ROW_COUNT = 2000

type _NumberedRow = tuple[int, list[str]]  # The line number and the cells.


def read_delimited(text: bytes, options: ParserOptions, expected_names: set[str]) -> RawTable:
    """Read UTF-8 `text` with Unix line endings. `expected_names` are normalized column names, if any."""
    sep = options.sep
    if sep_line := re.match(rb'"?sep=([^"\n])"?[,;\t]*\n', text, re.IGNORECASE):
        sep = sep or sep_line[1].decode()
    if sep is not None and not sep.isascii():
        text = text.replace(sep.encode(), b"\t")
        sep = "\t"
    if had_padding := separators.has_comma_padding(text, sep, expected_names):
        text = separators.remove_comma_padding(text)
    sep = sep or separators.infer_separator(text, expected_names)
    text, delimiter = separators.normalize_whitespace(text, sep)
    stream = io.BytesIO(text)
    if sep_line:
        stream.readline()
    iterate_rows = partial(_iterate_rows, stream, sep, delimiter, options.keep_original_values)
    rows = iterate_rows(2 if sep_line else 1)
    head = list(islice(rows, _HEAD_ROW_COUNT))
    width = find_modal_length([len(cells) for _, cells in head if cells and not COMMENT.match(cells[0])])
    parts = [_build_table(_merge_comment_cells(head, width, delimiter, is_preamble=True))]
    end = len(text)
    for _ in range(_TAIL_LINE_COUNT):
        end = text.rfind(b"\n", 0, end - 1) + 1 if end else 0
    if (body := _read_regular_lines(text, stream.tell(), end, delimiter, width)) is not None:
        parts.append(body)
        stream.seek(end)
        rows = iterate_rows(int(body.line_numbers[-1]) + 1)
    row_count = sum(len(part.line_numbers) for part in parts)
    max_width = width
    for batch in batched(rows, _BATCH_ROW_COUNT, strict=False):
        row_count += len(batch)
        max_width = max(max_width, *(len(cells) for _, cells in batch))
        check_shape(row_count, max_width)
        parts.append(_build_table(_merge_comment_cells(list(batch), width, delimiter, is_preamble=False)))
    table = _concatenate_tables(parts)
    table.sep = sep
    table.had_padding = had_padding
    if had_padding:
        table.notes.append("Ignored the commas that pad the ends of the lines.")
    table.description = separators.DESCRIPTIONS.get(sep, f"separated by {quote_value(sep)}")
    return table


def _iterate_rows(
    stream: io.BytesIO, sep: str, delimiter: str, keep_spaces: bool, line_number: int
) -> Iterator[_NumberedRow]:
    """Yield the rows of `stream`, which starts at `line_number`, without reading past the last one yielded.

    `delimiter` is the character that stands for `sep`. If `keep_spaces`, unquoted cells keep leading spaces.
    """
    row_lines: list[str] = []
    is_whitespace = sep in separators.WHITESPACE_SEPARATORS

    def iterate_lines() -> Iterator[str]:
        for line in stream:
            row_lines.append(line.decode().removesuffix("\n") + "\n")
            yield row_lines[-1]

    try:
        for cells in csv.reader(iterate_lines(), delimiter=delimiter, skipinitialspace=True):
            if len(row_lines) > 1 or (cells and cells[-1].endswith("\n")):
                # Strict parsing distinguishes a quoted line break from an unclosed quote.
                list(csv.reader(row_lines, delimiter=delimiter, skipinitialspace=True, strict=True))
            if is_whitespace and cells and not cells[-1] and not row_lines[-1].rstrip().endswith('"'):
                cells.pop()
            if keep_spaces and not is_whitespace and cells and not COMMENT.match(cells[0]):
                cells = _restore_leading_spaces(cells, "".join(row_lines), delimiter)
            yield line_number, cells
            line_number += len(row_lines)
            row_lines.clear()
    except csv.Error:
        raise ValueError(
            f"line {line_number} opens a quote that is not closed, or has a cell of over "
            f"{csv.field_size_limit():,} characters. Correct that line, or give {format_option('sep')}."
        ) from None


def _restore_leading_spaces(cells: list[str], row_text: str, delimiter: str) -> list[str]:
    """Undo `skipinitialspace` for the unquoted `cells`. It is needed to recognize a quote after a space."""
    escaped = re.escape(delimiter)
    paddings = re.findall(rf'{escaped}(?: *+"(?:[^"]++|"")*+|( *))[^{escaped}]*', delimiter + row_text)
    return [padding + cell for padding, cell in zip(paddings, cells, strict=True)]


def _merge_comment_cells(
    rows: list[_NumberedRow], width: int, delimiter: str, is_preamble: bool
) -> list[_NumberedRow]:
    """Make each comment one cell. If `is_preamble`, uncomment a header of `width` cells above the data."""
    for index, (line_number, cells) in enumerate(rows):
        if not cells or not (prefix := COMMENT.match(cells[0])):
            is_preamble = is_preamble and not cells
            continue
        first_name = cells[0][prefix.end() :]
        names = [first_name, *cells[1:]] if first_name else cells[1:]
        next_cells = rows[index + 1][1] if is_preamble and index + 1 < len(rows) else []
        has_number = CellType.NUMBER in map(infer_cell_type, next_cells)
        is_header = has_number and not COMMENT.match(next_cells[0]) and len(names) == width > 1
        # "# of rooms" is a column name, and not a comment prefix before one.
        if is_header and cells[0].startswith("#") and not first_name.startswith("of "):
            rows[index] = (line_number, names)
        elif len(cells) != width or delimiter == " ":
            rows[index] = (line_number, [delimiter.join(cells)])
    return rows


def _build_table(numbered_rows: list[_NumberedRow]) -> RawTable:
    rows = [cells for _, cells in numbered_rows]
    lengths = np.array(list(map(len, rows)), dtype=np.int32)
    check_shape(len(rows), int(lengths.max(initial=0)))
    columns = [pa.chunked_array([column], pa.string()) for column in zip_longest(*rows, fillvalue="")]
    return RawTable(columns, np.array([number for number, _ in numbered_rows], np.int64), row_lengths=lengths)


def _read_regular_lines(text: bytes, start: int, end: int, delimiter: str, width: int) -> RawTable | None:
    """Parse `text[start:end]` with Arrow; None unless each line is one row and the csv module would agree."""
    if start >= end or not width:
        return None
    if has_quotes := text.find(b'"', start, end) >= 0:
        last_line = text[text.rfind(b"\n", 0, end - 1) + 1 : end]
        space_then_quote = re.compile(rb' "(?<=[\n %s] ")' % re.escape(delimiter.encode()))
        if last_line.count(b'"') % 2 or space_then_quote.search(text, start, end):
            return None
    irregularities = (b"  ", b"\n ", b" \n", b"\n#") if delimiter == " " else ()
    if any(text.find(substring, start - 1, end) >= 0 for substring in irregularities):
        return None
    names = [str(index) for index in range(width)]
    quote_char = '"' if has_quotes else False
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(pa.py_buffer(text)[start:end]),
            arrow_csv.ReadOptions(column_names=names, block_size=max(1 << 20, 4000 * width)),
            arrow_csv.ParseOptions(delimiter=delimiter, quote_char=quote_char, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    if has_quotes and len(table) != text.count(b"\n", start, end):
        return None
    first_line = text.count(b"\n", 0, start) + 1
    lengths = np.full(len(table), width, np.int32)
    if text.find(b"\n\n", start - 1, end) >= 0:  # Arrow reads a blank line as a row of empty cells.
        newlines = np.flatnonzero(np.frombuffer(text, np.uint8)[start - 1 : end] == ord("\n"))
        lengths[np.diff(newlines) == 1] = 0
    return RawTable(table.columns, np.arange(first_line, first_line + len(table)), row_lengths=lengths)


def _concatenate_tables(parts: list[RawTable]) -> RawTable:
    """Stack the rows of `parts`, and pad the narrower ones with empty cells."""
    line_numbers = np.concatenate([part.line_numbers for part in parts])
    column_chunks: list[list[pa.Array]] = [[] for _ in range(max(len(part.columns) for part in parts))]
    check_shape(len(line_numbers), len(column_chunks))
    for part in parts:
        padding = [pa.repeat("", len(part.line_numbers))] if len(part.columns) < len(column_chunks) else []
        for chunks, column in zip_longest(column_chunks, part.columns):
            chunks.extend(padding if column is None else column.chunks)
    lengths = np.concatenate([part.row_lengths for part in parts if part.row_lengths is not None])
    columns = [pa.chunked_array(chunks, pa.string()) for chunks in column_chunks]
    return RawTable(columns, line_numbers, row_lengths=lengths)
