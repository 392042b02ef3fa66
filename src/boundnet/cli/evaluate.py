"""`boundnet evaluate`: score a saved model on labeled rows."""

from boundnet.cli import options
from boundnet.cli.terminal import Terminal, show_compile_notice


def evaluate(
    model: options.ModelFile,
    file: options.TableFile,
    *,
    target: options.TestTarget = None,
    report: options.Report = None,
    overwrite: options.Overwrite = False,
    read_options: options.ReadOptions,
    day_first: options.DayFirst = None,
    json: options.Json = False,
) -> None:
    """Score a model on rows whose target is known, and count those that it was trained on."""
    terminal = Terminal(json)
    options.check_outputs([model, file], report=report, overwrite=overwrite)

    from boundnet.cli.scores import print_assessments
    from boundnet.report.scores import describe_overlap
    from boundnet.workflow.loaded_model import load_model
    from boundnet.workflow.scoring import score_file

    loaded = load_model(model, day_first)
    with show_compile_notice():
        scores = score_file(loaded, file, target, **vars(read_options))
    warnings = describe_overlap(scores)
    terminal.print_lines(*scores.notes)
    terminal.print_warnings(warnings)
    print_assessments(terminal, scores.assessments)
    if report is not None:
        from boundnet.report import write_report

        assessments = list(scores.assessments.values())
        write_report(report, loaded.estimator, assessments, scores.X, notes=scores.notes, warnings=warnings)
        terminal.print_lines(f"Wrote the report to {report}.")
    terminal.print_json(scores.to_dict() | {"warnings": warnings})
