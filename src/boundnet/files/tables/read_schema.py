"""The read schema: how a training file was parsed, so that later files are parsed the same way."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from boundnet.files.tables.names import list_names

SCHEMA_VERSION = 2  # Version 1 kept the apostrophe before a formula as part of a category.

# Model files store these keys, which must never change. Each maps to its field and the field's decoder.
type _KeyMapping = dict[str, tuple[str, Callable[[Any], Any]]]
_COLUMN_KEYS: _KeyMapping = {
    "name": ("name", str),
    "numeric": ("numeric", bool),
    "unit": ("unit", str),
    "words": ("special_tokens", lambda tokens: tuple(map(str, tokens))),
    "notation": ("notation", str),
    "scale": ("scale", lambda scale: float(scale or 0) or None),
    "sentinels": ("sentinels", lambda codes: tuple(map(float, codes))),
}
_SCHEMA_KEYS: _KeyMapping = {
    "names": ("column_names", lambda names: tuple(map(str, names))),
    "has_header": ("has_header", bool),
    "had_empty_columns": ("had_empty_columns", bool),
    "sep": ("sep", lambda sep: None if sep is None else str(sep)),
    "decimal": ("decimal", lambda decimal: None if decimal is None else str(decimal)),
    "na_values": ("na_values", lambda tokens: tuple(map(str, tokens))),
    "has_na_values": ("has_na_values", bool),
    "version": ("version", int),
}
# The values of the keys that version 1 lacks.
_COLUMN_DEFAULTS = {"notation": "", "scale": None, "sentinels": ()}
_DEFAULTS = _COLUMN_DEFAULTS | {"na_values": (), "has_na_values": False, "version": 1}


@dataclass(frozen=True)
class ColumnSchema:
    """How one column was parsed.

    In a numeric column, `special_tokens` are the strings that were read as missing, such as "<0.1".
    In a string column they are the categories that resemble missing or boolean values, such as "NA".
    `time_notations` describes the record of a date or time feature.
    """

    name: str
    numeric: bool
    unit: str = ""
    special_tokens: tuple[str, ...] = ()
    notation: str = ""  # "magnitude" for 8.5M, "duration" for 2h 50m, "prefix" for 500 g beside 1.2 kg.
    scale: float | None = None  # The median absolute value, which distinguishes 0.05 from 5 in a later file.
    sentinels: tuple[float, ...] = ()  # Numbers that encode a missing value.


@dataclass(frozen=True)
class ReadSchema:
    """The read schema of a training file, for `read_with_notes(path, like=...)`.

    `Table.layout` creates it, and `to_dict` and `from_dict` serialize it for a model file.
    """

    features: tuple[ColumnSchema, ...]  # Required in a later file.
    targets: tuple[ColumnSchema, ...] = ()  # Optional in a later file.
    column_names: tuple[str, ...] = ()  # Every column of the training file, in order.
    has_header: bool = True
    had_empty_columns: bool = False
    sep: str | None = None
    decimal: str | None = None
    na_values: tuple[str, ...] = ()
    has_na_values: bool = False  # Whether the option was given, which disables sentinel detection.
    version: int = SCHEMA_VERSION

    @property
    def columns(self) -> dict[str, ColumnSchema]:
        """The features and then the targets, by name."""
        return {column.name: column for column in (*self.features, *self.targets)}

    @property
    def all_names(self) -> list[str]:
        """`column_names`, or the names of `columns` if it is empty."""
        return list(self.column_names or self.columns)

    @property
    def feature_names(self) -> list[str]:
        """The names of `features`."""
        return [column.name for column in self.features]

    def with_targets(self, targets: Sequence[ColumnSchema]) -> ReadSchema:
        """Return a copy whose targets are `targets`."""
        return replace(self, targets=tuple(targets))

    @classmethod
    def from_types(cls, is_numeric: dict[str, bool], target: str | Iterable[str] | None = None) -> ReadSchema:
        """Create the schema of a model that was not trained from a file, from each column's `is_numeric`."""
        columns = {name: ColumnSchema(name, numeric) for name, numeric in is_numeric.items()}
        targets = tuple(columns.pop(name) for name in list_names(target))
        return cls(tuple(columns.values()), targets, tuple(is_numeric))

    def to_dict(self) -> dict[str, Any]:
        """Return the schema as JSON-serializable data."""
        features = [_encode_fields(column, _COLUMN_KEYS) for column in self.features]
        targets = [_encode_fields(column, _COLUMN_KEYS) for column in self.targets]
        data = {"features": features, "target": targets[0] if targets else None, "other_targets": targets[1:]}
        return data | _encode_fields(self, _SCHEMA_KEYS)

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> ReadSchema:
        """Deserialize the result of `to_dict` in any schema version, or raise ValueError."""
        try:
            entries = [data["target"], *data.get("other_targets", ())]
            features = [ColumnSchema(**_decode_fields(entry, _COLUMN_KEYS)) for entry in data["features"]]
            targets = [ColumnSchema(**_decode_fields(entry, _COLUMN_KEYS)) for entry in entries if entry]
            return cls(tuple(features), tuple(targets), **_decode_fields(data, _SCHEMA_KEYS))
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise ValueError("The record of the training file's columns is damaged. Train again.") from error


def _encode_fields(instance: ColumnSchema | ReadSchema, keys: _KeyMapping) -> dict[str, Any]:
    return {key: getattr(instance, field_name) for key, (field_name, _) in keys.items()}


def _decode_fields(data: dict[str, Any], keys: _KeyMapping) -> dict[str, Any]:
    return {field_name: decode((_DEFAULTS | data)[key]) for key, (field_name, decode) in keys.items()}
