"""`boundnet inspect`: describe a saved model."""

from collections.abc import Mapping
from typing import Any

from boundnet._common.formatting import quote_values
from boundnet.cli import options
from boundnet.cli.terminal import Terminal


def inspect(
    model: options.ModelFile,
    report: options.Report = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Describe a model: its networks, bounds, features, constraints and Lipschitz bounds."""
    terminal = Terminal(json)
    options.check_outputs([model], report=report, overwrite=overwrite)

    from boundnet.report.description import (
        describe,
        describe_lipschitz_bound,
        describe_model,
        make_feature_table,
    )
    from boundnet.workflow.loaded_model import load_model

    loaded = load_model(model)
    description = describe(loaded.estimator)
    targets = f" of {quote_values(description['targets'])}" if description["targets"] else ""
    classes = f", into {quote_values(description['classes'])}" if description["classes"] else ""
    terminal.print_lines(
        f"{description['estimator']}: {description['task']}{targets}{classes}.", *describe_model(description)
    )
    terminal.print_table(*make_feature_table(description), left=3)
    terminal.print_lines(describe_lipschitz_bound(description))
    record = loaded.metadata.get("training", {})
    if record:
        _print_training_record(terminal, record)
    if report is not None:
        from boundnet.report import write_report

        write_report(
            report, loaded.estimator, notes=record.get("notes", ()), warnings=record.get("warnings", ())
        )
        terminal.print_lines(f"Wrote the report to {report}.")
    terminal.print_json(description | {"training": record or None})


def _print_training_record(terminal: Terminal, record: Mapping[str, Any]) -> None:
    from boundnet.cli.scores import print_scores

    terminal.print_lines("", "In training:", *(f"  {note}" for note in record["notes"]))
    terminal.print_lines(*(f"  Warning: {warning}" for warning in record["warnings"]))
    if "method" in record:
        for target, summary in record.get("targets", {None: record}).items():
            print_scores(terminal, summary, target)
        terminal.print_lines(*record.get("split", {}).get("reasons", ()))
