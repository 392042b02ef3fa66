"""Escape untrusted strings and format numbers for display. It imports nothing heavy."""

import math
import unicodedata

# Unicode controls, surrogates and line separators; then bidirectional controls and noncharacters.
_ESCAPED_CATEGORIES = {"Cc", "Cs", "Zl", "Zp"}
_ESCAPED_CHARACTERS = set("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069\ufffe\uffff")


def escape_control_characters(text: object, max_length: int | None = None) -> str:
    """Escape the control characters in `text`, and elide its middle if it is longer than `max_length`."""
    escaped = str(text)
    if not escaped.isprintable():
        escaped = "".join(
            ascii(char)[1:-1]
            if char in _ESCAPED_CHARACTERS or unicodedata.category(char) in _ESCAPED_CATEGORIES
            else char
            for char in escaped
        )
    if max_length is not None and len(escaped) > max_length:
        suffix_length = max_length // 3  # Long names often differ only at the end.
        return f"{escaped[: max_length - suffix_length - 3]}...{escaped[-suffix_length:]}"
    return escaped


def format_number(value: float | None, digits: int = 4) -> str:
    """Format `value` to `digits` significant digits, with no exponent from 1e-4 to 1e12."""
    if value is None or math.isnan(value):
        return "n/a"
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e12 else f"{value:.{digits}g}"


def format_percent(fraction: float | None) -> str:
    """Format `fraction` as a percentage with one decimal."""
    return "n/a" if fraction is None or math.isnan(fraction) else f"{fraction:.1%}"
