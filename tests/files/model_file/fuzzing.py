"""Seeded mutations of the stored model files, for the tests and for `benchmarks/fuzz_model_file.py`."""

import contextlib
import copy
import random
import traceback
import warnings

import numpy as np

from boundnet import export_c, export_onnx, load, save
from boundnet.files.model_file import read_about
from boundnet.files.model_file.container import read_container, write_container
from boundnet.model.lipschitz import compute_lipschitz_bounds
from boundnet.model.predict import predict_interval, predict_targets
from boundnet.preprocessing.text import TextMatrix, count_terms
from tests.files.synthetic import VERSION1_PATHS, VERSION2_PATHS

SOURCE_PATHS = VERSION1_PATHS + 3 * VERSION2_PATHS  # Version 2 has fewer files.
NUMBERS = [0, 1, -1, 2, 5, 6, 40, 2**31, 2**62, 0.5, -0.0, 1e-320, 1e308, -1e308, np.inf, -np.inf, np.nan]
STRINGS = ["", "relu", "softmax", "exp", "\ud800", "__class__", "ff"]
SCALARS = [None, True, 0, 1, -1, 3, 2**31, 10**400, 0.5, *STRINGS]
TAG_NAMES = ["array", "bytes", "date", "dict", "float", "records", "scalar", "status", "tensor", "tuple", ""]
TAG_NAMES += ["narrowed", "runs"]
DTYPES = ["|O", "<U0", "<U1", "<U9999999", "|S0", "|S3", "<M8[s]", "<m8[0s]", "<M8[x]", "<f8", "|V9", "i8,i8"]


def iterate_entries(value):
    """Yield (container, key) for the entries of a JSON value, recursively; for a list, the first five."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(min(len(value), 5)):
            yield value, key
            yield from iterate_entries(value[key])


def make_random_json(rng, depth=0):
    if depth >= 3 or rng.random() < 1 / 3:
        return rng.choice(SCALARS)
    items = [make_random_json(rng, depth + 1) for _ in range(rng.randrange(4))]
    tagged_value = {f"${rng.choice(TAG_NAMES)}": make_random_json(rng, depth + 1)}
    return rng.choice([items, {"$tuple": items}, {"$array": [rng.choice(DTYPES), items]}, tagged_value])


def mutate_description(description, rng):
    (container, key), (source, source_key) = rng.choices(list(iterate_entries(description)), k=2)
    match rng.randrange(5):
        case 0:
            del container[key]
        case 1:
            container[key] = copy.deepcopy(source[source_key])
        case 2:
            container[key] = {f"${rng.choice(TAG_NAMES)}": container[key]}
        case _:
            container[key] = make_random_json(rng)


def mutate_tensor(tensors, rng):
    name = rng.choice(sorted(tensors))
    tensor = tensors[name].copy()
    if tensor.size and rng.random() < 0.7:
        tensor.flat[rng.randrange(tensor.size)] = np.array(rng.choice(NUMBERS)).astype(tensor.dtype)
    else:
        flat = tensor.ravel()
        reshaped = [flat[:-1], flat[:0], np.tile(flat, 2), flat[None], flat[::-1]]
        converted = tensor.astype(rng.choice(["f2", "f4", "f8", "i8", "u1", "?"]))
        tensor = rng.choice([*reshaped, np.zeros(()), np.zeros((2**40, 0)), converted])
    tensors[name] = np.array(tensor, order="C")


@contextlib.contextmanager
def suppress_validation_errors():
    """Suppress a ValueError from one of boundnet's `raise` statements, and propagate every other error."""
    try:
        yield
    except ValueError as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        if not ("boundnet" in frame.filename and frame.line.startswith("raise") and str(error).isprintable()):
            raise


def resave_file(path):
    save(load(path), path, read_about(path))
    return path.read_bytes()


def check_corrupted_file(seed, path):
    """Check that a file with changed bytes is rejected, unless only its header's whitespace changed."""
    rng = random.Random(seed)
    original = rng.choice(SOURCE_PATHS).read_bytes()
    header_end = 8 + int.from_bytes(original[:8], "little")
    data = bytearray(original)
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(rng.choice([40, header_end, len(original)]))
        replacement = rng.choice([rng.randbytes(1), rng.choice(b"0123456789").to_bytes(), b"", b"[" * 3000])
        data[start : start + rng.choice([len(replacement), len(replacement), 1, 10**6])] = replacement
    path.write_bytes(data)
    with suppress_validation_errors():
        actual = resave_file(path)
        path.write_bytes(original)
        assert actual == resave_file(path), "a corrupted file was loaded as a different model"


def check_mutated_file(seed, path):
    """Check that a mutated file with a valid checksum is rejected, or predicts, saves and exports.

    Return whether it was accepted.
    """
    rng = random.Random(seed)
    with read_container(rng.choice(SOURCE_PATHS)) as (description, tensors), np.errstate(all="ignore"):
        for _ in range(rng.choice([1, 1, 2, 4])):
            if rng.random() < 0.4:
                mutate_tensor(tensors, rng)
            else:
                mutate_description(description, rng)
    write_container(path, description, tensors)
    with suppress_validation_errors():
        read_about(path)
    with suppress_validation_errors(), warnings.catch_warnings(action="ignore"):
        estimator = load(path)
        model = estimator.model_
        rows = np.resize([0.0, 1.0, -1.0, np.nan, 1e300], (5, len(model.schema.categories)))
        text_columns = model.schema.text_columns
        rows[:, text_columns] = 0
        rows = TextMatrix.attach(rows, dict.fromkeys(text_columns, count_terms(["word0 word1"])))
        assert len(predict_targets(model, rows)) == len(rows)
        if model.classes is None and model.conformity_scores is not None:
            predict_interval(model, rows, 0.9)
        compute_lipschitz_bounds(model)
        save(estimator, path)
        if seed % 10 == 0:
            export_onnx(estimator, path.with_suffix(".onnx"), bits=rng.choice([None, 8]))
            export_c(estimator, path.with_suffix(".c"), bits=rng.choice([None, 8]))
        return True
    return False
