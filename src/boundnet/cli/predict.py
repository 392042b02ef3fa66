"""`boundnet predict`: one row of predictions for each row of a table."""

from functools import cache
from pathlib import Path
from typing import Annotated

from typer import Option

from boundnet._common.formatting import format_count
from boundnet.cli import options
from boundnet.cli.options import make_columns_option, make_option
from boundnet.cli.outputs import claim_outputs
from boundnet.cli.terminal import Terminal, show_compile_notice, show_progress


def predict(
    model: options.ModelFile,
    file: options.TableFile,
    *,
    out: Annotated[Path, make_option("FILE", "Ends in .csv, .tsv, .xlsx or .parquet.")],
    copy: Annotated[list[str] | None, make_columns_option("Add a column of FILE, such as an ID.")] = None,
    copy_all: Annotated[bool, Option("--copy-all", help="Add all the columns of FILE.")] = False,
    coverage: Annotated[float | None, make_option("FRACTION", "Of the intervals; by default 0.9.")] = None,
    read_options: options.ReadOptions,
    day_first: options.DayFirst = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Write a prediction for each row of a table, in order.

    The column "prediction" comes first, and then each class's probability, or an interval's bounds. FILE
    needs the model's features, in any order; it may lack the target and have other columns.
    """
    terminal = Terminal(json)
    if coverage is not None and not 0 < coverage < 1:
        raise ValueError(f"--coverage must lie between 0 and 1, as 0.9 does, not {coverage:g}.")

    import pandas as pd

    from boundnet.cli.prediction_file import make_output_format
    from boundnet.files.tables import Table, check_table_suffix, write_table
    from boundnet.workflow.loaded_model import load_model
    from boundnet.workflow.predictions import add_copied_columns, compute_prediction_columns

    @cache
    def read_input() -> Table:
        copies = copy_all or bool(copy)
        return loaded.read_table(file, keep_all_rows=True, keep_original_values=copies, **vars(read_options))

    def get_copied_names() -> list[str]:
        names = list(dict.fromkeys(read_input().find_column(name) for name in copy or ()))
        return list(read_input().frame) if copy_all else names

    output_suffix = check_table_suffix(out)
    loaded = load_model(model, day_first)
    output_format = make_output_format(get_copied_names, loaded.model.schema.names or ())
    claim_outputs([model, file], [(out, output_format)], overwrite)
    if coverage is not None and loaded.model.conformity_scores is None:
        reason = "had no validation rows" if loaded.model.classes is None else "gives probabilities"
        raise ValueError(f"This model {reason}, so it has no intervals. Omit --coverage.")
    table = read_input()
    copied_names = get_copied_names()
    _, matrix, category_notes = loaded.convert_features(table, table.frame)
    with show_compile_notice(), show_progress("Predicting") as update:
        columns, interval_notes = compute_prediction_columns(loaded.model, matrix, coverage, update)
    add_copied_columns(columns, table, copied_names, output_suffix)
    write_table(pd.DataFrame(columns, copy=False), out)
    notes = [*table.notes, *category_notes, *interval_notes]
    terminal.print_lines(*notes, f"Wrote {format_count(len(matrix), 'prediction')} to {out}.")
    terminal.print_json({"rows": len(matrix), "columns": list(columns), "notes": notes})
