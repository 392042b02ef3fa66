"""Which columns hold dates."""

import numpy as np
import pandas as pd
import pytest

from boundnet.files.tables import find_date_columns, find_excluded_columns, parse_times

rng = np.random.default_rng(0)
DAYS = 45_000 + np.arange(200)
AMOUNTS = rng.integers(35_000, 50_000, 200)


@pytest.mark.parametrize(
    ("name", "values", "is_date"),
    [
        ("revenue_to_date", AMOUNTS, False),
        ("Year-to-date sales", AMOUNTS + 0.25, False),
        ("balance at date", AMOUNTS, False),
        ("date_balance", AMOUNTS, False),
        ("price_date", AMOUNTS * 20, False),
        ("steps per day", AMOUNTS, False),
        ("salary", AMOUNTS, False),
        ("zip", DAYS, False),
        ("rpm", rng.normal(45_000, 10, 200).round(), False),
        ("Time", ["18.00.00", "19.00.00"] * 100, False),
        ("sales_date", AMOUNTS, True),
        ("valid_to_date", AMOUNTS, True),
        ("DateOfSale", AMOUNTS + 0.25, True),
        ("day", AMOUNTS, True),
        ("created_at", 1_700_000_000 + AMOUNTS, True),
        ("t", rng.permutation(DAYS), True),
        ("t", 20240101 + DAYS % 28, True),
        ("t", 202401 + DAYS % 12, True),
        ("t", ["31/01/2024", None] * 100, True),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_find_date_columns(name, values, is_date):
    assert find_date_columns(pd.DataFrame({name: values})) == [name] * is_date


def test_amount_named_to_date_is_a_feature():
    assert (
        find_excluded_columns(pd.DataFrame({"revenue_to_date": AMOUNTS, "a": DAYS, "b": DAYS}), ["a", "b"])
        == {}
    )


@pytest.mark.parametrize("text", ["2024-01-31", "31/01/2024"])
def test_parse_times_allows_missing_values(text):
    times = parse_times(pd.Series([text, None], dtype="str"), allow_missing=True)
    assert times.tolist() == [pd.Timestamp("2024-01-31"), pd.NaT]
