"""Report gross target outliers once, by line number, instead of each fit's warning with its row indices."""

import warnings
from contextlib import AbstractContextManager

import numpy as np

from boundnet._common.formatting import format_count, format_line_numbers, format_option, quote_value
from boundnet.preprocessing.matrix import infer_schema
from boundnet.preprocessing.schema import Schema
from boundnet.training.targets import TargetOutlierWarning, find_target_outliers
from boundnet.workflow.dataset import Dataset


def note_target_outliers(dataset: Dataset, loss: str) -> Dataset:
    """Return `dataset` with a note on the rows to which an estimator with this `loss` gives zero weight."""
    if dataset.is_classification or loss != "auto":
        return dataset
    weights = dataset.sample_weight
    rows = slice(None) if weights is None else weights > 0
    for name, column in dataset.targets.iloc[rows].items():
        targets = column.to_numpy(np.float64)
        # Features only rule outliers out, so they are converted only if the targets alone show some.
        if not find_target_outliers(np.empty((targets.size, 0)), Schema(()), targets).size:
            continue
        schema, matrix = infer_schema(dataset.features)
        if (row_indices := find_target_outliers(matrix[rows], schema, targets)).size:
            lines = format_line_numbers(dataset.table.line_numbers[column.index[row_indices]], "line")
            dataset = dataset.add_notes(
                f"Column {quote_value(name)} has {format_count(row_indices.size, 'gross outlier')}, such as "
                f"{targets[row_indices[0]]:.15g}, on {lines}. boundnet trains with zero weight on such "
                "rows, but the scores include all rows. "
                f"{format_option('loss', 'squared_error')} keeps them."
            )
    return dataset


def ignore_outlier_warnings() -> AbstractContextManager[None]:
    """Return a context in which `TargetOutlierWarning` is not shown."""
    return warnings.catch_warnings(action="ignore", category=TargetOutlierWarning)
