"""Get a table's bytes from a file or from standard input, decompressed and within the size limit."""

import bz2
import gzip
import io
import lzma
import os
import re
import sys
import zlib
from collections.abc import Callable
from compression import zstd
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

from boundnet._common.formatting import quote_value, quote_values
from boundnet.files.atomic import StrPath
from boundnet.files.tables.raw_table import MAX_BYTES
from boundnet.files.tables.workbook import is_workbook

# Tables compress by a factor of 3 to 50, and a run of one byte by 1,000 or more.
MAX_COMPRESSION_RATIO = 200
MIN_BOMB_BYTES = 100_000_000  # Up to this size, any ratio is accepted.
STANDARD_INPUT = "-"
_BLOCK_BYTES = 1 << 22
_STREAM_FORMATS: dict[str, tuple[bytes, Callable[..., Any]]] = {
    "gzip": (rb"\x1f\x8b", gzip.open),
    "bzip2": (rb"BZh[1-9]1AY&SY", bz2.open),
    "xz": (rb"\xfd7zXZ\x00", lzma.open),
    "zstd": (rb"\x28\xb5\x2f\xfd", zstd.open),
}
_DECOMPRESSION_ERRORS = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zstd.ZstdError)
_ZIP_SIGNATURES = (b"PK\x03\x04", b"PK\x05\x06")
_DOCUMENTATION = re.compile(r"(?i)(?:readme|licen[sc]e)\b.*|.*\.(?:md|pdf|names|html?|docx?)|\..*")


def get_source_name(path: StrPath) -> str:
    """Return the name of `path` for messages."""
    return "standard input" if os.fspath(path) == STANDARD_INPUT else Path(path).name


def read_bytes(path: StrPath) -> bytes:
    """Return the content of `path`, or raise ValueError if it exceeds MAX_BYTES."""
    if os.fspath(path) == STANDARD_INPUT:
        if sys.stdin is None or sys.stdin.isatty():
            raise ValueError("nothing is piped to it. Pipe a table in, or give a file name instead of -.")
        return _read_stream_once(sys.stdin.buffer)
    try:
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            _check_size(size)
            return file.read(size) if size else _read_stream(file)  # A pipe has no size.
    except OSError as error:
        cause = str(error.strerror).lower()
        raise type(error)(f"Cannot read {os.fspath(path)}: {cause}. Check the path.") from None


def is_compressed(data: bytes) -> bool:
    """Return whether `data` starts as a compressed stream or a zip archive, which a workbook is too."""
    return data.startswith(_ZIP_SIGNATURES) or _find_stream_format(data) is not None


def decompress(data: bytes) -> tuple[bytes, str]:
    """Return the table inside `data` and a description of its container; `data` and "" if it has none."""
    if not is_compressed(data) or is_workbook(data):
        return data, ""
    stream_format = _find_stream_format(data)
    try:
        if stream_format is None:
            content, description = _extract_zip_member(data)
        else:
            compressed = io.BytesIO(data)
            with _STREAM_FORMATS[stream_format][1](compressed) as stream:
                content = _read_stream(stream, compressed)
            description = f"compressed with {stream_format}"
    except (*_DECOMPRESSION_ERRORS, BadZipFile) as error:
        container = f"{stream_format} file" if stream_format else "workbook or zip archive"
        raise ValueError(f"it is a damaged {container}: {quote_value(error)}. Save it again.") from error
    if content[257:262] == b"ustar" or (is_compressed(content) and not is_workbook(content)):
        raise ValueError("it holds another archive, such as a tar file. Extract the table first.")
    return content, description


def _find_stream_format(data: bytes) -> str | None:
    return next((name for name, (signature, _) in _STREAM_FORMATS.items() if re.match(signature, data)), None)


def _extract_zip_member(data: bytes) -> tuple[bytes, str]:
    """Return the archive's one table. Documentation and the hidden files of macOS are ignored."""
    with ZipFile(io.BytesIO(data)) as archive:
        files = [member for member in archive.infolist() if not member.is_dir()]
        members = [file for file in files if not _DOCUMENTATION.fullmatch(PurePosixPath(file.filename).name)]
        if not members:
            raise ValueError("it is a zip archive that holds no table.")
        if len(members) > 1:
            names = quote_values(member.filename for member in members)
            raise ValueError(f"it is a zip archive with several files: {names}. Extract the one to read.")
        member = members[0]
        if member.flag_bits & 1:
            raise ValueError("it is an encrypted zip archive. Extract the table first.")
        if member.header_offset < 0:
            raise BadZipFile("a member starts outside the file")
        _check_size(member.file_size, min(member.compress_size, len(data)))
        with archive.open(member) as stream:  # It stops at the declared size.
            return _read_stream(stream), f"from {quote_value(member.filename)} in a zip archive"


@lru_cache(maxsize=1)
def _read_stream_once(stream: IO[bytes]) -> bytes:
    """Keep the content of `stream`, which cannot be rewound, for a command that reads its table twice."""
    return _read_stream(stream)


def _read_stream(stream: IO[bytes] | io.BufferedIOBase, compressed: io.BytesIO | None = None) -> bytes:
    """Read `stream` to its end. If it decompresses `compressed`, check the ratio after each block."""
    content = io.BytesIO()
    while block := stream.read(_BLOCK_BYTES):
        content.write(block)
        _check_size(content.tell(), None if compressed is None else compressed.tell())
    return content.getvalue()


def _check_size(size: int, compressed_size: int | None = None) -> None:
    if size > MAX_BYTES:
        raise ValueError(f"it is larger than the limit of {MAX_BYTES / 1e9:g} GB. Keep a sample of the rows.")
    if compressed_size is not None and size > max(MIN_BOMB_BYTES, MAX_COMPRESSION_RATIO * compressed_size):
        raise ValueError(
            f"it decompresses to more than the limit of {MAX_COMPRESSION_RATIO} times its size, as a "
            "decompression bomb does. If it is a table, decompress it first."
        )
