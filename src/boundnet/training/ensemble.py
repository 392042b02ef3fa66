"""Fit an ensemble: train several configurations on every fold, select among them, and refit the selected."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from boundnet._common.arrays import FloatArray, IndexArray
from boundnet.losses.regression import PoissonLoss
from boundnet.model.record import Member, Model
from boundnet.splitting.folds import Split
from boundnet.training.bounds import is_auto
from boundnet.training.config import ADAM, NetworkConfig
from boundnet.training.context import FitContext
from boundnet.training.data import TrainingData
from boundnet.training.fold import FoldData
from boundnet.training.path import Path, fit_path, tabulate_paths
from boundnet.training.refit import RefitPolicy, refit_networks
from boundnet.training.scorer import ValidationScorer
from boundnet.training.selection import (
    Candidate,
    cannot_reach_best_loss,
    is_consistent_with_noise,
    prefers_linear_model,
    select_ensemble,
    should_prune,
)
from boundnet.training.trainers import make_trainer

_MAX_LINEAR_ROW_COUNT = 4096  # The linear candidates are screened on a sample.
_MAX_WIDE_ROWS_PER_COLUMN = 15  # With fewer rows, a model that was selected by chance overfits severely.
_MIN_REFIT_VALIDATION_FRACTION = 0.05
_MIN_NOISY_LOSS = 0.02  # Below this, a path can improve far after a plateau.
_GROWTH_LOSS_RATIO = 1.03
_MIN_LATE_IMPROVEMENT_RATIO = 1.01  # Over the second half of the checkpoints.


@dataclass(frozen=True)
class EnsemblePlan:
    """What an ensemble tries."""

    configs: list[NetworkConfig]
    lasso: NetworkConfig | None  # A candidate for the ensemble; its first step is the constant model.
    ridge: NetworkConfig | None  # Replaces the ensemble unless that is better.
    tries_log_link: bool
    epoch_growth_factor: float
    refit: RefitPolicy


@dataclass(frozen=True)
class EnsembleResult:
    model: Model
    path: dict[str, np.ndarray]
    validation_indices: IndexArray
    validation_raw_predictions: FloatArray  # Of shape (outputs, validation rows).
    iteration_count: int
    evaluation_count: int


@dataclass(frozen=True)
class _LinkedFolds:
    """The folds under one link and training loss, and the scorer of their raw predictions."""

    folds: list[FoldData]
    scorer: ValidationScorer

    @property
    def data(self) -> TrainingData:
        return self.folds[0].data

    def sample_rows(self, max_row_count: int) -> _LinkedFolds:
        if self.folds[0].train.size <= max_row_count:
            return self
        return replace(self, folds=[fold.make_variant(self.data, max_row_count) for fold in self.folds])


class EnsembleSearch:
    """The state of one ensemble's fit."""

    def __init__(
        self, data: TrainingData, plan: EnsemblePlan, seed: np.random.SeedSequence, context: FitContext
    ) -> None:
        self._data = data
        self._plan = plan
        self._seed = seed
        self._context = context
        self._work = np.zeros(2, int)
        self._paths: list[Path] = []

    def fit(self, splits: Sequence[Split]) -> EnsembleResult:
        plan = self._plan
        seeds = self._seed.spawn(len(splits))
        with self._context.open_map(len(splits)) as parallel_map:
            folds = list(parallel_map(self._make_fold, splits, seeds))
        original = _LinkedFolds(folds, ValidationScorer(folds, uses_temperature_scaling=True))
        linked, first_path = self._choose_link(original)
        paths = [first_path]
        for config in plan.configs[1:]:
            paths += self._try_path(config, linked)
        paths += self._extend_best_path(paths, linked)
        paths += self._try_path(plan.lasso, linked.sample_rows(_MAX_LINEAR_ROW_COUNT))
        candidates = select_ensemble(paths, linked.scorer, plan.refit.max_network_count)

        losses = linked.scorer.compute_row_losses(_mix_predictions(candidates))
        is_regression = self._data.classes is None
        is_noise = (
            is_regression
            and self._data.row_count < _MAX_WIDE_ROWS_PER_COLUMN * self._data.matrix.shape[1]
            and linked is original
            and is_auto(plan.configs[0].alpha)
            and is_consistent_with_noise(linked.scorer, losses)
        )
        ridge = plan.ridge
        if ridge is not None and is_noise:  # Validation cannot select a penalty, so use the strongest.
            ridge = replace(ridge, schedule=replace(ridge.schedule, step_count=1))
        for path in self._try_path(ridge, original.sample_rows(_MAX_LINEAR_ROW_COUNT)):
            ridge_losses = original.scorer.compute_row_losses(path.best_step.raw_predictions)
            if is_noise or prefers_linear_model(original.scorer, ridge_losses, losses, is_regression):
                linked = original
                candidates = [Candidate(path, [path.best_step], 1.0)]
        for fold in (*folds, *linked.folds):
            fold.release_packed_rows()
        return self._assemble(candidates, linked)

    def _make_fold(self, split: Split, seed: np.random.SeedSequence) -> FoldData:
        train, validation = split
        if any(config.schedule.first_row_count < train.size for config in self._plan.configs):
            train = np.random.default_rng(seed).permutation(train)  # The first rows must be a random sample.
        return FoldData(
            self._data, train, validation, self._plan.configs[0].scaling, screens_interactions=True
        )

    def _choose_link(self, original: _LinkedFolds) -> tuple[_LinkedFolds, Path]:
        """Train the first configuration under each link, and return the one that validates better."""
        config = self._plan.configs[0]
        path = self._fit_path(config, original)
        if not self._plan.tries_log_link or self._context.deadline.has_expired:
            return original, path
        # The Poisson deviance is consistent for the mean of any non-negative target, as the squared error is.
        data = replace(self._data, loss=PoissonLoss())
        for fold in original.folds:
            fold.release_packed_rows()
        folds = [fold.make_variant(data) for fold in original.folds]
        logarithmic = _LinkedFolds(folds, ValidationScorer(original.folds, link=data.loss.link))
        log_path = self._fit_path(
            replace(config, label=f"{config.label}, log link".lstrip(", ")), logarithmic
        )
        return (logarithmic, log_path) if log_path.best_step.loss < path.best_step.loss else (original, path)

    def _get_minibatch_loss(self) -> float:
        """Return the lowest validation loss of a minibatch network so far, or 0 if there is none."""
        return min((path.best_step.loss for path in self._paths if path.config.solver == ADAM), default=0.0)

    def _extend_best_path(self, paths: list[Path], linked: _LinkedFolds) -> list[Path]:
        """Retrain a minibatch network for longer, if it is near the best and was still improving."""
        limit = _GROWTH_LOSS_RATIO * min(path.best_step.loss for path in paths)
        unfinished = [
            path
            for path in paths
            if path.config.solver == ADAM
            and path.best_step.index >= path.config.schedule.step_count - 3
            and path.best_step.loss
            <= min(limit, path.steps[len(path.steps) // 2].loss / _MIN_LATE_IMPROVEMENT_RATIO)
        ]
        if not unfinished or self._plan.epoch_growth_factor == 1:
            return []
        config = min(unfinished, key=lambda path: path.best_step.loss).config
        adam = replace(config.adam, epochs=config.adam.epochs * self._plan.epoch_growth_factor)
        return self._try_path(replace(config, adam=adam, is_extended=True), linked)

    def _try_path(self, config: NetworkConfig | None, linked: _LinkedFolds) -> list[Path]:
        return (
            [] if config is None or self._context.deadline.has_expired else [self._fit_path(config, linked)]
        )

    def _fit_path(self, config: NetworkConfig, linked: _LinkedFolds) -> Path:
        full_batch_paths = [path for path in self._paths if path.config.learns_feature_relevance]
        is_noisy = self._get_minibatch_loss() > _MIN_NOISY_LOSS

        def should_stop(path: Path) -> bool:
            fraction = (len(self._paths) + 1 - 0.8 ** len(path.steps)) / (len(self._plan.configs) + 5)
            self._context.report_progress(
                fraction, f"{config.name}: validation loss {path.steps[-1].loss:.4g}"
            )
            if not config.hidden_sizes or (config.is_full_batch and is_noisy):
                return cannot_reach_best_loss(path, self._paths)
            return config.learns_feature_relevance and should_prune(path, full_batch_paths)

        seeds = self._seed.spawn(len(linked.folds))
        path, trainers = fit_path(
            make_trainer, config, linked.folds, seeds, linked.scorer, self._context, should_stop
        )
        self._paths.append(path)
        self._work += np.sum([trainer.work for trainer in trainers], axis=0)
        return path

    def _assemble(self, candidates: list[Candidate], linked: _LinkedFolds) -> EnsembleResult:
        """Refit the selected candidates, and calibrate their ensemble on the validation rows."""
        policy = self._plan.refit
        if linked.folds[0].validation.size < _MIN_REFIT_VALIDATION_FRACTION * self._data.row_count:
            policy = replace(policy, refit_count=0)
        jobs = policy.list_steps(candidates, is_regression=self._data.classes is None)
        refitted: list[tuple[Candidate, Member]] = []
        if jobs and not self._context.deadline.has_expired:
            self._context.report_progress(0.9, "refitting on all rows")
            rows = np.arange(len(self._data.matrix))
            fold = self._make_fold((rows, rows[:0]), self._seed.spawn(1)[0]).make_variant(linked.data)
            refitted, work = refit_networks(jobs, fold, self._seed, self._context)
            self._work += np.sum(work, axis=0)
        members, weights = policy.collect_members(candidates, refitted, self._data)
        scorer = linked.scorer
        raw = _mix_predictions(candidates)
        factor = scorer.fit_inverse_temperature(raw)
        model = linked.data.make_model(members, factor * weights, scorer.compute_conformity_scores(raw))
        step_weights = {step: weight / len(steps) for _, steps, weight in candidates for step in steps}
        table = tabulate_paths(self._paths, step_weights)
        return EnsembleResult(model, table, scorer.row_indices, factor * raw, *self._work.tolist())


def _mix_predictions(candidates: Sequence[Candidate]) -> FloatArray:
    return np.sum([candidate.weight * candidate.raw_predictions for candidate in candidates], axis=0)
