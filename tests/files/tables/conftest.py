import openpyxl
import pytest


@pytest.fixture
def write_file(tmp_path):
    """Return a function that writes a string or bytes to a file, and returns its path."""

    def write(content, encoding="utf-8", name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return write


@pytest.fixture
def write_workbook(tmp_path):
    """Return a function that writes sheets, given as lists of rows, and returns the path."""

    def write(**sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return write


@pytest.fixture(scope="session")
def to_lists():
    """Return a function that converts a frame to lists by column name, with None for missing values."""
    return lambda frame: frame.astype(object).where(frame.notna(), None).to_dict("list")
