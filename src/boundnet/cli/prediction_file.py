"""Recognize a predictions file by its content. It loads heavy libraries, so import it inside a command."""

import re
import zipfile
from collections.abc import Callable, Collection
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import csv, parquet

from boundnet.cli.outputs import OutputFormat
from boundnet.files.tables.writer import DELIMITERS
from boundnet.workflow.predictions import COPY_SUFFIX

# The names that `compute_prediction_columns` gives, for any model, each followed by NUL.
_PREDICTION_NAMES = re.compile(
    r"prediction\0(?:probability_[^\0]*\0){2,}"
    r"|(?:prediction\0|(?:prediction_[^\0]+\0){2,})(?:lower_(\d[^\0]*)\0upper_\1\0)*"
)


def make_output_format(
    get_copied_names: Callable[[], Collection[str]], feature_names: Collection[str]
) -> OutputFormat:
    """Return the format of a predictions file. `get_copied_names` runs only for a file with further columns.

    A file matches if it starts with the prediction columns, and the current run copies each other column.
    Any column besides those may be a user's own work.
    """

    def matches_content(path: Path) -> bool:
        frame = _read_plain_table(path)
        if frame is None or not (match := _PREDICTION_NAMES.match("".join(f"{name}\0" for name in frame))):
            return False
        column_count = match[0].count("\0")
        numeric_start = 1 if "\0probability_" in match[0] else 0
        for _, column in frame.iloc[:, numeric_start:column_count].items():
            has_values = column.notna().all() or str(column.name).startswith(("lower_", "upper_"))
            if not has_values or pd.to_numeric(column, errors="coerce").count() < column.count():
                return False
        other_names = {str(name).removesuffix(COPY_SUFFIX) for name in frame.columns[column_count:]}
        if not other_names:
            return True
        # "prediction" followed by the features is also the header of a training file.
        is_ambiguous = column_count == 1 and other_names >= set(feature_names)
        return not is_ambiguous and other_names <= set(get_copied_names())

    return OutputFormat("predictions file", matches_content)


def _read_plain_table(path: Path) -> pd.DataFrame | None:
    """Return the table at `path` if it is laid out as `write_table` writes one, or else None."""
    suffix = path.suffix.lower()
    try:
        if suffix == ".xlsx":
            return _read_plain_workbook(path)
        if suffix == ".parquet":
            return parquet.read_table(path).to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)
        parse_options = csv.ParseOptions(delimiter=DELIMITERS[suffix], newlines_in_values=True)
        return csv.read_csv(path, parse_options=parse_options).to_pandas()
    except pa.ArrowException, OSError, ValueError, KeyError, zipfile.BadZipFile:
        return None


def _read_plain_workbook(path: Path) -> pd.DataFrame | None:
    from openpyxl import load_workbook

    from boundnet.files.tables.workbook_writer import SHEET_NAME

    with path.open("rb") as file:
        workbook = load_workbook(file, read_only=True)
        # A spreadsheet program sets lastModifiedBy when it saves.
        if workbook.sheetnames != [SHEET_NAME] or workbook.properties.lastModifiedBy is not None:
            return None
        rows = pd.DataFrame(workbook[SHEET_NAME].values, dtype=object)
    return None if rows.empty else rows.iloc[1:].set_axis(rows.iloc[0], axis="columns")
