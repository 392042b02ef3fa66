"""Write the figures and the HTML report of the paper's study."""

from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from boundnet.report import study_paper_tables as paper_tables
from boundnet.report.html import write_page
from boundnet.report.study_figures import plot_profiles, save_figure
from boundnet.report.study_paper_tables import BOUNDED_GROUP, CLASSICAL_GROUP, select_fits
from boundnet.report.study_tables import describe_failures, make_difference_table, make_grid_table
from boundnet.study import Profile, performance_profile
from boundnet.study.aggregation import STUDY_METRICS, pivot_by_fit
from boundnet.study.paper import claims, protocol, verdicts
from boundnet.study.paper.verdicts import ClaimResult
from boundnet.study.runner import format_duration

PAPER_HEADING = "The claims of the 2019 paper"
CLAIM_GROUPS = {PAPER_HEADING: claims.PAPER_CLAIMS, "Hypotheses about the variants": claims.VARIANT_CLAIMS}

SCALING_NOTE = (
    "The paper does not state its input scaling. Inputs in [-1, 1] are the default of MATLAB's toolbox and "
    "were tried first; standardising was tried afterwards, once those results were known."
)
RECONSTRUCTION_NOTE = (
    "Only the opening of the 2015 paper was available, so there is no verdict on it. These results describe "
    "boundnet's reconstruction of its nonmonotone CG, beside classical CG with a Wolfe or an Armijo search."
)


def evaluate_claim_groups(results: pd.DataFrame) -> dict[str, list[ClaimResult]]:
    """Return the claims' results by heading, without the groups whose methods were not run."""
    groups = {heading: verdicts.evaluate_claims(results, group) for heading, group in CLAIM_GROUPS.items()}
    return {heading: claim_results for heading, claim_results in groups.items() if claim_results}


def count_verdicts(claim_results: Sequence[ClaimResult]) -> dict[str, int]:
    """Return the number of claims with each of the four verdicts."""
    return {name: sum(result.verdict == name for result in claim_results) for name in verdicts.VERDICTS}


def summarize_verdicts(claim_results: Sequence[ClaimResult]) -> str:
    """Return one sentence that counts the verdicts."""
    counts = "; ".join(f"{verdict}: {count}" for verdict, count in count_verdicts(claim_results).items())
    return f"Verdicts on the paper's {len(claim_results)} claims. {counts.capitalize()}."


def describe_cpu_time(results: pd.DataFrame) -> str:
    """Return a sentence with the CPU time of the fits, and the method that took the most."""
    scaled = pd.concat(protocol.select_scaling(results, scaling) for scaling in protocol.SCALINGS)
    by_method = scaled.groupby("method")["cpu_seconds"].sum()
    return (
        f"The {len(results):,} fits took {format_duration(by_method.sum())} of CPU time, "
        f"{by_method.max() / by_method.sum():.0%} of it in {by_method.idxmax()}."
    )


def describe_accuracy_gain(results: pd.DataFrame) -> str:
    """Return a sentence with the range of AANN's best mean accuracy minus the unbounded methods' best."""
    accuracies = pd.concat(
        [paper_tables.compute_mean_accuracies(results, key) for key in protocol.SCALINGS], axis=1
    )
    gains = 100 * (accuracies.loc[list(protocol.AANN)].max() - accuracies.loc[list(protocol.CLASSICAL)].max())
    return (
        f"With its best bounds, AANN's accuracy differs from the best unbounded method's by "
        f"{gains.min():+.1f} to {gains.max():+.1f} percentage points, depending on the dataset and scaling."
    )


def plot_paper_figures(scaled: pd.DataFrame, scaling_label: str) -> dict[int, Figure]:
    """Return Figures 1 to 6 by number, from the fits under one scaling."""

    def plot_panels(methods: Sequence[str], datasets: Sequence[str], metrics: Sequence[str]) -> Figure:
        panels = {}
        for dataset, metric in product(datasets, metrics):
            profile = paper_tables.compute_score_profile(select_fits(scaled, methods, dataset), metric)
            panels[f"{dataset}: {profile.label} ({scaling_label.lower()})"] = profile
        return plot_profiles(panels)

    figures = [plot_panels(CLASSICAL_GROUP, [dataset], claims.SCORES) for dataset in claims.DATASETS]
    figures += [plot_panels(BOUNDED_GROUP, claims.DATASETS, [metric]) for metric in claims.SCORES]
    return dict(enumerate(figures, 1))


def plot_conjugate_figure(results: pd.DataFrame) -> Figure:
    """Return the profiles of evaluations for the 2015 reconstruction: a panel for each scaling and beta."""
    panels: dict[str, Profile] = {}
    for scaling, label in protocol.SCALINGS.items():
        scaled = protocol.select_scaling(results, scaling)
        for beta in protocol.BETAS:
            forms = {f"{beta} {form}": form for form in protocol.FORMS}
            costs = pivot_by_fit(select_fits(scaled, forms), STUDY_METRICS["evaluations"])
            costs = costs.rename(columns=forms)
            panels[f"{beta} ({label.lower()})"] = performance_profile(costs, higher_is_better=False)
    return plot_profiles(panels, column_count=3)


def _build_scaling_section(results: pd.DataFrame, scaling: str) -> dict[str, Any]:
    scaled = protocol.select_scaling(results, scaling)
    return {
        "figures": plot_paper_figures(scaled, protocol.SCALINGS[scaling]),
        "scores": [make_grid_table(scaled, metric, protocol.PAPER) for metric in claims.SCORES],
        "wins": [
            paper_tables.make_wins_table(scaled, metric, methods)
            for methods in (CLASSICAL_GROUP, BOUNDED_GROUP)
            for metric in claims.SCORES
        ],
        "costs": [
            *(make_grid_table(scaled, metric, protocol.PAPER) for metric in ("reached_goal", "epochs")),
            paper_tables.make_termination_table(scaled),
        ],
        "differences": {
            dataset: [
                make_difference_table(select_fits(scaled, CLASSICAL_GROUP, dataset), metric, "AANN1")
                for metric in claims.SCORES
            ]
            for dataset in claims.DATASETS
        },
        "wcnn_differences": [paper_tables.make_wcnn_difference_table(scaled, name) for name in claims.SCORES],
    }


def _build_conjugate_section(results: pd.DataFrame) -> dict[str, Any]:
    return {
        "figure": plot_conjugate_figure(results),
        "tables": [
            paper_tables.make_evaluation_ratio_table(results),
            *(
                make_grid_table(results, name, protocol.CONJUGATE_SCALED)
                for name in ("reached_goal", "accuracy")
            ),
        ],
    }


def write_reproduction(
    output_directory: Path,
    page_name: str,
    results: pd.DataFrame,
    groups: Mapping[str, list[ClaimResult]],
    warnings: Sequence[str],
) -> None:
    """Write the figures and the page. `groups` is from `evaluate_claim_groups`."""
    sections = {scaling: _build_scaling_section(results, scaling) for scaling in protocol.SCALINGS}
    for scaling, section in sections.items():
        for number, figure in section["figures"].items():
            stem = protocol.get_method_name(f"figure-{number}", scaling).replace(" ", "-")
            save_figure(figure, output_directory / f"{stem}.png")
    conjugate = None
    if paper_tables.has_conjugate_methods(results):
        conjugate = _build_conjugate_section(results)
        save_figure(conjugate["figure"], output_directory / "figure-2015.png")
    simulation_counts = results.groupby("method")["repeat"].nunique()
    variant_simulation_count = simulation_counts.get("No box", 0)
    write_page(
        output_directory / page_name,
        "study.html",
        simulation_count=simulation_counts["AANN1"],
        variant_simulation_count=variant_simulation_count,
        time_note=describe_cpu_time(results),
        warnings=[*warnings, *describe_failures(results)],
        verdict_counts=count_verdicts(groups[PAPER_HEADING]),
        accuracy_note=describe_accuracy_gain(results),
        overview=paper_tables.make_overview_table(results),
        scaling_note=SCALING_NOTE,
        scalings=protocol.SCALINGS,
        groups=groups,
        make_evidence_table=paper_tables.make_evidence_table,
        confidence=verdicts.CONFIDENCE,
        equivalence_margin=verdicts.EQUIVALENCE_MARGIN,
        sections=sections,
        horizon=paper_tables.make_horizon_table(results),
        variants=paper_tables.make_variant_table(results) if variant_simulation_count else None,
        conjugate=conjugate,
        reconstruction_note=RECONSTRUCTION_NOTE,
    )
