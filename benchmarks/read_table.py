"""Time `read_table` beside `pandas.read_csv`, and measure how it scales with the row count.

python benchmarks/read_table.py [speed] [scaling]
"""

import common

# isort: split
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from boundnet import read_table

# The peak comes from /proc, since getrusage would report the parent's.
MEMORY_SCRIPT = """
import re, sys
from boundnet import read_table
get_peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1000
read_table(sys.argv[2])
before = get_peak()
read_table(sys.argv[1])
print(get_peak() - before)
"""


def make_text(variant, megabytes):
    """Return about `megabytes` of CSV of type `variant`: 20,000 random rows, repeated."""
    rng = np.random.default_rng(0)
    row_count = 20_000
    columns = {f"x{index}": rng.normal(50, 30, row_count).round(4) for index in range(12)}
    if variant == "full-precision floats":
        columns = {name: rng.normal(size=row_count) for name in columns}
    elif variant == "integers":
        columns = {name: rng.integers(0, 1000, row_count) for name in columns}
    else:
        columns |= {f"n{index}": rng.integers(0, 10_000, row_count) for index in range(4)}
        columns |= {f"c{index}": rng.choice(["red", "green", "dark blue"], row_count) for index in range(3)}
        columns["x0"] = pa.array(columns["x0"], mask=rng.random(row_count) < 0.05)
    sink = pa.BufferOutputStream()
    style = "needed" if variant == "mixed, quoted, CRLF" else "none"
    csv.write_csv(pa.table(columns), sink, csv.WriteOptions(include_header=False, quoting_style=style))
    body = sink.getvalue().to_pybytes()
    text = ",".join(columns).encode() + b"\n" + body * round(megabytes * 1e6 / len(body))
    if variant == "decimal commas":
        return text.replace(b",", b";").replace(b".", b",")
    if variant == "mixed, ragged last line":
        return text + b"Source: our own survey\n"
    return text.replace(b"\n", b"\r\n") if style == "needed" else text


def time_call(function, *args, **options):
    start = time.perf_counter()
    function(*args, **options)
    return time.perf_counter() - start


def set_thread_count(thread_count):
    pa.set_cpu_count(thread_count)
    pd.set_option("mode.max_threads", thread_count)


def benchmark_speed(path):
    core_count = os.cpu_count()
    common.print_header(
        "100 MB of",
        "pandas, 1 thread (s)",
        "boundnet",
        "ratio",
        f"pandas, {core_count} (s)",
        "boundnet",
        "ratio",
    )
    warnings.simplefilter("ignore", pd.errors.DtypeWarning)
    variants = ["mixed", "full-precision floats", "integers", "mixed, quoted, CRLF"]
    for variant in [*variants, "decimal commas", "mixed, ragged last line"]:
        path.write_bytes(make_text(variant, 100))
        options = {"sep": ";", "decimal": ","} if variant == "decimal commas" else {}
        measurements = []
        for thread_count in (1, core_count):
            set_thread_count(thread_count)
            pairs = [(time_call(pd.read_csv, path, **options), time_call(read_table, path)) for _ in range(4)]
            pandas_seconds, boundnet_seconds = np.min(pairs, axis=0)
            measurements += [pandas_seconds, boundnet_seconds, boundnet_seconds / pandas_seconds]
        common.print_row(variant, *measurements)


def benchmark_scaling(path):
    common.print_header("Mixed table", "time (s)", "peak memory (MB)")
    set_thread_count(1)
    warmup_path = path.with_name("tiny.csv")
    warmup_path.write_text("x,y\n" + "1.5,a\n" * 300)
    header, body = make_text("mixed", 10).split(b"\n", 1)
    results = []
    for repeat_count in (1, 10):
        path.write_bytes(header + b"\n" + body * repeat_count)
        memory = float(subprocess.check_output([sys.executable, "-c", MEMORY_SCRIPT, path, warmup_path]))
        results.append((min(time_call(read_table, path) for _ in range(5)), memory))
        common.print_row(f"{path.stat().st_size / 1e6:.0f} MB", *results[-1])
    common.print_row("ratio", *(large / small for small, large in zip(*results, strict=True)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        for name, benchmark in {"speed": benchmark_speed, "scaling": benchmark_scaling}.items():
            if name in sys.argv[1:] or len(sys.argv) == 1:
                benchmark(Path(directory) / "table.csv")
