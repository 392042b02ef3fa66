"""Format the results of the paper's study as tables of strings.

A parameter `scaled` holds the fits under one scaling, from `protocol.select_scaling`; `results` holds all.
"""

from collections.abc import Iterable, Sequence

import pandas as pd

from boundnet._common.text import format_number, format_percent
from boundnet.report.study_tables import DIFFERENCE_HEADERS, TextTable, format_estimate, make_grid_table
from boundnet.study import Profile, performance_profile, summarize
from boundnet.study.aggregation import STUDY_METRICS, pivot_by_fit, pivot_by_repeat
from boundnet.study.differences import Difference, estimate_difference
from boundnet.study.paper import claims, protocol
from boundnet.study.paper.verdicts import CLAIM_METRICS, CONFIDENCE, MIN_PAIR_COUNT, ScalingResult

# The two groups of methods that the paper compares, in its sections 3.1 to 3.3 and in 3.4.
CLASSICAL_GROUP = (*protocol.AANN, *protocol.CLASSICAL)
BOUNDED_GROUP = (*protocol.AANN, *protocol.WCNN)
_OUTCOME_LABELS = {1: "for", -1: "against", 0: "undecided"}


def select_fits(results: pd.DataFrame, methods: Iterable[str], dataset: str | None = None) -> pd.DataFrame:
    """Return the fits of `methods`, on `dataset` or on all."""
    selected = results[results["method"].isin(list(methods))]
    return selected if dataset is None else selected[selected["table"] == dataset]


def compute_score_profile(fits: pd.DataFrame, metric: str, per_fold: bool = False) -> Profile:
    """Return the profile of a score, over simulations or, if `per_fold`, over single folds."""
    scores = (pivot_by_fit if per_fold else pivot_by_repeat)(fits, STUDY_METRICS[metric])
    return performance_profile(scores, STUDY_METRICS[metric].label, higher_is_better=True)


def compute_mean_accuracies(results: pd.DataFrame, scaling: str) -> pd.DataFrame:
    """Return the mean accuracies under `scaling`, of shape (methods, datasets)."""
    return summarize(protocol.select_scaling(results, scaling))["accuracy"].unstack("table")


def make_overview_table(results: pd.DataFrame) -> TextTable:
    """Return, for each scaling, the highest mean accuracy of AANN, of WCNN and of the unbounded methods."""
    families = {"AANN": protocol.AANN, "WCNN": protocol.WCNN, "unbounded": protocol.CLASSICAL}
    rows = []
    for scaling, label in protocol.SCALINGS.items():
        accuracies = compute_mean_accuracies(results, scaling)
        for family, methods in families.items():
            means = (accuracies[dataset].reindex(list(methods)).dropna() for dataset in claims.DATASETS)
            cells = [f"{mean.max():.1%} ({mean.idxmax()})" if mean.size else "n/a" for mean in means]
            rows.append([label, f"Best {family}", *cells])
    return ["Scaling", "Mean accuracy", *claims.DATASETS], rows


def make_evidence_table(result: ScalingResult) -> TextTable:
    """Return a row for each comparison of one claim under one scaling."""
    rows = []
    for (dataset, metric_name, first, second), estimate, outcome, _ in result.comparisons:
        metric = CLAIM_METRICS[metric_name]
        labels = [dataset, f"{first} against {second}", metric.label, _OUTCOME_LABELS[outcome]]
        rows.append([*labels, *format_estimate(metric, estimate), str(estimate.pairs)])
    return ["Dataset", "Methods", "Metric", "Outcome", "Difference", *DIFFERENCE_HEADERS, "Pairs"], rows


def make_wins_table(scaled: pd.DataFrame, metric: str, methods: Sequence[str]) -> TextTable:
    """Return the fractions of simulations and of folds in which each method is best, counting ties for all.

    The fraction that the paper quotes follows in parentheses.
    """
    quotes = claims.QUOTED_WIN_PERCENTAGES if (metric, methods) == ("accuracy", CLASSICAL_GROUP) else {}
    rows = [[method] for method in methods]
    for dataset in scaled["table"].unique():
        fits = select_fits(scaled, methods, dataset)
        simulation_wins = compute_score_profile(fits, metric).at(1)
        fold_wins = compute_score_profile(fits, metric, per_fold=True).at(1)
        for method, row in zip(methods, rows, strict=True):
            quoted = quotes.get(dataset, {}).get(method)
            suffix = "" if quoted is None else f" ({quoted:g}%)"
            row.append(f"{simulation_wins[method]:.0%} / {fold_wins[method]:.0%}{suffix}")
    title = f"Wins on {STUDY_METRICS[metric].label}: simulations / folds" + (
        " (the paper's)" if quotes else ""
    )
    return [title, *scaled["table"].unique()], rows


def make_wcnn_difference_table(scaled: pd.DataFrame, metric_name: str) -> TextTable:
    """Return AANN's paired difference from WCNN with the same bounds, with its 95% interval."""
    metric = STUDY_METRICS[metric_name]

    def format_cell(dataset: str, first: str, second: str) -> str:
        estimate = estimate_difference(scaled[scaled["table"] == dataset], metric, first, second, CONFIDENCE)
        return "{} ({})".format(*format_estimate(metric, estimate))

    rows = [
        [" minus ".join(pair), *(format_cell(dataset, *pair) for dataset in claims.DATASETS)]
        for pair in zip(protocol.AANN, protocol.WCNN, strict=True)
    ]
    return [f"{metric.title}, points", *claims.DATASETS], rows


def make_termination_table(scaled: pd.DataFrame) -> TextTable:
    """Return the fraction of each method's fits that ended for each reason, over all datasets."""
    fits = select_fits(scaled, protocol.PAPER)
    fractions = pd.crosstab(fits["method"], fits["stop"], normalize="index")
    rows = [[method, *map(format_percent, fractions.loc[method])] for method in protocol.PAPER]
    return ["Termination reason", *(reason.replace("_", " ") for reason in fractions)], rows


def make_horizon_table(results: pd.DataFrame) -> TextTable:
    """Return the fraction of AANN's epochs in Phase I, and how often its memory length changed."""
    paper_methods = [
        protocol.get_method_name(name, key) for key in protocol.SCALINGS for name in protocol.AANN
    ]
    rows = []
    for method, fits in select_fits(results, [*paper_methods, *protocol.AANN_DEFAULTS]).groupby(
        "method", sort=False
    ):
        phase_fraction = fits["projection_epochs"].sum() / max(fits["epochs"].sum(), 1)
        changes = fits["horizon_changes"].dropna()
        percentages = map(format_percent, (phase_fraction, (changes > 0).mean()))
        rows.append([str(method), *percentages, format_number(changes.mean(), 3)])
    return ["Method", "Epochs in Phase I", "Fits in which the horizon changed", "Changes per fit"], rows


def make_variant_table(results: pd.DataFrame) -> TextTable:
    """Return the accuracy of the variants of AANN."""
    methods = [method for method in protocol.VARIANTS if method not in protocol.CONJUGATE_SCALED]
    return make_grid_table(results, "accuracy", methods)


def has_conjugate_methods(results: pd.DataFrame) -> bool:
    """Return whether `results` holds every method of the 2015 reconstruction."""
    return protocol.CONJUGATE_SCALED.keys() <= set(results["method"])


def compare_evaluations(scaled: pd.DataFrame, dataset: str, beta: str, search: str) -> Difference:
    """Return nonmonotone CG's evaluations relative to classical CG's, where both reached the error goal."""
    fits = scaled[scaled["table"] == dataset]
    return estimate_difference(
        fits, STUDY_METRICS["evaluations"], f"{beta} nonmonotone", f"{beta} {search}", CONFIDENCE
    )


def make_evaluation_ratio_table(results: pd.DataFrame) -> TextTable:
    """Return the geometric mean of the ratios that `compare_evaluations` gives, with its 95% interval."""

    def format_ratio(estimate: Difference) -> str:
        if estimate.pairs < MIN_PAIR_COUNT:
            return "too few"
        return f"{1 + estimate.difference:.2f} ({1 + estimate.low:.2f} to {1 + estimate.high:.2f})"

    fits = select_fits(results, protocol.CONJUGATE_SCALED)
    datasets = fits["table"].unique()
    rows = []
    for scaling in protocol.SCALINGS:
        scaled = protocol.select_scaling(fits, scaling)
        for beta in protocol.BETAS:
            for search in ("Wolfe", "Armijo"):
                ratios = (
                    format_ratio(compare_evaluations(scaled, dataset, beta, search)) for dataset in datasets
                )
                rows.append([protocol.get_method_name(f"{beta} {search}", scaling), *ratios])
    return ["Nonmonotone's evaluations over those of", *datasets], rows
