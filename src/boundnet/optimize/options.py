"""The options common to all methods, and the functions with which a method declares its own."""

import dataclasses
import functools
import math
from collections.abc import Callable
from numbers import Real
from typing import Any, Literal

UNLIMITED = 2**62


def _declare_option(default: Any, expected: str, is_valid: Callable[[Any], bool], **metadata: Any) -> Any:
    metadata |= {"expected": expected, "is_valid": is_valid}
    return dataclasses.field(default=default, metadata=metadata)


def _is_number(value: Any) -> bool:
    return isinstance(value, float | int | Real) and not isinstance(value, bool)


def declare_float(default: float, low: float = 0.0, high: float = math.inf, *, closed: bool = False) -> Any:
    """Declare a float option in the interval (low, high), or [low, high) if `closed`."""
    expected = f"a number in {'[' if closed else '('}{low:g}, {high:g})"
    return _declare_option(
        default,
        expected,
        lambda v: _is_number(v) and (low < v < high or (closed and v == low)),
        record_type=float,
    )


def declare_integer(default: int, low: int = 1, high: int = 10**9) -> Any:
    """Declare an integer option in the interval [low, high]."""
    expected = f"an integer from {low} to {high}"
    return _declare_option(
        default, expected, lambda v: _is_number(v) and low <= v <= high and v == int(v), record_type=int
    )


def declare_choice(*choices: str) -> Any:
    """Declare a string option whose default is the first of `choices`. A record stores its index."""
    expected = " or ".join(map(repr, choices))
    return _declare_option(
        choices[0], expected, lambda v: isinstance(v, str) and v in choices, record_type=int, choices=choices
    )


def _declare_limit(expected: str, is_valid: Callable[[float], bool], default: Any = None) -> Any:
    return _declare_option(
        default, f"{expected}, or None", lambda v: v is None or (_is_number(v) and is_valid(v))
    )


@dataclasses.dataclass(frozen=True)
class SolverOptions:
    """The limits of a run; None means no limit. Each method adds its own options in a subclass."""

    maxiter: int | None = _declare_limit(
        "an integer >= 0", lambda v: v == math.inf or (v >= 0 and v % 1 == 0)
    )
    maxfun: int | None = _declare_limit("an integer >= 1", lambda v: v == math.inf or (v >= 1 and v % 1 == 0))
    target: float | None = _declare_limit("a number", lambda v: not math.isnan(v))
    max_time: float | None = _declare_limit("a number of seconds", lambda v: v >= 0)
    max_step: float | Literal["auto"] | None = _declare_limit("a positive length", lambda v: v > 0, "auto")
    patience: int = declare_integer(50)  # The number of iterations without progress that is a stall.

    def __post_init__(self) -> None:
        options_class: Any = type(self)
        for name, field in get_option_fields(options_class).items():
            value = getattr(self, name)
            is_default = value is field.default or (isinstance(value, str) and value == field.default)
            if not (is_default or field.metadata["is_valid"](value)):
                raise ValueError(f"Option {name!r} must be {field.metadata['expected']}, not {value!r}.")

    def _check_order(self, *names: str) -> None:
        values = [getattr(self, name) for name in names]
        if values != sorted(values):
            raise ValueError(f"The options must satisfy {' <= '.join(names)}, but they are {values}.")

    def write_to_record(self, method_state: object) -> None:
        """Copy the method-specific options into the fields of the same names in `method_state`."""
        options_class: Any = type(self)
        for field in get_method_options(options_class):
            choices = field.metadata.get("choices")
            convert = choices.index if choices else field.metadata["record_type"]
            setattr(method_state, field.name, convert(getattr(self, field.name)))


@functools.cache
def get_option_fields(options_class: Any) -> dict[str, dataclasses.Field[Any]]:
    """Return the fields of `options_class` by name."""
    return {field.name: field for field in dataclasses.fields(options_class)}


@functools.cache
def get_method_options(options_class: Any) -> list[dataclasses.Field[Any]]:
    """Return the fields that `options_class` adds to those of `SolverOptions`."""
    common_fields = get_option_fields(SolverOptions)
    return [field for field in dataclasses.fields(options_class) if field.name not in common_fields]
