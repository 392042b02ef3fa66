"""A column's values as the file holds them, for copying into an output file unchanged."""

import datetime
import re
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa

from boundnet.files.tables.raw_table import RawTable
from boundnet.files.tables.strings import STRING_DTYPE, unescape_formulas
from boundnet.preprocessing.missing_values import NUMERIC_NA_VALUES

_MAX_DIGIT_COUNT = 15  # A spreadsheet shows no more, so longer integers are identifiers.
_INTEGER = re.compile(rf"0|-?[1-9][0-9]{{0,{_MAX_DIGIT_COUNT - 1}}}")
_FLOAT = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+(?:[eE][-+][0-9]{1,2})?|e[-+][0-9]{2})")
_ISO_DATE = re.compile(r"(?:19|[2-9][0-9])[0-9]{2}-[0-9]{2}-[0-9]{2}( [0-9]{2}:[0-9]{2}:[0-9]{2})?")


def get_original_text(table: RawTable, index: int) -> pd.Series:
    """Return column `index` as strings, of which only the empty ones are missing."""
    cells = table.columns[index].cast(pa.large_string())
    text = pd.Series(unescape_formulas(cells) if table.has_formula_escapes else cells, dtype=STRING_DTYPE)
    return text.mask(text == "")


def get_typed_values(table: RawTable, index: int, decimal: str | None) -> pd.Series:
    """Return column `index` with its declared types, or with canonical numbers and dates parsed.

    `decimal` is the decimal separator of a text file, or None to leave its numbers as text.
    """
    source = None if table.source_values is None else table.source_values[index]
    if isinstance(source, pa.ChunkedArray):
        return pd.Series(source, dtype=pd.ArrowDtype(source.type))
    if source is not None:
        return pd.Series([_convert_workbook_cell(cell) for cell in source], dtype=object)
    codes, texts = pd.factorize(get_original_text(table, index))
    parsed = {text: _parse_plain_value(text.lstrip(" "), decimal) for text in texts}
    has_strings = any(isinstance(value, str) and value not in NUMERIC_NA_VALUES for value in parsed.values())
    for text, value in parsed.items():
        # Among strings such as 2.x, 1.10 is not the number 1.1.
        is_altered = isinstance(value, float) and repr(value) != text.lstrip(" ")
        if isinstance(value, str) or (has_strings and is_altered):
            parsed[text] = text
    return pd.Series(np.array([*parsed.values(), None], dtype=object)[codes], dtype=object)


def _convert_workbook_cell(cell: object) -> object:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 10**_MAX_DIGIT_COUNT:
        return int(cell)
    return None if cell == "" else cell


def _parse_plain_value(text: str, decimal: str | None) -> object:
    """Return the number or the date that `text` spells in its canonical form, or else `text`."""
    if decimal is not None and _INTEGER.fullmatch(text):
        return int(text)
    if decimal is not None and decimal in f"{text}." and _FLOAT.fullmatch(text.replace(decimal, ".")):
        number = float(text.replace(decimal, "."))
        digits = re.sub(r"[eE].*|\D", "", text).strip("0")
        if len(digits) <= _MAX_DIGIT_COUNT or repr(number) == text.replace(decimal, "."):
            return number
    if match := _ISO_DATE.fullmatch(text):
        with suppress(ValueError):
            return (datetime.datetime if match[1] else datetime.date).fromisoformat(text)
    return text
