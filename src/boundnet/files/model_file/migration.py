"""Conversion of the model section from format version 1 to version 2.

In version 1, an input with the transform code 5 read its target encoding from its encoder's "table". It
becomes a LINEAR input that reads an output of a `TargetEncoding`. `decode_model` then validates the result.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from boundnet._common.arrays import FloatArray, IndexArray
from boundnet.files.model_file.checks import check_array
from boundnet.files.model_file.container import require_valid
from boundnet.files.model_file.record import check_encoder_arrays, decode_schema, get_entries
from boundnet.files.model_file.transforms import encode_transform
from boundnet.preprocessing.derived import TargetEncoding
from boundnet.preprocessing.encoder import TransformType
from boundnet.preprocessing.schema import Schema

_TARGET_ENCODING_CODE = 5

type _TransformIndices = dict[tuple[int, bytes], tuple[int, TargetEncoding]]  # By column and table contents.


def migrate_version1(stored: dict[str, Any]) -> dict[str, Any]:
    """Return the version 2 model section that predicts as the version 1 section `stored` does."""
    require_valid("transforms" not in stored, "its model has missing or unknown keys")
    schema = decode_schema(stored.get("schema"))
    indices: _TransformIndices = {}
    encoders = [_migrate_encoder(entry, schema, indices) for entry in get_entries(stored, "encoders")]
    transforms = [encode_transform(transform) for _, transform in indices.values()]
    return stored | {"encoders": encoders, "transforms": transforms}


def _migrate_encoder(stored: Any, schema: Schema, indices: _TransformIndices) -> dict[str, Any]:
    """Return the version 2 form of an encoder, and add its target encodings to `indices`."""
    check_encoder_arrays(stored, len(schema.categories))
    require_valid("derived" not in stored, "its encoder has missing or unknown keys")
    check_array(stored.get("table"), "table", None)
    migrated = {key: value for key, value in stored.items() if key != "table"}
    migrated |= {key: stored[key].copy() for key in ("column", "shape", "center", "scale")}
    derived = []
    next_column = len(schema.categories)
    for column, inputs, values in _iterate_tables(stored, schema):
        transform = TargetEncoding((column,), 0.0, np.arange(len(values) - 2.0), values)
        derived.append(indices.setdefault((column, values.tobytes()), (len(indices), transform))[0])
        migrated["column"][inputs] = next_column + np.arange(inputs.size)
        migrated["shape"][inputs] = TransformType.LINEAR
        migrated["center"][inputs] = 0.0
        migrated["scale"][inputs] = 1.0
        next_column += inputs.size
    return migrated | {"derived": tuple(derived)}


def _iterate_tables(stored: dict[str, Any], schema: Schema) -> Iterator[tuple[int, IndexArray, FloatArray]]:
    """Yield each target-encoded column, its input indices, and its `TargetEncoding.values`."""
    all_inputs = np.flatnonzero(stored["shape"] == _TARGET_ENCODING_CODE)
    columns = stored["column"][all_inputs]
    table = stored["table"]
    counts = np.array([len(schema.categories[column] or ()) for column in columns])
    require_valid(counts.all(), '"shape" does not match "levels"')
    starts = stored["center"][all_inputs]
    is_in_range = (starts == np.floor(starts)) & (starts >= 0) & (starts + counts <= table.size)
    require_valid(is_in_range.all() and counts.sum() <= table.size, '"center" is out of range for "table"')
    for column in np.unique(columns).tolist():
        inputs = all_inputs[columns == column]
        codes = np.arange(len(schema.categories[column] or ()))
        known = table[codes[:, None] + stored["center"][inputs].astype(np.intp)]
        gain = stored["gain"][inputs]
        with np.errstate(all="ignore"):  # The value whose input is "fill". Validation rejects an overflow.
            missing = np.where(gain > 0, (stored["fill"][inputs] - stored["offset"][inputs]) / gain, 0.0)
        yield column, inputs, np.vstack([known, np.zeros(inputs.size), missing])
