"""Format scores as tables and sentences, for the terminal and the report."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from boundnet._common.text import format_number, format_percent
from boundnet.evaluation.assessment import NOMINAL_COVERAGE, Assessment
from boundnet.evaluation.metrics import METRICS

if TYPE_CHECKING:
    from boundnet.workflow.scoring import FileScores

PREDICTOR_TITLES = {
    "model": "This model",
    "random_split": "This model, random split",
    "linear": "Linear baseline",
    "trivial": "Dummy baseline",
}
_RANDOM_SPLIT_SCOPES = {
    "group": "from the same entities",
    "time": "from the same period",
    "group_and_time": "from the same entities and period",
    "near_duplicates": "that are near-duplicates of training rows",
}
_MIN_IMPROVEMENT = 0.05  # Of the primary metric, over the dummy baseline.


def format_score(metric: str, value: float | None) -> str:
    """Format `value` as is usual for `metric`, a key of `METRICS`."""
    if METRICS[metric].is_fraction:
        return format_percent(value)
    if metric in ("rmse", "mae") or value is None or not abs(value) < 100:
        return format_number(value)
    return f"{value:z.4f}" if metric == "r2" and 0.999 < value < 1 else f"{value:z.3f}"


def get_scores_by_title(summary: Mapping[str, Any]) -> dict[str, Mapping[str, float]]:
    """Return the metrics of the model, its baselines and any random split, from `Assessment.to_dict`."""
    random_split = summary.get("random_split")
    scores = summary["scores"] | ({"random_split": random_split["scores"]} if random_split else {})
    return {PREDICTOR_TITLES[name]: metrics for name, metrics in scores.items()}


def tabulate_scores(scores: Mapping[str, Mapping[str, float]]) -> tuple[list[str], list[list[str]]]:
    """Return a header and a row for each entry of `scores`, which maps row titles to metrics."""
    metrics = list(next(iter(scores.values())))
    rows = [
        [title, *(format_score(name, values[name]) for name in metrics)] for title, values in scores.items()
    ]
    return ["", *(METRICS[name].title for name in metrics)], rows


def describe_assessment(assessment: Assessment) -> list[str]:
    """Return the sentences that accompany the table of scores."""
    metric = assessment.primary_metric
    title = METRICS[metric].title
    lines = list(assessment.split["reasons"]) if assessment.split else []
    if assessment.split and assessment.random_split is not None:
        lines.append(
            f"{title} is {format_score(metric, assessment.random_split.primary_score)} on a plain random "
            f"split, which holds only for new rows {_RANDOM_SPLIT_SCOPES[assessment.split['name']]}."
        )
    constant = "the mean" if assessment.classes is None else "the most frequent class"
    lines.append(f"The dummy baseline always predicts {constant}.")
    fold_scores = assessment.fold_scores
    if np.isfinite(fold_scores).all() and np.ptp(fold_scores):
        limits = " to ".join(format_score(metric, score) for score in (min(fold_scores), max(fold_scores)))
        lines.append(f"{title} ranged from {limits} over the folds.")
    if assessment.interval_coverage is not None:
        coverage = format_percent(assessment.interval_coverage)
        lines.append(f"The {NOMINAL_COVERAGE:.0%} conformal intervals covered {coverage} of the true values.")
    loss = "rmse" if assessment.classes is None else "log_loss"
    scores = assessment.scores["model"]
    dummy_scores = assessment.scores["trivial"]
    if (
        scores[loss] >= dummy_scores[loss] > 0
        and not scores[metric] > dummy_scores[metric] + _MIN_IMPROVEMENT
    ):
        lines.append("The model does no better than the dummy baseline on these rows.")
    return [*lines, *assessment.notes]


def describe_overlap(scores: FileScores) -> list[str]:
    """Return a warning if the model was trained on any of the scored rows."""
    if scores.overlap is None or not scores.overlap.row_count:
        return []
    qualifier = "About " if scores.overlap.is_trained is None else ""
    warning = (
        f"{qualifier}{scores.overlap.row_count:,} of these {len(scores.X):,} rows equal rows that the model "
        "was trained on, so the score is optimistic."
    )
    if scores.new_row_score is not None:
        metric = scores.first_assessment.primary_metric
        score = format_score(metric, scores.new_row_score)
        warning += f" {METRICS[metric].title} on the other rows is {score}."
    return [warning]
