import pandas as pd
import pytest

from boundnet.files.tables import parse_times


def parse_strings(texts, **options):
    return parse_times(pd.Series(texts, name="when"), **options).tolist()


@pytest.mark.parametrize(
    ("texts", "first"),
    [
        (["2024-02-01", "2024-02-01 10:00"], "2024-02-01"),
        (["01/02/2024", "31/01/2024"], "2024-02-01"),
        (["2/1/24 6:30 PM", "1/31/24 7:00 AM"], "2024-02-01 18:30"),
        (["01.02.2024"], "2024-02-01"),
        (["01-02-99 18.00.00", "13-02-99 19.00.00"], "1999-02-01 18:00"),
        (["1 Feb 2024", "March 3, 2024"], "2024-02-01"),
        (["Feb-24", "Mar-24"], "2024-02-01"),
        (["1749-02", "1749-03"], "1749-02-01"),
        (["2024-02-01T01:00:00+01:00"], "2024-02-01"),
        (["18:30", "9:00"], "2000-01-01 18:30"),
        (["18.30.00"], "2000-01-01 18:30"),
    ],
)
def test_time_formats_are_parsed(texts, first):
    assert parse_strings(texts)[0] == pd.Timestamp(first)


def test_numbers_are_kept():
    assert parse_strings([1990, 1980]) == [1990, 1980]


def test_ambiguous_day_order_requires_day_first():
    with pytest.raises(ValueError, match=r'"01/02/2024" .* day_first=True or day_first=False'):
        parse_strings(["01/01/2024", "01/02/2024"])
    assert [parse_strings(["01/02/2024"], day_first=choice)[0].month for choice in (True, False)] == [2, 1]


@pytest.mark.parametrize(
    "texts", [["2024-01-01", None], ["May"], ["31/01/2024", "01/31/2024"], ["2024-02-30"]]
)
def test_invalid_input_raises(texts):
    with pytest.raises(ValueError, match='Column "when" has'):
        parse_strings(texts)
