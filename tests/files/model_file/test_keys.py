"""The stored keys of format version 2. A change to an expected value here changes the file format."""

import dataclasses

import pytest

from boundnet import load, save
from boundnet.files.model_file import keys
from boundnet.files.model_file.container import read_container
from boundnet.files.model_file.transforms import TRANSFORM_FORMATS
from boundnet.preprocessing.encoder import TransformType
from tests.files.synthetic import VERSION2_PATHS, get_fitted_estimator


def read_model_section(path):
    with read_container(path) as (description, _):
        return description["model"]


def test_saved_file_has_the_pinned_keys(tmp_path):
    save(get_fitted_estimator("counts"), tmp_path / "saved.model")
    model = read_model_section(tmp_path / "saved.model")
    optional_keys = keys.MODEL_FORMAT.optional.keys()
    assert " ".join(key for key in model if key not in optional_keys) == (
        "schema members mixing link classes flat_target target_names monotonic residuals encoders transforms"
    )
    assert " ".join(model["members"][0]) == "encoder activation widths weights lower upper gain offset"
    assert " ".join(model["encoders"][0]) == "column shape center scale gain offset fill derived"
    assert " ".join(model["schema"]) == "levels names column_types"
    assert model["schema"]["column_types"] == {"$tuple": ["number", "category", "number", "category"]}
    assert list(keys.SCHEMA_FORMAT.optional) == ["has_string_names", "column_types"]


def test_transform_type_codes_are_pinned():
    transform_types = [
        TransformType.LINEAR,
        TransformType.SOFT_CLIP,
        TransformType.PIECEWISE_LINEAR,
        TransformType.ONE_HOT,
        TransformType.MISSING_INDICATOR,
    ]
    assert transform_types == [0, 1, 2, 3, 4]  # Version 1 files also use 5.


@pytest.mark.parametrize("path", VERSION2_PATHS, ids=lambda path: path.stem)
def test_resaving_a_released_file_keeps_its_model_section(path, tmp_path):
    save(load(path), tmp_path / "saved.model")
    assert read_model_section(tmp_path / "saved.model") == read_model_section(path)


@pytest.mark.parametrize(
    "record_format",
    [keys.MODEL_FORMAT, keys.SCHEMA_FORMAT, keys.MEMBER_FORMAT, keys.ENCODER_FORMAT]
    + [entry.record_format for entry in TRANSFORM_FORMATS.values()],
    ids=lambda record_format: record_format.record_class.__name__,
)
def test_every_field_has_exactly_one_key(record_format):
    mapped_names = [*record_format.required.values(), *record_format.optional.values()]
    field_names = [field.name for field in dataclasses.fields(record_format.record_class)]
    assert sorted(mapped_names) == sorted(field_names)


def test_renamed_field_keeps_its_key():
    renamed_class = dataclasses.make_dataclass("Renamed", ["categories", ("types", object, None)])
    record_format = keys.RecordFormat(renamed_class, {"levels": "categories"}, {"kinds": "types"})
    assert record_format.encode_record(renamed_class(1)) == {"levels": 1}
    assert record_format.decode_record({"levels": 1, "kinds": 2}) == renamed_class(1, 2)
