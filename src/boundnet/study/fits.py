"""Run one trial: fit an estimator on each fold, and record its scores and training costs."""

import functools
import sys
import threading
import time
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, indexable
from threadpoolctl import ThreadpoolController

from boundnet._common.arrays import IndexArray
from boundnet.estimators import BoundedMLPRegressor
from boundnet.estimators.base import BoundedEstimator
from boundnet.evaluation.metrics import compute_accuracy, compute_macro_f1, compute_regression_errors
from boundnet.optimize import Status
from boundnet.optimize.methods.aann.state import PROJECTION
from boundnet.study.experiment import Trial
from boundnet.study.interrupts import propagate_interrupts
from boundnet.study.results import FAILED, KEY_COLUMNS, TrialRecord

type Measurements = dict[str, Any]  # Of one fit, by column of the results table.


def run_trial(trial: Trial) -> TrialRecord:
    """Return the measurements of each fold and, unless a fit failed, the scores of the pooled predictions."""
    fits = []
    predictions = []
    # One thread, so that neither results nor times depend on the number of workers.
    with _find_thread_pools(len(sys.modules)).limit(limits=1):
        for fold in range(len(trial.splits)):
            try:
                with propagate_interrupts():
                    y_pred, measurements = _fit_fold(trial, fold)
                predictions.append(y_pred)
            except Exception as error:
                measurements = _describe_failure(f"{type(error).__name__}: {error}")
            fits.append(measurements)
    if len(predictions) < len(fits):
        return _make_record(trial, fits, {})
    test_indices = np.concatenate([test for _, test in trial.splits])
    return _make_record(trial, fits, _score_predictions(trial, test_indices, np.concatenate(predictions)))


def make_failed_record(trial: Trial) -> TrialRecord:
    """Return the record of a trial that terminates its worker process."""
    failure = _describe_failure("The worker process died: it crashed, or ran out of memory.")
    return _make_record(trial, [failure] * len(trial.splits), {})


@functools.lru_cache(maxsize=1)
def _find_thread_pools(module_count: int) -> ThreadpoolController:
    """Scan the loaded libraries, which is slow. `module_count` is the cache key: an import may load one."""
    return ThreadpoolController()


def _describe_failure(message: str) -> Measurements:
    return {"stop": FAILED, "error": " ".join(message.split())[:500]}


def _make_record(trial: Trial, fits: list[Measurements], pooled_scores: dict[str, float]) -> TrialRecord:
    row_counts = [{"train_rows": train.size, "test_rows": test.size} for train, test in trial.splits]
    fits = [counts | fit for counts, fit in zip(row_counts, fits, strict=True)]
    return dict(zip(KEY_COLUMNS, trial.key, strict=True)) | {"pooled": pooled_scores, "fits": fits}


def _fit_fold(trial: Trial, fold: int) -> tuple[NDArray[Any], Measurements]:
    """Return the predictions for the test rows of the split with index `fold`, and the fit's measurements."""
    train, test = trial.splits[fold]
    estimator = _prepare_estimator(trial.estimator, trial.seeds[fold])
    (X,) = indexable(trial.X)
    X_train = _safe_indexing(X, train)
    y_train = trial.y[train]
    is_boundnet = isinstance(estimator, BoundedEstimator)
    fit_parameters = trial.constraints.get_fit_parameters(train) if is_boundnet else {}

    # Outside the main thread, as on a Dask worker, the process may be running other fits too.
    is_main_thread = threading.current_thread() is threading.main_thread()
    cpu_clock = time.process_time if is_main_thread else time.thread_time
    clocks = {"seconds": time.perf_counter, "cpu_seconds": cpu_clock}
    start_times = {name: clock() for name, clock in clocks.items()}
    estimator.fit(X_train, y_train, **fit_parameters)
    times = {name: round(clock() - start_times[name], 6) for name, clock in clocks.items()}

    y_pred = np.reshape(estimator.predict(_safe_indexing(X, test)), trial.y[test].shape)
    scores = _score_predictions(trial, test, y_pred)
    return y_pred, scores | times | _measure_training(_unwrap_estimator(estimator))


def _prepare_estimator(template: Any, seed: int) -> Any:
    """Return a clone of `template` with `seed` as every nested `random_state`, and load its compiled code."""
    estimator = clone(template)
    parameters = estimator.get_params()
    estimator.set_params(**{name: seed for name in parameters if name.rpartition("__")[2] == "random_state"})
    for component in (estimator, *parameters.values()):
        if isinstance(component, BoundedEstimator):
            for solver in ("adam", "lbfgs") if component.solver == "auto" else (component.solver,):
                _load_compiled_code(solver, np.dtype(component.dtype).name)
        elif hasattr(component, "get_n_splits") and hasattr(component, "random_state"):
            component.random_state = seed  # A splitter, which `clone` has copied.
    return estimator


@functools.cache
def _load_compiled_code(solver: str, dtype: str) -> None:
    """Fit a minimal network, so that no measured time includes compilation."""
    network = BoundedMLPRegressor((1,), solver=solver, dtype=dtype, bounds=None, max_iter=1, random_state=0)
    network.fit(np.eye(4), np.arange(4.0))


def _score_predictions(trial: Trial, row_indices: IndexArray, y_pred: NDArray[Any]) -> dict[str, float]:
    """Return RMSE and MAE, or accuracy and macro F1, of the values or labels predicted for `row_indices`."""
    if trial.classes is None:
        if not np.isfinite(np.linalg.norm(y_pred.astype(np.float64))):
            raise ValueError("The predictions are not finite.")
        return compute_regression_errors(trial.y[row_indices], y_pred)
    true_indices, predicted_indices = map(pd.Index(trial.classes).get_indexer, (trial.y[row_indices], y_pred))
    if predicted_indices.min() < 0:
        raise ValueError(f"The prediction '{y_pred[predicted_indices.argmin()]}' is not one of the classes.")
    accuracy = compute_accuracy(true_indices, predicted_indices)
    return {"accuracy": accuracy, "f1": compute_macro_f1(true_indices, predicted_indices)}


def _unwrap_estimator(estimator: Any) -> Any:
    """Return the final estimator inside a pipeline, a parameter search or a `TransformedTargetRegressor`."""
    if isinstance(estimator, Pipeline):
        return _unwrap_estimator(estimator[-1])
    inner = getattr(estimator, "best_estimator_", getattr(estimator, "regressor_", None))
    return estimator if inner is None else _unwrap_estimator(inner)


def _measure_training(estimator: Any) -> Measurements:
    """Return the termination reason and the training costs that a fitted estimator reports."""
    measurements: Measurements = {"stop": "finished"}
    if (iteration_counts := getattr(estimator, "n_iter_", None)) is not None:
        measurements["epochs"] = int(np.max(iteration_counts))
        if 0 < (getattr(estimator, "max_iter", None) or 0) <= measurements["epochs"]:
            measurements["stop"] = "max_iterations"
    if hasattr(estimator, "n_evals_"):
        measurements["evaluations"] = int(estimator.n_evals_)
    if isinstance(status := getattr(estimator, "status_", None), Status):
        measurements["stop"] = status.name.lower()
    if isinstance(estimator, BoundedEstimator) and hasattr(estimator, "history_"):
        measurements |= _measure_network(estimator)
    return measurements


def _measure_network(network: Any) -> Measurements:
    """Return the measurements that only a single boundnet network has."""
    max_weight = max(np.abs(layer).max() for layer in (*network.coefs_, *network.intercepts_))
    measurements = {"loss": float(network.loss_), "largest_weight": float(max_weight)}
    if network.error_goal is not None:
        measurements["reached_goal"] = network.status_ == Status.TARGET_REACHED
    if network.solver.lower() == "aann":
        measurements["projection_epochs"] = int(np.sum(network.history_["phase"] == PROJECTION))
        measurements["horizon_changes"] = int(np.count_nonzero(np.diff(network.history_["horizon"])))
    return measurements
