import numpy as np
import pandas as pd
import pytest

from boundnet.preprocessing.categories import CategoryMatcher, UnseenCategories, format_category


@pytest.mark.parametrize(
    ("categories", "value", "expected"),
    [
        (["01", "02"], 1, "01"),
        (["01", "02"], 2.0, "02"),
        (["1", "2"], "01", "1"),
        (["1.0", "1.50"], 1.5, "1.50"),
        (["false", "true"], True, "true"),
        (["0", "1"], np.False_, "0"),
        (["False", "True"], 1, "True"),
        (["0.1", "0.2"], float(np.float32(0.1)), "0.1"),
        (["0.10000000149011612"], 0.1, "0.10000000149011612"),
        (["16777217"], np.float32(16777217), "16777217"),
        (["Lyon", "Paris"], "paris", "Paris"),
        (["Paris ", "paris"], "Paris", "Paris "),
        (["New York"], "new\xa0 york", "New York"),
        (["Orl\u00e9ans"], "Orle\u0301ans", "Orl\u00e9ans"),
        (["(0.0, 5.0]", "[0.0, 5.0)"], pd.Interval(0, 5), "(0.0, 5.0]"),
        (["2024-01-31"], pd.Timestamp("2024-01-31"), "2024-01-31"),
        (["PARIS", "Paris"], "Paris", "Paris"),
    ],
)
def test_find_index_matches_the_only_fitting_category(categories, value, expected):
    assert CategoryMatcher(categories).find_index(value) == categories.index(expected)


@pytest.mark.parametrize(
    ("categories", "value"),
    [
        (["PARIS", "Paris"], "paris"),
        (["001", "01"], 1),
        (["16777217"], 16777216),
        (["12345678901234567890"], 12345678901234567891),
        (["0.1"], 0.1000000001),
        (["Paris"], "Pari"),
        (["nan", "None"], None),
        (["1"], "1e9999"),
    ],
)
def test_find_index_returns_none_for_ambiguous_unseen_and_missing_values(categories, value):
    assert CategoryMatcher(categories).find_index(value) is None


def test_format_category_is_independent_of_numpy_print_options():
    with np.printoptions(legacy="1.13"):
        assert format_category(np.float64(1 / 3)) == "0.3333333333333333"
        assert format_category(np.float32(1 / 3)) == "0.33333334"


def test_unseen_categories_message_lists_five_categories():
    assert str(UnseenCategories("city", tuple("abcdefg"), 1200)) == (
        'Column "city" has categories that were not seen in training, in 1,200 rows: '
        '"a", "b", "c", "d", "e" and 2 more.'
    )
