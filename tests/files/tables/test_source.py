"""Compressed files and standard input."""

import bz2
import gzip
import io
import lzma
import zipfile
from compression import zstd

import pytest

from boundnet.files.tables import read_table, read_with_notes, source

TEXT = b"x;y\n1,5;a\n2;b\n"
EXPECTED = {"x": [1.5, 2], "y": ["a", "b"]}


def make_zip(content, names=("data/table.csv", "README.txt", "__MACOSX/._table.csv")):
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, content)
    return output.getvalue()


COMPRESSORS = [gzip.compress, bz2.compress, lzma.compress, zstd.compress, make_zip]


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_compressed_table_is_read(write_file, write_workbook, to_lists, compress):
    assert to_lists(read_table(write_file(compress(TEXT)))) == EXPECTED
    book = write_workbook(data=[["x", "y"], [1.5, "a"], [2, "b"]]).read_bytes()
    assert to_lists(read_table(write_file(compress(book)))) == EXPECTED


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_truncated_file_is_rejected(write_file, compress):
    with pytest.raises(ValueError, match="damaged"):
        read_table(write_file(compress(TEXT)[:-12]))


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_decompression_bomb_is_rejected(write_file, monkeypatch, compress):
    monkeypatch.setattr(source, "MIN_BOMB_BYTES", 1000)
    with pytest.raises(ValueError, match="decompression bomb"):
        read_table(write_file(compress(b"0" * 1_000_000)))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (make_zip(TEXT, ["a.csv", "b.csv"]), 'several files: "a.csv" and "b.csv"'),
        (make_zip(TEXT, []), "no table"),
        (gzip.compress(gzip.compress(TEXT)), "another archive"),
    ],
    ids=["several", "empty", "nested"],
)
def test_archive_without_one_table_is_rejected(write_file, content, message):
    with pytest.raises(ValueError, match=message):
        read_table(write_file(content))


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_standard_input_can_be_read_twice(monkeypatch, to_lists, compress):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(compress(TEXT))))
    assert to_lists(read_table("-")) == EXPECTED
    table = read_with_notes("-")
    assert to_lists(table.frame) == EXPECTED
    assert table.source == "standard input"


def test_standard_input_has_the_size_limit(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(TEXT)))
    monkeypatch.setattr(source, "MAX_BYTES", 5)
    with pytest.raises(ValueError, match="standard input: it is larger than the limit"):
        read_table("-")
