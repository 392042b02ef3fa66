"""Synthetic inputs: results tables with given scores, and datasets with the shapes of the paper's."""

import numpy as np
import pandas as pd


def make_results(accuracies):
    """Return a results table from each method's accuracies, of shape (repeats, folds)."""
    rows = [
        {"table": "data", "method": method, "repeat": repeat, "fold": fold}
        | {"train_rows": 10 * (len(folds) - 1), "test_rows": 10}
        | {"accuracy": value, "pooled_accuracy": np.mean(folds), "seconds": 1.0, "cpu_seconds": 1.0}
        | {"stop": "failed" if np.isnan(value) else "finished"}
        for method, repeats in accuracies.items()
        for repeat, folds in enumerate(repeats)
        for fold, value in enumerate(folds)
    ]
    return pd.DataFrame(rows)


def make_synthetic_dataset(problem):
    """Return a DataFrame with a problem's shape and class counts, and well-separated classes."""
    rng = np.random.default_rng(0)
    codes = rng.permutation(np.repeat(np.arange(len(problem.class_counts)), problem.class_counts))
    centers = rng.uniform(size=(len(problem.class_counts), problem.feature_count))
    values = centers[codes] + rng.normal(0, 0.02, (codes.size, problem.feature_count))
    frame = pd.DataFrame(values.round(3)).add_prefix("x")
    return frame.assign(**{"class": [f"c{code}" for code in codes]})
