import json

import numpy as np
import pytest

from boundnet.files.model_file.values import ValueDecoder, encode_value

RANDOM_VALUES = np.random.default_rng(0).normal(size=1000)


@pytest.mark.parametrize(
    ("array", "max_bytes"),
    [
        (RANDOM_VALUES, 8000),
        (RANDOM_VALUES.astype(np.float32).astype(np.float64).reshape(10, 100).T, 4000),
        (np.append(np.arange(999.0), 1e-60), 8000),
        (np.append(np.arange(999.0), 1e60), 8000),
        (np.repeat([0.0, -0.0, np.nan, np.inf, 0.1], 200), 80),
        (np.repeat(RANDOM_VALUES, 8)[::2], 9000),
        (np.arange(-128, 128), 256),
        (np.arange(129), 258),
        (np.arange(100) + 2**31, 800),
        (np.zeros(1000, np.int64), 16),
    ],
)
def test_packed_array_is_small_and_restores_every_bit(array, max_bytes):
    tensors = {}
    description = json.loads(json.dumps(encode_value(array, "array", tensors)))
    assert sum(tensor.nbytes for tensor in tensors.values()) <= max_bytes
    restored = ValueDecoder(tensors).decode_value(description)
    assert (restored.dtype, restored.shape, restored.tobytes()) == (array.dtype, array.shape, array.tobytes())
    assert restored.flags.carray
