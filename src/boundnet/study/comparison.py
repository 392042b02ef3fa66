"""`compare`: paired, repeated cross-validation of any estimators on one dataset."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.pipeline import Pipeline

from boundnet._common.progress import ProgressCallback
from boundnet._common.validation import check_choice, check_number
from boundnet.evaluation.split_plan import SplitPlan, plan_split
from boundnet.files.atomic import StrPath
from boundnet.files.tables import infer_task
from boundnet.study.dataset import encode_dataset
from boundnet.study.experiment import Experiment
from boundnet.study.methods import make_named_estimator
from boundnet.study.runner import run_study


def compare(
    methods: Mapping[str, Any] | Iterable[Any],
    X: Any,
    y: Any,
    *,
    folds: int = 5,
    repeats: int = 5,
    groups: Any = None,
    times: Any = None,
    split: str | SplitPlan = "auto",
    known_entities: bool = False,
    task: str | None = None,
    name: str = "data",
    random_state: int = 0,
    store: StrPath | None = None,
    n_jobs: int | None = None,
    scheduler: str | None = None,
    verbose: bool | ProgressCallback = False,
) -> pd.DataFrame:
    """Run repeated cross-validation of several methods, with the same folds and seeds for each.

    Parameters
    ----------
    methods : dict of name to method, or list of methods
        A method is any scikit-learn classifier or regressor, or a name: "boundnet", a solver with optional
        bounds such as "aann:2", "mlp", "forest", "boosting", "linear" or "trivial". Every `random_state` is
        replaced by the fold's seed, so boundnet's networks of one shape have the same initial weights.
    X : array or DataFrame of shape (rows, columns)
    y : array of shape (rows,), or (rows, targets) for regressors
    folds : int, default=5
        The folds are stratified, and a class may have fewer rows than there are folds. A class that cannot
        be in both a training and a test set, such as a class of one row, is only trained on.
    repeats : int, default=5
    groups, times, split, known_entities
        As for `boundnet.report.cross_validate`: by default, entity columns, date columns and near-duplicate
        rows in `X` are detected. No duplicate of a test row is trained on.
    task : {"classification", "regression"}, optional
        By default, inferred from the estimators or, if all the methods are names, from `y`.
    name : str, default="data"
        The value of the column `table`, so that the results of several datasets can be concatenated.
    random_state : int, default=0
    store : path, optional
        A directory that stores each trial as it finishes. The same call resumes from it; a call with other
        data or parameters raises ValueError.
    n_jobs : int, optional
        The number of processes, as for joblib. Each fit uses one thread; only the times depend on this.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers replace the local processes.
    verbose : bool or callable, default=False
        Show a progress bar, or call this with the fraction completed and a message. Progress is always
        logged at level INFO on the logger "boundnet".

    Returns
    -------
    pandas.DataFrame
        One row for each fit: `table`, `method`, `repeat` and `fold`; its `accuracy` and macro `f1`, or `rmse`
        and `mae`; the same over all the repeat's folds, as `pooled_accuracy` and so on; `epochs`,
        `evaluations`, `seconds` and `cpu_seconds`; and the termination reason, as `stop`. For a fit that
        raised an exception or terminated its worker, `stop` is "failed" and `error` gives the cause.
        `attrs["split"]` describes the split.

    See Also
    --------
    summarize, paired_differences, performance_profile
    """
    check_number("folds", folds, "an integer >= 2", 2, is_integer=True)
    check_number("repeats", repeats, "an integer from 1 to 100,000", 1, 100_001, is_integer=True)
    check_number("random_state", random_state, "an integer >= 0", 0, is_integer=True)
    methods = _check_methods(methods)
    is_classification = _resolve_task(methods, y, task) == "classification"
    estimators = {
        label: make_named_estimator(method, is_classification) if isinstance(method, str) else clone(method)
        for label, method in methods.items()
    }
    dataset = encode_dataset(str(name), X, y, is_classification=is_classification)
    if not isinstance(split, SplitPlan):  # The command passes a plan, made with columns that are not in X.
        options = {"groups": groups, "times": times, "split": split, "known_entities": known_entities}
        split = plan_split(dataset.schema, dataset.matrix, dataset.targets, X, **options)
    repeat_counts = dict.fromkeys(estimators, repeats)
    experiment = Experiment(dataset, split.constraints, estimators, repeat_counts, folds, random_state)
    results = run_study([experiment], store, n_jobs, scheduler, verbose)
    results.attrs["split"] = split.to_dict()
    return results


def _check_methods(methods: Any) -> dict[str, Any]:
    """Validate the parameter `methods`, and return it as a dict by method name."""
    if isinstance(methods, Mapping):
        pairs = [(str(label), method) for label, method in methods.items()]
    elif isinstance(methods, list | tuple):
        pairs = [(_get_default_label(method), method) for method in methods]
    else:
        raise ValueError("methods must be a dict or a list, as in compare(['aann', 'mlp'], X, y).")
    if not pairs:
        raise ValueError("There are no methods to compare.")
    labels = [label for label, _ in pairs]
    for label, method in pairs:
        if labels.count(label) > 1:
            raise ValueError(f"Two methods are named {label!r}. Give each its own name.")
        has_estimator_api = hasattr(method, "get_params") and hasattr(method, "predict")
        if isinstance(method, type) or not (has_estimator_api or isinstance(method, str)):
            raise ValueError(f"Method {label!r} must be a name, or an estimator instance with predict.")
    return dict(pairs)


def _get_default_label(method: Any) -> str:
    if isinstance(method, Pipeline):
        return _get_default_label(method[-1])
    return method if isinstance(method, str) else getattr(method, "__name__", type(method).__name__)


def _resolve_task(methods: Mapping[str, Any], y: Any, task: str | None) -> str:
    """Return "classification" or "regression", from `task` and the estimators' tags, or else from `y`."""
    check_choice("task", task, (None, "classification", "regression"))
    sources = {} if task is None else {task: "task"}
    for label, method in methods.items():
        if hasattr(method, "__sklearn_tags__") and (is_classifier(method) or is_regressor(method)):
            sources.setdefault("classification" if is_classifier(method) else "regression", repr(label))
    if len(sources) > 1:
        raise ValueError(
            f"{sources['classification']} is for classification, but {sources['regression']} is for "
            "regression. Compare methods for one task."
        )
    if sources:
        return next(iter(sources))
    targets = np.asarray(y)
    if targets.size != len(np.atleast_1d(targets)):
        return "regression"  # There are several targets.
    column = y if isinstance(y, pd.Series) else pd.Series(targets.ravel(), name="y").infer_objects()
    return infer_task(column)[0]
