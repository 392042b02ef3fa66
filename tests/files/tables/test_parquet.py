"""Parquet's logical types, checksums and encryption."""

import datetime
import struct
import uuid

import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet
from pyarrow.parquet import encryption

from boundnet.files.tables import parse_times, read_table, read_with_notes


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table.parquet"


@pytest.mark.parametrize("store_schema", [False, True])
def test_int96_dates_outside_nanosecond_range_are_read(path, store_schema):
    dates = [datetime.datetime(9999, 12, 31), datetime.datetime(1600, 1, 1, 12, 30)]
    table = pa.table({"date": dates})
    parquet.write_table(table, path, use_deprecated_int96_timestamps=True, store_schema=store_schema)
    column = read_table(path)["date"]
    assert column.tolist() == ["9999-12-31", "1600-01-01 12:30:00"]
    assert parse_times(column).tolist() == dates


def test_page_checksum_mismatch_raises(path):
    parquet.write_table(pa.table({"x": [1.0, 2.5, 4.0]}), path, compression="none", write_page_checksum=True)
    assert read_table(path)["x"].tolist() == [1, 2.5, 4]
    path.write_bytes(path.read_bytes().replace(struct.pack("<d", 2.5), struct.pack("<d", 3.5)))
    with pytest.raises(ValueError, match=r"damaged Parquet.*checksum"):
        read_table(path)


@pytest.mark.parametrize("plaintext_footer", [False, True])
def test_encrypted_file_raises(path, plaintext_footer):
    properties = encryption.create_encryption_properties(bytes(16), plaintext_footer=plaintext_footer)
    parquet.write_table(pa.table({"x": [1.5, 2.5]}), path, encryption_properties=properties)
    with pytest.raises(ValueError, match="it is an encrypted Parquet file"):
        read_table(path)


def test_text_starting_with_encryption_magic_is_not_parquet(path):
    path.write_text("PARENT,y\n1,2\n", encoding="utf-8")
    assert list(read_table(path)) == ["PARENT", "y"]


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_durations_are_seconds(path, unit):
    durations = [datetime.timedelta(days=400), None, datetime.timedelta(seconds=-90)]
    parquet.write_table(pa.table({"x": pa.array(durations, pa.duration(unit)), "y": [1, 2, 3]}), path)
    assert read_table(path)["x"].fillna(0).tolist() == [400 * 86_400, 0, -90]


@pytest.mark.parametrize("frequency", ["Y", "Q-MAR", "M", "W", "D", "h"])
def test_periods_are_start_times(path, frequency):
    periods = pd.period_range("2024-01-31", periods=3, freq=frequency).insert(1, pd.NaT)
    pd.DataFrame({"period": periods, "y": range(4)}).to_parquet(path)
    column = read_table(path)["period"]
    assert column.isna().tolist() == [False, True, False, False]
    assert parse_times(column.dropna()).tolist() == periods.dropna().start_time.tolist()


@pytest.mark.parametrize(
    ("array", "expected"),
    [
        (pa.array([uuid.UUID(int=255).bytes, None], pa.uuid()), "00000000-0000-0000-0000-0000000000ff"),
        (pa.array(['{"a": 1}', None], pa.json_()), '{"a": 1}'),
        (pa.array([2, None], pa.int8()).cast(pa.bool8()), "True"),
        (pa.array([1.5, None], pa.float16()), 1.5),
        (pa.array([datetime.time(1, 2), None]), "01:02:00"),
        (pa.array([datetime.date(9999, 12, 31), None]), "9999-12-31"),
        (pa.array([b"abc", None]), "abc"),
        (pa.array(["abc", None], pa.string_view()), "abc"),
        (pa.array(pd.arrays.IntervalArray.from_tuples([(0.5, 1), None])), "(0.5, 1.0]"),
    ],
    ids=["uuid", "json", "bool8", "float16", "time", "date", "binary", "string view", "interval"],
)
def test_logical_type_is_converted(path, array, expected):
    parquet.write_table(pa.table({"x": array, "y": [1, 2]}), path)
    column = read_table(path)["x"]
    assert column[0] == expected
    assert pd.isna(column[1])


@pytest.mark.parametrize("value", [b"\xff\xfe", [1], {"a": 1}], ids=["binary", "list", "struct"])
def test_unsupported_type_error_names_column(path, value):
    parquet.write_table(pa.table({"x": [value]}), path)
    with pytest.raises(ValueError, match='column "x" holds'):
        read_table(path)


def test_polars_int128_error_names_cause(path):
    polars = pytest.importorskip("polars")
    polars.DataFrame({"x": polars.Series([1, 2], dtype=polars.Int128)}).write_parquet(path)
    with pytest.raises(ValueError, match=r"Arrow cannot read.*Int128"):
        read_table(path)


def test_original_values_of_periods_are_times(path):
    periods = pd.period_range("2024-01", periods=2, freq="M")
    pd.DataFrame({"period": periods}).to_parquet(path)
    table = read_with_notes(path, keep_original_values=True)
    assert table.get_original_values("period", typed=True).tolist() == periods.start_time.tolist()
