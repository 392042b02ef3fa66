"""Error and CPU time on the realistic datasets, beside CatBoost and LightGBM with default parameters.

    python benchmarks/realistic.py DATA [--models balanced,fast] [--datasets adult,pol] [--results FILE]

DATA holds `realistic/`. Each dataset is split once, with a quarter for testing. The error is 1 - AUC for two
classes, log loss for more, and RMSE for regression. boundnet is averaged over three seeds. Runs that are
already in the results file are not repeated, so delete its rows to time the baselines on another machine.
"""

import argparse
import time
import warnings
from pathlib import Path

import common
import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import boundnet

# Every fourth dataset in alphabetical order, from the first. The defaults were not tuned on these.
SET_ASIDE = ("adult", "bike_sharing", "diamonds", "melbourne_housing", "seismic_bumps")
TEXT_DATASET = "airline_tweets"
TEXT_COLUMN = "text"
BASELINES = ("CatBoost", "LightGBM")
TEXT_BASELINES = ("CatBoost with text", "TF-IDF")
WARM_UP_ROW_COUNT = 1000
VARIANTS = {
    "balanced": {},
    "fast": {"preset": "fast"},
    "accurate": {"preset": "accurate"},
    "aann": {"solver": "aann"},
    "unbounded": {"bounds": None},
}


def load_split(path):
    """Return X_train, X_test, y_train, y_test and whether the task is classification."""
    frame = pd.read_parquet(path)
    is_classification = "class" in frame
    y = frame.pop("class" if is_classification else "target")
    y = np.unique(y, return_inverse=True)[1] if is_classification else y.to_numpy(float)
    stratify = y if is_classification else None
    return *train_test_split(frame, y, test_size=0.25, random_state=1, stratify=stratify), is_classification


def expand_dates(frame):
    """Replace each date with a timestamp, month, day, weekday and hour, as the baselines need."""
    for name in frame.select_dtypes("datetime"):
        dates = frame[name].dt
        fields = {
            f"{name}_{field}": getattr(dates, field) for field in ("month", "day", "day_of_week", "hour")
        }
        frame = frame.assign(**{name: dates.as_unit("s").astype("int64")}, **fields)
    return frame


def make_baseline(name, X_train, X_test, is_classification):
    """Return an unfitted baseline and the two frames in the form that it needs."""
    X_train = expand_dates(X_train)
    X_test = expand_dates(X_test)
    strings = list(X_train.select_dtypes(exclude="number"))
    if name == "LightGBM":
        from lightgbm import LGBMClassifier, LGBMRegressor

        dtypes = dict.fromkeys(strings, "category")
        frames = [X.astype(dtypes).set_axis(range(X.shape[1]), axis=1) for X in (X_train, X_test)]
        return (LGBMClassifier if is_classification else LGBMRegressor)(n_jobs=1, verbose=-1), *frames
    frames = [X.fillna(dict.fromkeys(strings, "missing")) for X in (X_train, X_test)]
    categories = [column for column in strings if name == "CatBoost" or column != TEXT_COLUMN]
    if name == "TF-IDF":
        columns = make_column_transformer(
            (TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), TEXT_COLUMN),
            (OneHotEncoder(handle_unknown="ignore", min_frequency=10), categories),
        )
        return make_pipeline(columns, LogisticRegression(C=10, max_iter=1000)), *frames
    from catboost import CatBoostClassifier, CatBoostRegressor

    options = {"thread_count": 1, "verbose": 0, "allow_writing_files": False, "cat_features": categories}
    if name != "CatBoost":
        options["text_features"] = [TEXT_COLUMN]
    return (CatBoostClassifier if is_classification else CatBoostRegressor)(**options), *frames


def compute_error(y_true, predicted):
    if predicted.ndim == 1:
        return root_mean_squared_error(y_true, predicted)
    if predicted.shape[1] == 2:
        return 1 - roc_auc_score(y_true, predicted[:, 1])
    return log_loss(y_true, predicted)


def measure_run(name, seed, X_train, X_test, y_train, y_test, is_classification):
    """Return the test error, and the CPU seconds to fit and predict."""
    if name in VARIANTS:
        estimator = boundnet.BoundedMLPClassifierCV if is_classification else boundnet.BoundedMLPRegressorCV
        model = estimator(random_state=seed, **VARIANTS[name])
    else:
        model, X_train, X_test = make_baseline(name, X_train, X_test, is_classification)
    start = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        model.fit(X_train, y_train)
        predicted = model.predict_proba(X_test) if is_classification else model.predict(X_test)
    seconds = time.process_time() - start
    return {"error": compute_error(y_test, predicted), "cpu_seconds": seconds}


def run_benchmark(paths, models, seed_count, results_path):
    """Run what `results_path` lacks, and return all the results."""
    records = pd.read_csv(results_path).to_dict("records") if results_path.exists() else []
    warmed_up = set()
    for path in paths:
        split = load_split(path)
        for name in (*BASELINES, *(TEXT_BASELINES if path.stem == TEXT_DATASET else ()), *models):
            for seed in range(seed_count if name in VARIANTS else 1):
                key = {"dataset": path.stem, "model": name, "seed": seed}
                if any(key.items() <= record.items() for record in records):
                    continue
                if name in (*VARIANTS, "LightGBM") and name not in warmed_up:  # Compile and import first.
                    measure_run(name, seed, *(part[:WARM_UP_ROW_COUNT] for part in split[:4]), split[4])
                    warmed_up.add(name)
                records.append(key | {"classification": split[-1]} | measure_run(name, seed, *split))
                pd.DataFrame(records).to_csv(results_path, index=False, float_format="%.6g")
    return pd.DataFrame(records)


def compute_geometric_mean(values):
    return float(np.exp(np.log(values).mean()))


def print_results(results, models):
    errors, seconds, is_classification = (
        results.pivot_table(value, "dataset", "model") for value in ("error", "cpu_seconds", "classification")
    )
    models = [*models, "LightGBM"]
    error_ratios = errors.div(errors["CatBoost"], axis=0).drop(TEXT_DATASET, errors="ignore")
    time_ratios = seconds.div(seconds["CatBoost"], axis=0).loc[error_ratios.index]
    names = error_ratios.index
    subsets = {
        "Error": names,
        "Without pol": names.difference(["pol"]),
        "Classification": names[is_classification["CatBoost"][names] > 0],
        "Tuned on": names.difference(SET_ASIDE),
        "Set aside": names.intersection(SET_ASIDE),
    }
    common.print_header("Model", *subsets, "Worst", "CPU time", "CPU time over LightGBM's")
    for name in models:
        common.print_row(
            name,
            *(f"{compute_geometric_mean(error_ratios[name][subset]):.3f}" for subset in subsets.values()),
            f"{error_ratios[name].max():.3f}",
            compute_geometric_mean(time_ratios[name]),
            compute_geometric_mean(time_ratios[name] / time_ratios["LightGBM"]),
        )
    common.print_header("Dataset", *models, f"CPU seconds, {models[0]}", "CPU seconds, CatBoost")
    for dataset in names:
        ratios = (f"{error_ratios[name][dataset]:.3f}" for name in models)
        label = dataset + " (set aside)" * (dataset in SET_ASIDE)
        common.print_row(label, *ratios, seconds[models[0]][dataset], seconds["CatBoost"][dataset])
    if TEXT_DATASET in errors.index:
        common.print_header(TEXT_DATASET, "Log loss", "CPU seconds")
        for name in (*models[:-1], *TEXT_BASELINES):
            common.print_row(name, errors[name][TEXT_DATASET], seconds[name][TEXT_DATASET])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--models", default="balanced,fast,accurate", help=", ".join(VARIANTS))
    parser.add_argument("--datasets")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--results", type=Path, default=Path(__file__).with_name("realistic.csv"))
    arguments = parser.parse_args()
    paths = sorted((arguments.data / "realistic").glob("*.parquet"))
    paths = [path for path in paths if not arguments.datasets or path.stem in arguments.datasets.split(",")]
    models = [name for name in arguments.models.split(",") if name]
    results = run_benchmark(paths, models, arguments.seeds, arguments.results)
    print_results(results[results["dataset"].isin([path.stem for path in paths])], models)
