"""Serialization of a `Model`. Compiled code checks no indices, so every field is validated on loading.

Error messages name the stored keys, which docs/model-file.md lists.
"""

import dataclasses
from itertools import pairwise
from typing import Any, get_args

import numpy as np

from boundnet.files.model_file.checks import check_array, check_indices, is_tuple_of
from boundnet.files.model_file.container import require_valid
from boundnet.files.model_file.keys import ENCODER_FORMAT, MEMBER_FORMAT, MODEL_FORMAT, SCHEMA_FORMAT
from boundnet.files.model_file.transforms import decode_transform, encode_transform
from boundnet.losses.links import LINKS
from boundnet.model.record import Member, Model
from boundnet.network.activations import ACTIVATIONS
from boundnet.network.layout import count_weights
from boundnet.preprocessing.derived import Transform
from boundnet.preprocessing.encoder import Encoder, TransformType
from boundnet.preprocessing.schema import ColumnType, Schema

MAX_NETWORK_COUNT = 2000
MAX_LAYER_COUNT = 1000


def index_encoders(model: Model) -> dict[Encoder, int]:
    """Return the index of each distinct encoder, in order of first use. Members may share an encoder."""
    encoders = dict.fromkeys(member.encoder for member in model.members)
    return {encoder: index for index, encoder in enumerate(encoders)}


def index_transforms(model: Model) -> dict[Transform, int]:
    """Return the index of each distinct transform, in order of first use. Encoders may share a transform."""
    transforms = dict.fromkeys(
        transform for encoder in index_encoders(model) for transform in encoder.derived
    )
    return {transform: index for index, transform in enumerate(transforms)}


def encode_model(model: Model) -> dict[str, Any]:
    """Return the model's values by stored key."""
    encoder_indices = index_encoders(model)
    transform_indices = index_transforms(model)
    return MODEL_FORMAT.encode_record(model) | {
        "schema": SCHEMA_FORMAT.encode_record(model.schema),
        "members": [
            MEMBER_FORMAT.encode_record(member) | {"encoder": encoder_indices[member.encoder]}
            for member in model.members
        ],
        "encoders": [
            ENCODER_FORMAT.encode_record(encoder)
            | {"derived": tuple(transform_indices[transform] for transform in encoder.derived)}
            for encoder in encoder_indices
        ],
        "transforms": list(map(encode_transform, transform_indices)),
    }


def get_entries(stored: dict[str, Any], key: str) -> list[Any]:
    """Return the list of members or of encoders under `key`, after validating its length."""
    is_valid = type(stored.get(key)) is list and 1 <= len(stored[key]) <= MAX_NETWORK_COUNT
    require_valid(is_valid, f'"{key}" is not a list of 1 to {MAX_NETWORK_COUNT:,} entries')
    return stored[key]


def decode_model(stored: dict[str, Any]) -> Model:
    """Return the model for the output of `encode_model`, or raise `ModelFormatError`."""
    schema = decode_schema(stored.get("schema"))
    require_valid(type(stored.get("transforms")) is list, '"transforms" is not a list')
    transforms = [decode_transform(entry, schema) for entry in stored["transforms"]]
    encoders = _decode_encoders(get_entries(stored, "encoders"), schema, transforms)
    members = tuple(_decode_member(entry, encoders) for entry in get_entries(stored, "members"))
    stored = {key: value for key, value in stored.items() if key not in ("encoders", "transforms")}
    model = MODEL_FORMAT.decode_record(stored | {"schema": schema, "members": members})
    _check_outputs(model)
    if model.monotonic is not None:
        is_valid = is_tuple_of(model.monotonic, int, len(schema.categories)) and {*model.monotonic} <= {
            -1,
            0,
            1,
        }
        require_valid(is_valid, '"monotonic" is not -1, 0 or 1 for each column')
    return model


def decode_schema(stored: Any) -> Schema:
    """Return the validated schema."""
    schema = SCHEMA_FORMAT.decode_record(stored)
    require_valid(is_tuple_of(schema.categories, tuple | None), '"levels" has no columns')
    column_count = len(schema.categories)
    for categories in schema.categories:
        if categories is not None:
            is_valid = is_tuple_of(categories, str) and all(a < b for a, b in pairwise(categories))
            require_valid(is_valid, '"levels" has categories that are not sorted, distinct strings')
    for key in ("names", "column_types"):
        is_valid = stored.get(key) is None or is_tuple_of(stored[key], str, column_count)
        require_valid(is_valid, f'"{key}" is not a string for each of {column_count} columns')
    require_valid(type(schema.has_string_names) is bool, '"has_string_names" is not a boolean')
    for column_type, categories in zip(schema.column_types or (), schema.categories, strict=False):
        require_valid(column_type in get_args(ColumnType), '"column_types" has an unknown type')
        is_valid = column_type == "empty" or (column_type == "category") == (categories is not None)
        require_valid(is_valid, '"column_types" does not match "levels"')
    return schema


def _decode_encoders(entries: list[Any], schema: Schema, transforms: list[Transform]) -> list[Encoder]:
    """Return validated encoders. Those with the same transforms share one `derived` tuple."""
    category_counts = np.array([len(categories or ()) for categories in schema.categories])
    derived_by_indices: dict[tuple[int, ...], tuple[Transform, ...]] = {}
    encoders = []
    for stored in entries:
        encoder = ENCODER_FORMAT.decode_record(stored)
        indices = stored["derived"]
        if not isinstance(indices, tuple) or indices:
            check_indices(indices, "derived", len(transforms))
        derived = derived_by_indices.setdefault(indices, tuple(transforms[index] for index in indices))
        counts = np.pad(category_counts, (0, sum(transform.output_count for transform in derived)))
        check_encoder_arrays(stored, counts.size)
        _check_input_types(encoder, counts[encoder.column], schema.text_columns)
        encoders.append(dataclasses.replace(encoder, derived=derived))
    return encoders


def check_encoder_arrays(stored: Any, column_count: int) -> None:
    """Validate the dtypes, shapes and ranges of a stored encoder's arrays."""
    require_valid(isinstance(stored, dict), "its encoder has missing or unknown keys")
    columns = stored.get("column")
    check_array(columns, "column", None, dtype=np.int64)
    check_array(stored.get("shape"), "shape", columns.size, dtype=np.int64)
    for key in ("center", "scale", "gain", "offset", "fill"):
        check_array(stored.get(key), key, columns.size)
    require_valid(np.all((columns >= 0) & (columns < column_count)), '"column" is out of range')
    require_valid(np.all((stored["scale"] >= 0) & (stored["gain"] >= 0)), '"scale" or "gain" is negative')


def _check_input_types(encoder: Encoder, category_counts: np.ndarray, text_columns: tuple[int, ...]) -> None:
    """Validate each input against its column. `category_counts` is by input, with 0 for a number."""
    require_valid(np.isin(encoder.transform_type, list(TransformType)).all(), '"shape" has an unknown code')
    is_one_hot = encoder.transform_type == TransformType.ONE_HOT
    is_indicator = encoder.transform_type == TransformType.MISSING_INDICATOR
    is_matched = (is_one_hot == (category_counts > 0)) & ~np.isin(encoder.column, text_columns)
    require_valid(np.all(is_matched | is_indicator), '"shape" does not match "levels" or "column_types"')
    is_code = (encoder.center == np.clip(np.floor(encoder.center), 0, None)) & (
        encoder.center < category_counts
    )
    require_valid(is_code[is_one_hot].all(), '"center" is out of range for "levels"')


def _decode_member(stored: Any, encoders: list[Encoder]) -> Member:
    member = MEMBER_FORMAT.decode_record(stored)
    index = stored["encoder"]
    require_valid(type(index) is int and 0 <= index < len(encoders), '"encoder" is out of range')
    require_valid(type(member.activation) is str and member.activation in ACTIVATIONS, 'unknown "activation"')
    layer_sizes = member.layer_sizes
    is_valid = is_tuple_of(layer_sizes, int) and 2 <= len(layer_sizes) <= MAX_LAYER_COUNT
    require_valid(is_valid and min(layer_sizes) > 0, f'"widths" is not 2 to {MAX_LAYER_COUNT:,} layer sizes')
    require_valid(layer_sizes[0] == encoders[index].column.size, '"widths" does not match the encoder')
    for key in ("weights", "lower", "upper"):
        check_array(stored[key], key, count_weights(layer_sizes), is_finite=key == "weights")
    is_feasible = (member.lower <= member.upper) & (member.lower < np.inf) & (member.upper > -np.inf)
    require_valid(is_feasible.all(), 'the bounds "lower" and "upper" are infeasible')
    check_array(member.target_scale, "gain", layer_sizes[-1])
    check_array(member.target_center, "offset", layer_sizes[-1])
    require_valid(np.all(member.target_scale > 0), 'the target scale "gain" is not positive')
    return dataclasses.replace(member, encoder=encoders[index])


def _check_outputs(model: Model) -> None:
    """Validate the fields that turn the members' outputs into predictions."""
    output_count, *other_counts = {member.layer_sizes[-1] for member in model.members}
    require_valid(not other_counts, '"members" differ in their number of outputs')
    check_array(model.ensemble_weights, "mixing", len(model.members))
    require_valid(np.all(model.ensemble_weights > 0), '"mixing" is not positive')
    require_valid(type(model.link) is str and model.link in LINKS, 'unknown "link"')
    link = LINKS[model.link]
    require_valid(link.gives_probabilities == (model.classes is not None), '"link" does not match "classes"')
    require_valid(type(model.is_target_1d) is bool, '"flat_target" is not a boolean')
    if model.classes is None:
        require_valid(output_count == 1 or not model.is_target_1d, '"flat_target" requires one output')
    else:
        require_valid(_is_sorted_vector(model.classes), '"classes" is not a sorted array of distinct labels')
        is_binary = len(model.classes) == 2 and output_count == 1 and not link.couples_outputs
        require_valid(is_binary or len(model.classes) == output_count > 1, '"classes" has the wrong length')
    target_count = output_count if model.classes is None else 1
    is_valid = model.target_names is None or is_tuple_of(model.target_names, str, target_count)
    require_valid(is_valid, f'"target_names" is not a string for each of {target_count} targets')
    if (scores := model.conformity_scores) is not None:
        check_array(scores, "residuals", None, output_count, is_finite=False)
        require_valid(np.all(scores[1:] >= scores[:-1]), '"residuals" is not sorted')


def _is_sorted_vector(labels: Any) -> bool:
    """Return whether `labels` is a one-dimensional, strictly increasing array of scalars."""
    if not isinstance(labels, np.ndarray) or labels.ndim != 1:
        return False
    if labels.dtype == object and any(isinstance(label, list | dict | np.ndarray) for label in labels):
        return False
    try:
        return bool(np.all(labels[1:] > labels[:-1]))
    except TypeError, ValueError:
        return False
