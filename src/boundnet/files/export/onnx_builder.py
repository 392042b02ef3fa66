"""The nodes and constants of an ONNX graph under construction."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from onnx import NodeProto, TensorProto, helper, numpy_helper

from boundnet.files.export.export_model import ExportModel


class GraphBuilder:
    """The nodes and constants of a graph. Methods take and return the names of values."""

    def __init__(self, export: ExportModel) -> None:
        self.export = export
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._used_names: set[str] = set()

    def reserve_name(self, requested_name: str) -> str:
        """Return `requested_name`, with underscores appended until it is unique."""
        name = encode_utf8(requested_name).decode() or "_"
        while name in self._used_names:
            name += "_"
        self._used_names.add(name)
        return name

    def add_constant(self, array: np.ndarray) -> str:
        name = self.reserve_name(f"constant_{len(self.constants)}")
        self.constants.append(numpy_helper.from_array(array, name))
        return name

    def add_node(self, operator: str, *inputs: Any, output: str | None = None, **attributes: Any) -> str:
        """Add a node and return its output's name. An input that is not a name becomes a constant."""
        names = [value if isinstance(value, str) else self._add_numbers(value) for value in inputs]
        output = output or self.reserve_name(f"{operator}_{len(self.nodes)}")
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def add_cast(self, value: Any, dtype: DTypeLike, output: str | None = None) -> str:
        return self.add_node("Cast", value, to=get_onnx_type(dtype), output=output)

    def add_is_nan(self, value: str) -> str:
        return self.add_node(
            "IsNaN", self.add_cast(value, np.float32)
        )  # ONNX Runtime 1.13 has none for float64.

    def _add_numbers(self, values: Any) -> str:
        array = np.asarray(values)
        return self.add_constant(array if array.dtype.kind == "i" else self.export.cast_floats(array))


def get_onnx_type(dtype: DTypeLike) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def encode_utf8(text: str | bytes) -> bytes:
    return text if isinstance(text, bytes) else text.encode(errors="backslashreplace")
