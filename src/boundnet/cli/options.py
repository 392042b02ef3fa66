"""The options that several commands share.

A dataclass here is an option group: `expand_option_groups` turns its fields into options of a command. The
field names are those of the library's parameters, so a command passes a group on with `**vars(group)`.
"""

import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, is_dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from boundnet.cli import output_formats
from boundnet.cli.outputs import claim_outputs


def make_option(metavar: str, help: str, *flags: str, **constraints: Any) -> Any:
    """Declare an option that takes a value. Without `flags`, it is named after its parameter."""
    return Option(*flags, metavar=metavar, help=help, **constraints)


def make_columns_option(help: str) -> Any:
    """Declare a repeatable option whose value is a column name."""
    return make_option("COLUMN", f"{help} Repeatable.")


TABLE_HELP = "A table: CSV, TSV, text, xlsx, xls, ods, Parquet, ARFF, .csv.gz or .zip; - is standard input."
TaskName = Literal["classification", "regression"]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A model file, as train --out writes.")]
TableFile = Annotated[Path, Argument(metavar="FILE", help=TABLE_HELP)]
Report = Annotated[Path | None, make_option("PAGE", "Write an HTML report here.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Also replace unrelated or edited files.")]
TestTarget = Annotated[str | None, make_option("COLUMN", "The true values, if not named as in training.")]
Seed = Annotated[int, make_option("N", "The same seed gives the same result.", min=0)]
Jobs = Annotated[int | None, make_option("N", "Cores to use; by default all. It changes no result.", min=1)]
Preset = Annotated[
    Literal["fast", "balanced", "accurate"] | None, Option(help="An ensemble's budget; by default balanced.")
]
DayFirst = Annotated[bool | None, Option("--day-first/--month-first", help="How to read 01/02/2024.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON, alone on standard output.")]


@dataclass(frozen=True)
class ReadOptions:
    """The options of `read_with_notes`."""

    sep: Annotated[str | None, make_option("CHAR", 'The field separator, "tab" or "space".')] = None
    decimal: Annotated[str | None, make_option("CHAR", 'The decimal separator: "." or ",".')] = None
    thousands: Annotated[str | None, make_option("CHAR", "The thousands separator.")] = None
    encoding: Annotated[str | None, make_option("NAME", "If not UTF-8, UTF-16 or Windows-1252.")] = None
    header: Annotated[str | None, make_option("LINE", 'The header line, from 1; or "yes" or "no".')] = None
    sheet: Annotated[str | None, make_option("NAME", "A workbook's sheet, by name or from 1.")] = None
    na_values: Annotated[list[str] | None, make_option("VALUE", "A missing value. Repeatable.")] = None


@dataclass(frozen=True)
class DatasetOptions:
    """The options of `prepare_dataset`."""

    target: Annotated[
        list[str] | None, make_columns_option("A column to predict. With no header, columns are 1, 2, ...")
    ] = None
    task: Annotated[TaskName | None, Option(help="By default it is inferred from the target.")] = None
    drop: Annotated[list[str] | None, make_columns_option("Exclude a column.")] = None
    keep: Annotated[list[str] | None, make_columns_option("Use a column that would be excluded.")] = None
    categorical: Annotated[list[str] | None, make_columns_option("Treat a column as categories.")] = None
    split: Annotated[
        Literal["auto", "group", "time", "random"],
        Option(help="auto scores on new entities and later rows, if the table has them."),
    ] = "auto"
    group: Annotated[str | None, make_option("COLUMN", "Score on groups that training did not see.")] = None
    time: Annotated[str | None, make_option("COLUMN", "Score on later rows than training saw.")] = None
    in_order: Annotated[bool, Option("--in-order", help="As --time, with the row order as the time.")] = False
    known_entities: Annotated[
        bool, Option("--known-entities", help="The patients, customers or other entities in FILE will recur.")
    ] = False
    day_first: DayFirst = None


def expand_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Return `command` with the fields of each dataclass parameter as parameters in its place."""
    parameters = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: item.annotation for name, item in parameters.items() if is_dataclass(item.annotation)
    }
    expanded = [
        field.replace(kind=field.KEYWORD_ONLY)
        for name, parameter in parameters.items()
        for field in (inspect.signature(groups[name]).parameters.values() if name in groups else [parameter])
    ]

    @functools.wraps(command)
    def run_command(**arguments: Any) -> None:
        for name, group in groups.items():
            arguments[name] = group(*(arguments.pop(field) for field in inspect.signature(group).parameters))
        command(**arguments)

    run_command.__signature__ = inspect.Signature(expanded)  # type: ignore[attr-defined]
    run_command.__annotations__ = {parameter.name: parameter.annotation for parameter in expanded}
    return run_command


def check_outputs(
    inputs: Sequence[Path | None],
    *,
    model: Path | None = None,
    report: Path | None = None,
    overwrite: bool = False,
) -> None:
    """Check the paths of a model file and a report before the work starts. See `outputs.claim_outputs`."""
    claim_outputs(inputs, [(model, output_formats.MODEL), (report, output_formats.REPORT)], overwrite)


def check_study_outputs(
    inputs: Sequence[Path | None], directory: Path | None, names: Sequence[str], *, overwrite: bool = False
) -> None:
    """Check the files `names` of a study's `directory`, which need not exist yet, before the work starts."""
    if directory is not None:
        outputs = [(directory / name, output_formats.STUDY_FILE) for name in names]
        claim_outputs(inputs, outputs, overwrite, creates_directory=True)
