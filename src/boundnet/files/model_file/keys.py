"""The stored keys, mapped to dataclass fields. Those of derived features are in `transforms.py`.

A key is part of the file format and never changes. When a field is renamed, change only its name here.
A new field takes an optional key, and needs a default with which older files predict as they did.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from boundnet.files.model_file.container import require_valid
from boundnet.model.record import Member, Model
from boundnet.preprocessing.encoder import Encoder
from boundnet.preprocessing.schema import Schema


@dataclass(frozen=True)
class RecordFormat[Record]:
    """How one dataclass is stored.

    Attributes
    ----------
    record_class : type
    required, optional : dict
        Field names by stored key, in the order in which they are written. An optional key is omitted while
        its field has the default value, and an absent one leaves the default.
    """

    record_class: type[Record]
    required: Mapping[str, str]
    optional: Mapping[str, str] = field(default_factory=dict)

    def encode_record(self, record: Any) -> dict[str, Any]:
        """Return the record's field values by stored key."""
        defaults = {record_field.name: record_field.default for record_field in fields(record)}
        stored = {key: getattr(record, field_name) for key, field_name in self.required.items()}
        for key, field_name in self.optional.items():
            if (value := getattr(record, field_name)) is not defaults[field_name]:
                stored[key] = value
        return stored

    def decode_record(self, stored: Any) -> Record:
        """Return the record for a dict of values by stored key. Only the keys are validated."""
        field_names = {**self.required, **self.optional}
        is_valid = isinstance(stored, dict) and self.required.keys() <= stored.keys() <= field_names.keys()
        require_valid(is_valid, f"its {self.record_class.__name__.lower()} has missing or unknown keys")
        return self.record_class(**{field_names[key]: value for key, value in stored.items()})


MODEL_FORMAT = RecordFormat(
    Model,
    required={
        "schema": "schema",
        "members": "members",
        "mixing": "ensemble_weights",
        "link": "link",
        "classes": "classes",
        "flat_target": "is_target_1d",
        "target_names": "target_names",
        "monotonic": "monotonic",
        "residuals": "conformity_scores",
    },
)
SCHEMA_FORMAT = RecordFormat(
    Schema,
    required={"levels": "categories", "names": "names"},
    optional={"has_string_names": "has_string_names", "column_types": "column_types"},
)
MEMBER_FORMAT = RecordFormat(
    Member,
    required={
        "encoder": "encoder",
        "activation": "activation",
        "widths": "layer_sizes",
        "weights": "weights",
        "lower": "lower",
        "upper": "upper",
        "gain": "target_scale",
        "offset": "target_center",
    },
)
ENCODER_FORMAT = RecordFormat(
    Encoder,
    required={
        "column": "column",
        "shape": "transform_type",
        "center": "center",
        "scale": "scale",
        "gain": "gain",
        "offset": "offset",
        "fill": "imputed_value",
        "derived": "derived",
    },
)
