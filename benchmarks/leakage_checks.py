"""Time column selection, the leakage checks and the sketch of the training rows, on one core.

Usage: python benchmarks/leakage_checks.py [--checks-only] [ROW_COUNT ...]

The default sizes are 1,000 to 1,000,000 rows. `train` runs with `--split random`, in a new process, on the
plain table; `--checks-only` skips it.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

from common import best_time, print_header, print_row

from command_line import measure_command, write_table  # isort: skip

import numpy as np  # isort: skip
import pandas as pd  # isort: skip

from boundnet.workflow.preparation import prepare_dataset  # isort: skip
from boundnet.evaluation.row_sketch import make_row_sketch  # isort: skip
from boundnet.preprocessing.matrix import infer_schema  # isort: skip
from boundnet.files.tables import read_with_notes  # isort: skip


def make_variants(frame):
    """Yield each variant's name and table: `frame` itself, and `frame` with each type of leakage."""
    rng = np.random.default_rng(0)
    yield "plain", frame
    patients = rng.integers(len(frame) // 5, size=len(frame))
    times = pd.date_range("2020-01-01", periods=len(frame), freq="min").astype(str)
    effects = 10 * rng.normal(size=len(frame))[patients]
    yield "entities and dates", frame.assign(patient_id=patients, date=times, y=frame.y + effects)
    originals = frame[: len(frame) // 2].assign(y=rng.normal(size=len(frame) // 2))
    numbers = originals.filter(like="x")
    copies = originals.assign(**(numbers + 0.05 * numbers.std().to_numpy() * rng.normal(size=numbers.shape)))
    yield "near-duplicates", pd.concat([originals, copies]).round(4)


def run_checks(table):
    """Select the columns and run the leakage checks as `train` does, and return the split's name."""
    dataset, plan, _ = prepare_dataset(table, ["y"])
    make_row_sketch(infer_schema(dataset.features)[1], dataset.y.to_numpy())
    return plan.name


def measure_size(path, row_count, checks_only):
    write_table(path, row_count)
    train_seconds = np.nan
    if not checks_only:
        train_seconds = measure_command("train", path, "--target", "y", "--split", "random", "--jobs", 1)[0]
    for name, frame in make_variants(pd.read_csv(path)):
        frame.to_csv(path, index=False)
        table = read_with_notes(path)
        seconds = best_time(partial(run_checks, table), repeats=1)
        microseconds_per_row = 1e6 * seconds / row_count
        percentage = 100 * seconds / train_seconds
        print_row(
            f"{row_count:,}",
            name,
            run_checks(table),
            seconds,
            microseconds_per_row,
            train_seconds,
            percentage,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("row_counts", nargs="*", type=int, default=[1000, 10_000, 100_000, 1_000_000])
    parser.add_argument("--checks-only", action="store_true")
    arguments = parser.parse_args()
    print_header("Rows", "Table", "Split", "Checks, s", "µs per row", "`train`, s", "% of `train`")
    with tempfile.TemporaryDirectory() as directory:
        for row_count in arguments.row_counts:
            measure_size(Path(directory) / "table.csv", row_count, arguments.checks_only)
