"""ARFF, as Weka's specification defines it."""

import io

import pytest
from scipy.io import arff

from boundnet.files.tables import read_with_notes

HEADER = "@attribute x numeric\n@attribute c {a,b}\n"


@pytest.fixture
def read_arff(tmp_path):
    def read(header, data, **options):
        path = tmp_path / "table.arff"
        path.write_text(f"@relation r\n{header}\n@data\n{data}\n", encoding="utf-8")
        return read_with_notes(path, **options)

    return read


def get_rows(table):
    return table.frame.astype(object).where(table.frame.notna(), None).to_numpy().tolist()


def test_dense_rows_match_scipy(read_arff):
    data = "1.234,a\n-2e-3,b\n1000,a"
    expected, _ = arff.loadarff(io.StringIO(f"@relation r\n{HEADER}@data\n{data}\n"))
    assert get_rows(read_arff(HEADER, data)) == [[x, c.decode()] for x, c in expected.tolist()]


def test_instance_weights_become_sample_weight(read_arff):
    table = read_arff(HEADER, "1,a,{5}\n2,b {0.5} % note\n3,a\n{0 4, 1 b}, {2}\n{},{0}")
    assert get_rows(table) == [[1, "a"], [2, "b"], [3, "a"], [4, "b"], [0, "a"]]
    assert table.sample_weight.tolist() == [5, 0.5, 1, 2, 0]
    assert any("weights" in note for note in table.notes)
    assert read_arff(HEADER, "1,a\n2,b").sample_weight is None


def test_comment_may_follow_any_token(read_arff):
    header = "@attribute x numeric%unit\n@attribute c {x,'5%'}%note {z}"
    assert get_rows(read_arff(header, "1,x%note, more\n2,'5%'%note")) == [[1, "x"], [2, "5%"]]


def test_category_list_may_span_lines(read_arff):
    header = "@attribute c {\n  first, % note\n\n  'b}'\n  @c,\n}\n@attribute x real"
    assert get_rows(read_arff(header, "'b}',1\n@c,2\n{1 3}")) == [["b}", 1], ["@c", 2], ["first", 3]]


@pytest.mark.parametrize("declaration", ["{null,NA,'?',red}", "string"])
def test_only_unquoted_question_mark_is_missing(read_arff, declaration):
    header = f"@attribute x real\n@attribute c {declaration}"
    data = "1,null\n2,NA\n3,'?'\n4, ?\n?,red\n{1 ?}"
    expected = [[1, "null"], [2, "NA"], [3, "?"], [4, None], [None, "red"], [0, None]]
    table = read_arff(header, data)
    assert get_rows(table) == expected
    assert get_rows(read_arff(header, data, like=table.layout(["x", "c"]))) == expected


@pytest.mark.parametrize(
    ("pattern", "value", "expected"),
    [
        ("", "2024-02-01T03:04:05", "2024-02-01 03:04:05"),
        ("dd/MM/yyyy", "01/02/2024", "2024-02-01"),
        ("'MM/dd/yy'", "1/2/24", "2024-01-02"),
        ("yyyyMMdd", "99991231", "9999-12-31"),
        ("yyyy-DDD", "2024-060", "2024-02-29"),
        ("\"EEE, d MMM yyyy 'at' h:mm a\"", "'Thu, 1 Feb 2024 at 3:04 PM'", "2024-02-01 15:04:00"),
        ("\"yyyy-MM-dd'T'HH:mm:ss.SSSXXX\"", "2024-02-01T03:04:05.250+02:00", "2024-02-01 01:04:05.250000"),
        ("'yyyy-MM-dd hh:mm:ss.S'", "'2024-02-01 13:04:05.5'", "2024-02-01 13:04:05.005000"),
        ("HH:mm", "13:04", "1970-01-01 13:04:00"),
    ],
)
def test_declared_date_format_is_applied(read_arff, pattern, value, expected):
    table = read_arff(f"@attribute x real\n@attribute t date {pattern}", f"1,{value}\n2,?\n{{0 3}}")
    assert get_rows(table) == [[1, expected], [2, None], [3, "1970-01-01"]]


@pytest.mark.parametrize("row", ["1,a,2", "1\ta\t2", "1 , a,\t2,", "'1',\"a\" 2", "{0 1 2 2}"])
def test_separators_and_quotes_are_equivalent(read_arff, row):
    assert get_rows(read_arff(HEADER + "@ATTRIBUTE y INTEGER", row)) == [[1, "a", 2]]


def test_escapes_are_decoded(read_arff):
    table = read_arff("@attribute x real\n@attribute s string", r"1,'a\tb\\c\'d\%e\101{,}'")
    assert get_rows(table) == [[1, "a\tb\\c'd%eA{,}"]]


def test_keel_dialect_and_attribute_weights_are_read(read_arff):
    header = "@attribute x real[0.0, 2.0]\n@attribute c {very good, bad} {2}\n@inputs x\n@outputs c"
    assert get_rows(read_arff(header, "1, very good\n2, bad")) == [[1, "very good"], [2, "bad"]]


@pytest.mark.parametrize(
    ("header", "data", "message"),
    [
        (HEADER, "1,a\n2,z", '"z" on line 7 is not a declared category of attribute "c"'),
        (HEADER, "1,a,{-1}", 'instance weight "-1" on line 6'),
        (HEADER, "1,a,{x}", 'instance weight "x" on line 6'),
        (HEADER, "1,{5}", "line 6 has 1 value for 2 attributes"),
        (HEADER, "{0 1, 1 a", "line 6 has an unexpected brace"),
        (HEADER, "{0 1, 0 2}", "exactly one value for each index"),
        (HEADER, "{0 1, 1}", "exactly one value for each index"),
        (HEADER, "{2 1}", "integer from 0 to 1"),
        ("@attribute c {5%,10%}\n@attribute d {a}", "a,a", '"c" on line 2 has no closing'),
        ("@attribute t date yyyy-MM-dd", "2024-13-01", '"2024-13-01" on line 4 is not a date'),
        ("@attribute t date YYYY-ww", "2024-01", 'unsupported field "YYYY"'),
        ("@attribute t date dd-dd", "01-01", '"dd-dd" is invalid'),
        ("@attribute bag relational\n@attribute x real\n@end bag", '"1"', "relational"),
        ("@attribute two words real", "1", 'has type "words"'),
        ("@attribute", "1", 'has type ""'),
    ],
)
def test_invalid_file_error_names_cause(read_arff, header, data, message):
    with pytest.raises(ValueError, match=message):
        read_arff(header, data)
