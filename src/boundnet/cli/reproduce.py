"""`boundnet reproduce`: the study of the AANN paper."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from boundnet.cli import options
from boundnet.cli.options import make_option
from boundnet.cli.study import PAGE_FILE, RESULTS_FILE, Scheduler, show_study_progress
from boundnet.cli.terminal import Terminal, show_progress

if TYPE_CHECKING:
    import pandas as pd

    from boundnet.study.paper.verdicts import ClaimResult, ScalingResult

_FIGURE_NAMES = [
    *(f"figure-{number}{suffix}.png" for number in range(1, 7) for suffix in ("", "-standardised")),
    "figure-2015.png",
]
_QUICK_SIMULATION_COUNTS = (3, 2)  # Of the paper's methods, and of the variants.
_DATA_DIR_HELP = "Holds ecoli.csv, pima.csv and yeast.csv. By default they are downloaded."
_SIMULATIONS_HELP = "Simulations of each of the paper's methods and scalings; by default 100."
_VARIANTS_HELP = "Simulations of each variant; by default 20, and 0 for none."


def reproduce(
    out: Annotated[Path, make_option("DIRECTORY", "For the results, figures and report. Rerun to resume.")],
    data_dir: Annotated[Path | None, make_option("DIRECTORY", _DATA_DIR_HELP)] = None,
    quick: Annotated[bool, Option("--quick", help="A preview: a few simulations, in a few minutes.")] = False,
    simulations: Annotated[int | None, make_option("N", _SIMULATIONS_HELP, min=1)] = None,
    variants: Annotated[int | None, make_option("N", _VARIANTS_HELP, min=0)] = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    scheduler: Scheduler = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Rerun the AANN paper's study, and test each of its claims.

    The whole study takes one to two hours on two cores. If it is interrupted, the same command resumes it.

    \b
    boundnet reproduce --quick --out preview
    boundnet reproduce --out study
    """
    terminal = Terminal(json)
    options.check_study_outputs([], out, [RESULTS_FILE, PAGE_FILE, *_FIGURE_NAMES], overwrite=overwrite)
    if data_dir is not None and not data_dir.is_dir():
        raise NotADirectoryError(f"--data-dir {data_dir} is not a directory. Omit it to download the data.")

    from boundnet.files.tables import write_table
    from boundnet.report import study_paper
    from boundnet.study.paper import protocol
    from boundnet.study.paper.data import PROBLEMS, load_data
    from boundnet.study.runner import run_study

    default_counts = (
        _QUICK_SIMULATION_COUNTS if quick else (protocol.SIMULATION_COUNT, protocol.VARIANT_SIMULATION_COUNT)
    )
    simulations = simulations or default_counts[0]
    variants = min(default_counts[1], simulations) if variants is None else variants
    datasets = [load_data(problem, data_dir) for problem in PROBLEMS]
    warnings = [
        f"Some values in this copy of {dataset.problem.name} differ from UCI's."
        for dataset in datasets
        if not dataset.is_reference
    ]
    if simulations < protocol.SIMULATION_COUNT:
        warnings.append(
            f"This is a preview, with {simulations} of the paper's {protocol.SIMULATION_COUNT} simulations. "
            "Its verdicts may differ from the full study's."
        )
    terminal.print_lines(*warnings)
    experiments = protocol.make_experiments(
        datasets, protocol.get_simulation_counts(simulations, variants), seed
    )
    with show_study_progress("Running the study", out) as report_progress:
        results = run_study(experiments, out, jobs or -1, scheduler, report_progress)
    write_table(results, out / RESULTS_FILE)
    with show_progress("Evaluating the claims and drawing the figures"):
        groups = study_paper.evaluate_claim_groups(results)
        study_paper.write_reproduction(out, PAGE_FILE, results, groups, warnings)

    _print_results(terminal, results, groups)
    terminal.print_lines(*warnings, f"Wrote {RESULTS_FILE}, the figures and {PAGE_FILE} in {out}.")
    claims = [
        {"claim": result.claim.text}
        | _serialize_verdict(result)
        | {"scalings": {scaling: _serialize_verdict(item) for scaling, item in result.by_scaling.items()}}
        for claim_results in groups.values()
        for result in claim_results
    ]
    cpu_seconds = results["cpu_seconds"].sum()
    terminal.print_json(
        {"simulations": simulations, "cpu_seconds": cpu_seconds, "claims": claims, "warnings": warnings}
    )


def _print_results(terminal: Terminal, results: pd.DataFrame, groups: dict[str, list[ClaimResult]]) -> None:
    from boundnet.report import study_paper, study_paper_tables, study_tables
    from boundnet.study.paper import protocol

    for scaling, label in protocol.SCALINGS.items():
        terminal.print_lines(f"{label}:")
        scaled = protocol.select_scaling(results, scaling)
        terminal.print_table(*study_tables.make_grid_table(scaled, "accuracy", protocol.PAPER))
    for heading, claim_results in groups.items():
        lines = (f"  {result.verdict:<24}{result.claim.text}" for result in claim_results)
        terminal.print_lines(f"{heading}:", *lines, "")
    if study_paper_tables.has_conjugate_methods(results):
        terminal.print_lines(study_paper.RECONSTRUCTION_NOTE)
        terminal.print_table(*study_paper_tables.make_evaluation_ratio_table(results))
    terminal.print_lines(
        study_paper.summarize_verdicts(groups[study_paper.PAPER_HEADING]), study_paper.SCALING_NOTE
    )
    terminal.print_warnings(study_tables.describe_failures(results))
    terminal.print_lines(study_paper.describe_cpu_time(results))


def _serialize_verdict(result: ClaimResult | ScalingResult) -> dict[str, Any]:
    counts = dict(zip(("for", "against", "undecided"), result.outcome_counts, strict=True))
    return {"verdict": result.verdict, "verdict_new_data": result.verdict_new_data} | counts
