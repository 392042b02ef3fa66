"""Suffixes, durations and accounting zeros, and a later file's units."""

import pytest

from boundnet.files.tables import ReadSchema, read_table, read_with_notes


def make_text(values):
    return "id,x\n" + "".join(f'r{row},"{value}"\n' for row, value in enumerate(values.split("|")))


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (" $12.50 | $-   | $(3.00)| $1,200.00 ", [12.5, 0, -3, 1200]),
        (" -   € | 12,50 € |-", [0, 12.5, None]),
        (" 12.50 | -   | 3.00 ", [12.5, 0, 3]),
        ("8.2M|640k|950|1.2B", [8_200_000, 640_000, 950, 1_200_000_000]),
        ("$8.5m|-$640K|($1bn)", [8_500_000, -640_000, -1_000_000_000]),
        ("8,5 Mio €|640 Tsd €", [8_500_000, 640_000]),
        ("1,234k|5k", [1_234_000, 5000]),
        ("2h 50m|45m|3h|0", [10_200, 2700, 10_800, 0]),
        ("1 day, 2 hrs|1.5 hours|1m30.125s|PT2H5M", [93_600, 5400, 90.125, 7500]),
        ("500 g|1.2 kg|250mg", [500, 1200, 0.25]),
        ("640 KB|8.5MB", [640_000, 8_500_000]),
        ("800m|1.5km|2,000 m", [800, 1500, 2000]),
        ("5 min|7 min", [5, 7]),
        ("1.5m|2m", [1.5, 2]),
        ("300 K|280.5 K", [300, 280.5]),
    ],
)
def test_notations_are_numbers(write_file, to_lists, texts, expected):
    assert to_lists(read_table(write_file(make_text(texts))))["x"] == expected


@pytest.mark.parametrize("texts", ["1B|2B|3B", "12A|12B|14K|3M", "4K|8K|4K", "3M|6M|1Y", "1990s|2000s"])
def test_categories_with_suffix_letters_stay_text(write_file, texts):
    assert read_table(write_file(make_text(texts)))["x"].tolist() == texts.split("|")


def test_suffixed_names_are_a_header(write_file):
    assert list(read_table(write_file("name,5k,10k\na,21.5,44\nb,23,47.5\n"))) == ["name", "5k", "10k"]


@pytest.mark.parametrize("sep", ["\t", " ", "|"])
def test_points_beside_integers_are_ambiguous(write_file, sep):
    path = write_file(
        f"x{sep}y\n" + "".join(f"{value}{sep}1\n" for value in ("2.936", "987", "1.204", "450"))
    )
    with pytest.raises(ValueError, match=r'"2.936" on line 2 .* decimal='):
        read_table(path)
    assert read_table(path, thousands=".")["x"].tolist() == [2936, 987, 1204, 450]


@pytest.fixture
def make_schema(write_file):
    return lambda texts: ReadSchema.from_dict(
        read_with_notes(write_file(make_text(texts))).layout(["x"]).to_dict()
    )


@pytest.mark.parametrize(
    ("training", "later"),
    [
        ("5%|12%", "5"),
        ("5%|12%", "5%|6%|7"),
        ("5|12", "5%"),
        ("5 kg|6 kg", "5"),
        ("5|6", "5 kg"),
        ("5 kg|6 kg", "5 g"),
        ("500 g|1.2 kg", "3"),
        ("500 g|1.2 kg", "3 km"),
        ("$5|$6", "€5"),
        ("2h 50m|45m", "170"),
        ("170|45", "2h 50m"),
        ("8.5M|640k", "8.5"),
        ("8.5|0.64", "8.5M"),
    ],
)
def test_other_unit_than_in_training_is_rejected(write_file, make_schema, training, later):
    schema = make_schema(training)
    with pytest.raises(ValueError, match=r'column "x" held .* in training, but line \d has'):
        read_with_notes(write_file(make_text(later)), like=schema)


@pytest.mark.parametrize(
    ("training", "later", "expected"),
    [
        ("5%|12%", "0", 0),
        ("0.05|0.12", "7%", 0.07),
        ("$5|$6", "7", 7),
        ("5|6", "$7", 7),
        ("2h 50m|45m", "5m", 300),
        ("8.5M|640k", "3M", 3_000_000),
        ("8.5M|640k", "3000000", 3_000_000),
        ("8500000|640000", "3M", 3_000_000),
        ("500 g|1.2 kg", "3 kg", 3000),
        ("1.5m|2m", "3m", 3),
    ],
)
def test_same_scale_as_in_training_is_accepted(write_file, make_schema, training, later, expected):
    schema = make_schema(training)
    assert read_with_notes(write_file(make_text(later)), like=schema).frame["x"].tolist() == [expected]


def test_workbook_percentages_are_checked_by_scale(write_workbook, make_schema):
    schema = make_schema("5%|12%")
    assert read_with_notes(write_workbook(data=[["x"], [0.07]]), like=schema).frame["x"].tolist() == [0.07]
    with pytest.raises(ValueError, match='column "x" held numbers in "%"'):
        read_with_notes(write_workbook(data=[["x"], [7]]), like=schema)


def test_version_1_schema_reads_as_before(write_file, to_lists):
    features = [
        {"name": "rate", "numeric": True, "unit": "%", "words": []},
        {"name": "size", "numeric": True, "unit": "", "words": ["640k"]},
        {"name": "label", "numeric": False, "unit": "", "words": []},
    ]
    flags = {"has_header": True, "had_empty_columns": False, "sep": ",", "decimal": None}
    schema = ReadSchema.from_dict({"features": features, "target": None, "names": [], **flags})
    frame = read_with_notes(write_file("rate,size,label\n5%,640k,'-a\n"), like=schema).frame
    assert to_lists(frame) == {"rate": [0.05], "size": [None], "label": ["'-a"]}
    with pytest.raises(ValueError, match='column "rate"'):
        read_with_notes(write_file("rate,size,label\n5,1,a\n"), like=schema)


def test_training_scale_resolves_ambiguous_point(write_file, make_schema):
    later = "id\tx\na\t2.936\n"
    schema = make_schema("1|5")
    assert read_with_notes(write_file(later + "b\t4\n"), like=schema).frame["x"].tolist() == [2.936, 4]
    schema = make_schema("1500|2100")
    with pytest.raises(ValueError, match="thousands="):
        read_with_notes(write_file(later), like=schema)
