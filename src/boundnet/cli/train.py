"""`boundnet train`: from a table to a model, its cross-validation scores and a report."""

from dataclasses import replace
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from boundnet.cli import options
from boundnet.cli.estimator_options import EstimatorOptions
from boundnet.cli.options import make_columns_option, make_option
from boundnet.cli.terminal import Terminal, show_compile_notice, show_progress

if TYPE_CHECKING:
    from boundnet.workflow.preparation import PreparedDataset
    from boundnet.workflow.training import TrainingRun


def train(
    file: Annotated[Path | None, Argument(metavar="FILE", help=options.TABLE_HELP)] = None,
    *,
    out: Annotated[Path | None, make_option("MODEL", "Save the model here.")] = None,
    report: options.Report = None,
    overwrite: options.Overwrite = False,
    example: Annotated[Literal["breast-cancer"] | None, Option(help="Train on built-in data.")] = None,
    dataset_options: options.DatasetOptions,
    increasing: Annotated[list[str] | None, make_columns_option("A monotone increasing feature.")] = None,
    decreasing: Annotated[list[str] | None, make_columns_option("A monotone decreasing feature.")] = None,
    folds: Annotated[int | None, make_option("N", "5, or 1 from 10,000 rows; 0: no score.", min=0)] = None,
    average: Annotated[bool | None, Option("--average/--single", help="An ensemble, or one network.")] = None,
    estimator_options: EstimatorOptions,
    read_options: options.ReadOptions,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    json: options.Json = False,
) -> None:
    """Train a model on a table, and score it by cross-validation.

    The model is an ensemble of networks that needs no tuning. Any of --hidden, --activation, --max-iter,
    --error-goal, --solver, --bounds and --init trains one network instead, unless --average or --preset is
    given.

    \b
    boundnet train sales.xlsx --target price --out price.model --report price.html
    boundnet train --example breast-cancer
    """
    start_time = perf_counter()
    terminal = Terminal(json)
    if (file is None) == (example is None):
        raise ValueError("Give either a FILE with --target, or --example breast-cancer.")
    options.check_outputs([file], model=out, report=report, overwrite=overwrite)
    parameters = estimator_options.parse_parameters() | {"random_state": seed, "n_jobs": jobs or -1}

    from boundnet.report.description import describe, describe_model
    from boundnet.workflow.example import EXAMPLE_PARAMETERS
    from boundnet.workflow.outliers import ignore_outlier_warnings, note_target_outliers
    from boundnet.workflow.training import (
        TrainingRun,
        infer_task_from_loss,
        make_estimator,
        make_monotonic_constraints,
    )

    if dataset_options.task is None:
        dataset_options = replace(dataset_options, task=infer_task_from_loss(estimator_options.loss))
    data = _load_dataset(file, dataset_options, read_options)
    parameters["monotonic_cst"] = make_monotonic_constraints(data.dataset, increasing, decreasing)
    estimator = make_estimator(data.dataset.task, parameters, average, EXAMPLE_PARAMETERS if example else {})
    data = data._replace(dataset=note_target_outliers(data.dataset, estimator.loss))
    run = TrainingRun(estimator, data)
    terminal.print_lines(*data.dataset.notes)
    terminal.print_warnings(data.warnings)
    with show_compile_notice(), ignore_outlier_warnings():
        if folds != 0:
            _cross_validate(terminal, run, folds, linear=file is not None or report is not None)
        with show_progress("Training the final model") as update:
            run.fit_estimator(update)
        description = describe(estimator)
        terminal.print_lines(*describe_model(description))
        _write_outputs(terminal, run, out, report)
    seconds = perf_counter() - start_time
    hint = " Give --out MODEL to save the model" + ("." if report else ", and --report PAGE for plots.")
    terminal.print_lines(f"Done in {seconds:.1f} s.{'' if out else hint}")
    terminal.print_json(run.to_dict() | {"model": description, "seconds": seconds})


def _load_dataset(
    file: Path | None, dataset_options: options.DatasetOptions, read_options: options.ReadOptions
) -> PreparedDataset:
    """Prepare the table in `file`, or the example if that is None."""
    from boundnet.files.tables import read_with_notes
    from boundnet.workflow.example import EXAMPLE_TARGET, load_example_table
    from boundnet.workflow.preparation import prepare_dataset

    if file is not None:
        return prepare_dataset(read_with_notes(file, **vars(read_options)), **vars(dataset_options))
    dataset_options = replace(dataset_options, target=dataset_options.target or [EXAMPLE_TARGET])
    return prepare_dataset(load_example_table(), **vars(dataset_options))._replace(warnings=[])


def _cross_validate(terminal: Terminal, run: TrainingRun, folds: int | None, linear: bool) -> None:
    from boundnet.cli.scores import describe_split_options, print_assessments
    from boundnet.evaluation.cross_validation import TooFewRowsError

    try:
        with show_progress("Scoring by cross-validation") as update:
            run.cross_validate(folds, linear, update)
    except TooFewRowsError as error:
        terminal.print_lines(*run.data.plan.reasons, str(error))
    print_assessments(terminal, run.assessments)
    terminal.print_lines(*describe_split_options(run.data.plan), "")


def _write_outputs(terminal: Terminal, run: TrainingRun, out: Path | None, report: Path | None) -> None:
    if out is not None:
        run.save_model(out)
        terminal.print_lines(f"Saved the model to {out}.")
    if report is not None:
        from boundnet.report import write_report

        dataset, _, warnings = run.data
        assessments = list(run.assessments.values())
        write_report(
            report, run.estimator, assessments, dataset.features, notes=dataset.notes, warnings=warnings
        )
        terminal.print_lines(f"Wrote the report to {report}.")
