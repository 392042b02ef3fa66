import os
import pickle

import numpy as np
import pytest
import safetensors.numpy

from boundnet import load
from boundnet.files.model_file import read_about
from boundnet.files.model_file.container import read_container, write_container
from tests.files.model_file.fuzzing import check_corrupted_file, check_mutated_file
from tests.files.synthetic import VERSION1_DIRECTORY, VERSION2_DIRECTORY

VALID_BYTES = (VERSION1_DIRECTORY / "softmax.model").read_bytes()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "bad.model"


def assert_rejected(path, message):
    with pytest.raises(ValueError, match=rf"bad\.model .*{message}"):
        load(path)


def write_modified_file(path, key_path, value, source=VERSION1_DIRECTORY / "softmax.model"):
    """Write a file with a valid checksum, in which one tensor or one entry of the description is replaced."""
    with read_container(source) as (description, tensors):
        if key_path in tensors:
            tensors[key_path] = np.array(value(tensors[key_path]), order="C")
        else:
            *keys, last_key = (int(key) if key.isdigit() else key for key in key_path.split("."))
            container = description
            for key in keys:
                container = container[key]
            container[last_key] = value
    write_container(path, description, tensors)


@pytest.mark.parametrize("size", [0, 2, 8, 20, 500, len(VALID_BYTES) - 3000, len(VALID_BYTES) - 1])
def test_load_rejects_truncated_file(path, size):
    path.write_bytes(VALID_BYTES[:size])
    assert_rejected(path, "is truncated")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"size,age\n1,2\n", "not a boundnet model"),
        (b"a,b", "not a boundnet model"),
        (bytes(100), "not a boundnet model"),
        (pickle.dumps({"weights": [1.0]}), "looks like a pickle"),
        (safetensors.numpy.save({"weights": np.ones(3)}), "not a boundnet model"),
        (safetensors.numpy.save({"weights": np.ones(3)}, {"format": "pt"}), "not a boundnet model"),
    ],
    ids=["csv", "tiny", "zeros", "pickle", "tensors", "tensors with metadata"],
)
def test_load_rejects_unrecognized_format(path, data, message):
    path.write_bytes(data)
    assert_rejected(path, message)


@pytest.mark.parametrize(
    "data",
    [
        VALID_BYTES[:-100] + bytes([VALID_BYTES[-100] ^ 1]) + VALID_BYTES[-99:],
        VALID_BYTES.replace(b"mittel", b"mittle"),
        VALID_BYTES.replace(b'"F64"', b'"I64"', 1),
        VALID_BYTES.replace(b'"shape"', b"'shape'", 1),
        VALID_BYTES + b"\n",
    ],
    ids=["bit", "label", "type", "header", "longer"],
)
def test_load_rejects_corrupted_file(path, data):
    path.write_bytes(data)
    assert_rejected(path, "is damaged")
    with pytest.raises(ValueError, match="is damaged"):
        read_about(path)


def test_newer_format_version_is_reported_before_the_checksum(path):
    path.write_bytes(safetensors.numpy.save({}, {"boundnet": '{"version": 3}'}))
    assert_rejected(path, "format version 3.*Upgrade boundnet")


def test_load_rejects_missing_oversized_and_special_files(path):
    with pytest.raises(FileNotFoundError, match="does not exist"):
        load(path)
    with pytest.raises(ValueError, match="not a regular file"):
        load(path.parent)
    path.write_bytes(VALID_BYTES)
    os.truncate(path, 2**30 + 1)
    assert_rejected(path, "larger than 1 GiB")


def make_nested_list(depth):
    return [make_nested_list(depth - 1)] if depth else []


@pytest.mark.parametrize(
    ("key_path", "value", "message"),
    [
        ("version", "1", "format version"),
        ("estimator", "os.system", "no known estimator"),
        ("estimator", "BoundedMLPRegressorCV", "not that of a BoundedMLPRegressorCV"),
        ("estimator", "BoundedMLPClassifier", "only one network"),
        ("fitted.path_", 3, "path_"),
        ("settings.bounds", make_nested_list(200), "nested too deeply"),
        ("settings.bounds", {"$tensor": "model.mixing"}, "used twice"),
        ("settings.bounds", {"$array": ["<U9999999", ["a"] * 1000]}, "exceed 256 MiB"),
        ("settings.bounds", {"$array": ["<m8[0s]", [1]]}, "unknown dtype"),
        ("settings.bounds", {"$code": "print()"}, "unknown tag"),
        ("model.link", "linear", '"link" does not match "classes"'),
        ("model.classes", {"$array": ["|O", ["a", "b"]]}, '"classes" has the wrong length'),
        ("model.classes", {"$array": ["|O", ["a", "a", 1]]}, "not a sorted array"),
        ("model.monotonic", {"$tuple": [1]}, '"monotonic" is not'),
        ("model.schema.names", {"$tuple": ["a"]}, '"names" is not a string for each of 4 columns'),
        ("model.schema.levels.$tuple.1", {"$tuple": ["b", "a", "c"]}, "not sorted"),
        ("model.schema.levels.$tuple.1", None, '"shape" does not match "levels"'),
        ("model.schema.has_string_names", 1, "has_string_names"),
        ("model.schema.column_types", {"$tuple": ["number"]}, '"column_types" is not a string for each'),
        ("model.schema.column_types", {"$tuple": ["money"] * 4}, "unknown type"),
        ("model.schema.column_types", {"$tuple": ["number"] * 4}, '"column_types" does not match "levels"'),
        ("model.schema.units", None, "schema has missing or unknown keys"),
        ("settings.bounds", {"$label": ["eval", "1"]}, "cannot be decoded"),
        ("settings.bounds", {"$label": ["decimal", "x"]}, "cannot be decoded"),
        ("model.members", [], '"members" is not a list of 1 to'),
        ("model.members.0.encoder", -1, '"encoder" is out of range'),
        ("model.members.0.activation", "sine", 'unknown "activation"'),
        ("model.members.0.widths.$tuple.0", 2, "does not match the encoder"),
        ("model.members.0.widths.$tuple.1", 2**40, "wrong shape"),
        ("model.members.0.widths.$tuple.1", 0, "layer sizes"),
        ("model.members.0.weights", lambda w: w[:-1], "wrong shape"),
        ("model.members.0.weights", lambda w: w.astype(np.float32), "not float64"),
        ("model.members.0.weights", lambda w: w + np.nan, "not finite"),
        ("model.members.0.lower", lambda lower: np.full_like(lower, 1e9), "infeasible"),
        ("model.mixing", lambda ensemble_weights: -ensemble_weights, "not positive"),
        ("model.encoders.0.column", lambda column: column + 1, '"column" is out of range'),
        ("model.encoders.0.shape", lambda shape: shape + 6, "unknown code"),
        ("model.encoders.0.table", lambda table: table[:-1], '"center" is out of range'),
        ("model.encoders.0.center", lambda center: center - 1, '"center" is out of range'),
        ("model.encoders.0.scale", lambda scale: -scale, "is negative"),
        ("model.encoders.0.derived", {"$tuple": []}, "encoder has missing or unknown keys"),
        ("model.transforms", [], "model has missing or unknown keys"),
        ("fitted.path_.loss", lambda loss: np.zeros((2**40, 0)), "empty tensor"),
    ],
)
def test_load_rejects_inconsistent_contents(path, key_path, value, message):
    write_modified_file(path, key_path, value)
    assert_rejected(path, f"is inconsistent: .*{message}")


# This file's transforms are a calendar, encodings of a category and of a number, text scores, and a pair.
@pytest.mark.parametrize(
    ("key_path", "value", "message"),
    [
        ("model.transforms", None, '"transforms" is not a list'),
        ("model.transforms.0.type", "code", 'unknown transform "type"'),
        ("model.transforms.0.unit", "s", "missing or unknown keys"),
        ("model.transforms.0.columns", {"$tuple": [5]}, '"columns" is not distinct indices below 5'),
        ("model.transforms.0.columns", {"$tuple": [3]}, "not one datetime column"),
        ("model.transforms.0.fields", {"$tuple": ["year"]}, '"fields" is not'),
        ("model.transforms.0.fields", {"$tuple": ["day"]}, '"column" is out of range'),
        ("model.transforms.1.columns", {"$tuple": [4]}, "not one number or category"),
        ("model.transforms.1.columns", {"$tuple": [1, 3]}, "or a pair of categories"),
        ("model.transforms.1.keys", lambda keys: keys[::-1], "not strictly increasing"),
        ("model.transforms.1.keys", lambda keys: keys * np.nan, '"keys" is not finite'),
        ("model.transforms.1.values", lambda values: values[:-1], '"values" has the wrong shape'),
        ("model.transforms.1.values", lambda values: values[:, :0], '"values" has no outputs'),
        ("model.transforms.1.values", lambda values: values + np.inf, '"values" is not finite'),
        ("model.transforms.4.radix", 2.0, '"radix" is not 21.0'),
        ("model.transforms.3.columns", {"$tuple": [1]}, "not one text column"),
        ("model.transforms.3.buckets", lambda buckets: buckets + 2**22, '"buckets" is out of range'),
        ("model.transforms.3.buckets", lambda buckets: buckets.astype(np.float32), '"buckets" is not int64'),
        ("model.transforms.3.buckets", lambda buckets: buckets * 1.0, "not a narrowed type"),
        ("model.transforms.3.idf", lambda idf: -idf, '"idf" is not positive'),
        ("model.transforms.3.coefficients", lambda matrix: matrix[1:], '"coefficients" has the wrong shape'),
        ("model.encoders.0.derived", {"$tuple": [0, 0]}, '"derived" is not distinct indices'),
        ("model.encoders.0.derived", {"$tuple": []}, '"column" is out of range'),
        ("model.members.0.lower.$runs.1", 1, "invalid runs"),
        ("model.members.0.lower.1", lambda lengths: -lengths, "invalid runs"),
        ("model.members.0.lower.1", lambda lengths: lengths + 2**62, "exceed 1 GiB"),
    ],
)
def test_load_rejects_inconsistent_version2_contents(path, key_path, value, message):
    write_modified_file(path, key_path, value, VERSION2_DIRECTORY / "text.model")
    assert_rejected(path, f"is inconsistent: .*{message}")


@pytest.mark.parametrize("key_path", ["settings.predict", "fitted.predict"])
def test_load_sets_only_known_attributes(path, key_path):
    write_modified_file(path, key_path, 1)
    assert callable(load(path).predict)


def test_fuzzed_files_are_rejected_or_usable(path):
    pytest.importorskip("onnx")
    accepted_count = 0
    for seed in range(100):
        check_corrupted_file(seed, path)
        accepted_count += check_mutated_file(seed, path)
    assert 10 < accepted_count < 90
