"""Format a study's results as tables of strings, for the terminal and for HTML."""

import math
from collections.abc import Iterable

import pandas as pd

from boundnet._common.formatting import format_count
from boundnet._common.text import format_number, format_percent
from boundnet.evaluation.metrics import Metric
from boundnet.study import paired_differences, summarize
from boundnet.study.aggregation import STUDY_METRICS, select_metric
from boundnet.study.differences import Difference
from boundnet.study.results import FAILED

type TextTable = tuple[list[str], list[list[str]]]  # The header and the rows.

DIFFERENCE_HEADERS = ("Interval on these rows", "Interval on new data")
INTERVAL_NOTE = (
    "Both are 95% confidence intervals. The first covers only the variance from folds and seeds, since each "
    "repeat reshuffles the same rows. The second also approximates the sampling variance of the rows; use it "
    "to choose a method for new data."
)


def format_value(metric: Metric, value: float) -> str:
    return format_percent(value) if metric.is_fraction else format_number(value, 3 if metric.is_cost else 4)


def format_difference(metric: Metric, value: float) -> str:
    """Format a difference: of fractions in points, of costs as a factor, and of errors in their units."""
    if math.isnan(value):
        return "n/a"
    if metric.is_cost:
        return f"x{format_number(1 + value, 3)}"
    return f"{100 * value:+.2f}" if metric.is_fraction else f"{value:+.3g}"


def format_estimate(metric: Metric, estimate: Difference) -> list[str]:
    """Return the formatted difference, followed by the two intervals of `DIFFERENCE_HEADERS`."""
    intervals = [
        "n/a" if math.isnan(low) else f"{format_difference(metric, low)} to {format_difference(metric, high)}"
        for low, high in ((estimate.low, estimate.high), (estimate.low_new_data, estimate.high_new_data))
    ]
    return [format_difference(metric, estimate.difference), *intervals]


def make_summary_table(results: pd.DataFrame) -> TextTable:
    """Return the mean scores and costs of each method on one dataset, best first."""
    primary = select_metric(results, None)
    summary = summarize(results).droplevel("table")
    summary = summary.sort_values(primary.name, ascending=not primary.higher_is_better, kind="stable")
    summary = summary.dropna(axis="columns", how="all")
    metrics = [metric for name, metric in STUDY_METRICS.items() if name != "seconds" and name in summary]
    header = ["Method", *("CPU s per fit" if item.name == "cpu_seconds" else item.title for item in metrics)]
    rows = [
        [str(method), *(format_value(metric, row[metric.name]) for metric in metrics), f"{row['failed']:.0f}"]
        for method, row in summary.iterrows()
    ]
    return ([*header, "Failed"], rows) if summary["failed"].any() else (header, [row[:-1] for row in rows])


def make_difference_table(
    results: pd.DataFrame, metric_name: str | None = None, baseline: str | None = None
) -> TextTable:
    """Return each method's paired difference from `baseline`, by default the best method, on one dataset."""
    metric = select_metric(results, metric_name)
    differences = paired_differences(results, metric_name, baseline)
    differences = differences.sort_values("difference", ascending=not metric.higher_is_better, kind="stable")
    rows = [[row.method, row.baseline, *format_estimate(metric, row)] for row in differences.itertuples()]
    title = f"{metric.title}, points" if metric.is_fraction else metric.title
    return ["Method", "Against", title, *DIFFERENCE_HEADERS], rows


def make_grid_table(results: pd.DataFrame, metric_name: str, methods: Iterable[str]) -> TextTable:
    """Return one metric's means, as methods by datasets. A score is followed by its standard deviation."""
    metric = STUDY_METRICS[metric_name]
    methods = list(methods)
    summary = summarize(results[results["method"].isin(methods)])
    datasets = summary.index.unique("table")

    def format_cell(dataset: str, method: str) -> str:
        if (dataset, method) not in summary.index:
            return "n/a"
        row = summary.loc[dataset, method]
        deviation = row.get(f"{metric_name}_sd", math.nan)
        suffix = "" if math.isnan(deviation) else f" ± {100 * deviation:.1f}"
        return format_value(metric, row[metric_name]) + suffix

    rows = [[method, *(format_cell(dataset, method) for dataset in datasets)] for method in methods]
    return [metric.title, *datasets], rows


def describe_failures(results: pd.DataFrame) -> list[str]:
    """Return a sentence for each method with failed fits, giving the most frequent error."""
    errors_by_method = results[results["stop"] == FAILED].groupby("method", sort=False)["error"]
    return [
        f"{method} failed in {format_count(len(errors), 'fit')}. {errors.mode()[0]}"
        for method, errors in errors_by_method
    ]
