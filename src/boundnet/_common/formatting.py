"""Format values, lists and options for messages, and data for JSON. It imports nothing heavy."""

import contextlib
import json
import math
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np

MAX_LISTED_COUNT = 5

_NEGATED_FLAGS = {"day-first": "month-first"}
_is_flag_syntax = ContextVar("is_flag_syntax", default=False)


def quote_value(value: object, max_length: int = 60) -> str:
    """Return `value` in double quotes, truncated to `max_length`, with unprintable characters escaped."""
    text = str(value)
    escaped = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text[:max_length])
    return f'"{escaped}..."' if len(text) > max_length else f'"{escaped}"'


def format_list(items: Sequence[str], total_count: int | None = None) -> str:
    """Join the first five `items` with commas and "and", and count the rest of `total_count`."""
    listed = list(items[:MAX_LISTED_COUNT])
    if omitted_count := (len(items) if total_count is None else total_count) - len(listed):
        listed.append(f"{omitted_count:,} more")
    return " and ".join(filter(None, [", ".join(listed[:-1]), *listed[-1:]]))


def quote_values(values: Iterable[object]) -> str:
    """Apply `format_list` to the quoted `values`."""
    items = list(values)
    return format_list([quote_value(item) for item in items[:MAX_LISTED_COUNT]], len(items))


def format_count(count: int, noun: str) -> str:
    """Return `count` with the singular or plural of `noun`: "1 row", "2 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_line_numbers(line_numbers: Sequence[int] | np.ndarray, noun: str) -> str:
    """Return "line 3" or "lines 3, 4 and 9", for the `noun` "line"."""
    listed = format_list([str(number) for number in line_numbers[:MAX_LISTED_COUNT]], len(line_numbers))
    return f"{noun}{'' if len(line_numbers) == 1 else 's'} {listed}"


def convert_to_json_data(value: Any) -> Any:
    """Convert NumPy types to Python types, and non-finite floats to None, recursively."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): convert_to_json_data(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [convert_to_json_data(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def format_option(name: str, value: object = None) -> str:
    """Format an option for a message: `decimal=","` in Python, `--decimal ,` inside `use_flag_syntax`.

    Parameters
    ----------
    name : str
        The Python parameter's name. Its flag has hyphens for underscores.
    value : object, optional
        The value to suggest. As a flag, True is `--name`, False is `--no-name`, and a list repeats the flag.
    """
    if not _is_flag_syntax.get():
        literal = json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)
        return name if value is None else f"{name}={literal}"
    flag = name.replace("_", "-")
    if value is None or isinstance(value, bool):
        return "--" + (_NEGATED_FLAGS.get(flag, f"no-{flag}") if value is False else flag)
    values = value if isinstance(value, list | tuple) else [value]
    return " ".join(f"--{flag} {shlex.quote(str(item))}" for item in values)


@contextlib.contextmanager
def use_flag_syntax() -> Iterator[None]:
    """Make `format_option` return command-line flags within the context."""
    with _is_flag_syntax.set(True):
        yield
