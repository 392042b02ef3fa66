"""`boundnet compare`: a paired study on the user's table."""

from pathlib import Path
from typing import Annotated

from boundnet.cli import options
from boundnet.cli.estimator_options import NetworkOptions
from boundnet.cli.options import make_option
from boundnet.cli.study import PAGE_FILE, RESULTS_FILE, Scheduler, show_study_progress
from boundnet.cli.terminal import Terminal

_PROFILES_NAME = "profiles.png"


def compare(
    file: options.TableFile,
    *,
    methods: Annotated[
        list[str] | None, make_option("NAMES", "Separated by commas, or repeated.", "--methods", "--method")
    ] = None,
    out: Annotated[Path | None, make_option("DIRECTORY", "Store the results here. Rerun to resume.")] = None,
    overwrite: options.Overwrite = False,
    folds: Annotated[int, make_option("K", "The folds of each cross-validation.", min=2)] = 5,
    repeats: Annotated[int, make_option("N", "The number of cross-validations.", min=1)] = 5,
    dataset_options: options.DatasetOptions,
    preset: options.Preset = None,
    network_options: NetworkOptions,
    read_options: options.ReadOptions,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    scheduler: Scheduler = None,
    json: options.Json = False,
) -> None:
    """Compare methods on a table, with the same folds and the same initial weights for each.

    \b
    boundnet          the ensemble of networks that train fits
    adam, lbfgs, aann, lm, rprop, wcnn, cg-descent, nmcg
                      one network with this solver; aann:2 has the bounds [-2, 2], aann:none no bounds
    mlp, forest, boosting, linear, trivial
                      scikit-learn's, on imputed, standardized and one-hot columns
    By default: boundnet, lbfgs, aann, mlp, forest, boosting, linear.
    --hidden, --activation, --max-iter and --error-goal apply to the solvers, --preset to boundnet, and --loss
    to both.

    \b
    boundnet compare sales.xlsx --target price
    boundnet compare cells.csv --target site --methods aann:1,aann:2,wcnn:2,rprop:none --out study
    """
    terminal = Terminal(json)
    options.check_study_outputs([file], out, [RESULTS_FILE, PAGE_FILE, _PROFILES_NAME], overwrite=overwrite)

    from boundnet import study
    from boundnet.cli.scores import describe_split_options
    from boundnet.estimators.base import BoundedEstimator
    from boundnet.files.tables import read_with_notes, write_table
    from boundnet.report import study_tables
    from boundnet.study.methods import DEFAULT_METHODS, make_named_estimator
    from boundnet.workflow.outliers import note_target_outliers
    from boundnet.workflow.preparation import prepare_dataset

    names = filter(None, map(str.strip, ",".join(methods or DEFAULT_METHODS).split(",")))
    parameters = network_options.parse_parameters()
    table = read_with_notes(file, **vars(read_options))
    dataset, plan, warnings = prepare_dataset(table, **vars(dataset_options))
    if dataset.sample_weight is not None:
        raise ValueError(f"{table.source} has instance weights, which compare does not support. Remove them.")
    estimators = {
        name: make_named_estimator(name, dataset.is_classification, parameters, preset) for name in names
    }
    networks = [estimator for estimator in estimators.values() if isinstance(estimator, BoundedEstimator)]
    is_single = [hasattr(estimator, "max_iter") for estimator in networks]
    if (parameters and not networks) or (parameters.keys() - {"loss"} and not any(is_single)):
        raise ValueError("--hidden to --loss configure a solver's network. Name a solver in --methods.")
    if preset is not None and all(is_single):
        raise ValueError("--preset configures the ensemble. Name boundnet in --methods.")
    if networks:
        dataset = note_target_outliers(dataset, networks[0].loss)
    notes = [*dataset.notes, *plan.reasons, *describe_split_options(plan)]
    notes += [f"Warning: {warning}" for warning in warnings]
    terminal.print_lines(*notes)
    with show_study_progress(f"Comparing, {repeats} x {folds} folds", out) as update:
        results = study.compare(
            estimators,
            dataset.features,
            dataset.y,
            folds=folds,
            repeats=repeats,
            task=dataset.task,
            name=file.name,
            random_state=seed,
            store=out,
            n_jobs=jobs or -1,
            scheduler=scheduler,
            verbose=update,
            split=plan,
        )
    if out is not None:
        write_table(results, out / RESULTS_FILE)
    failures = study_tables.describe_failures(results)
    if not any(column.startswith("pooled_") for column in results):
        raise ValueError(f"No method completed all its folds. {failures[0]}")
    notes.append(f"The scores are from {plan.describe_method(results['fold'].nunique())}.")
    terminal.print_lines(notes[-1])
    terminal.print_table(*study_tables.make_summary_table(results))
    if len(estimators) > 1:
        terminal.print_table(*study_tables.make_difference_table(results), left=2)
        terminal.print_lines(study_tables.INTERVAL_NOTE)
    terminal.print_warnings(failures)
    if out is not None:
        from boundnet.report.study_page import write_comparison

        title = f"{', '.join(dataset.targets)} in {table.source}"
        write_comparison(out / PAGE_FILE, out / _PROFILES_NAME, results, title, notes)
        terminal.print_lines(f"Wrote {RESULTS_FILE}, {_PROFILES_NAME} and {PAGE_FILE} in {out}.")
    terminal.print_json(
        {
            "task": dataset.task,
            "split": plan.to_dict(),
            "summary": study.summarize(results).reset_index().to_dict("records"),
            "differences": study.paired_differences(results).to_dict("records"),
            "notes": [*notes, *failures],
        }
    )
