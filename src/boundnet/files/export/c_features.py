"""The expressions of derived features as C statements."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boundnet.files.export.tracing import Expression, Lookup

C_TYPES = {np.dtype(np.float32): "float", np.dtype(np.float64): "double"}


class FeatureWriter:
    """The body of the function that computes `derived` from `row`.

    Parameters
    ----------
    define_numbers : callable
        Given a name, an array and a dtype or None for the export's own, defines a constant array.

    Attributes
    ----------
    statements : list of str
    key_types : dict
        Its keys are the C types for which the statements call `find_row_<type>`.
    uses_double : bool
        Whether a statement computes in float64.
    """

    def __init__(self, define_numbers: Callable[[str, NDArray[Any], np.dtype | None], str]) -> None:
        self._define_numbers = define_numbers
        self._names: dict[Expression | Lookup, str] = {}
        self.statements: list[str] = []
        self.key_types: dict[str, None] = {}
        self.uses_double = False

    def write_feature(self, index: int, feature: Expression) -> None:
        """Add the statements that set `derived[index]`."""
        value = self._translate_expression(feature)
        self.statements.append(f"derived[{index}] = (real){value};")

    def _translate_expression(self, expression: Expression) -> str:
        """Return the C operand for `expression`, after adding the statements that it needs."""
        match expression.operator, *expression.operands:
            case "column", index:
                return f"row[{index}]"
            case "constant", value:
                return repr(value)
            case "look_up", Lookup() as lookup, int(index):
                return f"{self._declare_lookup(lookup)}[{index}]"
        return self._declare_result(expression)

    def _declare_result(self, expression: Expression) -> str:
        """Return the variable that holds the result of an arithmetic operator or of "floor"."""
        if expression not in self._names:
            operands = [
                ("" if operand.dtype == np.float64 else "(double)") + self._translate_expression(operand)
                for operand in expression.operands
            ]
            operator = expression.operator
            value = f"floor({operands[0]})" if operator == "floor" else f" {operator} ".join(operands)
            self._names[expression] = f"value_{len(self._names)}"
            self.statements.append(f"const double {self._names[expression]} = {value};")
            self.uses_double = True
        return self._names[expression]

    def _declare_lookup(self, lookup: Lookup) -> str:
        """Return the variable that points to the row of `lookup.values` for the key."""
        if lookup not in self._names:
            key = self._translate_expression(lookup.key)
            name = f"lookup_{len(self._names)}"
            keys = self._define_numbers(f"{name}_keys", lookup.keys, lookup.keys.dtype)
            values = self._define_numbers(f"{name}_values", lookup.values.ravel(), None)
            key_type = C_TYPES[lookup.keys.dtype]
            row_index = f"find_row_{key_type}({keys}, {lookup.keys.size}, {key})"
            self.statements.append(f"const real *{name} = {values} + {lookup.values.shape[1]} * {row_index};")
            self.key_types[key_type] = None
            self._names[lookup] = name
        return self._names[lookup]
