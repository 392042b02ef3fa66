"""Read the sheet of an xlsx, xls or ods workbook that contains the table."""

import datetime
import io
import zipfile
import zlib
from itertools import chain
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import python_calamine as calamine
from python_calamine import SheetTypeEnum, SheetVisibleEnum

from boundnet._common.formatting import format_option, quote_value, quote_values
from boundnet.files.tables.cells import CellType, infer_cell_type
from boundnet.files.tables.names import normalize_name, suggest_name
from boundnet.files.tables.raw_table import RawTable
from boundnet.files.tables.workbook_archive import scan_ods, scan_xlsx
from boundnet.preprocessing.missing_values import CATEGORICAL_NA_VALUES

MAX_UNPACKED_BYTES = 1_000_000_000

_ZIP_MAGIC = b"PK\x03\x04"
_OLE2_MAGIC = b"\xd0\xcf\x11\xe0"
_ENCRYPTED_XLSX_STREAM = "EncryptedPackage".encode("utf-16-le")
_MAIN_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "META-INF/manifest.xml"}
_ARCHIVE_ERRORS = (zipfile.BadZipFile, zlib.error, ElementTree.ParseError, EOFError)
_PARSE_ERRORS = (*_ARCHIVE_ERRORS, calamine.CalamineError, LookupError, RuntimeError)
_PASSWORD_MESSAGE = "it is a password-protected workbook. Save a copy without the password."


def is_workbook(data: bytes) -> bool:
    """Return whether `data` is an OLE2 file, as xls is, or a zip archive that contains a workbook."""
    if not data.startswith(_ZIP_MAGIC):
        return data.startswith(_OLE2_MAGIC)
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            return not _MAIN_PARTS.isdisjoint(archive.namelist())
    except zipfile.BadZipFile, ValueError, RuntimeError:
        return any(part.encode() in data for part in _MAIN_PARTS)  # `read_workbook` reports the damage.


def read_workbook(data: bytes, requested_sheet: str | int | None, expected_names: set[str]) -> RawTable:
    """Read one sheet of a workbook.

    Parameters
    ----------
    data : bytes
        The content of an xlsx, xls or ods file.
    requested_sheet : str or int or None
        A sheet's name or its number from 1. None selects the sheet that contains a table.
    expected_names : set of str
        Normalized column names that identify that sheet. May be empty.
    """
    try:
        description, uncalculated = _scan_container(data)
        workbook = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        metadata = [entry for entry in workbook.sheets_metadata if entry.typ == SheetTypeEnum.WorkSheet]
        sheet_names = [entry.name for entry in metadata]
        if requested_sheet is None:
            candidates = [entry.name for entry in metadata if entry.visible == SheetVisibleEnum.Visible]
        else:
            candidates = [_find_sheet_name(requested_sheet, sheet_names)]
        sheets = [workbook.get_sheet_by_name(name, load_merged_cells=False) for name in candidates]
        sheets = [sheet for sheet in sheets if sheet.start is not None or sheet.name in uncalculated]
        sheet = _select_sheet(sheets, expected_names)
        if sheet.name in uncalculated:
            raise ValueError(
                f"the formula in {uncalculated[sheet.name]} of sheet {quote_value(sheet.name)} has no cached "
                "value. Open the workbook in Excel or LibreOffice, recalculate it, and save it."
            )
        rows = sheet.to_python(preserve_errors=True)
    except calamine.PasswordError as error:
        raise ValueError(_PASSWORD_MESSAGE) from error
    except BaseException as error:
        # calamine panics on some damaged xls records, and PyO3's exception class cannot be imported.
        if not (isinstance(error, _PARSE_ERRORS) or type(error).__name__ == "PanicException"):
            raise
        raise ValueError(f"it is a damaged workbook: {quote_value(error)}. Save it again.") from error
    description += f", sheet {quote_value(sheet.name)}"
    if other_names := [name for name in sheet_names if name != sheet.name]:
        description += f" ({format_option('sheet')} selects another: {quote_values(other_names)})"
    return _build_table(rows, sheet.start[0] + 1 if sheet.start else 1, description)


def _build_table(rows: list[list[Any]], first_row_number: int, description: str) -> RawTable:
    columns = list(zip(*rows, strict=True))
    is_number = [[type(value) in (float, int, datetime.timedelta) for value in column] for column in columns]
    return RawTable(
        [pa.chunked_array([list(map(_format_cell, column))], pa.string()) for column in columns],
        np.arange(first_row_number, first_row_number + len(rows)),
        line_noun="row",
        is_stored_number=np.array(is_number, dtype=bool).T,
        description=description,
        source_values=[
            np.array(
                [value.value if type(value) is calamine.CellError else value for value in column],
                dtype=object,
            )
            for column in columns
        ],
    )


def _scan_container(data: bytes) -> tuple[str, dict[str, str]]:
    """Check the size limits. Return the format's description, and uncalculated formulas by sheet name."""
    if data.startswith(_OLE2_MAGIC):  # An xls sheet has at most 65,536 rows and 256 columns.
        if _ENCRYPTED_XLSX_STREAM in data:
            raise ValueError(_PASSWORD_MESSAGE)
        return "an Excel 97-2003 workbook", {}
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        byte_count = sum(member.file_size for member in archive.infolist())
        if byte_count > MAX_UNPACKED_BYTES:
            raise ValueError(
                f"it unpacks to {byte_count / 1e6:,.0f} MB, and the limit is "
                f"{MAX_UNPACKED_BYTES / 1e6:,.0f} MB. Save the sheet as CSV."
            )
        member_names = archive.namelist()
        if "xl/workbook.xml" in member_names:
            return "an Excel workbook", scan_xlsx(archive)
        if "META-INF/manifest.xml" in member_names:
            if b"encryption-data" in archive.read("META-INF/manifest.xml"):
                raise ValueError(_PASSWORD_MESSAGE)
            return "an OpenDocument workbook", scan_ods(archive)
    raise ValueError("it is not an xlsx, xls or ods workbook. Save it as xlsx or CSV.")


def _find_sheet_name(requested_sheet: str | int, sheet_names: list[str]) -> str:
    for name in sheet_names:
        if isinstance(requested_sheet, str) and normalize_name(name) == normalize_name(requested_sheet):
            return name
    if str(requested_sheet).isdecimal() and 1 <= int(requested_sheet) <= len(sheet_names):
        return sheet_names[int(requested_sheet) - 1]
    raise ValueError(
        f"it has no sheet {quote_value(requested_sheet)}. {suggest_name(str(requested_sheet), sheet_names)} "
        f"{format_option('sheet')} takes a name, or a number counted from 1."
    )


def _select_sheet(sheets: list[calamine.CalamineSheet], expected_names: set[str]) -> calamine.CalamineSheet:
    """Skip sheets of notes, legends and small summaries. Raise if several tables remain."""
    if not sheets:
        raise ValueError("it has no data: the selected sheet or every visible sheet is empty.")
    samples = {sheet.name: list(map(_format_cell, chain(*sheet.to_python(nrows=100)))) for sheet in sheets}
    names = {sheet.name: set(map(normalize_name, samples[sheet.name])) for sheet in sheets}
    sheets = [sheet for sheet in sheets if expected_names <= names[sheet.name]] or sheets
    max_cell_count = max(sheet.height * sheet.width for sheet in sheets)
    sheets = [sheet for sheet in sheets if sheet.height * sheet.width * 10 >= max_cell_count]
    sheets = [sheet for sheet in sheets if sheet.width > 1] or sheets
    cell_types = {sheet.name: list(map(infer_cell_type, samples[sheet.name])) for sheet in sheets}
    sheets = [sheet for sheet in sheets if cell_types[sheet.name].count(CellType.NUMBER) > 1] or sheets
    if len(sheets) > 1:
        listed = quote_values(sheet.name for sheet in sheets)
        raise ValueError(f"sheets {listed} each hold a table. Choose one with {format_option('sheet')}.")
    return sheets[0]


def _format_cell(value: Any) -> str:
    """Format a value as a CSV export would, but numbers at full precision and durations in seconds."""
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, datetime.timedelta):
        return _format_cell(value.total_seconds())
    if isinstance(value, calamine.CellError):
        return value.value if value.value and value.value in CATEGORICAL_NA_VALUES else "#N/A"
    return str(value)
