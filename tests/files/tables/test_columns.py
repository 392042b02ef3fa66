"""Type inference: formatted numbers and strings."""

import pytest

from boundnet._common.formatting import use_flag_syntax
from boundnet.files.tables import read_table


@pytest.fixture
def read_column(write_file, to_lists):
    def read(texts, sep="\t", other_value="1", **options):
        rows = "".join(f'"{text}"{sep}"{other_value}"\n' for text in texts.split("|"))
        return to_lists(read_table(write_file(f"x{sep}other\n{rows}"), **options))["x"]

    return read


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        ("1,5|2,25|3", [1.5, 2.25, 3]),
        ("1,234|2,5", [1.234, 2.5]),
        ("0,234|1,234", [0.234, 1.234]),
        ("1,234|1,234,567", [1234, 1234567]),
        ("1,234|2.5", [1234, 2.5]),
        ("1.234|1.234,5", [1234, 1234.5]),
        ("1.234|2.345", [1.234, 2.345]),
        ("1\u00a0234,5|2\u202f000|3 000", [1234.5, 2000, 3000]),
        ("1'234.5|1\u2019000", [1234.5, 1000]),
        ("12,34,567|1,000", [1234567, 1000]),
        ("1.5|2,5", [1.5, 2.5]),
        ("1,5E-3|+2|,5", [0.0015, 2, 0.5]),
        ("\u22121.5|(2.5)|3.5-", [-1.5, -2.5, -3.5]),
        ("1.1%|0|-50 %", [0.011, 0, -0.5]),
        ("$1,200.50|-$3|($4)|5|$ (6)", [1200.5, -3, -4, 5, -6]),
        ("1.200,50 €|3 €", [1200.5, 3]),
        ("5 kg|6.5kg", [5, 6.5]),
        ("\uff11\uff0e\uff15|2|3", [1.5, 2, 3]),
        ("01|02|12", [1, 2, 12]),
        ("1|?|NA|n/a|-|None|#DIV/0!|nan||2", [1, *[None] * 8, 2]),
        ("1|2|3|oops|4", [1, 2, 3, None, 4]),
        ("1|2|3|inf|4", [1, 2, 3, None, 4]),
        ("1 kg|2 kg|3 kg|4 kg|5 kg|6 kg|5 lb|7", [1, 2, 3, 4, 5, 6, None, None]),
    ],
)
def test_formatted_numbers_are_parsed(read_column, texts, values):
    assert read_column(texts) == values


@pytest.mark.parametrize(
    "texts",
    [
        "007|010|123",
        "0|1|2|3+|3+|1",
        "1a|2a|3a",
        "None|low|high",
        "+|-|+",
        "NA|EU|AS",
        "TRUE|FALSE|TRUE",
        "12345678901234567891|12345678901234567892",
        "9007199254740993|9007199254740995",
        "2024-01-31|2024-02-01",
        "18.00.00|19.00.00",
        "10-19|20-29",
        "192.168.1.1|10.0.0.1",
    ],
)
def test_non_numeric_strings_are_unchanged(read_column, texts):
    assert read_column(texts) == texts.split("|")


def test_strings_are_trimmed_and_na_tokens_are_missing(read_column):
    assert read_column(" e\u0301 |é|a\u00a0b|NA|?|NULL|") == ["é", "é", "a b", None, None, None, None]


@pytest.mark.parametrize(
    ("texts", "options", "expected"),
    [
        ("3,255|4,100", {"sep": ",", "other_value": "0.5"}, 3255),
        ("3,255|4,100", {"sep": ","}, 3255),
        ("3,255|4,100", {"sep": ",", "other_value": "0,5"}, 3.255),
        ("3,255|4,100", {"sep": ";"}, 3.255),
        ("3,255|4,100", {"sep": ";", "other_value": "0.5"}, 3255),
        ("3.255|400", {"sep": ";", "other_value": "0,5"}, 3255),
        ("3.255|4.100", {"sep": ";"}, 3.255),
        ("3,255|4,100", {"decimal": ","}, 3.255),
        ("3,255|4,100", {"thousands": ","}, 3255),
        ("3,255|4,100", {"thousands": " "}, 3.255),
        ("3.255|4.100", {"thousands": "."}, 3255),
    ],
)
def test_ambiguous_separator_is_resolved_from_context(read_column, texts, options, expected):
    assert read_column(texts, **options)[0] == expected


@pytest.mark.parametrize(
    ("texts", "sep"), [("3,255|4,100", "\t"), ("3.255|400", ";"), ("3,255|1.5|2,5", ";")]
)
def test_ambiguous_separator_raises(read_column, texts, sep):
    with pytest.raises(ValueError, match=r'"x", "3.255" on line 2 .* decimal=.* thousands='):
        read_column(texts, sep)


def test_error_names_parameters_in_python_and_flags_in_commands(read_column):
    with pytest.raises(ValueError, match='Give decimal="," or thousands=","'):
        read_column("3,255|4,100")
    with use_flag_syntax(), pytest.raises(ValueError, match="Give --decimal , or --thousands ,"):
        read_column("3,255|4,100")


def test_dtypes_are_inferred_and_noted(write_file):
    frame = read_table(write_file("a;b;c;d;e\n1.0;1,5;007;;Yes\n2;2;010;;yes\n"))
    assert list(map(str, frame.dtypes)) == ["int64", "float64", "str", "float64", "str"]
    notes = "\n".join(frame.attrs["notes"])
    for part in (
        '"1,5" is read as 1.5',
        'leading zeros, such as "007"',
        '"Yes" and "yes" are near-duplicates',
    ):
        assert part in notes
    frame.loc[0, "b"] = 9.0  # The frame is the caller's own, not a read-only view.
