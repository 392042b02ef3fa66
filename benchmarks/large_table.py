"""Synthetic datasets of a million rows and 20 columns, with default parameters, compared with CatBoost.

    python benchmarks/large_table.py [smooth | steps | classification] [--no-baseline]

Each fit runs in its own process, whose peak memory includes the dataset.
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import common
import accuracy
import numpy as np
import pandas as pd
import tables
from sklearn.datasets import make_classification, make_friedman1

TRAIN_ROW_COUNT = 1_000_000
TEST_ROW_COUNT = 100_000


def make_dataset(dataset_name):
    if dataset_name == "classification":
        X, y = make_classification(
            TRAIN_ROW_COUNT + TEST_ROW_COUNT, 20, n_informative=10, n_clusters_per_class=4, random_state=0
        )
    else:
        X, y = make_friedman1(TRAIN_ROW_COUNT + TEST_ROW_COUNT, 20, noise=1, random_state=0)
    if dataset_name == "steps":
        y += 4 * (X[:, 5] > 0.7) * (X[:, 6] < 0.4) + np.floor(4 * X[:, 7])  # Step functions favor trees.
    return tables.Dataset(dataset_name, pd.DataFrame(X, copy=False), y, dataset_name == "classification")


def measure_fit(dataset_name, model_name):
    """Return the test error, the CPU seconds and the peak memory of the process in GB."""
    dataset = make_dataset(dataset_name)
    test = slice(TRAIN_ROW_COUNT, None)
    X = dataset.X.to_numpy()
    accuracy.MODELS[model_name](dataset, 0).fit(X[:200], dataset.y[:200])  # Compile before timing.
    start = time.process_time()
    y_pred = (
        accuracy.MODELS[model_name](dataset, 0)
        .fit(X[:TRAIN_ROW_COUNT], dataset.y[:TRAIN_ROW_COUNT])
        .predict(X[test])
    )
    seconds = time.process_time() - start
    return (
        f"{dataset.compute_error(test, y_pred):.4f}",
        seconds,
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6,
    )


if __name__ == "__main__":
    common.print_header("Dataset", "Model", "Error", "CPU seconds", "Peak memory, GB")
    names = [name for name in sys.argv[1:] if name != "--no-baseline"]
    for dataset_name in names or ("smooth", "steps", "classification"):
        for model_name in ("boundnet",) if "--no-baseline" in sys.argv else ("boundnet", "CatBoost"):
            with ProcessPoolExecutor(1) as pool:
                common.print_row(
                    dataset_name, model_name, *pool.submit(measure_fit, dataset_name, model_name).result()
                )
