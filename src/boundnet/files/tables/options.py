"""The options that resolve an ambiguous file."""

import codecs
from collections.abc import Iterable
from dataclasses import dataclass

from boundnet._common.formatting import format_option
from boundnet.files.tables.read_schema import ReadSchema
from boundnet.preprocessing.categories import format_category

OTHER_SEPARATOR = {".": ",", ",": "."}  # The thousands separator that goes with each decimal separator.
_SEPARATOR_ALIASES = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "space": " ", r"\s+": " "}
_HEADER_ALIASES = {"yes": True, "true": True, "no": False, "none": False, "false": False}

type NaValues = str | float | Iterable[str | float] | None


@dataclass
class ParserOptions:
    """The validated and normalized parameters of `read_with_notes`. None means inferred from the file."""

    sep: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    encoding: str | None = None
    header: bool | int | str | None = None
    sheet: str | int | None = None
    na_values: NaValues = None
    training_schema: ReadSchema | None = None
    keep_all_rows: bool = False
    keep_original_values: bool = False

    def __post_init__(self) -> None:
        self.given_na_tokens = _parse_na_values(self.na_values)
        training_tokens = self.training_schema.na_values if self.training_schema else ()
        self.na_tokens = (*self.given_na_tokens, *training_tokens)
        if self.sep is not None:
            self.sep = _SEPARATOR_ALIASES.get(self.sep, self.sep)
            if len(self.sep) != 1 or self.sep in '"\r\n':
                raise _make_error("sep", 'one character, "tab" or "space"', self.sep)
        if self.decimal not in (None, ".", ","):
            raise _make_error("decimal", '"." or ","', self.decimal)
        if self.thousands not in (None, ".", ",", " ", "'", ""):
            raise _make_error("thousands", '",", ".", " ", "\'" or ""', self.thousands)
        if self.decimal is not None and self.decimal == self.thousands:
            raise ValueError(f"{format_option('decimal')} and {format_option('thousands')} must differ.")
        try:
            "".encode(codecs.lookup("utf-8" if self.encoding is None else self.encoding).name)
        except LookupError:
            raise _make_error("encoding", "a text codec such as utf-8 or cp1251", self.encoding) from None
        if isinstance(self.header, str):
            alias = self.header.lower()
            self.header = int(alias) if alias.isdecimal() else _HEADER_ALIASES.get(alias, alias)
        # 0 is rejected: it means the first line in pandas, and no header to most users.
        if not (
            self.header is None or self.header is False or (isinstance(self.header, int) and self.header > 0)
        ):
            raise _make_error("header", 'a line number counted from 1, "no" or "yes"', self.header)

    def is_decimal(self, separator: str) -> bool | None:
        """Return whether the options make `separator`, "." or ",", decimal; None if they do not say."""
        if self.decimal is not None:
            return separator == self.decimal
        return None if self.thousands is None else separator != self.thousands


def _make_error(name: str, expected: str, value: object) -> ValueError:
    return ValueError(f"{format_option(name)} must be {expected}, not {value!r}.")


def _parse_na_values(na_values: NaValues) -> tuple[str, ...]:
    """Return `na_values` as distinct tokens, without the keyword "none"."""
    if isinstance(na_values, dict):
        raise ValueError("na_values applies to all columns, so it must be a value or a list, not a dict.")
    values = na_values if isinstance(na_values, Iterable) and not isinstance(na_values, str) else [na_values]
    tokens = (value.strip() if isinstance(value, str) else format_category(value) for value in values)
    return tuple(dict.fromkeys(token for token in tokens if token and token != "none"))
