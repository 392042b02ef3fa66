"""The container format: a safetensors file with one JSON description, a format version and a checksum."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import safetensors.numpy

from boundnet.files.atomic import StrPath, atomic_write

type Tensors = dict[str, np.ndarray]

FORMAT_VERSION = 2
MAX_FILE_BYTES = 2**30
MAX_HEADER_BYTES = 100_000_000  # The limit of safetensors.

# safetensors writes metadata keys in no fixed order, so reproducible files can have only one.
_METADATA_KEY = "boundnet"
_HEADER_PREFIX = b'{"__metadata__":{"boundnet":'
_CHECKSUM_KEY = "sha256"
_PICKLE_PREFIXES = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")
_CORRUPTION_REMEDY = "Copy it again from its source, or save the model again."


class ModelFormatError(ValueError):
    """The contents of a file being read or written are not a valid model."""


def require_valid(condition: object, reason: str) -> None:
    """Raise `ModelFormatError(reason)` if `condition` is false."""
    if not condition:
        raise ModelFormatError(reason)


def _compute_checksum(json_text: str, tensors: Tensors) -> np.ndarray:
    """Return the SHA-256 digest that docs/model-file.md defines, as 32 values of uint8."""
    digest = hashlib.sha256(json_text.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"\n{name} {tensor.dtype.name} {'x'.join(map(str, tensor.shape))}\n".encode())
        digest.update(tensor.astype(tensor.dtype.newbyteorder("<"), copy=False).tobytes())
    return np.frombuffer(digest.digest(), np.uint8)


def write_container(path: StrPath, description: dict[str, Any], tensors: Tensors) -> None:
    """Write the file atomically, or raise `ModelFormatError` if it would exceed the reader's size limits."""
    json_text = json.dumps({"version": FORMAT_VERSION, **description}, allow_nan=False, separators=(",", ":"))
    header_bytes = len(json.dumps(json_text)) + 200 * len(tensors)
    require_valid(header_bytes < MAX_HEADER_BYTES, "its names and categories exceed 100 MB")
    checksum = _compute_checksum(json_text, tensors)
    data = safetensors.numpy.save({**tensors, _CHECKSUM_KEY: checksum}, {_METADATA_KEY: json_text})
    require_valid(len(data) <= MAX_FILE_BYTES, "it exceeds the limit of 1 GiB")
    with atomic_write(path) as file:
        file.write(data)


@contextmanager
def read_container(path: StrPath) -> Iterator[tuple[dict[str, Any], Tensors]]:
    """Verify the checksum and yield the description and tensors.

    A `ModelFormatError` from the `with` block is re-raised as a `ValueError` that names `path`.
    """
    path = os.fspath(path)
    header, data = _read_bytes(path)
    try:
        entries = json.loads(header)
        json_text = entries.pop("__metadata__")[_METADATA_KEY]
        description = json.loads(json_text)
        version = description["version"]
        expected_size = 8 + len(header) + max([0, *(entry["data_offsets"][1] for entry in entries.values())])
    except ValueError, LookupError, TypeError, AttributeError, RecursionError:
        if b'"boundnet":' in header:
            raise ValueError(f"{path} is damaged: its header cannot be read. {_CORRUPTION_REMEDY}") from None
        raise _make_unrecognized_format_error(path, data) from None
    if type(version) is int and version > FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {version}, and this boundnet reads up to {FORMAT_VERSION}. "
            "Upgrade boundnet to open it."
        )
    if len(data) < expected_size:
        raise _make_truncation_error(path, len(data))
    try:
        tensors = safetensors.numpy.load(data)
        is_intact = np.array_equal(tensors.pop(_CHECKSUM_KEY), _compute_checksum(json_text, tensors))
    except safetensors.SafetensorError, ValueError, KeyError, OverflowError:
        is_intact = False
    if not is_intact:
        raise ValueError(f"{path} is damaged: its contents do not match their checksum. {_CORRUPTION_REMEDY}")
    try:
        require_valid(type(version) is int and version >= 1, "its format version is not a positive integer")
        yield description, tensors
    except ModelFormatError as error:
        raise ValueError(f"{path} is inconsistent: {error}. Save the model again with boundnet.") from None


def _read_bytes(path: str) -> tuple[bytes, bytes]:
    """Return the JSON header and the whole file. Most other formats are rejected by their first bytes."""
    try:
        file_size = os.stat(path).st_size
    except FileNotFoundError:
        raise FileNotFoundError(f"The model file {path} does not exist. Check the path.") from None
    if not os.path.isfile(path):
        raise ValueError(f"{path} is not a regular file. Give the path of a model file.")
    with open(path, "rb") as file:
        prefix = file.read(8 + len(_HEADER_PREFIX))
        header_size = int.from_bytes(prefix[:8], "little")  # safetensors pads it to a multiple of 8.
        if header_size > MAX_HEADER_BYTES or header_size % 8 or prefix[8:9] not in (b"{", b""):
            raise _make_unrecognized_format_error(path, prefix)
        if file_size < 8 + header_size:
            if _HEADER_PREFIX.startswith(prefix[8:]):
                raise _make_truncation_error(path, file_size)
            raise _make_unrecognized_format_error(path, prefix)
        if file_size > MAX_FILE_BYTES:
            raise ValueError(f"{path} is larger than 1 GiB, the limit for a model file. Check the path.")
        file.seek(0)
        data = file.read(file_size)
    return data[8 : 8 + header_size], data


def _make_truncation_error(path: str, file_size: int) -> ValueError:
    return ValueError(f"{path} is truncated: it ends after {file_size:,} bytes. {_CORRUPTION_REMEDY}")


def _make_unrecognized_format_error(path: str, prefix: bytes) -> ValueError:
    message = f'{path} is not a boundnet model file. Give one from "boundnet train" or boundnet.save.'
    if prefix.startswith(_PICKLE_PREFIXES):
        message += " It looks like a pickle, which can run code and is never loaded."
    return ValueError(message)
