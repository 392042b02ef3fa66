"""Print the Markdown tables of docs/reproducing.md, and check the study's acceptance thresholds.

    python benchmarks/study_tables.py RESULTS_DIRECTORY [--thresholds]

RESULTS_DIRECTORY is the `--out` of `boundnet reproduce`. The study may still be running: only simulations
that every method has finished are used.
"""

import argparse

import common

from boundnet.report import study_paper
from boundnet.report import study_paper_tables as paper_tables
from boundnet.report.study_tables import describe_failures
from boundnet.report.study_tables import make_grid_table
from boundnet.study import load_results, summarize
from boundnet.study.paper import claims, protocol

THRESHOLD_SIMULATION_COUNT = 20
MIN_ACCURACIES = (
    *((claims.CANCER, f"{method} standardised", 0.965) for method in protocol.AANN),
    (claims.ECOLI, "AANN1 standardised", 0.86),
    (claims.ECOLI, "AANN3 standardised", 0.78),
    (claims.PIMA, "AANN1 standardised", 0.77),
    (claims.YEAST, "AANN1 standardised", 0.59),
    (claims.CANCER, "AANN2 default", 0.97),
)
MAX_EVALUATION_RATIO = 1.2  # Of nonmonotone PR over classical PR with a Wolfe search.


def print_table(header, rows):
    common.print_header(*header)
    for row in rows:
        common.print_row(*row)


def print_heading(title):
    print(f"\n## {title}")


def select_complete_simulations(results):
    """Return the fits of the first simulations in which all of the paper's methods have finished."""
    paper_fits = paper_tables.select_fits(results, protocol.PAPER_SCALED)
    counts = paper_fits.groupby(["table", "method"])["repeat"].nunique()
    if len(counts) < len(claims.DATASETS) * len(protocol.PAPER_SCALED):
        raise SystemExit("The directory holds no complete simulation of the paper's methods.")
    return results[results["repeat"] < counts.min()]


def print_thresholds(results):
    results = results[results["repeat"] < THRESHOLD_SIMULATION_COUNT]
    summary = summarize(results)
    rows = []
    for dataset, method, minimum in MIN_ACCURACIES:
        if (dataset, method) in summary.index:
            accuracy = summary.loc[(dataset, method), "accuracy"]
            rows.append([f"{dataset}, {method}", f"{accuracy:.2%}", f">= {minimum:.1%}", accuracy >= minimum])
    for scaling in protocol.SCALINGS if paper_tables.has_conjugate_methods(results) else ():
        scaled = protocol.select_scaling(results, scaling)
        for dataset in (claims.ECOLI, claims.PIMA):
            label = f"{dataset}, {protocol.get_method_name('PR nonmonotone', scaling)}"
            ratio = 1 + paper_tables.compare_evaluations(scaled, dataset, "PR", "Wolfe").difference
            limit = MAX_EVALUATION_RATIO
            rows.append([f"{label}: evaluation ratio", f"{ratio:.2f}", f"<= {limit}", ratio <= limit])
            goals = summarize(scaled).loc[dataset, "reached_goal"]
            reached = goals["PR nonmonotone"]
            minimum = goals["PR Wolfe"]
            rows.append(
                [f"{label}: goals reached", f"{reached:.1%}", f">= {minimum:.1%}", reached >= minimum]
            )
    print_heading(f"Acceptance thresholds, over {results['repeat'].nunique()} simulations")
    print_table(["Quantity", "Measured", "Required", "Met"], rows)


def make_verdict_table(claim_results):
    """Return a row for each claim: its verdict overall, under each scaling, and for new data."""

    def format_result(result):
        return (
            "not run"
            if result is None
            else f"{result.verdict} ({' / '.join(map(str, result.outcome_counts))})"
        )

    rows = [
        [
            result.claim.text,
            result.verdict,
            *(format_result(result.by_scaling.get(scaling)) for scaling in protocol.SCALINGS),
            result.verdict_new_data or "n/a",
        ]
        for result in claim_results
    ]
    scalings = (f"{label} (for / against / undecided)" for label in protocol.SCALINGS.values())
    return ["Claim", "Verdict", *scalings, "On new data"], rows


def print_scaling_tables(scaled):
    for metric in (*claims.SCORES, "reached_goal", "epochs", "cpu_seconds"):
        print_table(*make_grid_table(scaled, metric, protocol.PAPER))
    print_table(*paper_tables.make_termination_table(scaled))
    for metric in claims.SCORES:
        for methods in (paper_tables.CLASSICAL_GROUP, paper_tables.BOUNDED_GROUP):
            print_table(*paper_tables.make_wins_table(scaled, metric, methods))
        print_table(*paper_tables.make_wcnn_difference_table(scaled, metric))


def print_all_tables(results):
    groups = study_paper.evaluate_claim_groups(results)
    print_heading(f"Summary of {results['repeat'].nunique()} simulations")
    print(f"\n{study_paper.summarize_verdicts(groups[study_paper.PAPER_HEADING])}")
    print(
        study_paper.SCALING_NOTE,
        study_paper.describe_cpu_time(results),
        *describe_failures(results),
        sep="\n",
    )
    print_table(*paper_tables.make_overview_table(results))
    for heading, claim_results in groups.items():
        print_heading(heading)
        print_table(*make_verdict_table(claim_results))
    for scaling, label in protocol.SCALINGS.items():
        print_heading(label)
        print_scaling_tables(protocol.select_scaling(results, scaling))
    print_heading("The adaptive horizon")
    print_table(*paper_tables.make_horizon_table(results))
    if paper_tables.has_conjugate_methods(results):
        print_heading("Variants")
        print_table(*paper_tables.make_variant_table(results))
        print_heading("The 2015 reconstruction")
        print(f"\n{study_paper.RECONSTRUCTION_NOTE}")
        print_table(*paper_tables.make_evaluation_ratio_table(results))
        for metric in ("reached_goal", "accuracy"):
            print_table(*make_grid_table(results, metric, protocol.CONJUGATE_SCALED))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("results_directory")
    parser.add_argument("--thresholds", action="store_true", help="print only the acceptance thresholds")
    arguments = parser.parse_args()
    complete_results = select_complete_simulations(load_results(arguments.results_directory))
    if not arguments.thresholds:
        print_all_tables(complete_results)
    print_thresholds(complete_results)
