"""Print scores and splits. It loads heavy libraries, so import it inside a command."""

from collections.abc import Mapping
from typing import Any

from boundnet._common.formatting import quote_value
from boundnet.cli.terminal import Terminal
from boundnet.evaluation.assessment import Assessment
from boundnet.evaluation.split_plan import SplitPlan
from boundnet.report.scores import describe_assessment, get_scores_by_title, tabulate_scores


def print_scores(terminal: Terminal, summary: Mapping[str, Any], target: str | None) -> None:
    """Print the table of a `summary` from `Assessment.to_dict`. `target` is None unless there are several."""
    subject = "Scores" if target is None else f"Scores for {quote_value(target)}"
    terminal.print_lines("", f"{subject} from {summary['method']}:")
    terminal.print_table(*tabulate_scores(get_scores_by_title(summary)))


def print_assessments(terminal: Terminal, assessments: Mapping[str, Assessment]) -> None:
    """Print each target's scores and summary lines. A line that targets share is printed once."""
    printed: list[str] = []
    for name, assessment in assessments.items():
        lines = [line for line in describe_assessment(assessment) if line not in printed]
        printed += lines
        print_scores(terminal, assessment.to_dict(), name if len(assessments) > 1 else None)
        terminal.print_lines(*lines)


def describe_split_options(plan: SplitPlan) -> list[str]:
    """Return a sentence on the options that change a detected split."""
    if not plan.reasons:
        return []
    if plan.name == "time":
        return ["To interpolate within the same period, give --split random."]
    return ["If the same entities will recur, give --known-entities. --split chooses another split."]
