"""The columns of a predictions file."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from boundnet._common.formatting import format_option
from boundnet._common.progress import ProgressCallback
from boundnet.evaluation.assessment import NOMINAL_COVERAGE
from boundnet.files.tables import Table
from boundnet.files.tables.writer import DELIMITERS, has_mixed_types
from boundnet.model import predict
from boundnet.model.record import Model
from boundnet.preprocessing.categories import format_category

COPY_SUFFIX = " (input)"
_CHUNK_ROW_COUNT = 65_536

type Columns = dict[str, np.ndarray | pd.Series]


def compute_prediction_columns(
    model: Model, matrix: np.ndarray, coverage: float | None = None, progress: ProgressCallback | None = None
) -> tuple[Columns, list[str]]:
    """Return the output columns for `matrix`, of shape (rows, features), and notes on missing intervals.

    `coverage` is the nominal coverage of a regression's conformal intervals; by default 0.9.
    """

    def predict_in_chunks(function: Callable[[Model, np.ndarray], np.ndarray]) -> np.ndarray:
        chunks = []
        for start in range(0, len(matrix), _CHUNK_ROW_COUNT):
            if progress is not None:
                progress(start / len(matrix), "")
            chunks.append(function(model, matrix[start : start + _CHUNK_ROW_COUNT]))
        return np.concatenate(chunks)

    if model.classes is not None:
        probabilities = predict_in_chunks(predict.predict_probabilities)
        names = [f"probability_{format_category(label)}" for label in model.classes.tolist()]
        labels = model.classes[probabilities.argmax(axis=1)]
        return {"prediction": labels} | dict(zip(names, probabilities.T, strict=True)), []

    values = predict_in_chunks(predict.predict_targets).reshape(len(matrix), -1)
    targets = model.target_names or range(1, values.shape[1] + 1)
    suffixes = [""] if values.shape[1] == 1 else [f"_{target}" for target in targets]
    columns: Columns = {f"prediction{suffix}": values[:, index] for index, suffix in enumerate(suffixes)}
    if model.conformity_scores is None:
        return columns, ["There are no intervals, since this model was trained without validation rows."]
    coverage = coverage or NOMINAL_COVERAGE
    intervals = predict.compute_intervals(model, values, coverage)
    percentage = f"{100 * coverage:g}"
    notes = []
    if (is_unbounded := np.isinf(intervals)).any():
        notes.append(
            f"Training had too few validation rows to estimate both bounds of a {percentage}% interval, so "
            f"some are empty. Give a lower {format_option('coverage')}."
        )
        intervals[is_unbounded] = np.nan
    for index, suffix in enumerate(suffixes):
        columns[f"lower_{percentage}{suffix}"] = intervals[:, index, 0]
        columns[f"upper_{percentage}{suffix}"] = intervals[:, index, 1]
    return columns, notes


def add_copied_columns(columns: Columns, table: Table, names: Sequence[str], output_suffix: str) -> None:
    """Add the original values of the columns `names` of `table`, typed if the output format has types."""
    for name in names:
        values = table.get_original_values(name, typed=output_suffix not in DELIMITERS)
        if output_suffix == ".parquet" and has_mixed_types(values):
            values = table.get_original_values(name)
        output_name = name
        while output_name in columns:
            output_name += COPY_SUFFIX
        columns[output_name] = values
