"""Time the commands end to end: each in a new process, on one core.

Usage: python benchmarks/command_line.py [help] [train] [first] [predict]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import print_header, print_row

import numpy as np  # isort: skip
import pandas as pd  # isort: skip


def measure_command(*arguments, **variables):
    """Return the seconds and the peak megabytes of one command."""
    command = [sys.executable, "-m", "boundnet", *map(str, arguments)]
    start = time.perf_counter()
    process = subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=os.environ | variables
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"Failed: {' '.join(command)}")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def write_table(path, row_count, is_classification=False):
    """Write Friedman's first function of ten numeric features, plus a categorical one."""
    rng = np.random.default_rng(0)
    x = rng.random((10, row_count))
    shop = rng.integers(0, 4, row_count)
    y = 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4] + shop
    y += rng.normal(size=row_count)
    frame = pd.DataFrame(x.T).add_prefix("x").assign(shop=np.array(list("NESW"))[shop])
    frame.assign(y=np.where(y > 16, "high", "low") if is_classification else y).round(4).to_csv(
        path, index=False
    )
    return path


def time_help(directory):
    print_row("`--help`, best of 5", min(measure_command("--help")[0] for _ in range(5)), "")


def time_train(directory):
    for task in ("regression", "classification"):
        path = write_table(directory / "train.csv", 1000, task == "classification")
        outputs = "--out", directory / "model", "--report", directory / "page.html"
        print_row(
            f"`train`, 1,000 rows, {task}",
            *measure_command("train", path, "--target", "y", "--jobs", 1, *outputs),
        )


def time_first_run(directory):
    for name in ("first run", "second run"):
        example = "train", "--example", "breast-cancer", "--jobs", 1
        print_row(
            f"`train --example`, {name}", *measure_command(*example, NUMBA_CACHE_DIR=str(directory / "cache"))
        )


def time_predict(directory):
    path = write_table(directory / "train.csv", 1000)
    measure_command("train", path, "--target", "y", "--folds", 0, "--out", directory / "model")
    for row_count in (50_000, 500_000):
        path = write_table(directory / "later.csv", row_count)
        print_row(
            f"`predict`, {row_count:,} rows",
            *measure_command("predict", directory / "model", path, "--out", directory / "p.csv"),
        )


if __name__ == "__main__":
    benchmarks = {"help": time_help, "train": time_train, "first": time_first_run, "predict": time_predict}
    print_header("Command", "Seconds", "Peak MB")
    with tempfile.TemporaryDirectory() as directory:
        for name in sys.argv[1:] or benchmarks:
            benchmarks[name](Path(directory))
