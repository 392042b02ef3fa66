"""The stored record of a trial, and the results table of a study, which has one row for each fit."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

type TrialKey = tuple[str, str, int]  # The dataset's name, the method's name and the repeat index.
type TrialRecord = dict[str, Any]  # The keys `KEY_COLUMNS`, "pooled" (scores) and "fits" (one dict per fold).

KEY_COLUMNS = ("table", "method", "repeat")
FAILED = "failed"  # A value of the column "stop".

# The columns in order, with their dtypes. The names are also the stored keys of format 1.
_COLUMN_DTYPES = {
    "table": "str",
    "method": "str",
    **dict.fromkeys(("repeat", "fold", "train_rows", "test_rows"), "int64"),
    **dict.fromkeys(("accuracy", "f1", "rmse", "mae"), "float64"),
    **dict.fromkeys(("pooled_accuracy", "pooled_f1", "pooled_rmse", "pooled_mae"), "float64"),
    **dict.fromkeys(("epochs", "evaluations"), "Int64"),
    **dict.fromkeys(("seconds", "cpu_seconds"), "float64"),
    "stop": "str",
    "error": "str",
    "reached_goal": "boolean",
    **dict.fromkeys(("loss", "largest_weight"), "float64"),
    **dict.fromkeys(("projection_epochs", "horizon_changes"), "Int64"),
}
# A results table has these columns, and any others that one of its fits reports.
_COST_COLUMNS = ("epochs", "evaluations", "seconds", "cpu_seconds")
_REQUIRED_COLUMNS = (*KEY_COLUMNS, "fold", "train_rows", "test_rows", "stop", "error", *_COST_COLUMNS)


def get_trial_key(record: TrialRecord) -> TrialKey:
    return record["table"], record["method"], record["repeat"]


def tabulate_records(records: Iterable[TrialRecord], descriptions: Mapping[str, Any]) -> pd.DataFrame:
    """Return the results table, ordered as the datasets and methods in `descriptions` and then by repeat."""
    pairs = [(name, method) for name in descriptions for method in descriptions[name]["methods"]]
    positions = {pair: index for index, pair in enumerate(pairs)}
    rows = []
    for record in sorted(records, key=lambda item: (positions[get_trial_key(item)[:2]], item["repeat"])):
        shared = {name: record[name] for name in KEY_COLUMNS}
        shared |= {f"pooled_{name}": score for name, score in record["pooled"].items()}
        rows += [{**shared, "fold": fold, "error": "", **fit} for fold, fit in enumerate(record["fits"])]
    frame = pd.DataFrame(rows)
    dtypes = {name: dtype for name, dtype in _COLUMN_DTYPES.items() if name in (*frame, *_REQUIRED_COLUMNS)}
    return frame.reindex(columns=list(dtypes)).astype(dtypes)
