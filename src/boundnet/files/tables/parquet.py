"""Read a Parquet file, which declares the names and types of its columns."""

import numpy as np
import pandas.core.arrays.arrow.extension_types  # noqa: F401  Registers the period and interval types.
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from boundnet._common.formatting import quote_value
from boundnet.files.tables.raw_table import WHITESPACE, RawTable, check_shape

_MAGIC = b"PAR1"
_ENCRYPTED_FOOTER_MAGIC = b"PARE"
_TICKS_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}


def is_parquet(data: bytes) -> bool:
    """Return whether `data` is Parquet, rather than text whose first column name starts with PAR1 or PARE."""
    if data.startswith(_ENCRYPTED_FOOTER_MAGIC):
        return data.endswith(_ENCRYPTED_FOOTER_MAGIC) and b"\0" in data[-8:]  # The footer's 32-bit length.
    return data.startswith(_MAGIC) and b"\0" in data


def read_parquet(data: bytes) -> RawTable:
    """Read numbers as numbers, durations as seconds, and every other flat type as strings."""
    table = _read_arrow_table(data)
    names = table.column_names
    source_values = list(map(_convert_extension, table.columns))
    columns = [_convert_column(name, column) for name, column in zip(names, source_values, strict=True)]
    return RawTable(
        columns,
        np.arange(1, len(table) + 1),
        line_noun="row",
        names=["" if name.startswith("__index_level_") else name.strip(WHITESPACE) for name in names],
        declared_numeric=[column.type != pa.string() for column in columns],
        description="Parquet",
        notes=[
            f"Column {quote_value(field.name)}: durations are read as seconds."
            for field in table.schema
            if pa.types.is_duration(field.type)
        ],
        source_values=source_values,
    )


def _read_arrow_table(data: bytes) -> pa.Table:
    try:
        file = parquet.ParquetFile(
            pa.BufferReader(data),
            coerce_int96_timestamp_unit="us",  # Nanoseconds overflow outside the years 1677 to 2262.
            page_checksum_verification=True,
        )
        check_shape(file.metadata.num_rows, file.metadata.num_columns)
        for column in file.schema:
            if column.converted_type == "INTERVAL":  # Arrow would return its months, days and ms as bytes.
                raise _make_type_error(column.name, "INTERVAL")
        table = file.read()
        table.validate(full=True)
        _ = table.column_names  # Raises UnicodeError if a name is not UTF-8.
    except (pa.ArrowException, OSError, UnicodeError) as error:
        if any(word in str(error).lower() for word in ("encrypt", "decrypt")):
            raise ValueError("it is an encrypted Parquet file. Save a decrypted copy.") from error
        cause = quote_value(error, 100)
        if isinstance(error, pa.ArrowNotImplementedError):
            raise ValueError(
                f"it uses a Parquet feature that Arrow cannot read: {cause}. Save it with standard types, "
                "such as Int64 or Decimal for Polars' Int128."
            ) from error
        raise ValueError(f"it is a damaged Parquet file: {cause}. Save it again.") from error
    return table


def _convert_column(name: str, column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return a column of numbers, or of strings with "" for missing values."""
    dtype = column.type
    try:
        if pa.types.is_integer(dtype) or pa.types.is_decimal(dtype):
            return column
        if pa.types.is_floating(dtype) or pa.types.is_null(dtype):
            return column.cast(pa.float64())
        if pa.types.is_duration(dtype):
            ticks = column.cast(pa.int64()).cast(pa.float64(), safe=False)
            return pc.divide(ticks, _TICKS_PER_SECOND[dtype.unit])
        if pa.types.is_boolean(dtype):
            return pc.if_else(column, "True", "False").fill_null("")
        strings = column.cast(pa.string()).fill_null("")
    except pa.ArrowException:
        raise _make_type_error(name, dtype) from None
    if pa.types.is_timestamp(dtype) or pa.types.is_time(dtype):
        return pc.replace_substring_regex(strings, r"( 00:00:00)?(\.0+)?$", "", max_replacements=1)
    return strings


def _convert_extension(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Convert a column of an Arrow extension type to the built-in type with the same meaning."""
    if not isinstance(column.type, pa.BaseExtensionType):
        return column
    match column.type.extension_name:
        case "pandas.period":
            return pa.chunked_array([pa.array(column.to_pandas().dt.start_time)])
        case "pandas.interval":
            return pa.chunked_array([pa.array(column.to_pandas().astype("str"), pa.string())])
        case "arrow.uuid":
            return pa.chunked_array([[str(value or "") for value in column.to_pylist()]], pa.string())
        case "arrow.bool8":
            return column.cast(pa.int8()).cast(pa.bool_())
    return column.cast(column.type.storage_type)


def _make_type_error(name: str, dtype: object) -> ValueError:
    return ValueError(
        f"column {quote_value(name)} holds {quote_value(dtype)}, which is not a number, string or time type. "
        "Convert the column, or save the table without it."
    )
