"""Infer the field separator of a text file."""

import csv
import io
import re
from collections import Counter
from contextlib import suppress
from itertools import islice

from boundnet.files.tables.cells import COMMENT, CellType, infer_cell_type
from boundnet.files.tables.names import normalize_name

_ALIGNED = "gaps"  # Runs of tabs or of several spaces, so that a cell may contain single spaces.
_ONE_COLUMN = "\x1f"
WHITESPACE_SEPARATORS = (" ", _ALIGNED)
# In order of preference. Commas and spaces rank low because they also occur inside cells.
DESCRIPTIONS = {
    "\t": "separated by tabs",
    ";": "separated by semicolons",
    "|": "separated by bars",
    ",": "separated by commas",
    " ": "separated by spaces",
    _ALIGNED: "separated by runs of tabs or spaces",
    _ONE_COLUMN: "in one column",
}
_UNSPLIT_CELL = re.compile(r'[\t;|,]|^[^"]*"[^"]*$|" "|^[-+.\d]+ +[-+.\d]+$|\S  +\S')
_QUOTED_LINE = re.compile(rb'(?m)^"((?:[^"\n;]|"")*+;(?:[^"\n]|"")*+)"$')
_SAMPLE_ROW_COUNT = 300
_MIN_PADDED_FRACTION = 0.2  # Fewer lines may end in a comma because their text does.
_PADDED_SEPARATORS = (";", "\t", "|")


def normalize_whitespace(text: bytes, sep: str) -> tuple[bytes, str]:
    """Return `text` with a whitespace separator `sep` rewritten as one character, and the delimiter."""
    if sep == _ALIGNED:
        return re.sub(rb"[ \t]{2,}", b"\t", re.sub(rb"(?m)^[ \t]+", b"", text)), "\t"
    return (text.replace(b"\t", b" ") if sep == " " else text), sep


def remove_comma_padding(text: bytes) -> bytes:
    """Remove the commas at the end of each line, and the quotes that a line gained along with them."""
    text = re.sub(rb"(?m)(?<!,),++$", b"", text)
    return _QUOTED_LINE.sub(lambda line: line[1].replace(b'""', b'"'), text)


def has_comma_padding(text: bytes, sep: str | None, expected_names: set[str]) -> bool:
    """Return whether a file with another separator was opened as comma-separated, and saved again.

    The spreadsheet then pads each line with commas up to the largest number of commas in any line.
    `sep` is the user's option, and `expected_names` are as for `infer_separator`.
    """
    lines = [line.rstrip(b"\n") for line in islice(io.BytesIO(text), _SAMPLE_ROW_COUNT) if line.strip()]
    padded_count = sum(line.endswith(b",") for line in lines)
    if not padded_count or sep not in (None, *_PADDED_SEPARATORS):
        return False
    has_equal_counts = len({line.count(b",") for line in lines}) == 1
    if not has_equal_counts and padded_count < _MIN_PADDED_FRACTION * len(lines):
        return False
    sample = remove_comma_padding(b"\n".join(lines) + b"\n")
    if not re.search(rb'[^\s,;"]', sample):
        return False
    sep = sep or infer_separator(sample, expected_names)
    # Under a header such as "id,tags,", commas separate. Under a title with a comma, the header has none.
    first_lines = sample.splitlines()[:3]
    has_header = sep.encode() in first_lines[0] or any(b"," not in line for line in first_lines if line)
    return sep in _PADDED_SEPARATORS and has_header


def infer_separator(text: bytes, expected_names: set[str]) -> str:
    """Return the separator that maximizes consistent row lengths and minimizes unsplit cells.

    `expected_names` are the normalized column names that the file should have, if any.
    """
    text = text.lstrip(b"\n")
    head = list(islice(io.BytesIO(text), _SAMPLE_ROW_COUNT))
    sample = b"".join(head[: max(30, _SAMPLE_ROW_COUNT * 100_000 // sum(map(len, head)))])
    candidates = [sep for sep in DESCRIPTIONS if sep in (" ", _ALIGNED, _ONE_COLUMN) or ord(sep) in sample]
    row_stop = -1 if len(sample) < len(text) else None  # The sample may end inside quotes.
    rows = {sep: _split_sample(sample, sep)[:row_stop] for sep in candidates}
    lines = [row[0] for row in rows[_ONE_COLUMN]]
    if _is_one_column(lines) or (len(expected_names) == 1 and _score_names([lines[:50]], expected_names)):
        return _ONE_COLUMN
    if len({len(row) for row in rows.get("\t", [])} - {1}) == 1:
        del rows[_ALIGNED]  # Single tabs give equal lengths, so consecutive tabs enclose an empty cell.
    return max(rows, key=lambda sep: _score_names(rows[sep], expected_names) + _score_rows(rows[sep], sep))


def find_modal_length(lengths: list[int]) -> int:
    """Return the row length that accounts for the most cells, preferring one that occurs more than once."""
    counts = Counter(lengths)
    return max(counts, key=lambda length: (min(counts[length], 2), length * counts[length]), default=0)


def _split_sample(sample: bytes, sep: str) -> list[list[str]]:
    """Return the trimmed cells of `sample` under the separator `sep`, without empty rows and comments."""
    text, delimiter = normalize_whitespace(sample, sep)
    rows = []
    with suppress(csv.Error):  # Under a wrong separator, a line may be one cell that exceeds the size limit.
        for row in csv.reader(io.StringIO(text.decode()), delimiter=delimiter, skipinitialspace=True):
            cells = [cell.strip() for cell in row]
            if any(cells) and not (COMMENT.match(cells[0]) and cells[0] != "#" and len(cells) == 1):
                rows.append(list(filter(None, cells)) if sep in WHITESPACE_SEPARATORS else cells)
    return [row for row in rows if sep != " " or not COMMENT.match(row[0])]


def _is_one_column(lines: list[str]) -> bool:
    """Distinguish one name above numbers such as 1,5 from a title above two columns."""
    if len(lines) < 2 or re.search(r"[\t;|,]", lines[0]) or infer_cell_type(lines[0]) is not CellType.TEXT:
        return False
    return not any(infer_cell_type(line) is CellType.TEXT or re.search(r"\d \w", line) for line in lines[1:])


def _score_names(rows: list[list[str]], expected_names: set[str]) -> float:
    """Return twice the largest fraction of `expected_names` that one of the first `rows` contains."""
    if not expected_names:
        return 0.0
    counts = [len(expected_names.intersection(map(normalize_name, row))) for row in rows[:50]]
    return 2 * max(counts, default=0) / len(expected_names)


def _score_rows(rows: list[list[str]], sep: str) -> float:
    """Return a score from 0 to about 1 for the consistency of the `rows` that `sep` produces."""
    if sep == _ONE_COLUMN:
        return 0.3
    if not (width := find_modal_length([len(row) for row in rows if len(row) > 1])):
        return 0.0
    regular = [row for row in rows if len(row) == width]
    # Programs that omit trailing empty cells produce ragged rows. Spaces inside strings do too.
    ragged_count = 0 if sep in WHITESPACE_SEPARATORS else sum(1 < len(row) != width for row in rows)
    # Lines without a tab or a semicolon are titles; lines without a comma may be names above 1,5.
    title_count = sum(len(row) == 1 for row in rows[:3]) if sep in ("\t", ";") and len(regular) > 2 else 0
    score = (len(regular) + ragged_count / 2) / (len(rows) - title_count)
    cells = [cell for row in regular[-min(300 // width + 2, len(rows) // 2 + 1) :] for cell in row[:300]]
    cell_types = {cell: infer_cell_type(cell) for cell in cells}
    strings = [cell.replace(sep, "") for cell in cells if cell_types[cell] is CellType.TEXT]
    unsplit = list(filter(_UNSPLIT_CELL.search, strings))
    if sep == " " and (
        CellType.NUMBER not in cell_types.values() or any(cell.endswith(",") for cell in cells)
    ):
        score *= 0.6 if score > 0.9 else 0.3
    return score * (1 - 0.8 * len(unsplit) / len(cells))
