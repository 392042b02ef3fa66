"""What the benchmarks share. Import it before NumPy: it limits every library to one thread."""

import math
import os
import time

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[variable] = "1"


def best_time(action, seconds=0.2, repeats=5):
    """Return the least time of one call, over `repeats` batches that take about `seconds` in all."""
    action()
    start = time.perf_counter()
    action()
    calls = max(1, int(seconds / repeats / (time.perf_counter() - start)))
    best = math.inf
    for _ in range(repeats):
        start = time.perf_counter()
        for _ in range(calls):
            action()
        best = min(best, (time.perf_counter() - start) / calls)
    return best


def best_in_turns(*timers, rounds=5):
    """Return each timer's least result. They take turns, so that a slow spell falls on all alike."""
    results = [[timer() for timer in timers] for _ in range(rounds)]
    return [min(own) for own in zip(*results, strict=True)]


def print_row(*cells):
    """Print one row of a Markdown table, with floats to three significant digits."""
    cells = ["" if cell != cell else cell for cell in cells]
    texts = (f"{float(f'{cell:.3g}'):g}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("| " + " | ".join(texts) + " |", flush=True)


def print_header(*names):
    print()
    print_row(*names)
    print("|" + "---|" * len(names))
