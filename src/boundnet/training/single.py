"""Fit one network: in fixed bounds, with early stopping, or along the regularization path."""

import functools
from dataclasses import dataclass, replace

import numpy as np

from boundnet._common.arrays import FloatArray, IndexArray
from boundnet.model.record import Member, Model
from boundnet.optimize import Solver, Status
from boundnet.optimize.records import HISTORY_DTYPE
from boundnet.splitting.folds import Split
from boundnet.training.bound_path import BoundPathTrainer
from boundnet.training.bounds import Bounds, is_auto
from boundnet.training.config import NetworkConfig
from boundnet.training.context import FitContext
from boundnet.training.data import TrainingData
from boundnet.training.defaults import make_single_configs
from boundnet.training.fold import FoldData
from boundnet.training.full_batch import NetworkTrainer, TrainingProblem
from boundnet.training.minibatch import MinibatchTrainer
from boundnet.training.path import Path, fit_path, refit_path, tabulate_paths
from boundnet.training.scorer import ValidationScorer
from boundnet.training.trainer import Architecture


@dataclass(frozen=True)
class FitResult:
    """A fitted network with its training history. Training losses are in the targets' units."""

    model: Model
    status: Status
    loss: float
    history: np.ndarray
    iteration_count: int
    evaluation_count: int
    alpha: float
    validation_curve: list[float] | None = None
    path: dict[str, np.ndarray] | None = None


def _make_result(
    trainer: NetworkTrainer,
    member: Member,
    status: Status,
    alpha: float,
    conformity_scores: FloatArray | None = None,
) -> FitResult:
    fold = trainer.architecture.fold
    history = trainer.solver.history.copy()
    history["value"] *= fold.loss_units.mean()
    model = fold.data.make_model([member], np.ones(1), conformity_scores)
    return FitResult(
        model,
        status,
        trainer.compute_loss(member.weights),
        history,
        len(history),
        trainer.solver.evaluations,
        alpha,
    )


class _EarlyStopping:
    """A solver callback that keeps the weights with the lowest validation loss."""

    def __init__(self, trainer: NetworkTrainer, n_iter_no_change: int) -> None:
        self._trainer = trainer
        self._n_iter_no_change = n_iter_no_change
        self._best_index = 0
        self.scorer = ValidationScorer([trainer.architecture.fold])
        self.curve: list[float] = []
        self.best_weights: FloatArray | None = None

    def __call__(self, solver: Solver) -> bool:
        weights = solver.iterate
        self.curve.append(self.scorer.compute_loss(self._trainer.predict_validation(weights)))
        if self.best_weights is None or self.curve[-1] < self.curve[self._best_index]:
            self.best_weights = weights
            self._best_index = len(self.curve) - 1
        return len(self.curve) - self._best_index > self._n_iter_no_change


@dataclass(frozen=True)
class SingleNetworkSearch:
    """The ways to fit one network."""

    data: TrainingData
    config: NetworkConfig
    max_iter: int
    seed: np.random.SeedSequence
    context: FitContext

    def _make_fold(self, split: Split, previous: Member | None = None) -> FoldData:
        return FoldData(self.data, *split, self.config.scaling, previous, self.config.error_goal is not None)

    def fit_fixed_bounds(
        self, split: Split, n_iter_no_change: int, alpha: float, previous: Member | None = None
    ) -> FitResult:
        """Train until the solver stops or, if `split` has validation rows, until early stopping."""
        fold = self._make_fold(split, previous)
        architecture = Architecture.resolve(fold, self.config, previous.encoder if previous else None)
        bounds = architecture.fixed_bounds
        if previous is not None and is_auto(self.config.bounds):
            bounds = bounds.intersect(Bounds(previous.lower, previous.upper))
        rng = np.random.default_rng(self.seed)
        problem = TrainingProblem(bounds, alpha)
        trainer = NetworkTrainer(
            architecture, problem, self.context, rng, previous.weights if previous else None
        )
        stopping = _EarlyStopping(trainer, n_iter_no_change) if fold.validation.size else None

        def report_progress(solver: Solver) -> None:
            loss = solver.value * fold.loss_units.mean()
            self.context.report_progress(solver.iterations / self.max_iter, f"loss {loss:.4g}")

        status = trainer.train(self.max_iter, stopping, report_progress)
        status = Status.MAX_ITERATIONS if status == Status.RUNNING else status
        if stopping is None or stopping.best_weights is None:
            return _make_result(trainer, trainer.export_member(), status, alpha)
        scores = stopping.scorer.compute_conformity_scores(trainer.predict_validation(stopping.best_weights))
        result = _make_result(
            trainer, architecture.make_member(stopping.best_weights, bounds), status, alpha, scores
        )
        return replace(result, validation_curve=stopping.curve)

    def refit_early_stopped(self, result: FitResult, rows: IndexArray, previous: Member | None) -> FitResult:
        """Train on all `rows` for the number of iterations that early stopping selected in `result`."""
        if not result.validation_curve or self.context.deadline.has_expired:
            return result
        shortened = replace(self, max_iter=int(np.argmin(result.validation_curve)) + 1)
        final = shortened.fit_fixed_bounds((rows, rows[:0]), 0, result.alpha, previous)
        if self.context.deadline.has_expired:
            return replace(result, status=Status.MAX_TIME)
        model = replace(final.model, conformity_scores=result.model.conformity_scores)
        return replace(final, model=model, status=result.status, validation_curve=result.validation_curve)

    def fit_minibatch(
        self,
        splits: list[Split],
        final_rows: IndexArray | None,
        previous: Member | None,
        tries_linear: bool = False,
    ) -> FitResult:
        """Train with Adam to the checkpoint that `splits` select, or the last; on `final_rows` if given."""
        config = self.config
        deadline = self.context.deadline
        index = config.schedule.step_count - 1
        scores = None
        table = None
        member = None
        if splits:
            folds = [self._make_fold(split, previous) for split in splits]
            scorer = ValidationScorer(folds)
            factory = functools.partial(MinibatchTrainer, previous=previous)
            seeds = [self.seed] * len(folds)
            trainers: dict[Path, MinibatchTrainer] = {}
            for config in make_single_configs(self.data, self.config, tries_linear):
                if not (trainers and deadline.has_expired):
                    path, fold_trainers = fit_path(
                        factory, config, folds, seeds, scorer, self.context, self._report_step, previous
                    )
                    trainers[path] = fold_trainers[0]
            path = min(trainers, key=lambda path: path.best_step.loss)
            config = path.config
            trainer = trainers[path]
            index = path.best_step.index
            member = path.best_step.members[0]
            scores = scorer.compute_conformity_scores(path.best_step.raw_predictions)
            table = tabulate_paths(list(trainers), {path.best_step: 1.0})
        if final_rows is not None and (member is None or not deadline.has_expired):
            fold = self._make_fold((final_rows, final_rows[:0]), previous)
            architecture = Architecture.resolve(fold, config, previous.encoder if previous else None)
            trainer = MinibatchTrainer(architecture, self.context, self.seed, previous)
            refit_path(trainer, index)
            member = member if member and deadline.has_expired else trainer.export_member()
        assert member is not None
        value, gradient = trainer.objective(member.weights)
        # Adam computes no full-batch loss during training, so only the final one is recorded.
        history = np.zeros(1, HISTORY_DTYPE)
        history["value"] = value * trainer.architecture.fold.loss_units.mean()
        history["residual"] = np.abs(
            np.clip(member.weights - gradient, member.lower, member.upper) - member.weights
        ).max()
        epoch_count = trainer.work[0]
        history["evaluations"] = epoch_count
        status = Status.MAX_ITERATIONS if epoch_count >= self.max_iter else Status.STOPPED
        status = Status.MAX_TIME if deadline.has_expired else status
        model = self.data.make_model([member], np.ones(1), scores)
        alpha = trainer.get_regularization(index)[1]
        return FitResult(
            model, status, float(history["value"][0]), history, epoch_count, epoch_count, alpha, path=table
        )

    def _report_step(self, path: Path) -> None:
        message = f"bound {path.steps[-1].bound:.3g}, validation loss {path.steps[-1].loss:.4g}"
        self.context.report_progress(1 - 0.8 ** len(path.steps), message)

    def fit_auto_bounds(self, splits: list[Split], final_rows: IndexArray, tries_linear: bool) -> FitResult:
        """Select a step of the path on the validation rows of `splits`, then refit to it on `final_rows`."""
        if not splits:
            return self._refit(self.config, 0, final_rows)
        deadline = self.context.deadline
        folds = [self._make_fold(split) for split in splits]
        results: dict[Path, FitResult] = {}
        for config in make_single_configs(self.data, self.config, tries_linear):
            if not (results and deadline.has_expired):
                results.update([self._fit_path(config, folds)])
        path = min(results, key=lambda path: path.best_step.loss)
        result = results[path]
        if not deadline.has_expired and len(splits[0][0]) < len(final_rows):
            final = self._refit(path.config, path.best_step.index, final_rows, result.model.conformity_scores)
            result = result if deadline.has_expired else final
        status = Status.MAX_TIME if deadline.has_expired else result.status
        if status == Status.STOPPED and path.is_truncated:
            status = Status.MAX_ITERATIONS
        return replace(result, status=status, path=tabulate_paths(list(results), {path.best_step: 1.0}))

    def _fit_path(self, config: NetworkConfig, folds: list[FoldData]) -> tuple[Path, FitResult]:
        """Return a path, and the first fold's network at its best step."""
        scorer = ValidationScorer(folds)
        seeds = [self.seed] * len(folds)
        path, trainers = fit_path(
            BoundPathTrainer, config, folds, seeds, scorer, self.context, self._report_step
        )
        step = path.best_step
        network = trainers[0].network
        status = self._resolve_status(network.solver.status, network)
        scores = scorer.compute_conformity_scores(step.raw_predictions)
        return path, _make_result(network, step.members[0], status, step.alpha, scores)

    def _refit(
        self, config: NetworkConfig, index: int, rows: IndexArray, conformity_scores: FloatArray | None = None
    ) -> FitResult:
        architecture = Architecture.resolve(self._make_fold((rows, rows[:0])), config)
        trainer = BoundPathTrainer(architecture, self.context, self.seed)
        status = self._resolve_status(refit_path(trainer, index), trainer.network)
        alpha = trainer.get_regularization(index)[1]
        return _make_result(trainer.network, trainer.export_member(), status, alpha, conformity_scores)

    def _resolve_status(self, status: Status, network: NetworkTrainer) -> Status:
        if status != Status.RUNNING:
            return status
        return Status.MAX_ITERATIONS if network.solver.iterations >= self.max_iter else Status.STOPPED
