"""Parse a column of cells as numbers, in any common notation.

Most numbers determine their own decimal separator: 1,5 and 1,234.5 and 1.234.567 have one interpretation
each. Only the forms 1,234 and 1.234 have two. They are marked as ambiguous here, and `columns.py` resolves
them from the rest of the file. All digits go through one correctly rounded conversion.
"""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from boundnet.files.tables import notations
from boundnet.files.tables.cells import CURRENCY, UNIT
from boundnet.files.tables.raw_table import has_pattern, is_string_column, match_cells, to_mask, trim_cells
from boundnet.preprocessing.missing_values import NUMERIC_NA_VALUES

_EXPONENT = r"(?:[eE][-+]?\d+)?"
_AMBIGUOUS = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
_ACCOUNTING_NEGATIVE = r"^\(([^-+]*)\)$|^([^-+]*)-$"
_NA_TOKENS = pa.array(sorted(NUMERIC_NA_VALUES))
_SAMPLE_ROW_COUNT = 64


def _make_number_pattern(decimal: str, thousands: str) -> str:
    grouped = "|".join(rf"[1-9]\d{{0,2}}(?:[{separator}]\d{{3}})+" for separator in (thousands, " ", "'"))
    indian_grouping = rf"[1-9]\d?(?:[{thousands}]\d\d)+[{thousands}]\d{{3}}"
    return rf"[-+]?(?:(?:\d+|{grouped}|{indian_grouping})(?:[{decimal}]\d*)?|[{decimal}]\d+){_EXPONENT}"


_PATTERNS_BY_DECIMAL = {".": _make_number_pattern(".", ","), ",": _make_number_pattern(",", ".")}


@dataclass
class ParsedNumbers:
    """A column parsed as numbers. Ambiguous numbers are decimal fractions until `apply_thousands`."""

    values: np.ndarray  # (rows,): NaN where the cell is missing or not a number.
    cells: pa.ChunkedArray
    unparsed_rows: np.ndarray = field(default_factory=lambda: np.empty(0, int))  # Indices of other strings.
    decimal_counts: Counter[str] = field(default_factory=Counter)  # Unambiguous cells, by decimal separator.
    ambiguous_rows: dict[str, np.ndarray] = field(default_factory=dict)  # Row indices, by separator.
    unit: str = ""
    notation: str = ""
    example_row: int | None = None  # The index of a number that is not in plain notation.
    has_na_tokens: bool = True  # False if every missing cell is known to be empty.

    def apply_thousands(self, separator: str) -> None:
        """Reinterpret `separator` as a thousands separator in the ambiguous numbers that contain it."""
        rows = self.ambiguous_rows[separator]
        if self.notation:  # The value has its own power of ten, so it need not be an integer.
            self.values[rows] = [float(f"{value * 1000:.15g}") for value in self.values[rows]]
        else:
            scale = 100 if self.unit == "%" else 1
            self.values[rows] = np.rint(self.values[rows] * 1000 * scale) / scale
        self.example_row = int(rows[0])


type ParsedColumns = dict[int, ParsedNumbers]  # By column index.


def parse_numbers(
    cells: pa.ChunkedArray,
    is_stored: np.ndarray | None = None,
    is_point_thousands: bool = False,
    expected_notation: str | None = None,
    expected_unit: str | None = None,
) -> ParsedNumbers:
    """Parse every cell that is a number, and record the others as unparsed.

    Parameters
    ----------
    cells : pyarrow.ChunkedArray
        Strings or numbers.
    is_stored : ndarray of shape (rows,), optional
        The cells that the file stores as binary numbers, whose point is decimal in any locale.
    is_point_thousands : bool
        Whether the options make the point a thousands separator.
    expected_notation, expected_unit : str, optional
        Those of the training column. None infers them.
    """
    if is_string_column(cells):
        cells = cells.cast(pa.string())
    elif not pa.types.is_decimal(cells.type) and not np.isinf(floats := _cast_to_floats(cells)).any():
        return ParsedNumbers(floats, cells)
    else:
        cells = cells.cast(pa.string()).fill_null("")
        is_stored = np.ones(len(cells), dtype=bool)
    if (values := _parse_plain(cells)) is None:
        cells = trim_cells(notations.replace_padded_dashes(cells))
        values = _parse_plain(_set_null(cells, pc.is_in(cells, _NA_TOKENS)))
    if values is not None and not np.isinf(values).any():
        if is_stored is not None and is_stored[~np.isnan(values)].all():
            return ParsedNumbers(values, cells)
        head = cells[:_SAMPLE_ROW_COUNT]
        point_count = int(np.sum(~match_cells(head, _AMBIGUOUS) & match_cells(head, r".*\d*\.\d.*")))
        if is_stored is None and point_count and not is_point_thousands:
            return ParsedNumbers(values, cells, decimal_counts=Counter({".": point_count}))
        if not pc.any(pc.match_substring(cells, ".")).as_py():
            return ParsedNumbers(values, cells)
    return _parse_formatted(cells, is_stored, expected_notation, expected_unit)


def _cast_to_floats(cells: pa.ChunkedArray) -> np.ndarray:
    return np.require(cells.cast(pa.float64(), safe=False).to_numpy(), requirements="W")


def _parse_plain(cells: pa.ChunkedArray) -> np.ndarray | None:
    """Return `cells` as float64 if Arrow parses all of them, or else None."""
    try:
        cells[:_SAMPLE_ROW_COUNT].cast(pa.float64())  # A failing cast is slow, so fail early.
        return _cast_to_floats(cells)
    except pa.ArrowInvalid:
        return None


def _set_null(cells: pa.ChunkedArray, condition: np.ndarray | pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.if_else(condition, pa.scalar(None, pa.string()), cells)


def _parse_formatted(
    cells: pa.ChunkedArray,
    is_stored: np.ndarray | None,
    expected_notation: str | None,
    expected_unit: str | None,
) -> ParsedNumbers:
    """Parse numbers with separators, units or another notation. The parameters are as in `parse_numbers`."""
    numbers = ParsedNumbers(np.full(len(cells), np.nan), cells)
    is_present = ~to_mask(pc.is_in(cells, _NA_TOKENS))
    is_valid = {decimal: match_cells(cells, pattern) for decimal, pattern in _PATTERNS_BY_DECIMAL.items()}
    has_affix = is_present & ~is_valid["."] & ~is_valid[","]
    if has_affix.any():
        affixed = cells.filter(pa.array(has_affix))
        affixed, numbers.notation = notations.expand_notation(affixed, expected_notation)
        if not numbers.notation:
            affixed = notations.separate_short_unit(affixed, expected_unit)
        cells, numbers.unit = _strip_affixes(cells, affixed, is_present, has_affix)
        is_valid = {decimal: match_cells(cells, pattern) for decimal, pattern in _PATTERNS_BY_DECIMAL.items()}
    is_evidence = is_present if is_stored is None else is_present & ~is_stored
    if numbers.notation == notations.DURATION_NOTATION:  # The conversion to seconds wrote these points.
        is_evidence = is_evidence & ~has_affix
    has_comma = to_mask(pc.match_substring(cells, ","))
    exponent = r"(?:e-?\d+)?" if numbers.notation else ""
    is_ambiguous = match_cells(cells, _AMBIGUOUS + exponent) & is_evidence
    is_decimal_comma = is_valid[","] & (~is_valid["."] | (is_ambiguous & has_comma))
    for decimal, thousands in (".,", ",."):
        if decimal_count := int(np.sum(is_valid[decimal] & ~is_valid[thousands] & is_evidence)):
            numbers.decimal_counts[decimal] = decimal_count
        if len(rows := np.flatnonzero(is_ambiguous & (has_comma == (decimal == ",")))):
            numbers.ambiguous_rows[decimal] = rows
        row_mask = is_decimal_comma if decimal == "," else is_valid["."] & ~is_decimal_comma
        if row_mask.any():
            numbers.values[row_mask] = _convert_digits(cells.filter(row_mask), thousands, numbers.unit)
    numbers.values[np.isinf(numbers.values)] = np.nan
    is_parsed = ~np.isnan(numbers.values)
    numbers.unparsed_rows = np.flatnonzero(is_present & ~is_parsed)
    is_example = is_parsed & (has_affix | has_comma | ~is_valid["."])
    if not is_example.any():
        is_example = is_parsed & match_cells(cells, r".*[ '].*")
    numbers.example_row = int(is_example.argmax()) if is_example.any() else None
    return numbers


def _convert_digits(digits: pa.ChunkedArray, thousands: str, unit: str) -> np.ndarray:
    """Return valid numbers with the separator `thousands` as float64, and percentages as fractions."""
    if has_pattern(digits, f"[{thousands} ']"):
        digits = pc.replace_substring_regex(digits, f"[{thousands} ']", "")
    digits = pc.replace_substring(digits, ",", ".")
    if unit != "%":
        return _cast_to_floats(digits)
    # Dividing by 100 would round twice, and 1.1% would differ from 0.011.
    has_exponent = match_cells(digits, ".*[eE].*")
    values = _cast_to_floats(pc.if_else(has_exponent, digits, pc.binary_join_element_wise(digits, "e-2", "")))
    return np.where(has_exponent, values / 100, values)


def _strip_affixes(
    cells: pa.ChunkedArray, affixed: pa.ChunkedArray, is_present: np.ndarray, has_affix: np.ndarray
) -> tuple[pa.ChunkedArray, str]:
    """Return `cells` with ASCII signs and without the column's unit or currency, and that unit.

    `affixed` holds the `cells` where `has_affix` is true. `is_present` is false for missing values.
    """
    if (is_full_width := match_cells(affixed, ".*[\uff10-\uff19].*")).any():
        affixed = pc.if_else(is_full_width, pc.utf8_normalize(affixed, "NFKC"), affixed)
    for pattern, replacement in (("[\u2212\u2013]", "-"), ("[\u00a0\u202f\u2009]", " "), ("\u2019", "'")):
        affixed = pc.replace_substring_regex(affixed, pattern, replacement)
    parts = pc.extract_regex(
        affixed,
        rf"^(?P<open>[-+(]?)(?P<prefix>{CURRENCY}?) *"
        rf"(?P<digits>[-+(]?[\d.,](?:[\d.,' ]*[\d.])?{_EXPONENT}[-)]?)"
        rf"(?P<suffix>(?: ?(?:{CURRENCY}|{UNIT}))?)(?P<close>\)?)$",
    )

    def join_groups(*names: str) -> pa.ChunkedArray:
        return pc.binary_join_element_wise(*(pc.struct_field(parts, name) for name in names), "")

    units = trim_cells(join_groups("prefix", "suffix"))
    digits = pc.replace_substring_regex(
        join_groups("open", "digits", "close"), _ACCOUNTING_NEGATIVE, r"-\1\2"
    )
    counts = {entry["values"]: entry["counts"] for entry in pc.value_counts(units).to_pylist()}
    unit = max(filter(None, counts), key=counts.__getitem__, default="")
    is_currency = bool(match_cells(pa.array([unit]), CURRENCY)[0])
    if not is_currency and 2 * counts.get(unit, 0) <= is_present.sum() - np.sum(match_cells(cells, "0")):
        unit = ""
    # Beside 5% or 5 kg, a 5 without a unit could be on another scale. Beside $5 it is not.
    is_unit_required = bool(unit) and not is_currency
    allowed_units = pa.array([unit] if is_unit_required else [unit, ""])
    digits = _set_null(digits, pc.invert(pc.is_in(units, allowed_units)))
    others = _set_null(cells, ~match_cells(cells, r"0(?:[.,]0*)?")) if is_unit_required else cells
    merged = pc.replace_with_mask(others.combine_chunks(), pa.array(has_affix), digits.combine_chunks())
    return pa.chunked_array([merged]), unit
