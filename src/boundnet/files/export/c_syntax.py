"""C literals and identifiers. A user's strings reach the generated source only through this module."""

import hashlib
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_LITERAL_BYTES = 4095  # The length of a string literal that C99 guarantees.
# The header names that an #include directive accepts. It has no escape sequences.
INCLUDE_NAME_PATTERN = re.compile(r"[A-Za-z0-9_.+ ()-]+")
_MAX_IDENTIFIER_LENGTH = 40
_MAX_COMMENT_LENGTH = 60
# C99 guarantees 31 significant characters in an external name, and the longest suffix, "_predict", has 8.
_MAX_SYMBOL_PREFIX_LENGTH = 23
_DIGEST_LENGTH = 8
_LINE_WIDTH = 100
# The quote and the backslash could end a string, `?` start a trigraph, and `*` start or end a comment.
_ESCAPE_PATTERN = re.compile(r'[^ -~]|["\\?*]')


def encode_utf8(text: str | bytes) -> bytes:
    return text if isinstance(text, bytes) else text.encode(errors="surrogatepass")


def format_string(text: str | bytes) -> str:
    """Return a string literal of `text` in UTF-8. It is printable ASCII, and is also safe in a comment."""
    # An octal escape ends after three digits, whereas a hexadecimal one would consume the following letters.
    escaped = _ESCAPE_PATTERN.sub(lambda match: f"\\{ord(match[0]):03o}", encode_utf8(text).decode("latin-1"))
    return f'"{escaped}"'


def format_comment(text: str | bytes) -> str:
    """Return `text`, truncated and escaped for use in a comment."""
    return format_string(text[:_MAX_COMMENT_LENGTH]) + ("..." if len(text) > _MAX_COMMENT_LENGTH else "")


def format_characters(data: bytes) -> list[str]:
    """Return the character literals of `data` and its null terminator, for a string of any length."""
    return [f"'\\{byte:o}'" for byte in data + b"\0"]


def make_identifier(stem: str) -> str:
    """Return the prefix of a model's names for a file stem. It gets a suffix, so it may be a keyword."""
    name = re.sub(r"[^A-Za-z0-9]+", "_", stem)[:_MAX_IDENTIFIER_LENGTH].strip("_")
    return name if name[:1].isalpha() else f"model_{name}".rstrip("_")


def make_symbol_prefix(stem: str) -> str:
    """Return the prefix of the external names: the identifier, shortened with a digest if it is too long."""
    prefix = make_identifier(stem)
    if len(prefix) <= _MAX_SYMBOL_PREFIX_LENGTH:
        return prefix
    digest = hashlib.sha256(encode_utf8(stem)).hexdigest()[:_DIGEST_LENGTH]
    return f"{prefix[: _MAX_SYMBOL_PREFIX_LENGTH - _DIGEST_LENGTH - 1].rstrip('_')}_{digest}"


def format_numbers(values: NDArray[Any]) -> list[str]:
    """Return the shortest literals that parse to the elements of `values` in their dtype."""
    if values.dtype == np.float32:
        # Unlike `str`, this does not depend on NumPy's print options.
        return [f"{float(np.format_float_scientific(value))!r}f" for value in values.flat]
    return list(map(repr, values.ravel().tolist()))


def wrap_initializers(initializers: Iterable[str]) -> str:
    """Return the comma-separated initializers of an array, wrapped into indented lines."""
    lines = ["   "]
    for initializer in initializers:
        if len(lines[-1]) + len(initializer) + 2 > _LINE_WIDTH and lines[-1].strip():
            lines.append("   ")
        lines[-1] += f" {initializer},"
    return "\n".join(lines)
