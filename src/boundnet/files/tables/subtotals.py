"""Remove subtotal rows. A label makes a row a candidate, which its numbers then confirm."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from boundnet._common.formatting import format_count, format_line_numbers, quote_value
from boundnet.files.tables.cells import TOTAL_WORD, CellType, infer_cell_type
from boundnet.files.tables.numbers import ParsedColumns, ParsedNumbers, parse_numbers
from boundnet.files.tables.raw_table import WHITESPACE, RawTable, match_cells, to_mask, trim_cells

_MEAN_WORD = r"(?:average|avg|mean|mittelwert|moyenne|promedio)"
_WORD = rf"(?:{TOTAL_WORD}|{_MEAN_WORD})"
_SEPARATOR = r"[-\s:,.()_\[\]*]"
_LABEL = rf"(?i:{_SEPARATOR}*{_WORD}(?:{_SEPARATOR}.{{0,60}})?|.{{1,60}}{_SEPARATOR}{_WORD}{_SEPARATOR}*)"
_MAX_LABEL_COLUMN_COUNT = 4
_MAX_NUMERIC_COLUMN_COUNT = 12
_MAX_BLOCK_START_COUNT = 1000
_MIN_ATTEMPT_COUNT = 20  # A label that mostly fails this many comparisons is an ordinary category.
_MIN_MATCH_FRACTION = 0.5
_MAX_LABELS_PER_MATCH = 4
_RELATIVE_TOLERANCE = 1e-3  # Totals are computed before the values are rounded for display.


def remove_subtotals(
    table: RawTable, parsed: ParsedColumns, keep_all_rows: bool
) -> tuple[RawTable, ParsedColumns]:
    """Return `table` and its `parsed` columns without their subtotal rows, unless `keep_all_rows`."""
    if table.declared_numeric is not None:  # A format with declared types holds records, not a report.
        return table, parsed
    rows = sorted(_find_subtotal_rows(table, parsed))
    if keep_all_rows:
        table.total_lines = sorted({*table.total_lines, *table.line_numbers[rows].tolist()})
        if table.total_lines:
            location = format_line_numbers(table.total_lines, table.line_noun)
            table.notes.append(f"Kept {format_count(len(table.total_lines), 'row')} of totals: {location}.")
    if keep_all_rows or not rows:
        return table, parsed
    # The fast path keeps the strings of only some columns, so the note quotes no numbers.
    cells = [cells[rows[0]].as_py() for index, cells in enumerate(table.columns) if index not in parsed]
    label = next((cell.strip(WHITESPACE) for cell in cells if re.fullmatch(_LABEL, cell)), None)
    example = f" ({quote_value(label)})" if label else ""
    subject = format_count(len(rows), "row")
    table.notes.append(f"Skipped {subject} of subtotals or totals: {table.format_lines(rows)}{example}.")
    is_data = np.ones(len(table.line_numbers), dtype=bool)
    is_data[rows] = False
    placeholder = pa.chunked_array([pa.nulls(len(is_data))])
    columns = [placeholder if index in parsed else cells for index, cells in enumerate(table.columns)]
    parsed = {index: replace(numbers, values=numbers.values[is_data]) for index, numbers in parsed.items()}
    return replace(table, columns=columns).select_rows(is_data), parsed


def _find_subtotal_rows(table: RawTable, parsed: ParsedColumns) -> set[int]:
    """Return the indices of the subtotal and total rows of `table`.

    `parsed` holds the columns, by index, that the fast path has already converted to numbers.
    """
    text_indices, numeric_indices = _classify_columns(table, parsed)
    if not numeric_indices:
        return set()
    labels, label_columns = _find_candidates(table, text_indices, parsed)
    if not labels:
        return set()
    columns = [parsed.get(index) or parse_numbers(table.columns[index]) for index in numeric_indices]
    values = np.column_stack([_resolve_thousands(numbers, table.sep) for numbers in columns])
    total_rows = _verify_in_both_directions(values, labels, _MIN_MATCH_FRACTION)
    if len(total_rows) < len(labels):  # Where most candidates agree, one summed column is evidence enough.
        named = {row: label for row, label in labels.items() if label}
        weak_matches = _verify_in_both_directions(values, named, 0)
        if len(weak_matches) > max(1, len(named) / 2):
            total_rows |= weak_matches
    total_rows |= _find_group_labels(table, labels, label_columns)
    return total_rows | _find_grand_totals(values, labels, total_rows)


def _classify_columns(table: RawTable, parsed: ParsedColumns) -> tuple[list[int], list[int]]:
    """Return the indices of the first columns of text and of the last columns of numbers."""
    text_indices: list[int] = []
    numeric_indices: list[int] = []
    for index, cells in enumerate(table.columns):
        types = [infer_cell_type(cell.strip(WHITESPACE)) for cell in cells[:8].to_pylist()]
        is_numeric = index in parsed or types.count(CellType.NUMBER) > types.count(CellType.TEXT)
        (numeric_indices if is_numeric else text_indices).append(index)
    return text_indices[:_MAX_LABEL_COLUMN_COUNT], numeric_indices[-_MAX_NUMERIC_COLUMN_COUNT:]


def _find_candidates(
    table: RawTable, text_indices: list[int], parsed: ParsedColumns
) -> tuple[dict[int, str], dict[int, int]]:
    """Return the label of each candidate row in row order ("" if it is blank), and each label's column."""
    labels: dict[int, str] = {}
    label_columns: dict[int, int] = {}
    leading_indices = {0, 1}.intersection(range(len(table.columns))).difference(parsed)  # "2023 Total"
    for index in sorted(leading_indices.union(text_indices)):
        cells = table.columns[index]
        row_indices = _find_label_rows(cells, include_blank=index in text_indices[:1])
        row_labels = trim_cells(cells.take(row_indices)).to_pylist() if len(row_indices) else []
        for row, label in zip(row_indices.tolist(), row_labels, strict=True):
            if not labels.get(row):
                labels[row] = label
                label_columns[row] = index
    return dict(sorted(labels.items())), label_columns


def _find_label_rows(cells: pa.ChunkedArray, include_blank: bool) -> np.ndarray:
    """Return the indices of the `cells` that start or end with a word such as "Total", or are blank."""
    is_candidate = to_mask(pc.equal(cells, "")) if include_blank else np.zeros(len(cells), bool)
    # One search through all the text of a chunk is several times faster than a match for each cell.
    if any(_contains_word(chunk) for chunk in cells.chunks):
        distinct = pc.unique(cells)
        is_candidate |= to_mask(pc.is_in(cells, distinct.filter(pa.array(match_cells(distinct, _LABEL)))))
    return np.flatnonzero(is_candidate)


def _contains_word(chunk: pa.Array) -> bool:
    joined = pc.binary_join(pa.ListArray.from_arrays([0, len(chunk)], chunk), pa.scalar("", chunk.type))
    return bool(pc.match_substring_regex(joined, f"(?i){_WORD}")[0].as_py())


def _resolve_thousands(numbers: ParsedNumbers, sep: str | None) -> np.ndarray:
    """Return the values with 1,234 as thousands, since sums of integers are where that form arises."""
    for separator in numbers.ambiguous_rows:
        if not numbers.decimal_counts[separator] and not (sep == "," and separator == "."):
            ambiguous_count = len(numbers.ambiguous_rows[separator])
            if ambiguous_count < np.count_nonzero(~np.isnan(numbers.values)):
                numbers.apply_thousands(separator)
    return numbers.values.astype(np.float64)


def _verify_in_both_directions(
    values: np.ndarray, labels: Mapping[int, str], min_fraction: float
) -> set[int]:
    """Verify the candidates against the rows above them, or below them as in a pivot table."""
    total_rows = _verify_candidates(values, labels, min_fraction)
    if len(total_rows) == len(labels):
        return total_rows
    last = len(values) - 1
    reversed_labels = {last - row: labels[row] for row in reversed(list(labels))}
    leading_totals = {last - row for row in _verify_candidates(values[::-1], reversed_labels, min_fraction)}
    return max(total_rows, leading_totals, key=len)


def _verify_candidates(values: np.ndarray, labels: Mapping[int, str], min_fraction: float) -> set[int]:
    """Return the candidates whose `values` (rows, columns) aggregate a block of the rows above them."""
    sums = np.cumsum(np.vstack([np.zeros(values.shape[1]), np.nan_to_num(values)]), axis=0)
    excluded_sum = np.zeros(values.shape[1])
    # A block starts at the top or after a total. Each entry holds the data rows before it, and their sum.
    starts = [np.append(0, excluded_sum)]
    previous_start = starts[0]
    total_rows: list[int] = []
    match_counts = Counter[str]()
    attempt_counts = Counter[str]()
    for row, label in labels.items():
        if attempt_counts[label] >= _MIN_ATTEMPT_COUNT and 2 * match_counts[label] <= attempt_counts[label]:
            continue
        attempt_counts[label] += 1
        end = np.append(row - len(total_rows), sums[row] - excluded_sum)
        is_aggregate = partial(_is_aggregate, values[row], label, min_fraction)
        depth = _find_block_start(is_aggregate, end, starts)
        # An earlier candidate that failed the comparison may still be the total of the block before.
        if depth is None and label and is_aggregate((end - previous_start)[None])[0]:
            depth = len(starts) - 1
        if depth is None:
            previous_start = end + np.append(1, np.nan_to_num(values[row]))
            continue
        total_rows.append(row)
        match_counts[label] += 1
        excluded_sum += np.nan_to_num(values[row])
        starts[depth + 1 :] = [end]
        previous_start = end
    # Among many labels such as "Total Wine" and "Total Gas", a few match by coincidence.
    matched_labels = [label for label, match_count in match_counts.items() if match_count]
    if len(matched_labels) * _MAX_LABELS_PER_MATCH < len(attempt_counts):
        return set()
    return {row for row in total_rows if 2 * match_counts[labels[row]] > attempt_counts[labels[row]]}


def _find_block_start(
    is_aggregate: Callable[[np.ndarray], np.ndarray], end: np.ndarray, starts: list[np.ndarray]
) -> int | None:
    """Return the index in `starts` of the shortest block up to `end` that passes `is_aggregate`, or None."""
    first_depth = max(1, len(starts) - _MAX_BLOCK_START_COUNT)
    for depths in ([len(starts) - 1], [0, *range(first_depth, len(starts) - 1)]):
        is_match = is_aggregate(end - np.array([starts[depth] for depth in depths]))
        if is_match.any():
            return depths[np.flatnonzero(is_match)[-1]]
    return None


def _is_aggregate(row: np.ndarray, label: str, min_fraction: float, blocks: np.ndarray) -> np.ndarray:
    """Return for each of `blocks` (its row count, then its column sums) whether `row` is its sum or mean.

    At least `min_fraction` of the nonzero values of a row that is labeled as a total must match.
    """
    is_given = np.abs(row) > 0
    given = row[is_given]
    row_counts = blocks[:, 0]
    sums = blocks[:, 1:][:, is_given]
    tolerance = np.abs(given) * (_RELATIVE_TOLERANCE if label else 1e-9)
    is_sum = np.abs(sums - given) <= tolerance
    is_mean = np.abs(sums / np.maximum(row_counts, 1)[:, None] - given) <= 5 * tolerance
    if not label:
        min_row_count = 2 if len(given) > 1 else 3
        return is_sum.any(axis=1) & (is_sum | is_mean).all(axis=1) & (row_counts >= min_row_count)
    if re.search(_MEAN_WORD, label, re.IGNORECASE):
        return is_mean.any(axis=1) & is_mean.all(axis=1) & (row_counts > 1)
    # Ratios and rates are recomputed in a total row, so some columns match neither.
    is_total = is_sum.any(axis=1) & ((is_sum | is_mean).sum(axis=1) >= min_fraction * len(given))
    return is_total & ((row_counts > 1) | ((row_counts == 1) & is_sum.all(axis=1)))


def _find_group_labels(
    table: RawTable, labels: Mapping[int, str], label_columns: Mapping[int, int]
) -> set[int]:
    """Return the rows such as "North Total" that close a run of "North".

    These are subtotals even where their numbers are rounded, stale, or other statistics than sums.
    """
    label_counts = Counter(labels.values())
    total_rows = set()
    has_long_run = False
    for row, label in labels.items():
        if label and row and label_counts[label] == 1:
            column = table.columns[label_columns[row]]
            group, *cells = (cell.strip(WHITESPACE) for cell in column[row - 1 : row + 2].to_pylist())
            suffix = label.replace(group, "", 1)
            is_total = re.fullmatch(rf"(?i){_SEPARATOR}*{_WORD}(?: for| of)?{_SEPARATOR}*", suffix)
            if group and group in label and is_total and group not in cells[1:]:
                total_rows.add(row)
                has_long_run |= row > 1 and column[row - 2].as_py().strip(WHITESPACE) == group
    return total_rows if has_long_run or len(total_rows) > 1 else set()


def _find_grand_totals(values: np.ndarray, labels: Mapping[int, str], subtotals: set[int]) -> set[int]:
    """Return the last row if it is labeled as a total and is on the scale of one, though the sums differ."""
    last = len(values) - 1
    if last in subtotals or not re.fullmatch(f"(?i){TOTAL_WORD}[ :]*", labels.get(last, "")):
        return set()
    if sum(label == labels[last] for label in labels.values()) > 1:
        return set()
    data = np.abs(np.nan_to_num(np.delete(values, [*subtotals, last], axis=0)))
    total = np.abs(values[last])
    is_large = (total > 1.5 * data.max(axis=0, initial=0)) & (total > 0.8 * data.sum(axis=0))
    return {last} if len(data) > 2 and is_large.any() else set()
