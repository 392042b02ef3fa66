"""Seeded property tests. `benchmarks/fuzz_tables.py` runs the same checks with more seeds.

A table gives the same frame in every serialization. A corrupt file gives a frame or a one-line ValueError.
"""

import contextlib
import csv
import functools
import gzip
import io
import lzma
import random
import traceback
import zipfile

import pandas as pd
import pytest

from boundnet.files.tables import find_excluded_columns, infer_task, parse_times, read_table, read_with_notes

CATEGORIES = ["red", "dark blue", "Zürich", "a,b", "x;y", 'the "best"', "None", "two\nlines", "5 < 6", "n°1"]
NAMES = ["age", "unit price", "T (°C)", "p,q", "x1", "Größe", "share %", "y", "class", "no. of cars"]
TITLES = ["Sales", "Sales for 2024", "Survey, second wave", "# exported 2024-01-31"]
FRAGMENTS = [
    *"\",;\t |\n\r#%?-.()'{}\0é€",
    "NA",
    "1,234",
    "1.234",
    "1e999",
    "9" * 30,
    "Total",
    "North Total",
    "8.5M",
    "2h 50m",
    "1.2 kg",
    "$ -",
    "'=",
    "\n\n",
    "sep=",
    "@data",
]


def make_random_table(rng):
    """Return columns by name. Numbers have at most two decimals, so that none is ambiguous."""
    row_count = rng.choice([6, 12, 40, 260])
    columns = {}
    for position, name in enumerate(rng.sample(NAMES, rng.randint(2, 6))):
        dtype = rng.choice(["integer", "float", "string"]) if position else "float"
        if dtype == "string":
            categories = rng.sample(CATEGORIES, 3)
            values = [rng.choice(categories) for _ in range(row_count)]
        else:
            scale = rng.choice([10, 1000, 10**7])
            values = [rng.randint(-scale, scale) for _ in range(row_count)]
            values = [(4 * value + 1) / 4 for value in values] if dtype == "float" else values
        if position and rng.random() < 0.3:
            values[rng.randrange(row_count)] = None
        columns[name] = values
    return dict(rng.sample(list(columns.items()), len(columns)))


def serialize_table(columns, rng):
    """Return `columns` as delimited text, with random separators, quoting, preamble and encoding."""
    sep = rng.choice(",;\t| ")
    decimal = rng.choice(".,")
    thousands = rng.choice(["", "", "\u00a0", "," if decimal == "." else "."])
    na_token = rng.choice(["NA", "?"] if sep == " " else ["", "NA", "?"])

    def format_cell(cell):
        if cell is None or isinstance(cell, str):
            return cell or na_token
        return f"{cell:,}".translate({ord(","): thousands, ord("."): decimal})

    rows = [
        list(columns),
        *([format_cell(cell) for cell in row] for row in zip(*columns.values(), strict=True)),
    ]
    if sep != " " and rng.random() < 0.2:
        rows = [[*row, ""] for row in rows]
    for _ in range(rng.choice([0, 0, 2])):
        rows.insert(rng.randint(0, len(rows)), [])
    if rng.random() < 0.3:
        rows[:0] = [[rng.choice(TITLES)], []][: rng.randint(1, 2)]
    output = io.StringIO()
    # Unquoted, `a,b 1,5` is valid as both a comma-separated and a space-separated row.
    quoting = csv.QUOTE_ALL if sep + decimal == " ," else rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    csv.writer(output, delimiter=sep, quoting=quoting, lineterminator="\n").writerows(rows)
    line_ending = rng.choice(["\n", "\r\n", "\r"])
    encoding = rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])
    return output.getvalue().replace("\n", line_ending).encode(encoding)


def check_round_trip(seed, path):
    rng = random.Random(seed)
    columns = make_random_table(rng)
    path.write_bytes(serialize_table(columns, rng))
    frame = read_table(path)
    assert frame.astype(object).where(frame.notna(), None).to_dict("list") == columns


@functools.cache
def make_binary_files():
    frame = pd.DataFrame(make_random_table(random.Random(0)))[:8]
    workbook = io.BytesIO()
    frame.to_excel(workbook, index=False)
    arff = b"@relation r\n@attribute 'a b' real\n@attribute c {x,'y z'}\n@data\n1.5,x\n?,'y z'\n{0 2}\n"
    text = frame.to_csv(index=False).encode()
    return [workbook.getvalue(), frame.to_parquet(), arff, gzip.compress(text, mtime=0), lzma.compress(text)]


def corrupt_bytes(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 2, 5, 20])):
        start = rng.randint(0, len(data))
        span = slice(start, start + rng.choice([0, 0, 1, 1, 5, 200]))
        data[span] = rng.choice(
            [b"", bytes(data[span]) * 2, *(fragment.encode() for fragment in rng.sample(FRAGMENTS, 4))]
        )
    return bytes(data)


def corrupt_sheet(data, rng):
    output = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as source, zipfile.ZipFile(output, "w") as target:
        for name in source.namelist():
            target.writestr(
                name, corrupt_bytes(source.read(name), rng) if "sheet1" in name else source.read(name)
            )
    return output.getvalue()


def check_corrupt_file(seed, path):
    rng = random.Random(seed)
    choice = rng.random()
    data = serialize_table(make_random_table(rng), rng) if choice < 0.8 else rng.choice(make_binary_files())
    path.write_bytes(data)
    schema = None
    if rng.random() < 0.4:
        table = read_with_notes(path, header=rng.choice([None, None, False]))
        schema = table.layout(table.frame.columns[:-1], table.frame.columns[-1])
    if choice < 0.4:
        data = "".join(rng.choices([*FRAGMENTS, *"ab12,,\n\n"], k=rng.randint(0, 30))).encode()
    else:
        data = (
            corrupt_sheet(data, rng) if data.startswith(b"PK") and choice < 0.95 else corrupt_bytes(data, rng)
        )
    path.write_bytes(data)
    options = rng.choice(
        [{}, {}, {}, {"header": False}, {"header": True}, {"header": 2}, {"sep": " "}, {"decimal": ","}]
    )
    options |= rng.choice(
        [{}, {"na_values": [1, "red"]}, {"keep_all_rows": True, "keep_original_values": True}]
    )
    with suppress_reader_errors():
        table = read_with_notes(path, like=schema, **options).mask_sentinels()
        if "keep_original_values" in options:
            for name in table.frame:
                assert len(table.get_original_values(name, typed=rng.random() < 0.5)) == len(table.frame)
        assert len(table.line_numbers) == len(table.frame) > 0
        assert all(note.isprintable() for note in table.notes)
        find_excluded_columns(table.frame)
        with suppress_reader_errors():
            infer_task(table.frame.iloc[:, -1])
        parse_times(table.frame.iloc[:, 0])


@contextlib.contextmanager
def suppress_reader_errors():
    """Suppress a one-line ValueError that the reader raises explicitly, and reraise any other."""
    try:
        yield
    except ValueError as error:
        cause = error.__context__ if str(error).startswith("Cannot read") else error
        origin = traceback.extract_tb(cause.__traceback__)[-1]
        if not (
            "boundnet" in origin.filename and origin.line.startswith("raise") and str(error).isprintable()
        ):
            raise cause from None


@pytest.mark.parametrize("check", [check_round_trip, check_corrupt_file])
@pytest.mark.parametrize("first_seed", range(0, 200, 50))
def test_property_holds(tmp_path, check, first_seed):
    for seed in range(first_seed, first_seed + 50):
        check(seed, tmp_path / "table")
