"""The regularization path: train all folds step by step until the validation loss stops decreasing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from boundnet._common.arrays import FloatArray
from boundnet.model.record import Member
from boundnet.optimize import Status
from boundnet.training.config import ADAM, NetworkConfig
from boundnet.training.context import FitContext
from boundnet.training.fold import FoldData
from boundnet.training.scorer import ValidationScorer
from boundnet.training.trainer import Architecture, Trainer

type TrainerFactory[T: Trainer] = Callable[[Architecture, FitContext, np.random.SeedSequence], T]

_MIN_IMPROVEMENT = 0.002  # Relative.
_MAX_STEPS_WITHOUT_IMPROVEMENT = 3
_MAX_ADAM_LOSS_RATIO = 1.005
_MIN_TRUNCATED_IMPROVEMENT = 0.01  # Relative, over a path's last two steps.
_NEGLIGIBLE_LOSS = 0.01  # For standardized targets, an R2 of 0.99.
_RESUMABLE_STATUSES = (Status.RUNNING, Status.CONVERGED, Status.STALLED, Status.SATURATED, Status.NOT_FINITE)
_BIN_COUNT_FACTORS = (1.0, 0.75, 1.25, 0.5, 1.5)  # By fold: different bin edges give a smoother ensemble.


@dataclass(frozen=True, eq=False)
class PathStep:
    """One step of a path, on every fold."""

    index: int
    bound: float
    alpha: float
    members: list[Member]  # One for each fold.
    raw_predictions: FloatArray  # For the validation rows, of shape (outputs, rows).
    loss: float


@dataclass(frozen=True, eq=False)
class Path:
    """The steps that one configuration has taken."""

    config: NetworkConfig
    steps: list[PathStep] = field(default_factory=list)

    @property
    def best_step(self) -> PathStep:
        return min(self.steps, key=lambda step: step.loss)

    @property
    def has_converged(self) -> bool:
        """Whether the validation loss has stopped decreasing."""
        losses = [step.loss for step in self.steps]
        if self.config.solver == ADAM:  # A plateau can end as the learning rate decays.
            return len(losses) - self.best_step.index > 2 and losses[-1] > _MAX_ADAM_LOSS_RATIO * min(losses)
        return len(losses) > _MAX_STEPS_WITHOUT_IMPROVEMENT and not any(
            losses[index] < (1 - _MIN_IMPROVEMENT) * min(losses[:index])
            for index in range(-_MAX_STEPS_WITHOUT_IMPROVEMENT, 0)
        )

    def add_step(self, step: PathStep) -> None:
        """Append `step`, and free the networks of all steps but the best and the next."""
        self.steps.append(step)
        for earlier in self.steps:
            if earlier.index - self.best_step.index not in (0, 1):
                earlier.members.clear()

    @property
    def is_truncated(self) -> bool:
        """Whether the iteration budget ended the path while its validation loss was still decreasing."""
        earlier_loss = min((step.loss for step in self.steps[:-2]), default=np.inf)
        is_decreasing = (
            _NEGLIGIBLE_LOSS < self.best_step.loss < (1 - _MIN_TRUNCATED_IMPROVEMENT) * earlier_loss
        )
        return is_decreasing and len(self.steps) == self.config.schedule.step_count


def fit_path[T: Trainer](
    make_trainer: TrainerFactory[T],
    config: NetworkConfig,
    folds: Sequence[FoldData],
    seeds: Sequence[np.random.SeedSequence],
    scorer: ValidationScorer,
    context: FitContext,
    should_stop: Callable[[Path], bool | None],
    previous: Member | None = None,
) -> tuple[Path, list[T]]:
    """Train one network for each fold, in lockstep. `should_stop` is called after each step.

    A warm start keeps the encoder of `previous`.
    """
    path = Path(config)
    # Threads run either the folds or one fold's shards, never both.
    fold_context = context if len(folds) == 1 else replace(context, thread_count=1)

    def start_trainer(index: int) -> T:
        bin_count = round(config.bin_count * _BIN_COUNT_FACTORS[index % len(_BIN_COUNT_FACTORS)])
        architecture = Architecture.resolve(
            folds[index], replace(config, bin_count=bin_count), previous.encoder if previous else None
        )
        return make_trainer(architecture, fold_context, seeds[index])

    def advance_trainer(trainer: T) -> tuple[Status, Member, FloatArray]:
        return trainer.train_step(len(path.steps)), trainer.export_member(), trainer.predict_validation()

    with context.open_map(len(folds)) as parallel_map:
        trainers = list(parallel_map(start_trainer, range(len(folds))))
        for index in range(config.schedule.step_count):
            statuses, members, predictions = zip(*parallel_map(advance_trainer, trainers), strict=True)
            raw = np.hstack(predictions)
            bound, alpha = trainers[0].get_regularization(index)
            loss = float(np.nan_to_num(scorer.compute_loss(raw), nan=np.inf, posinf=np.inf))
            path.add_step(PathStep(index, bound, alpha, list(members), raw, loss))
            has_ended = any(status not in _RESUMABLE_STATUSES for status in statuses)
            if should_stop(path) or has_ended or path.has_converged:
                break
    return path, trainers


def refit_path(trainer: Trainer, last_index: int) -> Status:
    """Train a new `trainer` up to the step `last_index`, which was selected on other folds."""
    for index in range(last_index + 1):
        status = trainer.train_step(index)
        if status not in _RESUMABLE_STATUSES:
            break
    return status


def tabulate_paths(paths: Sequence[Path], step_weights: dict[PathStep, float]) -> dict[str, np.ndarray]:
    """Return the columns of the attribute `path_`, with one row for each step of each path."""
    rows = [
        (path.config.name, step.index, step.bound, step.alpha, step.loss, step_weights.get(step, 0.0))
        for path in paths
        for step in path.steps
    ]
    names = ("network", "step", "bound", "alpha", "loss", "share")
    return dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=True))
