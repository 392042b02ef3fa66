"""Whole fits and predictions, compared with scikit-learn and SciPy.

python benchmarks/fitting.py DATA [fits | lm | predict | share | scaling]
"""

import sys
import time
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import common
import numpy as np
import pandas as pd
import tables
from compiled_loop import measure_evaluation_seconds
from scipy.optimize import least_squares
from sklearn.base import clone
from sklearn.datasets import make_classification, make_friedman1
from sklearn.metrics import log_loss
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from boundnet import (
    BoundedMLPClassifier,
    BoundedMLPRegressor,
    BoundedMLPRegressorCV,
    NetworkObjective,
    Status,
    minimize,
)

warnings.simplefilter("ignore")


def read_standardized(path):
    dataset = tables.read_dataset(path)
    return StandardScaler().fit_transform(dataset.X), dataset.y


def time_call(action):
    """Return the wall-clock seconds of `action()`."""
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def summarize_runs(runs):
    """Return both geometric mean times in ms, their ratio, and how many runs reached the error goal.

    Each run is (baseline seconds, boundnet seconds, boundnet's status).
    """
    *seconds, statuses = zip(*runs, strict=True)
    baseline_ms, boundnet_ms = (1e3 * geometric_mean(values) for values in seconds)
    reached_count = statuses.count(Status.TARGET_REACHED)
    return baseline_ms, boundnet_ms, baseline_ms / boundnet_ms, f"{reached_count} of {len(runs)}"


def benchmark_fits(data_directory):
    """Print the time to reach the loss at which scikit-learn's L-BFGS stops, in its faster precision."""
    cases = [
        ("small", (16,), *read_standardized(data_directory / "paper/ecoli.csv")),
        ("small", (4, 4), *read_standardized(data_directory / "paper/pima.csv")),
        ("small", (16,), *read_standardized(data_directory / "paper/yeast.csv")),
        ("large", (568,), *read_standardized(data_directory / "paper/wdbc.csv")),
        ("large", (64, 64), *make_classification(20_000, 20, n_informative=10, n_classes=5, random_state=0)),
    ]
    common.print_header("Network", "Rows", "scikit-learn, ms", "boundnet, ms", "Ratio", "Loss reached")
    ratios = {"small": [], "large": []}
    for size, hidden_sizes, X, y in cases:
        runs = []
        for seed in range(5 if size == "small" else 1):
            baseline = MLPClassifier(hidden_sizes, "logistic", solver="lbfgs", alpha=0, random_state=seed)
            dtypes = (np.float64, np.float32) if len(y) < 10_000 else (np.float32,)
            timings = [
                (time_call(lambda: baseline.fit(X.astype(dtype), y)), log_loss(y, baseline.predict_proba(X)))
                for dtype in dtypes
            ]
            baseline_time, error_goal = min(timings)
            model = BoundedMLPClassifier(
                hidden_sizes,
                "logistic",
                bounds=None,
                error_goal=error_goal,
                max_iter=5000,
                tol=0,
                random_state=seed,
            )
            boundnet_time = min(time_call(lambda: model.fit(X, y)) for _ in range(2))
            runs.append((baseline_time, boundnet_time, model.status_))
        summary = summarize_runs(runs)
        ratios[size].append(summary[2])
        common.print_row("-".join(map(str, (X.shape[1], *hidden_sizes, np.unique(y).size))), len(y), *summary)
    print({size: round(geometric_mean(values), 1) for size, values in ratios.items()})


def time_least_squares(X, y, initial_weights, unit_count):
    """Return the time and the error of SciPy's faster method on a tanh network, with its exact Jacobian."""
    inputs = np.c_[X, np.ones(len(X))]

    def compute_activations(w):
        return np.tanh(inputs @ w[: -unit_count - 1].reshape(-1, unit_count))

    def compute_residuals(w):
        return compute_activations(w) @ w[-unit_count - 1 : -1] + w[-1] - y

    def compute_jacobian(w):
        activations = compute_activations(w)
        first_layer = (
            inputs[:, :, None] * ((1 - activations * activations) * w[-unit_count - 1 : -1])[:, None]
        )
        return np.hstack([first_layer.reshape(len(X), -1), activations, inputs[:, -1:]])

    runs = []
    for method in ("lm", "trf"):
        start = time.perf_counter()
        result = least_squares(
            compute_residuals, initial_weights, compute_jacobian, method=method, max_nfev=60
        )
        runs.append((time.perf_counter() - start, 2 * result.cost / len(y)))
    return min(runs)


def benchmark_levenberg_marquardt(data_directory):
    common.print_header("Dataset", "least_squares, ms", "lm, ms", "Ratio", "Error reached")
    for name in ("energy", "concrete"):
        X, y = read_standardized(data_directory / f"tune/{name}.csv")
        y = (y - y.mean()) / y.std()
        runs = []
        for seed in range(5):
            parameters = {
                "solver": "lm",
                "bounds": None,
                "scaling": None,
                "dtype": "float64",
                "random_state": seed,
            }
            # This fit stops at its initial weights.
            initial_model = BoundedMLPRegressor((16,), error_goal=1e9, **parameters).fit(X, y)
            problem = X, y, initial_model.model_.members[0].weights, 16
            error_goal = time_least_squares(*problem)[1]
            model = BoundedMLPRegressor((16,), error_goal=error_goal, max_iter=300, **parameters)
            baseline_time, boundnet_time = common.best_in_turns(
                lambda: time_least_squares(*problem)[0], lambda: time_call(lambda: model.fit(X, y)), rounds=2
            )
            runs.append((baseline_time, boundnet_time, model.status_))
        common.print_row(name, *summarize_runs(runs))
    model = BoundedMLPClassifier((568,), "logistic", solver="lm", bounds=2, max_iter=5, random_state=0)
    peak_bytes = measure_peak_memory(model, *read_standardized(data_directory / "paper/wdbc.csv"))
    print(f"\nPeak memory of lm on 30-568-2: {peak_bytes / 1e6:.0f} MB")


def measure_peak_memory(model, X, y):
    """Return the peak bytes that `model.fit(X, y)` allocates."""
    tracemalloc.start()
    model.fit(X, y)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak_bytes


def benchmark_prediction(data_directory):
    common.print_header("Network", "Input", "Rows", "scikit-learn, µs", "boundnet, µs", "Ratio")
    for column_count, hidden_sizes, activation, class_count in [
        (10, (32,), "tanh", 0),
        (20, (100,), "relu", 3),
        (30, (64, 64), "relu", 0),
    ]:
        X, y = make_friedman1(100_000, column_count, random_state=0)
        y = y.astype(int) % class_count if class_count else y
        for inputs in (X, pd.DataFrame(X).add_prefix("x")):
            model_classes = (
                (MLPClassifier, BoundedMLPClassifier) if class_count else (MLPRegressor, BoundedMLPRegressor)
            )
            models = [
                model_class(hidden_layer_sizes=hidden_sizes, activation=activation, max_iter=5).fit(
                    inputs[:500], y[:500]
                )
                for model_class in model_classes
            ]
            for batch in (inputs[:1], inputs):
                times = [common.best_time(partial(model.predict, batch), 0.05, 3) * 1e6 for model in models]
                name = f"{'-'.join(map(str, (column_count, *hidden_sizes, class_count or 1)))}, {activation}"
                common.print_row(name, type(inputs).__name__, len(batch), *times, times[0] / times[1])


def benchmark_overhead(data_directory):
    """Print the fraction of an AANN fit on Yeast that is spent outside the kernel."""
    dataset = tables.read_dataset(data_directory / "paper/yeast.csv")
    X = MinMaxScaler((-1, 1)).fit_transform(dataset.X)
    y = dataset.y
    model = BoundedMLPClassifier(
        (16,), "logistic", loss="squared_error", bounds=2, solver="aann", init="nguyen-widrow",
        scaling="minmax", error_goal=0.05, max_iter=2000, random_state=0,
    )  # fmt: skip
    # The same run through `minimize` tells how many of the evaluations need no gradient.
    objective = NetworkObjective(X, np.eye(10)[y], (16,))
    initial_weights = clone(model).set_params(error_goal=1).fit(X, y).model_.members[0].weights
    result = minimize(
        objective, initial_weights, bounds=(-2, 2), method="aann", options={"maxiter": 2000, "target": 0.05}
    )
    fit_seconds, gradient_seconds, value_seconds = common.best_in_turns(
        lambda: common.best_time(lambda: model.fit(X, y), 0.1, 3),
        lambda: measure_evaluation_seconds(objective, result.x, 1000, True),
        lambda: measure_evaluation_seconds(objective, result.x, 1000, False),
    )
    kernel_seconds = model.n_evals_ * (
        value_seconds + (gradient_seconds - value_seconds) * result.njev / result.nfev
    )
    overhead = 1 - kernel_seconds / fit_seconds
    print(f"{model.n_evals_} evaluations in {fit_seconds * 1e3:.1f} ms, {overhead:.1%} outside the kernel")


def fit_two_concurrently(model, X, y):
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda _: clone(model).fit(X, y), range(2)))


def benchmark_scaling(data_directory):
    X, y = make_friedman1(1_000_000, 20, noise=1, random_state=0)
    common.print_header("Rows", "Iteration, ms", "Extra memory, MB", "Over the input")
    for row_count in (100_000, 1_000_000):
        model = BoundedMLPRegressor(bounds=1, max_iter=30, random_state=0).fit(X[:99], y[:99])
        peak_bytes = measure_peak_memory(model, X[:row_count], y[:row_count])
        iteration_seconds = (
            common.best_time(lambda: model.fit(X[:row_count], y[:row_count]), 1, 3) / model.n_iter_
        )
        common.print_row(
            row_count, iteration_seconds * 1e3, peak_bytes / 1e6, peak_bytes / X[:row_count].nbytes
        )
    for model in (BoundedMLPRegressor(max_iter=16), BoundedMLPRegressorCV(time_limit=2)):
        print(f"{model}: extra memory {measure_peak_memory(model, X, y) / X.nbytes:.2f} times the input")
    for hidden_sizes in ((32,), (64, 64)):
        models = [
            BoundedMLPRegressor(hidden_sizes, bounds=1, max_iter=60, n_jobs=n_jobs, random_state=0)
            for n_jobs in (1, 2)
        ]
        timers = [partial(time_call, partial(model.fit, X[:100_000], y[:100_000])) for model in models]
        concurrent_timer = partial(
            time_call, partial(fit_two_concurrently, models[0], X[:100_000], y[:100_000])
        )
        one_thread_seconds, two_thread_seconds, concurrent_seconds = common.best_in_turns(
            *timers, concurrent_timer, rounds=12
        )
        speedup = one_thread_seconds / two_thread_seconds
        max_speedup = 2 * one_thread_seconds / concurrent_seconds
        print(f"{hidden_sizes} on 100,000 rows: two threads {speedup:.2f}x, two fits {max_speedup:.2f}x")


BENCHMARKS = {
    "fits": benchmark_fits,
    "lm": benchmark_levenberg_marquardt,
    "predict": benchmark_prediction,
    "share": benchmark_overhead,
    "scaling": benchmark_scaling,
}

if __name__ == "__main__":
    for benchmark_name in sys.argv[2:] or BENCHMARKS:
        BENCHMARKS[benchmark_name](Path(sys.argv[1]))
