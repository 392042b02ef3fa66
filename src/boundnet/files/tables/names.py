"""Column names: make them unique, and match them regardless of case and whitespace."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

from boundnet._common.formatting import format_count, quote_value, quote_values

UNNAMED = "unnamed"


def list_names(names: str | Iterable[str] | None) -> list[str]:
    """Return one column name, several or None as a list."""
    if names is None:
        return []
    return list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]


def normalize_name(name: str) -> str:
    """Return `name` in NFKC form, case-folded, with each run of whitespace as one space."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def split_words(name: object) -> list[str]:
    """Split a name such as PassengerId or order_no into lowercase words."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name)).lower())


def make_unique_names(cells: list[str], notes: list[str]) -> list[str]:
    """Return names for the header `cells`: a second "a" is "a.1", and an empty third cell is "unnamed 3".

    A note on any generated names is appended to `notes`.
    """
    base_names = [
        re.sub(r"\s*[\r\n\xa0]\s*", " ", unicodedata.normalize("NFC", cell)) or f"{UNNAMED} {position}"
        for position, cell in enumerate(cells, 1)
    ]
    used_names = set(base_names)
    next_suffixes = Counter[str]()
    names = []
    for base_name in base_names:
        name = base_name
        while next_suffixes[base_name] and name in used_names:
            name = f"{base_name}.{next_suffixes[base_name]}"
            next_suffixes[base_name] += 1
        next_suffixes[base_name] = next_suffixes[base_name] or 1
        used_names.add(name)
        names.append(name)
    if generated := [
        name for index, name in enumerate(names) if name != base_names[index] or not cells[index]
    ]:
        notes.append(f"Columns with a duplicate or empty name are called {quote_values(generated)}.")
    return names


def match_names(names: list[str], training_names: list[str], required_names: list[str]) -> list[str]:
    """Return `names` as in `training_names`. Raise ValueError if any `required_names` are absent."""
    present = set(names)
    known = set(training_names)
    unmatched = {normalize_name(name): name for name in names if name not in known}
    renames = {}
    for name in training_names:
        if name not in present and normalize_name(name) in unmatched:
            renames[unmatched.pop(normalize_name(name))] = name
    present.update(renames.values())
    if absent := [name for name in required_names if name not in present]:
        hint = suggest_name(absent[0], list(unmatched.values()) or names)
        subject = format_count(len(absent), "column")
        raise ValueError(f"it lacks {subject} that the model needs: {quote_values(absent)}. {hint}")
    return [renames.get(name, name) for name in names]


def find_column(name: str, columns: Iterable[str], source: str = "the table") -> str:
    """Return the column that matches `name`, regardless of case and whitespace.

    Parameters
    ----------
    name : str
        The name as the user typed it.
    columns : iterable of str
        The column names.
    source : str
        The name of the table in an error message.

    Raises
    ------
    ValueError
        If there is no such column. The message suggests the closest name.
    """
    names = list(columns)
    if name in names:
        return name
    candidates = [column for column in names if normalize_name(column) == normalize_name(name)]
    if len(candidates) == 1:
        return candidates[0]
    raise ValueError(f"Column {quote_value(name)} is not in {source}. {suggest_name(name, names)}")


def suggest_name(name: str, names: list[str]) -> str:
    """Return a sentence that suggests the closest of `names` to `name`, or else lists them."""
    requested = normalize_name(name)
    names_by_key = {normalize_name(column): column for column in names}
    keys = difflib.get_close_matches(requested, names_by_key, n=1)
    keys = keys or [key for key in names_by_key if requested in key]
    return f"Did you mean {quote_value(names_by_key[keys[0]])}?" if keys else f"It has {quote_values(names)}."
