"""Serialization of Python values as JSON and tensors. A type that JSON lacks gets a tag such as "$tuple"."""

import datetime
import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from boundnet.files.model_file import packing
from boundnet.files.model_file.container import ModelFormatError, Tensors, require_valid
from boundnet.files.model_file.labels import decode_label, encode_label
from boundnet.optimize import Status

_MAX_DEPTH = 32
_MAX_ARRAY_BYTES = 2**28  # Fixed-width strings take more bytes in memory than in the file.
_MAX_RUN_BYTES = 2**30  # Of all run-length encoded arrays, once decoded.
_ARRAY_DTYPE_PATTERN = re.compile(r"\|O|\|S\d{1,7}|<U\d{1,7}|<[Mm]8\[\d{0,4}[a-zA-Z]{1,2}\]")


@dataclass(frozen=True)
class UnsavedParameter:
    """A placeholder for a parameter that was an object, so that a refit raises instead of ignoring it."""

    type_name: str

    def __repr__(self) -> str:
        return f"<{self.type_name}, not saved>"

    def split(self, *arguments: Any) -> NoReturn:
        raise ValueError(f"cv was a {self.type_name}, which is not saved. Restore it: set_params(cv=...).")


def encode_value(value: Any, key_path: str, tensors: Tensors, depth: int = 0) -> Any:
    """Return `value` as JSON data, and add its numeric arrays to `tensors`.

    `key_path` is the dotted path of `value` in the description, such as "model.members.0", and names its
    tensors. Raises TypeError if `value` contains an unsupported type.
    """
    require_valid(depth < _MAX_DEPTH, "its values are nested too deeply")

    def encode_item(item: Any, key: object) -> Any:
        return encode_value(item, f"{key_path}.{key}", tensors, depth + 1)

    def encode_items(items: Iterable[Any]) -> list[Any]:
        return [encode_item(item, index) for index, item in enumerate(items)]

    if isinstance(value, np.datetime64 | np.timedelta64):
        return {"$scalar": encode_item(np.array([value]), 0)}
    if isinstance(value, np.generic):
        value = value.item()
    match value:
        case Status():
            return {"$status": value.name}
        case UnsavedParameter():
            return {"$not_saved": value.type_name}
        case float() if not math.isfinite(value):
            return {"$float": str(value)}
        case None | bool() | int() | float() | str():
            return value
        case bytes():
            return {"$bytes": value.hex()}
        case datetime.date() if type(value) is datetime.date:
            return {"$date": value.isoformat()}
        case list():
            return encode_items(value)
        case tuple() | range():
            return {"$tuple": encode_items(value)}
        case Mapping() if all(isinstance(key, str) and not key.startswith("$") for key in value):
            return {key: encode_item(item, key) for key, item in value.items()}
        case Mapping():
            return {"$dict": encode_items(list(pair) for pair in value.items())}
        case np.ndarray() if value.dtype.names and value.ndim == 1:
            return {"$records": {name: encode_item(value[name], name) for name in value.dtype.names}}
        case np.ndarray() if packing.is_packable(value) and (runs := packing.find_runs(value)):
            return {"$runs": encode_items(runs)}
        case np.ndarray() if (
            packing.is_packable(value) and (narrow := packing.narrow_array(value)) is not None
        ):
            return {"$narrowed": encode_value(narrow, key_path, tensors, depth + 1)}
        case np.ndarray() if value.dtype.kind in "biuf" and value.itemsize <= 8:
            while key_path in tensors:
                key_path += "'"
            tensors[key_path] = np.array(value, value.dtype.name, order="C")
            return {"$tensor": key_path}
        case np.ndarray() if value.dtype.kind in "OUSTMm" and value.ndim == 1:
            dtype = np.dtype(object) if value.dtype.kind == "T" else value.dtype.newbyteorder("<")
            elements = value.astype(np.int64) if dtype.kind in "Mm" else value
            return {"$array": [dtype.str, encode_items(elements.tolist())]}
    if (encoded_label := encode_label(value)) is not None:
        return {"$label": encode_items(encoded_label)}
    raise TypeError(f"{key_path} holds a {type(value).__name__}, which a model file cannot store.")


class ValueDecoder:
    """The inverse of `encode_value` for one file. Each tensor is used once, which bounds the memory."""

    def __init__(self, tensors: Tensors) -> None:
        self._unused_tensors = dict(tensors)
        self._array_bytes = 0
        self._run_bytes = 0.0
        self._decoders: dict[str, tuple[type, Callable[[Any], Any]]] = {
            "$array": (list, self._decode_array),
            "$bytes": (str, bytes.fromhex),
            "$date": (str, datetime.date.fromisoformat),
            "$dict": (list, dict),
            "$float": (str, float),
            "$label": (list, decode_label),
            "$narrowed": (np.ndarray, packing.widen_array),
            "$not_saved": (str, UnsavedParameter),
            "$records": (dict, _decode_structured_array),
            "$runs": (list, self._decode_runs),
            "$scalar": (np.ndarray, lambda array: array[0]),
            "$status": (str, Status.__getitem__),
            "$tensor": (str, self._pop_tensor),
            "$tuple": (list, tuple),
        }

    def decode_value(self, value: Any, depth: int = 0) -> Any:
        """Return the Python value for the JSON data `value`, or raise `ModelFormatError`."""
        require_valid(depth <= 3 * _MAX_DEPTH, "its values are nested too deeply")
        if isinstance(value, list):
            return [self.decode_value(item, depth + 1) for item in value]
        if not isinstance(value, dict):
            return value
        items = {key: self.decode_value(item, depth + 1) for key, item in value.items()}
        tag = next(iter(items), "")
        if not tag.startswith("$"):
            return items
        require_valid(len(items) == 1 and tag in self._decoders, "a value has an unknown tag")
        expected_type, decoder = self._decoders[tag]
        require_valid(isinstance(items[tag], expected_type), f"a value tagged {tag} cannot be decoded")
        try:
            return decoder(items[tag])
        except ModelFormatError:
            raise
        except ValueError, TypeError, LookupError, ArithmeticError:
            raise ModelFormatError(f"a value tagged {tag} cannot be decoded") from None

    def _pop_tensor(self, name: str) -> np.ndarray:
        require_valid(name in self._unused_tensors, f"the tensor {name[:80]!r} is missing, or used twice")
        tensor = self._unused_tensors.pop(name)
        # The file size does not limit the other axes of an empty tensor.
        padded_size = math.prod(length + 1 for length in tensor.shape)
        require_valid(tensor.size or padded_size < 10**6, f"an empty tensor has the shape {tensor.shape}")
        require_valid(tensor.dtype.kind in "biuf", f"the tensor {name[:80]!r} has the dtype {tensor.dtype}")
        return tensor != 0 if tensor.dtype == bool else np.require(tensor, tensor.dtype.name, ("C", "A", "W"))

    def _decode_runs(self, encoded: list[Any]) -> np.ndarray:
        values, lengths = encoded
        self._run_bytes += packing.count_run_bytes(values, lengths)
        require_valid(self._run_bytes <= _MAX_RUN_BYTES, "its run-length encoded arrays exceed 1 GiB")
        return np.repeat(values, lengths)

    def _decode_array(self, encoded: list[Any]) -> np.ndarray:
        dtype_code, elements = encoded
        require_valid(_ARRAY_DTYPE_PATTERN.fullmatch(dtype_code), "an array has an unknown dtype")
        dtype = np.dtype(dtype_code)
        require_valid(dtype.kind not in "Mm" or np.datetime_data(dtype)[1], "an array has an unknown dtype")
        element_type = {"O": object, "U": str, "S": bytes}.get(dtype.kind, int)
        is_valid = type(elements) is list and all(isinstance(element, element_type) for element in elements)
        require_valid(is_valid, f"an array's elements do not have its dtype, {dtype}")
        self._array_bytes += dtype.itemsize * len(elements)
        require_valid(self._array_bytes <= _MAX_ARRAY_BYTES, "its string arrays exceed 256 MiB")
        return np.fromiter(elements, dtype, len(elements))


def is_column_dict(value: Any) -> bool:
    """Return whether `value` is a non-empty dict of one-dimensional arrays of equal length."""
    if not isinstance(value, dict):
        return False
    are_vectors = all(isinstance(column, np.ndarray) and column.ndim == 1 for column in value.values())
    return are_vectors and len(set(map(len, value.values()))) == 1


def _decode_structured_array(columns: dict[str, Any]) -> np.ndarray:
    require_valid(is_column_dict(columns), "the fields of a structured array differ in length")
    dtype = np.dtype([(name, column.dtype) for name, column in columns.items()])
    return np.rec.fromarrays(list(columns.values()), dtype).view(dtype, np.ndarray)
