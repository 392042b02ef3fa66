"""Read Weka's ARFF, dense or sparse. SciPy's reader supports neither string attributes nor sparse rows."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa

from boundnet._common.formatting import format_count, quote_value
from boundnet.files.tables.arff_dates import EPOCH, convert_dates
from boundnet.files.tables.raw_table import RawTable, check_shape

type _NumberedLines = Iterator[tuple[int, str]]

_MAX_CELLS = 100_000_000  # Lower than for CSV, since a short sparse row can expand to many cells.
_QUOTED = r"'(?:[^'\\]|\\.)*+'" + r'|"(?:[^"\\]|\\.)*+"'
_TOKEN = re.compile(rf"{_QUOTED}|%.*|[,{{}}]|[^\s,{{}}%]+")
_NEEDS_TOKENIZER = re.compile(r"""['"{}%]""")
# @inputs and @outputs belong to KEEL's dialect, and are ignored.
_KEYWORD = re.compile(r"@(relation|attribute|data|end|inputs?|outputs?)\b", re.IGNORECASE)
_ESCAPES = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))


@dataclass(frozen=True)
class _Attribute:
    """One @attribute declaration."""

    name: str
    type: Literal["numeric", "nominal", "string", "date"]
    sparse_default: str = ""  # The value where a sparse row omits the attribute.
    categories: frozenset[str] = frozenset()
    date_pattern: str = ""


def is_arff(text: bytes) -> bool:
    """Return whether the first line that is not a comment declares a relation."""
    return re.match(rb"(?:\s++|%[^\n]*+)*+@relation\b", text, re.IGNORECASE) is not None


def read_arff(text: bytes) -> RawTable:
    """Read UTF-8 text with Unix line endings.

    Nominal and string attributes become strings, dates ISO 8601 strings, and missing values "".
    """
    stripped = enumerate(map(str.strip, text.decode().split("\n")), 1)
    lines = ((line_number, line) for line_number, line in stripped if line and not line.startswith("%"))
    attributes = [_parse_attribute(*declaration) for declaration in _read_declarations(lines)]
    records = list(lines)
    check_shape(len(records), len(attributes), _MAX_CELLS)
    line_numbers = np.array([line_number for line_number, _ in records])
    rows, weights = _parse_rows(records, [attribute.sparse_default for attribute in attributes])
    names = [attribute.name for attribute in attributes]
    table = RawTable([], line_numbers, names=names, description="in ARFF")
    table.declared_numeric = [attribute.type == "numeric" for attribute in attributes]
    for index, values in enumerate(zip(*rows, strict=True)):
        attribute = attributes[index]
        if attribute.type != "numeric":
            conversions = _convert_strings(attribute, values, line_numbers)
            values = tuple(map(conversions.__getitem__, values))
            table.categories[index] = sorted(set(conversions.values()) - {""})
        table.columns.append(pa.chunked_array([values], pa.string()))
    if weighted_count := np.count_nonzero(weights != 1):
        table.sample_weight = weights
        subject = format_count(int(weighted_count), "row")
        table.notes.append(f"Instance weights, given for {subject}, are sample weights.")
    return table


def _read_declarations(lines: _NumberedLines) -> list[tuple[int, list[str]]]:
    """Consume `lines` through @data. Return each attribute's line number and tokens.

    A declaration continues up to the next keyword, and each line break in it becomes a comma.
    """
    declarations: list[tuple[int, list[str]]] = []
    tokens: list[str] = []
    for line_number, line in lines:
        keyword = _KEYWORD.match(line)
        if keyword is None:
            tokens += [",", *_tokenize_line(line)]
        elif keyword[1].lower() == "data":
            return declarations
        else:
            tokens = _tokenize_line(line[keyword.end() :])
            if keyword[1].lower() == "attribute":
                declarations.append((line_number, tokens))
    raise ValueError("it starts as ARFF but has no @data line. The file may be truncated.")


def _parse_attribute(line_number: int, tokens: list[str]) -> _Attribute:
    name = _unquote_token(tokens[0]).strip() if tokens else ""
    type_name = next((token for token in tokens[1:] if token != ","), "")
    arguments = tokens[tokens.index(type_name, 1) + 1 :] if type_name else []
    subject = f"attribute {quote_value(name)} on line {line_number}"
    match type_name.lower().partition("[")[0]:  # KEEL appends a range: real[0, 1].
        case "numeric" | "real" | "integer":
            return _Attribute(name, "numeric", "0")
        case "string":
            return _Attribute(name, "string")
        case "date":
            return _Attribute(name, "date", EPOCH, date_pattern=_split_fields(arguments)[0])
        case "{" if "}" in arguments:
            arguments = arguments[: arguments.index("}")]
            # Weka also separates categories by spaces; other writers leave spaces in a category unquoted.
            words = [_unquote_token(token).strip() for token in arguments if token != ","]
            fields = [field.strip() for field in _split_fields(arguments)]
            return _Attribute(name, "nominal", "".join(words[:1]), frozenset(words + fields))
        case "{":
            raise ValueError(
                f'the category list of {subject} has no closing "}}". Add it, and quote any category '
                'that contains "%", which starts a comment.'
            )
        case "relational":
            raise ValueError(
                f"{subject} is relational, which is not supported. Flatten it with Weka's "
                "MultiInstanceToPropositional filter."
            )
    raise ValueError(
        f"{subject} has type {quote_value(type_name)}, which is not numeric, nominal, string or date. "
        "Correct the type, and quote a name that contains spaces."
    )


def _parse_rows(records: list[tuple[int, str]], defaults: list[str]) -> tuple[list[list[str]], np.ndarray]:
    """Return the values and the instance weight of each row. `defaults` fill sparse rows."""
    rows = []
    weights = np.ones(len(records))
    for index, (line_number, line) in enumerate(records):
        if not _NEEDS_TOKENIZER.search(line) and len(values := line.split(",")) == len(defaults):
            if "?" in line:
                values = ["" if value.strip() == "?" else value for value in values]
            rows.append(values)
            continue
        tokens = _tokenize_line(line)
        if len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":
            weights[index] = _parse_weight(line_number, tokens[-2])
            del tokens[-4 if tokens[-4] == "," else -3 :]
        is_sparse = tokens[:1] + tokens[-1:] == ["{", "}"]
        tokens = tokens[1:-1] if is_sparse else tokens
        if "{" in tokens or "}" in tokens:
            raise ValueError(f"line {line_number} has an unexpected brace. Quote values that contain braces.")
        tokens = ["''" if token == "?" else token for token in tokens]
        parse_row = _parse_sparse_row if is_sparse else _parse_dense_row
        rows.append(parse_row(line_number, tokens, defaults))
    return rows, weights


def _parse_weight(line_number: int, token: str) -> float:
    try:
        weight = float(token)
    except ValueError:
        weight = math.nan
    if not 0 <= weight < math.inf:
        raise ValueError(
            f"instance weight {quote_value(token)} on line {line_number} must be finite and >= 0."
        )
    return weight


def _parse_dense_row(line_number: int, tokens: list[str], defaults: list[str]) -> list[str]:
    values = _split_fields(tokens)
    if len(values) == len(defaults) + 1 and tokens[-1] == ",":
        values.pop()
    if len(values) < len(defaults) == len(tokens) - tokens.count(","):  # Whitespace also separates values.
        values = [_unquote_token(token) for token in tokens if token != ","]
    if len(values) != len(defaults):
        counts = f"{format_count(len(values), 'value')} for {format_count(len(defaults), 'attribute')}"
        raise ValueError(f"line {line_number} has {counts}.")
    return values


def _parse_sparse_row(line_number: int, tokens: list[str], defaults: list[str]) -> list[str]:
    words = [_unquote_token(token) for token in tokens if token != ","]
    if len(words) % 2 or len(set(words[::2])) < len(words) // 2:
        raise ValueError(
            f"the sparse row on line {line_number} must have exactly one value for each index. "
            "Quote values that contain spaces."
        )
    values = defaults.copy()
    for index, value in zip(words[::2], words[1::2], strict=True):
        if not (index.isdecimal() and len(index) < 10 and int(index) < len(values)):
            raise ValueError(
                f"the attribute index {quote_value(index)} on line {line_number} must be an integer "
                f"from 0 to {len(values) - 1}."
            )
        values[int(index)] = value
    return values


def _convert_strings(
    attribute: _Attribute, values: Sequence[str], line_numbers: np.ndarray
) -> dict[str, str]:
    """Map each distinct value to its final string, or raise if it violates the declaration."""
    distinct = list(dict.fromkeys(values))
    stripped = [value.strip() for value in distinct]
    converted: Sequence[str | None] = stripped
    expected = "a declared category"
    if attribute.type == "nominal":
        converted = [value if value in attribute.categories else None for value in stripped]
    elif attribute.type == "date":
        converted = convert_dates(stripped, attribute.date_pattern)
        expected = f"a date in the format {quote_value(attribute.date_pattern or 'ISO 8601')}"
    for value, result in zip(distinct, converted, strict=True):
        if result is None and value.strip():
            raise ValueError(
                f"{quote_value(value.strip())} on line {line_numbers[values.index(value)]} is not {expected} "
                f"of attribute {quote_value(attribute.name)}. Correct the value or the declaration, or "
                "write ? if the value is missing."
            )
    return {value: result or "" for value, result in zip(distinct, converted, strict=True)}


def _tokenize_line(line: str) -> list[str]:
    """Return the tokens before any comment. Quoted tokens keep their quotes."""
    return [token for token in _TOKEN.findall(line) if not token.startswith("%")]


def _split_fields(tokens: list[str]) -> list[str]:
    """Split at commas, and join the unquoted tokens of each field with spaces."""
    fields: list[list[str]] = [[]]
    for token in tokens:
        if token == ",":
            fields.append([])
        else:
            fields[-1].append(_unquote_token(token))
    return [" ".join(words) for words in fields]


def _unquote_token(token: str) -> str:
    if len(token) < 2 or token[0] not in "'\"" or token[-1] != token[0]:
        return token
    return re.sub(r"\\(?:([0-3][0-7]{2}|[0-7]{1,2})|(.))", _decode_escape, token[1:-1])


def _decode_escape(escape: re.Match[str]) -> str:
    octal, character = escape.groups()
    return chr(int(octal, 8)) if octal else _ESCAPES.get(character, character)
