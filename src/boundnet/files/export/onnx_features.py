"""The expressions of derived features as ONNX nodes. Every value has the shape (rows, 1)."""

import numpy as np

from boundnet.files.export.onnx_builder import GraphBuilder
from boundnet.files.export.tracing import Expression, Lookup

_OPERATORS = {"+": "Add", "-": "Sub", "*": "Mul", "/": "Div"}
_BRANCH_COUNT = 16  # Of the search tree. A binary search would take four times as many nodes.


class _FeatureWriter:
    def __init__(self, graph: GraphBuilder, matrix: str) -> None:
        self._graph = graph
        self._matrix = matrix
        self._names: dict[Expression | Lookup, str] = {}

    def add_expression(self, expression: Expression, dtype: np.dtype) -> str:
        """Return the value of `expression` as `dtype`. Each expression is computed once."""
        if expression not in self._names:
            self._names[expression] = self._translate_expression(expression)
        name = self._names[expression]
        return name if expression.dtype == dtype else self._graph.add_cast(name, dtype)

    def _translate_expression(self, expression: Expression) -> str:
        graph = self._graph
        match expression.operator, *expression.operands:
            case "column", index:
                return graph.add_node("Gather", self._matrix, [index], axis=1)
            case "constant", value:
                return graph.add_constant(np.array(value))
            case "look_up", Lookup() as lookup, int(index):
                if lookup not in self._names:
                    key = self.add_expression(lookup.key, lookup.keys.dtype)
                    self._names[lookup] = _add_row_indices(graph, key, lookup.keys)
                return graph.add_node("Gather", lookup.values[:, index], self._names[lookup])
        operands = [self.add_expression(operand, expression.dtype) for operand in expression.operands]
        if expression.operator == "floor":
            return _add_floor(graph, operands[0])
        return graph.add_node(_OPERATORS[expression.operator], *operands)


def _add_floor(graph: GraphBuilder, value: str) -> str:
    # ONNX Runtime 1.13 has Round for float64, but not Floor.
    rounded = graph.add_node("Round", value)
    return graph.add_node("Sub", rounded, graph.add_cast(graph.add_node("Less", value, rounded), np.float64))


def _add_row_indices(graph: GraphBuilder, key: str, keys: np.ndarray) -> str:
    """Return the index of `key` in the sorted `keys`; `keys.size` if absent, and one more if NaN."""
    levels = [keys]  # Each level holds the last key of every full block of the level before it.
    while levels[-1].size >= _BRANCH_COUNT:
        levels.append(levels[-1][_BRANCH_COUNT - 1 :: _BRANCH_COUNT])
    index = ""  # The number of the current level's keys that are less than `key`.
    for level in reversed(levels):
        padded = np.pad(level, (0, _BRANCH_COUNT - level.size % _BRANCH_COUNT), constant_values=np.inf)
        blocks = graph.add_constant(padded.reshape(-1, _BRANCH_COUNT))
        block = graph.add_node("Flatten", graph.add_node("Gather", blocks, index)) if index else blocks
        count = graph.add_node("ReduceSum", graph.add_cast(graph.add_node("Less", block, key), np.int64), [1])
        index = graph.add_node("Add", graph.add_node("Mul", index, _BRANCH_COUNT), count) if index else count
    is_found = graph.add_node(
        "Equal", graph.add_node("Gather", graph.add_node("Reshape", blocks, [-1]), index), key
    )
    absent_index = graph.add_node("Add", graph.add_cast(graph.add_is_nan(key), np.int64), keys.size)
    return graph.add_node("Where", is_found, index, absent_index)


def add_derived_features(graph: GraphBuilder, matrix: str) -> list[str]:
    """Return each derived feature of `matrix`, which has the shape (rows, columns)."""
    writer = _FeatureWriter(graph, matrix)
    return [writer.add_expression(feature, graph.export.dtype) for feature in graph.export.features]
