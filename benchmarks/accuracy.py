"""Error and time with default parameters, compared with CatBoost, XGBoost and scikit-learn's network.

    python benchmarks/accuracy.py DATA [--ablation] [--baselines] [--cache results.csv]

DATA holds `tune/`, `tune/mixed/` and `paper/`. A score is the geometric mean over datasets of
(error + 0.01) / (CatBoost's error + 0.01), and likewise for log loss; CPU time is a plain ratio. boundnet is
averaged over three seeds. With `--cache`, finished runs are stored and not run again.
"""

import argparse
import time
import warnings
from functools import partial
from pathlib import Path

import common
import numpy as np
import pandas as pd
import tables
from sklearn.compose import TransformedTargetRegressor
from sklearn.metrics import log_loss
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from boundnet import BoundedMLPClassifier, BoundedMLPClassifierCV, BoundedMLPRegressor, BoundedMLPRegressorCV

ERROR_OFFSET = 0.01


def make_ensemble(dataset, seed, **parameters):
    model_class = BoundedMLPClassifierCV if dataset.is_classification else BoundedMLPRegressorCV
    return model_class(random_state=seed, **parameters)


def make_single_network(dataset, seed):
    return (BoundedMLPClassifier if dataset.is_classification else BoundedMLPRegressor)(random_state=seed)


def make_catboost(dataset, seed):
    from catboost import CatBoostClassifier, CatBoostRegressor

    model_class = CatBoostClassifier if dataset.is_classification else CatBoostRegressor
    string_columns = list(dataset.X.select_dtypes(exclude="number"))
    return model_class(
        random_seed=seed, thread_count=1, verbose=0, allow_writing_files=False, cat_features=string_columns
    )


def make_xgboost(dataset, seed):
    from xgboost import XGBClassifier, XGBRegressor

    return (XGBClassifier if dataset.is_classification else XGBRegressor)(n_jobs=1, random_state=seed)


def make_mlp(dataset, seed):
    if dataset.is_classification:
        return make_pipeline(StandardScaler(), MLPClassifier(random_state=seed))
    network = TransformedTargetRegressor(MLPRegressor(random_state=seed), transformer=StandardScaler())
    return make_pipeline(StandardScaler(), network)


MODELS = {
    "CatBoost": make_catboost,
    "boundnet": make_ensemble,
    "one network": make_single_network,
    "XGBoost": make_xgboost,
    "scikit-learn": make_mlp,
}
ABLATION_MODELS = {
    "CatBoost": make_catboost,
    "boundnet": make_ensemble,
    "bounds only": partial(make_ensemble, alpha=0),
    "L2 penalty only": partial(make_ensemble, bounds=None),
    "neither": partial(make_ensemble, alpha=0, bounds=None),
}


def cross_validate_model(make_model, dataset, seed):
    """Return the test metrics and CPU seconds of `make_model(dataset, seed)`, averaged over the splits."""
    X = dataset.X
    fold_metrics = []
    if make_model is make_catboost:
        X = X.fillna(dict.fromkeys(X.select_dtypes(exclude="number"), "missing"))
    if make_model is make_xgboost:  # XGBoost rejects column names with brackets.
        X = X.set_axis(range(X.shape[1]), axis=1)
    for train, test in dataset.make_splits():
        model = make_model(dataset, seed)
        start = time.process_time()
        y_true = dataset.y[test]
        with warnings.catch_warnings(action="ignore"):
            y_pred = np.ravel(model.fit(X.iloc[train], dataset.y[train]).predict(X.iloc[test]))
        metrics = {"seconds": time.process_time() - start, "error": dataset.compute_error(test, y_pred)}
        if dataset.is_classification:
            metrics["log_loss"] = log_loss(
                y_true, model.predict_proba(X.iloc[test]), labels=np.unique(dataset.y)
            )
        elif hasattr(model, "predict_interval"):
            lower, upper = model.predict_interval(X.iloc[test], 0.9).T
            metrics["coverage"] = np.mean((lower <= y_true) & (y_true <= upper))
        if hasattr(model, "oof_prediction_"):
            # A large dataset has out-of-fold predictions for only some rows.
            has_prediction = ~np.isnan(model.oof_prediction_.reshape(len(train), -1)[:, 0])
            oof_predictions = model.oof_prediction_[has_prediction]
            oof_predictions = oof_predictions.argmax(axis=1) if dataset.is_classification else oof_predictions
            metrics["oof_error"] = dataset.compute_error(train[has_prediction], oof_predictions)
        fold_metrics.append(metrics)
    return pd.DataFrame(fold_metrics).mean().to_dict()


def count_seeds(make_model, dataset):
    """Return the number of runs of a model on `dataset`: 0 if it cannot take its string columns."""
    if make_model in (make_xgboost, make_mlp):
        return int(dataset.X.select_dtypes("number").shape == dataset.X.shape)
    return 1 if make_model is make_catboost else 3


def run_benchmark(models, datasets, cache_path):
    """Return the mean metrics by model and dataset. Runs that `cache_path` holds are not repeated."""
    records = pd.read_csv(cache_path).to_dict("records") if cache_path and cache_path.exists() else []
    cross_validate_model(make_ensemble, datasets[0], 0)  # Compile before timing starts.
    for dataset in datasets:
        for name, make_model in models.items():
            for seed in range(count_seeds(make_model, dataset)):
                key = {"dataset": dataset.name, "model": name, "seed": seed}
                if not any(key.items() <= record.items() for record in records):
                    records.append(key | cross_validate_model(make_model, dataset, seed))
                    if cache_path:
                        pd.DataFrame(records).to_csv(cache_path, index=False)
    return pd.DataFrame(records).groupby(["model", "dataset"]).mean()


def compute_geometric_mean(values):
    return float(np.exp(np.log(values.dropna()).mean()))


def compute_ratios(results, name):
    """Return the error, log loss and CPU time of the model `name` relative to CatBoost's, by dataset."""
    offsets = pd.Series({"error": ERROR_OFFSET, "log_loss": ERROR_OFFSET, "seconds": 0.0})
    return (results.loc[name, offsets.index] + offsets) / (results.loc["CatBoost", offsets.index] + offsets)


def print_summary(results, models, numeric_datasets, mixed_datasets):
    names = [dataset.name for dataset in numeric_datasets]
    classification_names = [dataset.name for dataset in numeric_datasets if dataset.is_classification]
    subsets = {
        "Error": names,
        "Classification": classification_names,
        "Regression": [name for name in names if name not in classification_names],
        "Tuned on": [name for name in names if name not in tables.SET_ASIDE_NAMES],
        "Set aside": list(tables.SET_ASIDE_NAMES),
        "Mixed": [dataset.name for dataset in mixed_datasets],
    }
    common.print_header("Model", *subsets, "Log loss", "CPU time")
    for name in models:
        ratios = compute_ratios(results, name)
        columns = [ratios.error[subset] for subset in subsets.values()]
        columns += [ratios.log_loss[classification_names], ratios.seconds[names]]
        common.print_row(name, *map(compute_geometric_mean, columns))
    metrics = results.loc["boundnet"].loc[names]
    print(f"\nEmpirical coverage of 90% conformal intervals: {metrics.coverage.mean():.1%}")
    oof_ratios = (metrics.oof_error + ERROR_OFFSET) / (metrics.error + ERROR_OFFSET)
    print(f"Out-of-fold error over test error: {compute_geometric_mean(oof_ratios):.3f}")


def print_dataset_results(results, models, datasets):
    ratios = compute_ratios(results, "boundnet")
    other_names = [name for name in models if name != "boundnet"]
    headers = ("Dataset", "Rows", "Score", "Log loss ratio", "Time ratio", "Seconds", "Error")
    common.print_header(*headers, *other_names)
    for dataset in datasets:
        label = dataset.name + " (set aside)" * (dataset.name in tables.SET_ASIDE_NAMES)
        seconds = results.seconds["boundnet", dataset.name]
        errors = [results.error.get((name, dataset.name), np.nan) for name in ("boundnet", *other_names)]
        common.print_row(label, len(dataset.y), *ratios.loc[dataset.name], seconds, *errors)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--ablation", action="store_true")
    parser.add_argument("--baselines", action="store_true", help="Also run XGBoost and scikit-learn.")
    parser.add_argument("--cache", type=Path)
    arguments = parser.parse_args()
    numeric_datasets = tables.read_datasets(arguments.data / "tune", arguments.data / "paper")
    mixed_datasets = tables.read_datasets(arguments.data / "tune" / "mixed")
    models = ABLATION_MODELS if arguments.ablation else MODELS
    if not arguments.baselines:
        models = {name: model for name, model in models.items() if model not in (make_xgboost, make_mlp)}
    results = run_benchmark(models, numeric_datasets + mixed_datasets, arguments.cache)
    print_summary(results, models, numeric_datasets, mixed_datasets)
    print_dataset_results(results, models, numeric_datasets + mixed_datasets)


if __name__ == "__main__":
    main()
