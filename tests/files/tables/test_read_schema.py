"""Reading a later file as the training file was read."""

import json

import pytest

from boundnet.files.tables import ReadSchema, read_with_notes

TRAINING = "id,code,size,y\na,007,1.5,u\nb,1,2.5,v\nc,x,3.5,u\n"
HEADERLESS = "1.5,a,7,u\n2.5,b,8,v\n3.5,a,4,u\n"


@pytest.fixture
def read_later_file(write_file, to_lists):
    def read(text, training=TRAINING, features=("code", "size"), target="y", **options):
        schema = read_with_notes(write_file(training)).layout(features, target)
        schema = ReadSchema.from_dict(json.loads(json.dumps(schema.to_dict())))
        path = write_file(text) if isinstance(text, str) else text
        return to_lists(read_with_notes(path, like=schema, **options).frame[list(features)])

    return read


@pytest.mark.parametrize(
    ("text", "codes", "sizes"),
    [
        ("code,size\n007,2\n1,3\n", ["007", "1"], [2, 3]),
        ("May\n SIZE ;extra;Code\n2,5;1,234;1\n", ["1"], [2.5]),
        ("size code\n2 1.0\n", ["1.0"], [2]),
        ("id,code,size,y\na,,,\nb,,,TBD\n", [None, None], [None, None]),
        ("code,size\nx,\n1,2\n007,3\n", ["x", "1", "007"], [None, 2, 3]),
        ("code,size\n?,?\n", [None], [None]),
        ('code,size\n1,"1,234"\n', ["1"], [1234]),
        ("code;size\n1;1,234\n", ["1"], [1.234]),
        ("code,size\n1,2\nx,\n", ["1", "x"], [2, None]),
    ],
)
def test_columns_keep_training_types(read_later_file, text, codes, sizes):
    assert read_later_file(text) == {"code": codes, "size": sizes}


def test_workbook_numbers_become_strings_in_string_feature(read_later_file, write_workbook):
    assert read_later_file(write_workbook(data=[["code", "size"], [1, 1.234]])) == {
        "code": ["1"],
        "size": [1.234],
    }


@pytest.mark.parametrize(
    ("text", "name", "values"),
    [
        ("size\n1,5\n", "size", [1.5]),
        ("code\nA 1\nB 2\n", "code", ["A 1", "B 2"]),
        ("code\n1\n", "code", ["1"]),
    ],
)
def test_single_column_file_is_read(read_later_file, text, name, values):
    assert read_later_file(text, features=[name]) == {name: values}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("code,size\n1,2\n1,big\n", 'column "size" held numbers in training, but line 3 has "big"'),
        ("code,size\n1,big\n1,2\n1,3\n", 'line 2 has "big"'),
        ("size,code\n2,1\n3,1\nbig,\n", 'line 4 has "big"'),
        ("code,size\n1,2 lb\n", 'line 2 has "2 lb"'),
        ("code,sise\n1,2\n", 'lacks 1 column that the model needs: "size". Did you mean "sise"'),
        ("a,007,1.5\nb,1,2.5\n", "lacks 2 columns"),
        ("code\tsize\n1\t1,234\n", "decimal="),
        ("code,size\n", "no rows"),
    ],
)
def test_schema_mismatch_error_names_cause(read_later_file, text, message):
    with pytest.raises(ValueError, match=message):
        read_later_file(text)


def test_training_schema_resolves_ambiguous_separator(read_later_file):
    training = "code\tsize\ty\nx\t1,5\tu\nz\t2,5\tv\n"
    assert read_later_file("code\tsize\nx\t1,234\n", training)["size"] == [1.234]
    assert read_later_file("code\tsize\nx\t1,234\n", training.replace(",", "."))["size"] == [1234]


def test_special_tokens_are_read_as_in_training(read_later_file):
    training = "size,code,ok,y\n1,NA,TRUE,u\n2,EU,FALSE,u\n3,AS,TRUE,v\n<0.1,EU,TRUE,v\n"
    read = read_later_file("size,code,ok\n<0.1,NA,true\n", training, ["size", "code", "ok"])
    assert read == {"size": [None], "code": ["NA"], "ok": ["TRUE"]}


@pytest.mark.parametrize(
    ("text", "last"),
    [("4.5,b,9,u\n", 9), ("4.5;b;9\n", 9), ("4.5,b,\n", None), ("4.5,b,9,\n", 9), ("p,q,r\n4.5,b,9\n", 9)],
)
def test_headerless_columns_match_by_position(read_later_file, text, last):
    assert read_later_file(text, HEADERLESS, ["1", "2", "3"], "4") == {"1": [4.5], "2": ["b"], "3": [last]}


def test_absent_target_in_the_middle(read_later_file):
    assert read_later_file("4.5,9,u\n", HEADERLESS, ["1", "3", "4"], "2") == {
        "1": [4.5],
        "3": [9],
        "4": ["u"],
    }
    with pytest.raises(ValueError, match="2 columns to be matched by position"):
        read_later_file("4.5,9\n", HEADERLESS, ["1", "3", "4"], "2")


def test_schema_from_types_is_applied_and_invalid_data_raises(write_file, to_lists):
    schema = ReadSchema.from_types({"a": False, "b": True, "y": True}, "y")
    assert to_lists(read_with_notes(write_file("b,a\n007,007\n"), like=schema).frame) == {
        "b": [7],
        "a": ["007"],
    }
    with pytest.raises(ValueError, match="damaged"):
        ReadSchema.from_dict({"features": [1]})


def test_schema_with_several_targets_round_trips(write_file, to_lists):
    schema = read_with_notes(write_file(HEADERLESS)).layout(["1", "2"], ["3", "4"])
    assert ReadSchema.from_dict(json.loads(json.dumps(schema.to_dict()))) == schema
    assert [target.name for target in schema.targets] == ["3", "4"]
    assert to_lists(read_with_notes(write_file("4.5,b\n"), like=schema).frame) == {"1": [4.5], "2": ["b"]}


def test_stored_keys_do_not_change():
    defaults = {"unit": "", "words": [], "notation": "", "scale": None, "sentinels": []}
    feature = {"unit": "g", "words": ["<1"], "notation": "prefix", "scale": 2.5, "sentinels": [-9.0]}
    stored = {
        "features": [{"name": "x", "numeric": True, **feature}],
        "target": {"name": "y", "numeric": False, **defaults},
        "other_targets": [{"name": "z", "numeric": True, **defaults}],
        "names": ["id", "x", "y", "z"],
        "has_header": False,
        "had_empty_columns": True,
        "sep": ";",
        "decimal": ",",
        "na_values": ["unknown"],
        "has_na_values": True,
        "version": 2,
    }
    schema = ReadSchema.from_dict(stored)
    assert schema.features[0].special_tokens == ("<1",)
    assert json.loads(json.dumps(schema.to_dict())) == stored
