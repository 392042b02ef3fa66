"""Write the HTML report and the figure of a comparison on one dataset."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from boundnet.report import study_tables
from boundnet.report.html import write_page
from boundnet.report.study_figures import plot_profiles, save_figure
from boundnet.study import performance_profile
from boundnet.study.aggregation import STUDY_METRICS


def write_comparison(
    page_path: Path, image_path: Path, results: pd.DataFrame, title: str, notes: Sequence[str]
) -> None:
    """Write the performance profiles as a PNG file, and a page with them, the scores and the differences.

    `results` is from `compare`. `notes` are sentences about the data and the split.
    """
    metrics = [
        metric
        for name, metric in STUDY_METRICS.items()
        if name in results and name not in ("seconds", "reached_goal")
        # The profile of a cost needs two methods that report it.
        if not metric.is_cost or results.dropna(subset=name)["method"].nunique() > 1
    ]
    figure = plot_profiles({metric.title: performance_profile(results, metric.name) for metric in metrics})
    save_figure(figure, image_path)
    compared_names = [metric.name for metric in metrics if metric.name not in ("epochs", "evaluations")]
    write_page(
        page_path,
        "comparison.html",
        title=title,
        repeat_count=results["repeat"].nunique(),
        fold_count=results["fold"].nunique(),
        failures=study_tables.describe_failures(results),
        summary=study_tables.make_summary_table(results),
        differences=[study_tables.make_difference_table(results, name) for name in compared_names],
        interval_note=study_tables.INTERVAL_NOTE,
        figure=figure,
        notes=notes,
    )
