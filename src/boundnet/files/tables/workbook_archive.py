"""Check the XML inside an xlsx or ods archive for what calamine does not report.

calamine allocates the whole rectangle that a sheet's cells span, and reads a formula with no cached value as
an empty cell.
"""

import posixpath
import re
import zipfile
from functools import reduce
from xml.etree import ElementTree

from boundnet.files.tables.raw_table import check_shape

MAX_SHEET_CELLS = 50_000_000

_FORMULA_CELL = re.compile(
    rb"<(?:\w++:)?c\b(?P<attributes>[^<>]*+)>\s*+<(?:\w++:)?f\b[^<>]*+>(?:[^<]*+</(?:\w++:)?f>)?\s*+"
    rb"(?P<value_tag><(?:\w++:)?(?:v|is)\b[^<>]*+>\s*+(?P<value>[^<]*+))?"
)
_STRING_TYPE = re.compile(rb"\bt=[\"'](?:str|inlineStr)")
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"


def scan_xlsx(archive: zipfile.ZipFile) -> dict[str, str]:
    """Check the extent of every sheet. Return the location of an uncalculated formula, by sheet name."""
    workbook = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    relationships = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    paths = {entry.get("Id"): posixpath.join("/xl", entry.get("Target", "")) for entry in relationships}
    sheet_names = {
        posixpath.normpath(paths.get(value, "")).lower(): sheet.get("name", "")
        for sheet in workbook.iterfind(".//{*}sheet")
        for key, value in sheet.items()
        if key.endswith("}id")
    }
    settings = workbook.iterfind("{*}calcPr")
    recalculates_on_load = any(entry.get("fullCalcOnLoad") in ("1", "true") for entry in settings)
    locations = {}
    for member in archive.infolist():
        try:
            content = archive.read(member)
        except ValueError as error:  # The member's offset is outside the file.
            raise zipfile.BadZipFile(error) from error
        if b"sheetData" in content:
            _check_xlsx_extent(content)
            if location := _find_uncalculated_formula(content, recalculates_on_load):
                locations[sheet_names.get("/" + member.filename.replace("\\", "/").lower(), "")] = location
    return locations


def _check_xlsx_extent(content: bytes) -> None:
    letters = set(re.findall(rb"r=[\"']([A-Za-z]{1,7})\d", content))
    column_numbers = [reduce(lambda total, code: 26 * total + code % 32, word, 0) for word in letters]
    row_numbers = map(int, set(re.findall(rb"r=[\"'][A-Za-z]{1,7}(\d{1,12})", content)))
    check_shape(max(row_numbers, default=0), max(column_numbers, default=0), MAX_SHEET_CELLS)


def _find_uncalculated_formula(content: bytes, recalculates_on_load: bool) -> str | None:
    """Return the location of the first formula in a sheet's XML that has no cached value.

    XlsxWriter caches 0 for every formula and requests recalculation on load. Those zeros are placeholders.
    """
    if b"</f>" not in content and b":f>" not in content:
        return None
    placeholder = None
    are_all_placeholders = recalculates_on_load
    for cell in _FORMULA_CELL.finditer(content):
        # A formula whose result is "" has a string type and an empty value element.
        if not (cell["value"] or (cell["value_tag"] and _STRING_TYPE.search(cell["attributes"]))):
            return _format_location(cell)
        are_all_placeholders &= cell["value"] == b"0"
        placeholder = placeholder or cell
    return _format_location(placeholder) if placeholder and are_all_placeholders else None


def _format_location(cell: re.Match[bytes]) -> str:
    reference = re.search(rb"\br=[\"']([A-Za-z]{1,7}\d{1,12})", cell["attributes"])
    return f"cell {reference[1].decode()}" if reference else "a cell"


def scan_ods(archive: zipfile.ZipFile) -> dict[str, str]:
    """Check the extent of every sheet. Return the location of an uncalculated formula, by sheet name."""
    locations: dict[str, str] = {}
    sheet_name = ""
    row_count = 0
    max_width = 0
    with archive.open("content.xml") as content:
        for event, element in ElementTree.iterparse(content, ("start", "end")):
            if event == "start" and element.tag == f"{_TABLE}table":
                sheet_name = element.get(f"{_TABLE}name", "")
                row_count = 0
                max_width = 0
            elif event == "end" and element.tag == f"{_TABLE}table-row":
                formulas = [cell for cell in element if cell.get(f"{_TABLE}formula")]
                if not all(cell.get(_VALUE_TYPE) or len(cell) for cell in formulas):
                    locations.setdefault(sheet_name, f"row {row_count + 1}")
                row_count += _get_repeat_count(element, "rows")
                if width := _measure_row_width(element):  # Empty rows pad a sheet to its maximum size.
                    max_width = max(max_width, width)
                    check_shape(row_count, max_width, MAX_SHEET_CELLS)
                element.clear()
    return locations


def _measure_row_width(row: ElementTree.Element) -> int:
    """Return the number of columns up to the last cell that has a value or a formula."""
    column_count = 0
    width = 0
    for cell in row:
        column_count += _get_repeat_count(cell, "columns")
        if cell.get(_VALUE_TYPE) or cell.get(f"{_TABLE}formula") or len(cell):
            width = column_count
    return width


def _get_repeat_count(element: ElementTree.Element, axis: str) -> int:
    repeat_count = element.get(f"{_TABLE}number-{axis}-repeated", "1")
    if not repeat_count.isdecimal():
        raise ElementTree.ParseError(f"number-{axis}-repeated is not a positive integer")
    return int(repeat_count)
