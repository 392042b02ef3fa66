"""Serialization of derived features. A new transform needs one entry in `TRANSFORM_FORMATS`."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from boundnet.files.model_file.checks import check_array, check_indices, is_tuple_of
from boundnet.files.model_file.container import require_valid
from boundnet.files.model_file.keys import RecordFormat
from boundnet.preprocessing.derived import (
    CALENDAR_FIELDS,
    CalendarFeatures,
    TargetEncoding,
    TextScores,
    Transform,
)
from boundnet.preprocessing.schema import Schema
from boundnet.preprocessing.text import BUCKET_COUNT


class TransformFormat(NamedTuple):
    record_format: RecordFormat[Any]
    check_fields: Callable[[Any, Schema], None]  # It runs after the indices in `columns` are validated.


def _check_column_type(transform: Transform, schema: Schema, expected_type: str) -> None:
    column_type = schema.column_types and schema.column_types[transform.columns[0]]
    is_valid = len(transform.columns) == 1 and column_type == expected_type
    require_valid(is_valid, f'"columns" is not one {expected_type} column')


def _check_sorted_keys(keys: Any, key: str, dtype: type) -> None:
    check_array(keys, key, None, dtype=dtype)
    require_valid(keys.size and np.all(keys[1:] > keys[:-1]), f'"{key}" is empty or not strictly increasing')


def _check_output_table(table: Any, key: str, row_count: int) -> None:
    check_array(table, key, row_count, None)
    require_valid(table.size, f'"{key}" has no outputs')


def _check_calendar_features(transform: CalendarFeatures, schema: Schema) -> None:
    _check_column_type(transform, schema, "datetime")
    fields = transform.fields
    is_valid = is_tuple_of(fields, str) and len(set(fields) & set(CALENDAR_FIELDS)) == len(fields)
    require_valid(is_valid, f'"fields" is not distinct names among {", ".join(CALENDAR_FIELDS)}')


def _check_target_encoding(transform: TargetEncoding, schema: Schema) -> None:
    counts = [len(schema.categories[column] or ()) for column in transform.columns]
    is_pair = len(counts) == 2 and all(counts)
    is_single = len(counts) == 1 and transform.columns[0] not in schema.text_columns
    require_valid(is_single or is_pair, '"columns" is not one number or category, or a pair of categories')
    expected_radix = counts[1] + 1.0 if is_pair else 0.0
    is_valid = type(transform.radix) is float and transform.radix == expected_radix
    require_valid(is_valid, f'"radix" is not {expected_radix}')
    _check_sorted_keys(transform.keys, "keys", np.float64)
    _check_output_table(transform.values, "values", transform.keys.size + 2)


def _check_text_scores(transform: TextScores, schema: Schema) -> None:
    _check_column_type(transform, schema, "text")
    buckets = transform.buckets
    _check_sorted_keys(buckets, "buckets", np.int64)
    require_valid(buckets[0] >= 0 and buckets[-1] < BUCKET_COUNT, '"buckets" is out of range')
    check_array(transform.idf, "idf", buckets.size)
    require_valid(np.all(transform.idf > 0), '"idf" is not positive')
    _check_output_table(transform.coefficients, "coefficients", buckets.size)


# By the value of the stored key "type".
TRANSFORM_FORMATS = {
    "calendar": TransformFormat(
        RecordFormat(CalendarFeatures, {"columns": "columns", "fields": "fields"}), _check_calendar_features
    ),
    "target_encoding": TransformFormat(
        RecordFormat(
            TargetEncoding, {"columns": "columns", "radix": "radix", "keys": "keys", "values": "values"}
        ),
        _check_target_encoding,
    ),
    "text_scores": TransformFormat(
        RecordFormat(
            TextScores,
            {"columns": "columns", "buckets": "buckets", "idf": "idf", "coefficients": "coefficients"},
        ),
        _check_text_scores,
    ),
}
_TYPE_NAMES = {entry.record_format.record_class: name for name, entry in TRANSFORM_FORMATS.items()}


def encode_transform(transform: Transform) -> dict[str, Any]:
    """Return the transform's type and field values by stored key."""
    type_name = _TYPE_NAMES[type(transform)]
    return {"type": type_name} | TRANSFORM_FORMATS[type_name].record_format.encode_record(transform)


def decode_transform(stored: Any, schema: Schema) -> Transform:
    """Return the transform for the output of `encode_transform`, or raise `ModelFormatError`."""
    fields = dict(stored) if isinstance(stored, dict) else {}
    type_name = fields.pop("type", "")
    require_valid(type(type_name) is str and type_name in TRANSFORM_FORMATS, 'unknown transform "type"')
    record_format, check_fields = TRANSFORM_FORMATS[type_name]
    transform = record_format.decode_record(fields)
    check_indices(transform.columns, "columns", len(schema.categories))
    check_fields(transform, schema)
    return transform
