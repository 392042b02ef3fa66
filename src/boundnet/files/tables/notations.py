"""Rewrite magnitudes (8.5M), durations (2h 50m), SI prefixes and accounting zeros as plain numbers."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from boundnet.files.tables import cells as patterns
from boundnet.files.tables.raw_table import has_pattern, match_cells, to_mask

MAGNITUDE_NOTATION = "magnitude"
DURATION_NOTATION = "duration"
PREFIX_NOTATION = "prefix"
MAX_CATEGORY_COUNT = 12  # With no more distinct values than this, 4K and 8K may be categories.
_MIN_MATCH_FRACTION = 0.8


def replace_padded_dashes(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Replace " -   " by 0 in untrimmed `cells` that have the accounting format without a currency.

    That format pads each number with one space, and the dash that stands for zero with several.
    """
    if not pc.any(pc.ends_with(cells, "-   ")).as_py():
        return cells
    is_dash = match_cells(cells, " *-   ")
    is_accounting = (is_dash | match_cells(cells, r".*[^ ] |.*\)|")).all()
    return pc.if_else(is_dash, "0", cells) if is_accounting else cells


def expand_notation(cells: pa.ChunkedArray, expected: str | None) -> tuple[pa.ChunkedArray, str]:
    """Return `cells` with their notation expanded, and the notation's name ("" if there is none).

    `cells` are the trimmed values of one column that are neither missing nor plain numbers.
    `expected` is the notation that the training column allows ("" for none), or None to infer it.
    """
    if has_pattern(cells, "[-\u2013\u2014]"):
        cells = pc.replace_substring_regex(cells, f"^(?:{patterns.ACCOUNTING_ZERO})$", "0")
    if expected == "" or not has_pattern(cells, "[A-Za-z]"):
        return cells, ""
    converters = {
        DURATION_NOTATION: _convert_durations,
        PREFIX_NOTATION: _expand_prefixes,
        MAGNITUDE_NOTATION: _expand_magnitudes,
    }
    for notation, convert in converters.items():
        if expected in (None, notation) and (converted := convert(cells, expected is not None)) is not None:
            return converted, notation
    return cells, ""


def _convert_durations(cells: pa.ChunkedArray, is_expected: bool) -> pa.ChunkedArray | None:
    """Return the durations as seconds with the unit "s", or None if the column does not hold durations."""
    is_duration = match_cells(cells, patterns.DURATION) & match_cells(cells, r".*\d.*")
    if not is_duration.any():
        return None
    parts = pc.extract_regex(cells, f"^{patterns.DURATION}$")
    amounts = {unit: pc.struct_field(parts, unit).fill_null("") for unit in patterns.DURATION_UNITS}
    used_units = [unit for unit, amount in amounts.items() if to_mask(pc.not_equal(amount, "")).any()]
    # "5 min" throughout is an ordinary unit, and "5m" throughout may be meters or millions.
    is_evident = len(used_units) > 1 and is_duration.mean() >= _MIN_MATCH_FRACTION
    if not (is_expected or is_evident):
        return None
    seconds = np.zeros(len(cells))
    for unit in used_units:
        digits = pc.replace_substring(pc.utf8_lpad(amounts[unit], 1, "0"), ",", ".")
        seconds += digits.cast(pa.float64()).to_numpy() * patterns.DURATION_UNITS[unit][1]
    seconds[to_mask(pc.starts_with(cells, "-"))] *= -1
    # The exponent keeps 1.234 seconds from looking like a number with a thousands separator.
    text = pc.binary_join_element_wise(pa.array(seconds.round(6)).cast(pa.string()), "e0 s", "")
    return pc.if_else(is_duration, pc.replace_substring_regex(text, r"(e[-+]?\d+)e0", r"\1"), cells)


def _expand_magnitudes(cells: pa.ChunkedArray, is_expected: bool) -> pa.ChunkedArray | None:
    """Return 8.5M as 8.5e6, or None if the suffixes are units (300 K) or parts of categories (12B)."""
    parts = pc.extract_regex(cells, f"^{patterns.MAGNITUDE}$")
    suffixes = pc.struct_field(parts, "suffix")
    has_suffix = to_mask(pc.is_valid(suffixes))
    if not has_suffix.any():
        return None
    if not is_expected:
        other_count = np.sum(~has_suffix & match_cells(cells, r".*\d ?[A-Za-z]{1,3}"))
        if has_suffix.sum() < _MIN_MATCH_FRACTION * (has_suffix.sum() + other_count):
            return None
        if not _are_magnitudes(cells.filter(pa.array(has_suffix)), pc.unique(suffixes.drop_null())):
            return None
    exponents = _format_exponents(pc.utf8_lower(suffixes), patterns.MAGNITUDE_EXPONENTS)
    fields = [pc.struct_field(parts, "number"), exponents, pc.struct_field(parts, "rest")]
    return pc.if_else(has_suffix, pc.binary_join_element_wise(*fields, ""), cells)


def _expand_prefixes(cells: pa.ChunkedArray, is_expected: bool) -> pa.ChunkedArray | None:
    """Return 1.2 kg as "1.2e3 g", or None unless the column has one unit with several SI prefixes."""
    has_unit = match_cells(cells, patterns.PREFIXED_UNIT)
    if not has_unit.any():
        return None
    parts = pc.extract_regex(cells, f"^{patterns.PREFIXED_UNIT}$")
    prefixes = pc.struct_field(parts, "prefix")
    units = pc.replace_substring(pc.struct_field(parts, "unit"), "L", "l")
    is_evident = pc.count_distinct(prefixes).as_py() > 1 and pc.count_distinct(units).as_py() == 1
    if not (is_expected or (is_evident and has_unit.mean() >= _MIN_MATCH_FRACTION)):
        return None
    exponents = _format_exponents(prefixes, patterns.PREFIX_EXPONENTS)
    fields = [pc.struct_field(parts, "number"), exponents, " ", units]
    return pc.if_else(has_unit, pc.binary_join_element_wise(*fields, ""), cells)


def _format_exponents(symbols: pa.ChunkedArray, exponents: dict[str, int]) -> pa.ChunkedArray:
    """Return "e3" for each of `symbols` whose entry in `exponents` is 3, and so on."""
    exponent_strings = pa.array([f"e{exponent}" for exponent in exponents.values()])
    return exponent_strings.take(pc.index_in(symbols, pa.array(list(exponents))))


def _are_magnitudes(cells: pa.ChunkedArray, suffixes: pa.Array) -> bool:
    """Return whether the distinct `suffixes` of `cells` multiply their numbers."""
    spellings = set(suffixes.to_pylist())
    exponents = {patterns.MAGNITUDE_EXPONENTS[suffix.lower()] for suffix in spellings}
    if len(exponents) > 1 or match_cells(cells, f".*{patterns.CURRENCY}.*").any():
        return True
    if any(re.fullmatch("(?i)bn|mio|mrd|.{4,}", suffix) for suffix in spellings):
        return True
    if not spellings <= {"k", "K", "M", "B"} or match_cells(cells, ".* [KMB]").any():
        return False
    if "k" in spellings or match_cells(cells, r".*\d[.,]\d.*").any():
        return True
    return "B" not in spellings and pc.count_distinct(cells).as_py() > MAX_CATEGORY_COUNT


def separate_short_unit(cells: pa.ChunkedArray, expected_unit: str | None) -> pa.ChunkedArray:
    """Rewrite 5m as "5 m" where the suffix is the unit of the whole column, and not part of a category.

    `expected_unit` is the unit of the training column, or None when there is no training column.
    """
    pattern = r"([-+]?[\d.,]*\d)(m|h|s|d|min|hrs?|sec)"
    if expected_unit == "" or not (has_unit := match_cells(cells, pattern)).any():
        return cells
    if expected_unit is None:
        has_many_values = pc.count_distinct(cells).as_py() > MAX_CATEGORY_COUNT
        is_measurement = has_many_values or match_cells(cells, r".*\d[.,]\d.*").any()
        if not is_measurement or has_unit.mean() < _MIN_MATCH_FRACTION:
            return cells
    return pc.replace_substring_regex(cells, f"^{pattern}$", r"\1 \2")
