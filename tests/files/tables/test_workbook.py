"""xlsx, xls and ods workbooks."""

import datetime
import io
import zipfile
from pathlib import Path

import openpyxl
import pytest

from boundnet.files.tables import read_table, read_with_notes

XLS_PATH = Path(__file__).parent / "data" / "two_sheets.xls"  # Written by xlwt 1.3.0.
ODS_NAMESPACES = " ".join(
    f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table", "text")
)


def make_zip(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def make_xlsx(*cells):
    """Return a sheet with columns x and y. Each of `cells` is the XML of a y cell, after its reference."""
    buffer = io.BytesIO()
    book = openpyxl.Workbook()
    for row in [["x", "y"], *([index + 0.5, 777] for index in range(len(cells)))]:
        book.active.append(row)
    book.save(buffer)
    with zipfile.ZipFile(buffer) as archive:
        members = {name: archive.read(name).decode() for name in archive.namelist()}
    for cell in cells:
        sheet = members["xl/worksheets/sheet1.xml"]
        members["xl/worksheets/sheet1.xml"] = sheet.replace(' t="n"><v>777</v>', cell, 1)
    return make_zip(members)


def make_ods_cell(value):
    if isinstance(value, str) and value.startswith("<"):
        return value
    attributes = '"string"' if isinstance(value, str) else f'"float" office:value="{value}"'
    return f"<table:table-cell office:value-type={attributes}><text:p>{value}</text:p></table:table-cell>"


def make_ods(rows, trailing_xml="", manifest_xml=""):
    body = "".join(f"<table:table-row>{''.join(map(make_ods_cell, row))}</table:table-row>" for row in rows)
    content = (
        f'<office:document-content {ODS_NAMESPACES} xmlns:calcext="urn:calcext"><office:body>'
        f'<office:spreadsheet><table:table table:name="data">{body}{trailing_xml}</table:table>'
        "</office:spreadsheet></office:body></office:document-content>"
    )
    return make_zip(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": f"<manifest:manifest>{manifest_xml}</manifest:manifest>",
            "content.xml": content,
        }
    )


@pytest.fixture
def read_bytes(tmp_path):
    def read(content, **options):
        (tmp_path / "book").write_bytes(content)
        return read_with_notes(tmp_path / "book", **options)

    return read


@pytest.mark.parametrize(
    "cell", ["><f>A3*2</f><v/>", "><f>A3*2</f><v></v>", ' t="str"><f>A3</f>', '><f t="shared" si="0"/>']
)
def test_formula_without_cached_value_raises(read_bytes, cell):
    with pytest.raises(ValueError, match=r'cell B3 of sheet "Sheet" has no cached value.*recalculate'):
        read_bytes(make_xlsx('><f t="shared" ref="B2:B3" si="0">A2*2</f><v>1</v>', cell))


def test_placeholder_zeros_of_xlsxwriter_raise(read_bytes):
    with pytest.raises(ValueError, match=r"cell B2.*recalculate"):
        read_bytes(make_xlsx("><f>A2*2</f><v>0</v>", "><f>A3*2</f><v>0</v>"))


def test_cached_values_are_read(read_bytes):
    content = make_xlsx("><f>A2*0</f><v>0</v>", ' t="str"><f>""</f><v></v>', "><f>A4*2</f><v>5</v>")
    assert read_bytes(content).frame["y"].fillna(-1).tolist() == [0, -1, 5]


def test_uncalculated_formula_only_affects_its_own_sheet(tmp_path):
    book = openpyxl.Workbook()
    for row in [["x", "y"], [1, 2], [3, 4]]:
        book.active.append(row)
    book.create_sheet("summary").append(["=SUM(Sheet!A2:A3)"])
    book.save(tmp_path / "book.xlsx")
    assert read_table(tmp_path / "book.xlsx").to_numpy().tolist() == [[1, 2], [3, 4]]
    with pytest.raises(ValueError, match='cell A1 of sheet "summary"'):
        read_table(tmp_path / "book.xlsx", sheet="summary")


@pytest.mark.parametrize("error", ["#SPILL!", "#CALC!", "#GETTING_DATA", "#DIV/0!", "#EXTERNAL!"])
@pytest.mark.parametrize("cell", ["><v>1.5</v>", ' t="inlineStr"><is><t>red</t></is>'])
def test_error_cell_is_missing_with_note(read_bytes, error, cell):
    table = read_bytes(make_xlsx(cell, f' t="e"><v>{error}</v>', cell))
    assert table.frame["y"].isna().tolist() == [False, True, False]
    assert any("missing" in note and "row 3" in note for note in table.notes)


def test_durations_are_seconds(tmp_path):
    book = openpyxl.Workbook()
    for row in [["x", "y"], [1, datetime.timedelta(hours=30)], [2, datetime.timedelta(seconds=1.234)]]:
        book.active.append(row)
    book.save(tmp_path / "book.xlsx")
    assert read_table(tmp_path / "book.xlsx")["y"].tolist() == [108_000, 1.234]


def test_xls_is_read():
    assert read_table(XLS_PATH).fillna(-1).to_dict("list") == {
        "x": [1.234, 0.1, -1],
        "n": [1, 2, 3],
        "label": ["a b", "é", "007"],
        "day": ["2024-01-31", "2024-02-01", "2024-02-02"],
    }


def test_truncated_xls_raises(read_bytes):
    with pytest.raises(ValueError, match="damaged workbook"):
        read_bytes(XLS_PATH.read_bytes()[:2000])


def test_ods_with_padding_to_maximum_size_is_read(read_bytes):
    padding = (
        '<table:table-row table:number-rows-repeated="1048570">'
        '<table:table-cell table:number-columns-repeated="16384"/></table:table-row>'
    )
    date = '<table:table-cell office:value-type="date" office:date-value="2024-01-31"/>'
    content = make_ods([["x", "label", "day"], [1.234, "a", date], [2, "é", date]], padding)
    expected = {"x": [1.234, 2], "label": ["a", "é"], "day": ["2024-01-31"] * 2}
    assert read_bytes(content, sheet="data").frame.to_dict("list") == expected


@pytest.mark.parametrize("error", ["#DIV/0!", "Err:502"])
def test_ods_error_cell_is_missing_with_note(read_bytes, error):
    cell = (
        '<table:table-cell table:formula="of:=1/0" office:value-type="string" office:string-value="" '
        f'calcext:value-type="error"><text:p>{error}</text:p></table:table-cell>'
    )
    table = read_bytes(make_ods([["x", "y"], [1, 2.5], [2, cell], [3, 4.5]]))
    assert table.frame["y"].isna().tolist() == [False, True, False]
    assert any("missing" in note and "row 3" in note for note in table.notes)


def test_ods_formula_without_cached_value_raises(read_bytes):
    with pytest.raises(ValueError, match=r'row 2 of sheet "data".*recalculate'):
        read_bytes(make_ods([["x", "y"], [1, '<table:table-cell table:formula="of:=[.A2]*2"/>']]))


def test_ods_repeats_count_toward_cell_limit(read_bytes):
    row = (
        '<table:table-row table:number-rows-repeated="1000000"><table:table-cell office:value-type="float" '
        'office:value="1" table:number-columns-repeated="1000"/></table:table-row>'
    )
    with pytest.raises(ValueError, match="1,000,000 rows by 1,000 columns"):
        read_bytes(make_ods([], row))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (make_ods([], manifest_xml="<manifest:encryption-data/>"), "password-protected"),
        (b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "password-protected"),
        (make_zip({"xl/workbook.bin": b""}), "not an xlsx, xls or ods workbook"),
    ],
    ids=["encrypted ods", "encrypted xlsx", "xlsb"],
)
def test_unsupported_workbook_raises(read_bytes, content, message):
    with pytest.raises(ValueError, match=message):
        read_bytes(content)


def test_damaged_xls_string_table_raises(read_bytes):
    content = bytearray(XLS_PATH.read_bytes())
    content[content.index(b"\xfc\x00") + 2] = 9  # The length of the shared string table's record.
    with pytest.raises(ValueError, match="damaged workbook"):
        read_bytes(bytes(content))
