"""Accuracy under the AANN paper's protocol, and its sensitivity to precision and tolerance.

    python benchmarks/paper_protocol.py DATA accuracy     boundnet's defaults with bounds 2 and 5, 10 repeats
    python benchmarks/paper_protocol.py DATA precision    float32 against float64, 5 repeats
    python benchmarks/paper_protocol.py DATA tolerance    1e-10 against 1e-5, 5 repeats; LM takes long

DATA is the directory with the paper's datasets. `study_tables.py` prints the tables of a stored study.
"""

import argparse

import common

from boundnet.report import study_tables
from boundnet.study import summarize
from boundnet.study.paper import protocol
from boundnet.study.paper.data import PROBLEMS, load_data
from boundnet.study.runner import run_study

DATASET_NAMES = [problem.name for problem in PROBLEMS]


def run_protocol(arguments, methods, repeats, **changes):
    repeats = arguments.repeats or repeats
    datasets = [
        load_data(problem, arguments.data) for problem in PROBLEMS if problem.name in arguments.datasets
    ]
    experiments = protocol.make_experiments(datasets, dict.fromkeys(methods, repeats), **changes)
    return run_study(experiments, n_jobs=arguments.jobs)


def print_table(header, rows):
    common.print_header(*header)
    for row in rows:
        common.print_row(*row)


def print_accuracy(arguments):
    methods = ["AANN2 default", "AANN3 default", "AANN2", "AANN3"]
    print_table(*study_tables.make_grid_table(run_protocol(arguments, methods, 10), "accuracy", methods))


def print_accuracy_changes(arguments, name, before, after):
    methods = arguments.methods or list(protocol.PAPER)
    first, second = (
        summarize(run_protocol(arguments, methods, 5, **{name: value})) for value in (before, after)
    )
    differences = 100 * (second["accuracy"] - first["accuracy"])
    datasets = differences.index.unique("table")
    rows = [[method, *(f"{differences[dataset, method]:+.1f}" for dataset in datasets)] for method in methods]
    print_table([f"Change in accuracy from {name}={before} to {after}, points", *datasets], rows)


def print_precision_effect(arguments):
    print_accuracy_changes(arguments, "dtype", "float32", "float64")


def print_tolerance_effect(arguments):
    print_accuracy_changes(arguments, "tol", protocol.TOLERANCE, protocol.RPROP_TOLERANCE)


if __name__ == "__main__":
    parts = {
        "accuracy": print_accuracy,
        "precision": print_precision_effect,
        "tolerance": print_tolerance_effect,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("part", choices=parts, nargs="?", default="accuracy")
    parser.add_argument("--repeats", type=int)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--methods", nargs="+", choices=protocol.PAPER_SCALED)
    parser.add_argument("--datasets", nargs="+", choices=DATASET_NAMES, default=DATASET_NAMES)
    arguments = parser.parse_args()
    parts[arguments.part](arguments)
