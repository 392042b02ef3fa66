"""Read tables as people saved them, infer the roles of their columns, and write predictions."""

from boundnet.files.tables.column_roles import find_excluded_columns, infer_task
from boundnet.files.tables.dates import find_date_columns
from boundnet.files.tables.names import find_column
from boundnet.files.tables.read_schema import ColumnSchema, ReadSchema
from boundnet.files.tables.reader import read_table, read_with_notes
from boundnet.files.tables.table import Table
from boundnet.files.tables.times import parse_times
from boundnet.files.tables.writer import check_table_suffix, write_table

__all__ = [
    "ColumnSchema",
    "ReadSchema",
    "Table",
    "check_table_suffix",
    "find_column",
    "find_date_columns",
    "find_excluded_columns",
    "infer_task",
    "parse_times",
    "read_table",
    "read_with_notes",
    "write_table",
]
