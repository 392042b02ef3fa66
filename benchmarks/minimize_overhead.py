"""Time per iteration outside a Python objective, beside SciPy's L-BFGS-B.

Usage: python benchmarks/minimize_overhead.py [SIZE ...]
"""

import sys
from time import perf_counter

from common import print_header, print_row  # isort: skip

import numpy as np
import scipy.optimize

import boundnet


class TridiagonalQuadratic:
    """A stiff quadratic that couples adjacent variables and times itself. A third of x ends on a bound."""

    def __init__(self, size):
        rng = np.random.default_rng(0)
        self.scale = rng.permutation(np.logspace(-3, 0, size))
        self.center = rng.normal(size=size)
        self.seconds = 0.0

    def __call__(self, x):
        start = perf_counter()
        offset = x - self.center
        coupling = 0.3 * np.diff(offset) * self.scale[1:]
        gradient = self.scale * offset
        value = 0.5 * (gradient @ offset + coupling @ np.diff(offset))
        gradient[1:] += coupling
        gradient[:-1] -= coupling
        del offset, coupling
        self.seconds += perf_counter() - start
        return value, gradient


def measure_overhead(minimize, size, iteration_count, repeat_count, **arguments):
    """Return the seconds of an iteration after the first ten, and the seconds of a whole run."""
    function = TridiagonalQuadratic(size)
    best = {}
    bounds = scipy.optimize.Bounds(np.full(size, -1.0), np.full(size, 1.0))
    options = arguments.pop("options", {})
    for limit in (10, iteration_count) * repeat_count:
        function.seconds = 0.0
        start = perf_counter()
        result = minimize(
            function,
            np.zeros(size),
            jac=True,
            bounds=bounds,
            tol=0,
            options=options | {"maxiter": limit},
            **arguments,
        )
        seconds = perf_counter() - start - function.seconds
        best[limit] = min(best.get(limit, (np.inf,)), (seconds, result.nit))
    (short_seconds, short_count), (long_seconds, long_count) = best.values()
    return (long_seconds - short_seconds) / (long_count - short_count), long_seconds


def main(sizes):
    for method in ("lbfgs", "aann"):
        boundnet.minimize(TridiagonalQuadratic(2), [0, 0], jac=True, method=method)
    print_header(
        "Variables", "L-BFGS-B, µs", "lbfgs, µs", "Ratio", "With set-up", "aann, µs", "Ratio", "With set-up"
    )
    for size in sizes:
        plan = (size, 60 if size < 10**5 else 30, max(1, min(30, 10**5 // size)))
        baseline, baseline_total = measure_overhead(scipy.optimize.minimize, *plan, method="L-BFGS-B")
        cells = []
        for method in ("lbfgs", "aann"):
            per_iteration, total = measure_overhead(
                boundnet.minimize, size, plan[1], max(3, plan[2]), method=method
            )
            cells += [1e6 * per_iteration, per_iteration / baseline, total / baseline_total]
        print_row(f"{size:,}", 1e6 * baseline, *cells)


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [10**power for power in range(2, 7)])
