"""The estimators that need no tuning: an ensemble of networks, selected by cross-validation."""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from boundnet._common.arrays import IndexArray
from boundnet._common.validation import check_choice, check_number, check_sample_weight
from boundnet.estimators.base import BoundedEstimator, add_split_constraints, split_seed
from boundnet.estimators.single import CLASS_WEIGHT
from boundnet.estimators.targets import BoundedClassifierMixin, BoundedRegressorMixin
from boundnet.losses.links import apply_inverse_link
from boundnet.model.predict import compute_probabilities
from boundnet.network.checks import check_hidden_sizes
from boundnet.preprocessing.matrix import infer_schema
from boundnet.splitting.folds import Split
from boundnet.training import defaults
from boundnet.training.bounds import has_bounds_by_input, is_auto
from boundnet.training.config import ADAM, NetworkConfig
from boundnet.training.data import TrainingData
from boundnet.training.defaults import PRESETS, choose_folds, choose_time_blocks
from boundnet.training.ensemble import EnsemblePlan, EnsembleResult, EnsembleSearch
from boundnet.training.refit import RefitPolicy
from boundnet.training.targets import exclude_target_outliers, is_positively_skewed
from boundnet.training.validation import (
    expand_aggregated_rows,
    make_chronological_splits,
    make_validation_splits,
)

_PARAMETERS = """
    Minibatch networks, full-batch networks and linear models are trained on every fold. Those that lower the
    validation loss form an ensemble, and are refitted on all rows. Each fold learns its own encodings.

    Parameters
    ----------
    hidden_layer_sizes : sequence of int or "auto", default="auto"
        One shape for all the networks, in place of the default ones and of the linear models.
    cv : int, splitter, iterable of splits or None, default=None
        None is five stratified folds on small data, and fewer splits on larger, down to one. The `groups`
        given to `fit`, or else duplicate rows, stay in one fold. If a splitter leaves rows out of
        all training, as `TimeSeriesSplit` does, the chosen networks are trained again on all the rows.
    max_networks : int, default=30
        The maximum number of networks in the model, each of which costs prediction time and export size.
    preset : {"fast", "balanced", "accurate"}, default="balanced"
        The budget: how many networks are tried, on how many folds, and for how long.
    solver : str, default="auto"
        "auto" uses minibatch networks and, on small data, full-batch L-BFGS ones too. "adam" uses only the
        former, and any other solver of one network trains every network on the full batch.
    bounds, alpha : default="auto"
        The path widens the bounds and reduces the L2 penalty. Either may be fixed instead.
    loss, solver_options, bias_bounds, monotonic_cst, categorical_features, scaling, dtype
        As for the estimators of one network.
    time_limit : float, optional
        Seconds of training, without compilation. The model is made of what was reached by then.
    n_jobs : int, optional
        Threads. The result does not depend on it.
    random_state : int, RandomState or Generator, optional
    verbose : bool or callable, default=False
        Show a progress bar, or call this with the fraction completed and a message.{class_weight}

    Attributes
    ----------
    path_ : dict of arrays
        For each step of each network's path: network, step, bound, alpha, loss, and share (ensemble weight).
    oof_prediction_ : array
        Each row's probabilities or value from the networks that held it out; NaN if none did.
    oof_score_ : float
        Their accuracy or R2. The model was chosen on these rows, so this is no estimate for new data:
        for that, use `cross_val_score` or a test set.
    n_iter_, n_evals_ : int
        Summed over all the networks that were trained.
    model_ : Model
"""


@dataclass(repr=False, eq=False, kw_only=True)
class BaseEnsembleEstimator(BoundedEstimator):
    hidden_layer_sizes: Sequence[int] | int | str = "auto"
    alpha: float | str = "auto"
    cv: Any = None
    max_networks: int = 30
    preset: str = "balanced"
    solver: str = "auto"

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, *, times: Any = None
    ) -> Self:
        """Train the networks and select their ensemble.

        Parameters
        ----------
        X : array or frame of shape (rows, columns)
            It may hold text, categories and missing values.
        y : array of shape (rows,), or (rows, targets) for a regressor
        sample_weight : array of shape (rows,), optional
        groups : array of shape (rows,), optional
            Rows with the same label stay in one fold.
        times : array of shape (rows,), optional
            Anything that sorts. Validation is then on the latest rows, and a refit uses all the rows.
            A splitter in `cv` takes precedence.
        """
        check_number("max_networks", self.max_networks, "a positive integer", 1, is_integer=True)
        check_choice("preset", self.preset, PRESETS)
        hidden_sizes = self._check_hidden_sizes()
        base_config = self._make_config((), "tanh", self.alpha)
        original = add_split_constraints(
            self._make_training_data(*infer_schema(X, self.categorical_features), y, sample_weight),
            groups,
            times,
        )
        has_splitter = not isinstance(self.cv, numbers.Real | None)
        counts = None if has_splitter else check_sample_weight(sample_weight, len(original.matrix))
        data = exclude_target_outliers(original) if is_auto(self.loss) else original
        data, source_indices = expand_aggregated_rows(data, counts)
        rng, seed = split_seed(self._draw_seed())
        splits, refit = self._apply_splitter(data, groups) if has_splitter else self._make_splits(data, rng)
        plan = self._make_plan(data, base_config, hidden_sizes, len(splits), refit)
        with self._open_context([*plan.configs, plan.ridge or plan.configs[0]]) as context:
            result = EnsembleSearch(data, plan, seed, context).fit(splits)
        self.model_ = result.model
        self.path_ = result.path
        self.n_iter_ = result.iteration_count
        self.n_evals_ = result.evaluation_count
        self.oof_prediction_, self.oof_score_ = _score_out_of_fold(original, result, source_indices)
        return self

    def _make_plan(
        self,
        data: TrainingData,
        base: NetworkConfig,
        hidden_sizes: tuple[int, ...] | None,
        split_count: int,
        refit: bool,
    ) -> EnsemblePlan:
        preset = PRESETS[self.preset]
        base = replace(base, solver="lbfgs") if base.solver == ADAM else base
        is_minibatch = self.solver == ADAM or is_auto(self.solver)
        configs = defaults.make_minibatch_configs(data, base, preset) if is_minibatch else []
        if not is_minibatch or (is_auto(self.solver) and data.matrix.size < preset.max_full_batch_size):
            # The first full-batch network adds little beside the minibatch ones.
            configs += defaults.make_full_batch_configs(data, base, split_count)[is_minibatch:]
        if hidden_sizes is not None:
            configs = [replace(config, hidden_sizes=hidden_sizes) for config in configs]
        if has_bounds_by_input(self.bounds):  # Bins would add inputs that the arrays have no rows for.
            configs = [replace(config, bin_count=0) for config in configs]
        return EnsemblePlan(
            configs,
            lasso=defaults.make_lasso_config(base) if hidden_sizes is None and is_auto(self.alpha) else None,
            ridge=defaults.make_ridge_config(data, base) if hidden_sizes is None else None,
            tries_log_link=is_auto(self.loss)
            and self.solver != "lm"
            and self.scaling is not None
            and is_positively_skewed(data),
            epoch_growth_factor=preset.epoch_growth_factor,
            refit=RefitPolicy(preset.get_budget(data).refit_count, self.max_networks, refit),
        )

    def _check_hidden_sizes(self) -> tuple[int, ...] | None:
        if not is_auto(self.hidden_layer_sizes):
            return check_hidden_sizes(self.hidden_layer_sizes)
        for bounds in (self.bounds, self.bias_bounds):
            if any(
                isinstance(part, list | np.ndarray)
                for part in (bounds if isinstance(bounds, tuple) else [bounds])
            ):
                raise ValueError("Bounds for each layer need hidden_layer_sizes, which fixes the depth.")
        return None

    def _make_splits(self, data: TrainingData, rng: np.random.Generator) -> tuple[list[Split], bool]:
        """Return the splits, and whether the selected networks must be refitted on all the rows."""
        fraction, split_count = choose_folds(data, PRESETS[self.preset])
        time_blocks = choose_time_blocks(data)
        if self.cv is not None:
            check_number("cv", self.cv, "a splitter, None, or an integer of at least 2", 2, is_integer=True)
            split_count = int(self.cv)
            fraction = 1 / split_count
            time_blocks = (fraction / 2, split_count)
        if splits := make_chronological_splits(data, *time_blocks, rng):
            return splits, True
        if splits := make_validation_splits(data, fraction, split_count, rng):
            return splits, False
        raise ValueError(
            f"None of the {data.row_count} sample(s) can be held out: every class, or the whole dataset, "
            "lies in one row or group. Use an estimator of one network."
        )

    def _apply_splitter(self, data: TrainingData, groups: Any) -> tuple[list[Split], bool]:
        """Return the splits of `cv`, and whether some rows are in no training set."""
        from sklearn.model_selection import check_cv

        rows = np.arange(len(data.matrix))
        labels = data.targets[:, 0] if data.classes is None else data.targets
        splits = [
            (rows[train], rows[test]) for train, test in check_cv(self.cv).split(data.matrix, labels, groups)
        ]
        if not splits or any(not test.size or np.intersect1d(train, test).size for train, test in splits):
            raise ValueError(
                "cv must give at least one split, each with test rows that it does not also train on."
            )
        return splits, np.unique(np.concatenate([train for train, _ in splits])).size < rows.size


def _score_out_of_fold(
    data: TrainingData, result: EnsembleResult, source_indices: IndexArray
) -> tuple[np.ndarray, float]:
    """Return each row's mean prediction from the folds that held it out, and their accuracy or R2."""
    from sklearn.metrics import r2_score

    rows = source_indices[result.validation_indices]
    raw = result.validation_raw_predictions
    link = result.model.link
    values = apply_inverse_link(link, raw).T if data.classes is None else compute_probabilities(link, raw)
    fold_counts = np.bincount(rows, minlength=len(data.matrix))
    scored = np.flatnonzero(fold_counts)
    predicted = np.full((fold_counts.size, values.shape[1]), np.nan)
    for index, column in enumerate(values.T):
        predicted[scored, index] = np.bincount(rows, column)[scored] / fold_counts[scored]
    y_true = data.targets[scored]
    weights = data.get_sample_weight(scored)
    if data.classes is not None:
        return predicted, float(np.average(predicted[scored].argmax(axis=1) == y_true, weights=weights))
    exponents = -np.frexp(np.abs(y_true).max(axis=0))[1]  # Exact scaling keeps the squares in range.
    scaled = (np.ldexp(y_true, exponents), np.ldexp(predicted[scored], exponents))
    score = r2_score(*scaled, sample_weight=weights) if scored.size > 1 else np.nan
    return predicted[:, 0] if data.is_target_1d else predicted, float(score)


@dataclass(repr=False, eq=False)
class BoundedMLPClassifierCV(BaseEnsembleEstimator, BoundedClassifierMixin):
    __doc__ = f"""A classifier that needs no tuning: a calibrated ensemble of bounded networks.
    {_PARAMETERS.replace("{class_weight}", CLASS_WEIGHT)}"""


@dataclass(repr=False, eq=False)
class BoundedMLPRegressorCV(BaseEnsembleEstimator, BoundedRegressorMixin):
    __doc__ = f"""A regressor that needs no tuning: an ensemble of bounded networks.
    {_PARAMETERS.replace("{class_weight}", "")}"""
