"""Cross-validate an estimator beside a linear baseline, a dummy baseline and a plain random split."""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import _safe_indexing as take_rows  # Public, despite its name.

from boundnet._common.formatting import format_count, quote_values
from boundnet._common.progress import ProgressCallback
from boundnet.estimators import BoundedMLPClassifier, BoundedMLPRegressor
from boundnet.evaluation.assessment import (
    MAX_SAMPLE_ROW_COUNT,
    Assessment,
    count_covered_rows,
    predict_dummy,
    sample_fold,
)
from boundnet.evaluation.split_plan import SplitPlan, plan_split
from boundnet.evaluation.targets import ClassNames, encode_target, predict_output
from boundnet.model.record import Model
from boundnet.preprocessing.matrix import convert_table, infer_schema
from boundnet.splitting.constraints import SplitConstraints
from boundnet.splitting.folds import Split
from boundnet.training.targets import TargetOutlierWarning

_MIN_ROW_COUNT = 10
_SINGLE_SPLIT_ROW_COUNT = 10_000  # From this size, one split gives a stable score.
_SINGLE_RANDOM_SPLIT_ROW_COUNT = 500  # The same for the random-split score, which is only for comparison.


class TooFewRowsError(ValueError):
    """The dataset is too small for a test set."""


def cross_validate(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    times: Any = None,
    split: str = "auto",
    known_entities: bool = False,
    folds: int | None = None,
    linear: bool = True,
    output: int = 0,
    seed: int = 0,
    progress: ProgressCallback | None = None,
) -> Assessment:
    """Estimate an estimator's score on new data, by fitting clones of it and scoring them on test rows.

    Entity columns, date columns and near-duplicate rows in `X` are detected and constrain the splits, in the
    estimator's own validation too. An estimator's own `cv` is kept.

    Parameters
    ----------
    estimator : a boundnet estimator
        It is not modified.
    X, y : as for `fit`
    groups : array of shape (rows,), optional
        Rows with the same label stay in one fold. By default, a detected entity column.
    times : array of shape (rows,), optional
        Anything that sorts. Training rows precede test rows. By default, a detected date column.
    split : {"auto", "group", "time", "random"}, default="auto"
        "group" and "time" apply only that constraint. "random" keeps only exact duplicates together.
    known_entities : bool, default=False
        New data will come from the entities in `X`, so their rows may be in different folds.
    folds : int, optional
        By default 5, or from 10,000 rows 1, which holds out a fifth.
    linear : bool, default=True
        Also score a linear model with a tuned L2 penalty.
    output : int, default=0
        The index of the regression target to score.
    seed : int, default=0
        Seeds the folds.
    progress : callable, optional
        Called with the fraction completed and a message.

    Returns
    -------
    Assessment

    Raises
    ------
    ValueError
        If there are too few rows for a test set.
    """
    if folds is not None and folds < 1:
        raise ValueError(f"folds must be at least 1, not {folds}.")
    schema, matrix = infer_schema(X, estimator.categorical_features)
    targets = encode_target(y, len(matrix), () if is_classifier(estimator) else None, output)[0]
    plan = plan_split(
        schema, matrix, targets, X, groups=groups, times=times, split=split, known_entities=known_entities
    )
    del matrix
    return CrossValidation(estimator, X, y, (output,), seed).assess_outputs(plan, folds, linear, progress)[0]


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """An estimator and its data. Each fold's model is fitted once and scored on all of `output_indices`."""

    estimator: Any
    X: Any
    y: Any
    output_indices: Sequence[int]
    seed: int
    sample_weight: NDArray[np.float64] | None = None  # For training; every test row counts once.

    def assess_outputs(
        self, plan: SplitPlan, folds: int | None, linear: bool, progress: ProgressCallback | None
    ) -> list[Assessment]:
        """Return an assessment for each output. The parameters are those of `cross_validate`."""
        row_count = len(self.y)
        fold_count = folds or (5 if row_count < _SINGLE_SPLIT_ROW_COUNT else 1)
        splits = self._make_splits(plan.constraints, fold_count)
        if not splits or row_count < _MIN_ROW_COUNT:
            scope = "" if plan.name == "random" else f' under the split "{plan.name}"'
            raise TooFewRowsError(f"There is no score: too few distinct rows for a test set{scope}.")
        random_plan = SplitPlan(plan.random_constraints, plan.random_constraints)
        random_splits = []
        if plan.name != "random":
            random_fold_count = fold_count if row_count < _SINGLE_RANDOM_SPLIT_ROW_COUNT else 1
            random_splits = self._make_splits(plan.random_constraints, random_fold_count)
        total_count = len(splits) + len(random_splits)

        def report_progress(offset: int, index: int, fraction: float, message: str) -> None:
            if progress is not None:
                index += offset
                progress(
                    (index + min(fraction, 1)) / total_count, f"fit {index + 1}/{total_count}, {message}"
                )

        assessments = self._assess_splits(plan, splits, linear, progress and partial(report_progress, 0))
        if not random_splits:
            return assessments
        callback = progress and partial(report_progress, len(splits))
        references = self._assess_splits(random_plan, random_splits, False, callback)
        return [
            replace(assessment, random_split=replace(reference, samples=()))
            for assessment, reference in zip(assessments, references, strict=True)
        ]

    def _encode_target(self, output: int) -> tuple[NDArray[Any], ClassNames]:
        return encode_target(self.y, len(self.y), () if is_classifier(self.estimator) else None, output)

    def _make_splits(self, constraints: SplitConstraints, fold_count: int) -> list[Split]:
        """Return the splits whose training rows have more than one target value."""
        targets, classes = self._encode_target(self.output_indices[0])
        labels = None if classes is None else targets
        splits = constraints.make_splits(labels, fold_count, np.random.default_rng(self.seed))
        return [(train, test) for train, test in splits if np.ptp(targets[train])]

    def _assess_splits(
        self, plan: SplitPlan, splits: list[Split], linear: bool, report_progress: Callable[..., None] | None
    ) -> list[Assessment]:
        estimators = {"model": self.estimator}
        if linear:
            estimators["linear"] = _make_linear_baseline(self.estimator, self.seed)
        models: dict[str, list[Model]] = {name: [] for name in estimators}
        for index, (train, _) in enumerate(splits):
            X_train = take_rows(self.X, train)
            y_train = take_rows(self.y, train)
            sample_weight = None if self.sample_weight is None else self.sample_weight[train]
            for name, estimator in estimators.items():
                verbose = partial(report_progress, index) if name == "model" and report_progress else False
                fitted = clone(estimator).set_params(verbose=verbose)
                with warnings.catch_warnings():
                    if name == "linear":  # The baseline's warnings would be taken for the estimator's.
                        warnings.simplefilter("ignore", ConvergenceWarning)
                        warnings.simplefilter("ignore", TargetOutlierWarning)
                    fitted.fit(X_train, y_train, sample_weight, **plan.constraints.get_fit_parameters(train))
                models[name].append(fitted.model_)
        return [self._assess_output(plan, splits, models, output) for output in self.output_indices]

    def _assess_output(
        self, plan: SplitPlan, splits: list[Split], models: dict[str, list[Model]], output: int
    ) -> Assessment:
        """Score the `models`, which hold one for each split under each name, on one target."""
        targets, classes = self._encode_target(output)
        predictions: dict[str, list[NDArray[Any]]] = {name: [] for name in (*models, "trivial")}
        samples = []
        sample_size = math.ceil(MAX_SAMPLE_ROW_COUNT / len(splits))
        covered_count = 0.0
        for index, (train, test) in enumerate(splits):
            X_test = take_rows(self.X, test)
            predictions["trivial"].append(predict_dummy(targets[train], classes, len(test)))
            for name, fold_models in models.items():
                model = fold_models[index]
                matrix = convert_table(X_test, model.schema)[0]
                predictions[name].append(predict_output(model, matrix, classes, output))
                if name == "model":
                    covered_count += count_covered_rows(model, predictions[name][-1], targets[test], output)
                    samples.append(sample_fold(model, matrix, targets[test], sample_size))
        row_indices = np.concatenate([test for _, test in splits])
        notes = []
        if classes is not None and (absent := np.setdiff1d(targets, targets[row_indices])).size:
            notes.append(
                f"No row of {quote_values(classes[code] for code in absent)} could be tested, so the score "
                f"excludes {format_count(int(np.isin(targets, absent).sum()), 'row')}."
            )
        return Assessment(
            row_indices=row_indices,
            y_true=targets[row_indices],
            predictions={name: np.concatenate(parts) for name, parts in predictions.items()},
            classes=classes,
            fold_indices=np.repeat(np.arange(len(splits)), [len(test) for _, test in splits]),
            method=plan.describe_method(len(splits)),
            notes=tuple(notes),
            interval_coverage=None if np.isnan(covered_count) else covered_count / len(row_indices),
            samples=tuple(samples),
            output=output,
            split=plan.to_dict(),
        )


def _make_linear_baseline(estimator: Any, seed: int) -> Any:
    estimator_class = BoundedMLPClassifier if is_classifier(estimator) else BoundedMLPRegressor
    shared = {name: getattr(estimator, name) for name in ("categorical_features", "n_jobs", "time_limit")}
    return estimator_class((), bounds=None, alpha="auto", scaling="standard", random_state=seed, **shared)
