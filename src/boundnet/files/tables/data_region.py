"""Extract the data region of a file, name its columns, and note every row that is skipped."""

from collections import Counter
from dataclasses import replace
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from boundnet._common.formatting import format_count, format_line_numbers, format_option, quote_value
from boundnet.files.tables import row_types
from boundnet.files.tables.cells import COMMENT, CellType
from boundnet.files.tables.names import make_unique_names, normalize_name
from boundnet.files.tables.numbers import parse_numbers
from boundnet.files.tables.options import ParserOptions
from boundnet.files.tables.raw_table import WHITESPACE, RawTable, match_cells, to_mask, trim_cells
from boundnet.files.tables.read_schema import ReadSchema
from boundnet.files.tables.row_types import ColumnProfile, TypedRow
from boundnet.files.tables.separators import WHITESPACE_SEPARATORS

_HEAD_ROW_COUNT = 200
_HEAD_CELL_COUNT = 40_000
_TAIL_ROW_COUNT = 30


def extract_data_region(table: RawTable, options: ParserOptions) -> RawTable:
    """Return the data rows and columns of `table`, with their names."""
    empty_rows = _find_blank_rows(table, 0, np.arange(len(table.line_numbers)))
    is_data = np.ones(len(table.line_numbers), dtype=bool)
    is_data[empty_rows] = False
    if not len(filled_rows := np.flatnonzero(is_data)):
        raise ValueError("it is empty.")
    start = _find_search_start(table, filled_rows, options.header)
    head_row_count = int(np.clip(_HEAD_CELL_COUNT // len(table.columns), 20, _HEAD_ROW_COUNT))
    head = row_types.infer_row_types(table.get_rows(start, start + head_row_count), start)
    profile = ColumnProfile(head)
    header = _select_header(head, profile, options)

    def skip_rows(row_indices: list[int] | np.ndarray, reason: str) -> None:
        if len(row_indices):
            is_data[row_indices] = False
            cells = table.get_rows(row_indices[0], row_indices[0] + 1)[0]
            example = quote_value(" ".join(filter(None, cells)))
            subject = format_count(len(row_indices), "row")
            table.notes.append(f"Skipped {subject} {reason}: {table.format_lines(row_indices)} ({example}).")

    top = (header or row_types.find_first_data_row(head, profile)).index
    if header is None and options.keep_all_rows:
        top = next((row.index for row in head if row.index < top and profile.count_matches(row)), top)
    skip_rows(filled_rows[filled_rows < top], "above the table")
    if header is not None:
        is_data[top] = False
        skip_rows([row.index for row in row_types.find_subheaders(head, header, profile)], "under the header")
        skip_rows(_find_repeated_headers(table, is_data, header), "where the header is repeated")
    skip_rows(_find_comment_rows(table, is_data), "of comment")
    footer = _find_footer_rows(table, np.flatnonzero(is_data), profile, options.training_schema is not None)
    if options.keep_all_rows:
        footer = _keep_total_rows(table, footer, profile)
    skip_rows([row.index for row in footer], "of totals or notes under the table")
    if options.keep_all_rows:
        candidates = empty_rows[empty_rows >= (top if header or top > filled_rows[0] else 0)]
        is_data[_find_empty_data_rows(table, candidates, is_data, header, bool(footer))] = True
    add_empty_rows_note(table, table.line_numbers[empty_rows[~is_data[empty_rows]]])
    if not is_data.any():
        option = format_option("header", "no")
        raise ValueError(f"it has a header but no rows. If its one row is data, give {option}.")
    return _name_columns(table, is_data, header, options.training_schema)


def add_empty_rows_note(table: RawTable, line_numbers: np.ndarray) -> None:
    """Note the `line_numbers` of the empty rows that were skipped, if there are any."""
    if len(line_numbers):
        location = format_line_numbers(line_numbers, table.line_noun)
        table.notes.append(f"Skipped {format_count(len(line_numbers), 'empty row')}: {location}.")


def _find_search_start(table: RawTable, filled_rows: np.ndarray, header: bool | int | str | None) -> int:
    """Return the index of the first of `filled_rows`, or of the one whose line number is `header`."""
    if not isinstance(header, bool | None):
        filled_rows = filled_rows[table.line_numbers[filled_rows] == header]
    if not len(filled_rows):
        raise ValueError(f"{format_option('header', header)} is an empty {table.line_noun} or past the end.")
    return int(filled_rows[0])


def _select_header(head: list[TypedRow], profile: ColumnProfile, options: ParserOptions) -> TypedRow | None:
    """Return the header among the rows `head`, according to the options and the training schema."""
    schema = options.training_schema
    if options.header is not None and options.header is not True:
        return head[0] if options.header else None
    if schema is None:
        return row_types.find_header(head, profile, bool(options.header), set())
    if schema.has_header or options.header:
        return row_types.find_header(head, profile, True, set(map(normalize_name, schema.all_names)))
    # The training file had no header, so only strong evidence makes a row of this file one.
    cells = set(head[0].cells)
    has_training_names = set(schema.feature_names) <= cells <= set(schema.all_names)
    if has_training_names and len(cells) == head[0].filled_count > 4:
        return head[0]
    header = row_types.find_header(head, profile, False, set())
    numeric_count = sum(column.numeric for column in schema.features)
    return header if header and header.is_all_text and numeric_count > 1 else None


def _filter_equal_rows(cells: pa.ChunkedArray, row_indices: np.ndarray, value: str) -> np.ndarray:
    """Return those of the sorted `row_indices` where the trimmed cell equals `value`."""
    if not len(row_indices):
        return row_indices
    selected = cells if len(row_indices) == len(cells) else cells.take(row_indices)
    return row_indices[to_mask(pc.equal(trim_cells(selected), value))]


def _find_blank_rows(table: RawTable, first_column: int, row_indices: np.ndarray) -> np.ndarray:
    """Return those of the sorted `row_indices` whose cells are all blank from index `first_column` on."""
    for cells in table.columns[first_column:]:
        row_indices = _filter_equal_rows(cells, row_indices, "")
    return row_indices


def _is_blank_column(cells: pa.ChunkedArray) -> bool:
    return not cells[0].as_py().strip(WHITESPACE) and bool(to_mask(pc.equal(trim_cells(cells), "")).all())


def _find_repeated_headers(table: RawTable, is_data: np.ndarray, header: TypedRow) -> np.ndarray:
    """Return the indices of the rows that repeat `header` in concatenated files, and of their titles."""
    cells = table.columns[header.cells.index(header.first_value)]
    rows = np.flatnonzero(to_mask(pc.equal(trim_cells(cells), header.first_value)) & is_data)
    if CellType.TEXT not in header.types:
        return rows[:0]
    for cells, name in zip(table.columns, header.cells, strict=True):
        rows = _filter_equal_rows(cells, rows, name)
    titles = _find_blank_rows(table, 1, rows[is_data[rows - 1]] - 1) if header.filled_count > 2 else rows[:0]
    return np.union1d(rows, titles)


def _find_comment_rows(table: RawTable, is_data: np.ndarray) -> np.ndarray:
    if table.row_lengths is None or len(table.columns) == 1:
        return np.empty(0, dtype=int)
    rows = np.flatnonzero((table.row_lengths == 1) & is_data)
    return rows[match_cells(table.columns[0].take(rows), f"(?s){COMMENT.pattern}.*")] if len(rows) else rows


def _find_footer_rows(
    table: RawTable, data_rows: np.ndarray, profile: ColumnProfile, is_strict: bool
) -> list[TypedRow]:
    """Return the totals and footnotes at the end of `data_rows`. `is_strict` is as in `find_footer`."""
    if not len(rows := data_rows[1:][-_TAIL_ROW_COUNT:]):
        return []
    start = max(rows[0] - 1, rows[-1] - 2 * _TAIL_ROW_COUNT)
    typed_rows = row_types.infer_row_types(table.get_rows(start, rows[-1] + 1), start)
    tail = [row for row in typed_rows if row.index in rows]
    counts = Counter({row.index: row.first_value for row in profile.sample + tail}.values())
    footer = row_types.find_footer(tail, profile, {cell for cell in counts if counts[cell] > 1}, is_strict)
    for last in tail[: len(tail) - len(footer)][-1:]:
        is_candidate = last.follows_empty_row or last.filled_count < profile.filled_count
        if is_candidate and _is_unlabeled_total(table, data_rows[data_rows <= last.index], last):
            footer.insert(0, last)
    return footer


def _keep_total_rows(table: RawTable, footer: list[TypedRow], profile: ColumnProfile) -> list[TypedRow]:
    """Record the total rows of `footer` as kept, and return its footnotes."""
    footnotes = []
    is_adjacent = True
    for row in footer:
        is_adjacent = is_adjacent and not row.follows_empty_row
        has_all_cells = table.row_lengths is None or table.row_lengths[row.index] > 1
        is_text_value = profile.types[row.cells.index(row.first_value)] is CellType.TEXT
        if row.has_total_label or (
            profile.count_matches(row) and (is_adjacent or CellType.TEXT not in row.types)
        ):
            table.total_lines.append(int(table.line_numbers[row.index]))
        elif not (is_adjacent and has_all_cells and is_text_value):
            footnotes.append(row)
    return footnotes


def _find_empty_data_rows(
    table: RawTable, empty_rows: np.ndarray, is_data: np.ndarray, header: TypedRow | None, has_footnotes: bool
) -> np.ndarray:
    """Return those of the indices `empty_rows` that are rows of empty cells, and not spacing or padding."""
    is_inside = empty_rows < np.flatnonzero(is_data).max(initial=-1)
    if (lengths := table.row_lengths) is None:
        return empty_rows[is_inside]
    if len(table.columns) == 1:  # An empty cell is a blank line, or "".
        return empty_rows[is_inside | (lengths[empty_rows] == 1)]
    # A spreadsheet saves its whole used range, which may extend both right of the table and below it.
    is_padded = header is not None and not header.cells[lengths[header.index] - 1]
    return empty_rows[(lengths[empty_rows] > 1) & (is_inside | (not is_padded and not has_footnotes))]


def _is_unlabeled_total(table: RawTable, row_indices: np.ndarray, row: TypedRow) -> bool:
    """Return whether `row`, the last of `row_indices`, holds only the column sums of the others."""
    if set(row.types) - {CellType.EMPTY} != {CellType.NUMBER}:
        return False
    for cells in compress(table.columns, row.cells):
        values = parse_numbers(cells.take(row_indices)).values
        terms = np.nan_to_num(values[:-1])
        if np.count_nonzero(terms) < 3 or not np.isclose(terms.sum(), values[-1], rtol=1e-4, atol=0):
            return False
    return True


def _name_columns(
    table: RawTable, is_data: np.ndarray, header: TypedRow | None, schema: ReadSchema | None
) -> RawTable:
    """Return the rows of `table` where `is_data`, with columns named by `header` or else by position."""
    data = table.select_rows(is_data)
    if header is None:
        option = format_option("header")
        data.notes.append(f'Found no header, so the columns are "1", "2", ... ({option} overrides this).')
        _check_row_lengths(data, [], 0)
        return replace(_name_by_position(data, schema), has_header=False)
    data.notes.append(f"The header is {table.format_lines([header.index])}.")
    width = 0 if table.row_lengths is None else table.row_lengths[header.index]
    cells = _check_row_lengths(data, header.cells, width)
    indices = [index for index, cell in enumerate(cells) if cell or not _is_blank_column(data.columns[index])]
    _add_empty_columns_note(data, len(indices))
    names = make_unique_names([cells[index] for index in indices], data.notes)
    data = data.select_columns(indices, names)
    if schema and not schema.has_header and not set(schema.all_names).issuperset(names):
        return _name_by_position(data, schema)
    return data


def _check_row_lengths(table: RawTable, header_cells: list[str], width: int) -> list[str]:
    """Raise ValueError for a row whose cells cannot be assigned to columns. Return `header_cells` aligned.

    `width` is the cell count of the header's line. Without a header, `header_cells` is empty.
    """
    if table.row_lengths is None:
        return header_cells
    lengths = np.maximum(table.row_lengths, 1)  # A blank line of a one-column file is one empty cell.
    modal_length = int(np.bincount(lengths).argmax())
    is_whitespace = table.sep in WHITESPACE_SEPARATORS
    if not header_cells:
        are_long_rows_rare = 10 * np.sum(lengths > modal_length) < len(lengths)
        width = modal_length if is_whitespace or are_long_rows_rare else int(lengths.max())
    elif lengths.min() == width + 1 and header_cells[width - 1] and _has_row_names(table, width):
        header_cells = ["", *header_cells[:-1]]
        width += 1
    long_rows = np.flatnonzero(lengths > width)
    long_rows = np.setdiff1d(long_rows, _find_blank_rows(table, width, long_rows))
    named_count = max((index + 1 for index, cell in enumerate(header_cells) if cell), default=modal_length)
    short_rows = np.flatnonzero(lengths < named_count)
    # With a whitespace separator, the position of the cell that a short row lacks is unknown.
    for row in [*long_rows[:1], *(short_rows[:1] if is_whitespace else [])]:
        raise ValueError(
            f"{table.format_lines([row])} has {format_count(lengths[row], 'cell')} where {width} are "
            "expected. Quote cells that contain the separator and write NA in empty ones, or give "
            f"{format_option('sep')} or {format_option('header')}."
        )
    if len(short_rows):
        table.notes.append(f"Too few cells on {table.format_lines(short_rows)}: the last are missing.")
    return header_cells


def _has_row_names(table: RawTable, width: int) -> bool:
    """Recognize R's row names, which have no header cell. With commas, an unquoted 1,5 is likelier."""
    is_unique = pc.count_distinct(table.columns[0]).as_py() == len(table.line_numbers)
    return is_unique and table.sep != "," and not _is_blank_column(table.columns[width])


def _add_empty_columns_note(table: RawTable, kept_count: int) -> None:
    width = len(table.columns) if table.row_lengths is None else int(table.row_lengths.max())
    if width > kept_count:
        table.notes.append(f"Skipped {format_count(width - kept_count, 'empty column')}.")


def _name_by_position(table: RawTable, schema: ReadSchema | None) -> RawTable:
    """Name the columns "1", "2", ..., or by their positions in the training `schema`."""
    width = len(table.columns[: None if table.row_lengths is None else table.row_lengths.max()])
    filled = [index for index in range(width) if not _is_blank_column(table.columns[index])]
    if schema is None:
        _add_empty_columns_note(table, len(filled))
        return table.select_columns(filled, [str(position + 1) for position in range(len(filled))])
    names = schema.all_names
    non_target_names = [name for name in names if all(name != target.name for target in schema.targets)]
    # An empty column may be a feature whose values are all missing, so it is dropped only if necessary.
    selections = [list(range(width)), list(range(filled[-1] + 1)), filled]
    for indices in reversed(selections) if schema.had_empty_columns else selections:
        for expected_names in (names, non_target_names):
            if len(indices) == len(expected_names):
                return table.select_columns(indices, expected_names)
    if width == len(schema.features) < len(non_target_names) - 1:
        return table.select_columns(range(width), schema.feature_names)
    raise ValueError(
        f"it has {format_count(width, 'column')} to be matched by position, but the training file had "
        f"{len(names)}. Give the same columns in the same order, with or without the target."
    )
