"""Select a metric from a results table, and aggregate it by fit, by repeat or by method."""

import numpy as np
import pandas as pd

from boundnet.evaluation.metrics import METRICS, Metric
from boundnet.study.results import FAILED, KEY_COLUMNS

_SCORE_NAMES = ("accuracy", "f1", "rmse", "mae")
_COLUMN_METRICS = (
    *(METRICS[name] for name in _SCORE_NAMES),
    Metric("reached_goal", "goals reached", higher_is_better=True, is_fraction=True),
    Metric("epochs", "epochs", is_cost=True),
    Metric("evaluations", "evaluations", is_cost=True),
    Metric("seconds", "time", is_cost=True),
    Metric("cpu_seconds", "CPU time", is_cost=True),
)
# The comparable columns of a results table. A score is pooled over a repeat's folds; a cost is per fit.
STUDY_METRICS = {metric.name: metric for metric in _COLUMN_METRICS}
REPEAT_INDEX = ["table", "repeat"]
_FIT_INDEX = [*REPEAT_INDEX, "fold"]


def select_metric(results: pd.DataFrame, name: str | None) -> Metric:
    """Validate `results`, and return its metric `name`; for None, accuracy or RMSE."""
    if not isinstance(results, pd.DataFrame) or not {"method", "stop", *_FIT_INDEX} <= set(results):
        raise ValueError("results must be a DataFrame from compare or load_results.")
    if results.duplicated(["method", *_FIT_INDEX]).any():
        raise ValueError("results has duplicate fits. Give each concatenated study its own name.")
    available = [key for key in STUDY_METRICS if key in results and results[key].notna().any()]
    if not available:
        raise ValueError("results contains no successful fit. Its column 'error' gives the causes.")
    if name is not None and name not in available:
        raise ValueError(f"results has no metric {name!r}. Use one of {', '.join(map(repr, available))}.")
    metric = STUDY_METRICS[name or available[0]]
    unscored = results.loc[(results["stop"] != FAILED) & results[metric.name].isna(), "table"]
    if metric.name in _SCORE_NAMES and len(unscored):
        raise ValueError(
            f"Dataset {unscored.iloc[0]!r} has no {metric.label}. Separate the classification and regression "
            "results, or set metric to a cost."
        )
    return metric


def pivot_by_fit(results: pd.DataFrame, metric: Metric) -> pd.DataFrame:
    """Return values of shape (fits, methods). A failure is NaN, as is the cost of a missed error goal."""
    values = results[metric.name].astype("Float64").astype(np.float64)
    if metric.is_cost and metric.requires_goal and "reached_goal" in results:
        values = values.where(results["reached_goal"].astype("boolean").fillna(True).astype(bool))
    return _pivot_values(results, values, _FIT_INDEX)


def pivot_by_repeat(results: pd.DataFrame, metric: Metric) -> pd.DataFrame:
    """Return pooled scores, or else means over folds, of shape (repeats, methods); NaN if a fit failed."""
    if (pooled_name := f"pooled_{metric.name}") not in results:
        return pivot_by_fit(results, metric).groupby(level=REPEAT_INDEX).mean(skipna=False)
    trials = results.drop_duplicates(KEY_COLUMNS)
    return _pivot_values(trials, trials[pooled_name], REPEAT_INDEX)


def _pivot_values(results: pd.DataFrame, values: pd.Series, index_columns: list[str]) -> pd.DataFrame:
    """Return `values` with a column for each method, for the instances on which every method was run."""
    index = pd.MultiIndex.from_frame(results[[*index_columns, "method"]])
    is_complete = pd.Series(True, index).unstack(fill_value=False).all(axis=1)
    by_method = pd.Series(values.to_numpy(np.float64), index).unstack()
    return by_method.loc[is_complete, results["method"].unique()]


def summarize(results: pd.DataFrame) -> pd.DataFrame:
    """Return one row for each dataset and method.

    Parameters
    ----------
    results : pandas.DataFrame
        From `compare` or `load_results`.

    Returns
    -------
    pandas.DataFrame
        The number of repeats; the mean of each pooled score, and its standard deviation over the repeats; the
        mean costs of a fit; the fraction of fits that reached an error goal; and the number of failed fits.
    """
    keys = ["table", "method"]
    fits = results.assign(failed=results["stop"] == FAILED).groupby(keys, sort=False)
    trials = results.drop_duplicates(KEY_COLUMNS).groupby(keys, sort=False)
    columns = {"repeats": trials.size()}
    for name in STUDY_METRICS:
        if (pooled_name := f"pooled_{name}") in results:
            columns |= {name: trials[pooled_name].mean(), f"{name}_sd": trials[pooled_name].std()}
        elif name in results:
            columns[name] = fits[name].mean().astype(np.float64)
    return pd.DataFrame(columns | {"failed": fits["failed"].sum()})
