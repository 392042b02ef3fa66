"""Turn the selected candidates into an ensemble's members: their folds' networks, and refits on all rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from boundnet._common.arrays import FloatArray
from boundnet.model.record import Member
from boundnet.training.config import ADAM, NetworkConfig
from boundnet.training.context import FitContext
from boundnet.training.data import TrainingData
from boundnet.training.fold import FoldData
from boundnet.training.path import PathStep, refit_path
from boundnet.training.selection import Candidate, allocate_refits
from boundnet.training.trainer import Architecture
from boundnet.training.trainers import make_trainer

_SMALL_ROW_COUNT = 1500
# Of a network that was trained on all the rows, relative to one fold's. In a small classification they are
# equal, because the folds' different rows reduce the variance more.
_REFIT_WEIGHT = 3.0
_MIN_EXTENDED_CHECKPOINT = 3


@dataclass(frozen=True)
class RefitPolicy:
    refit_count: int
    max_network_count: int
    is_required: bool  # Some rows are in no training set, so only refitted networks may be kept.

    def list_steps(self, candidates: Sequence[Candidate], is_regression: bool) -> list[tuple[Candidate, int]]:
        """Return each refit's candidate, and the index of the step to train it to."""
        jobs = []
        for candidate, count in zip(candidates, allocate_refits(candidates, self.refit_count), strict=True):
            config = candidate.path.config
            if not config.hidden_sizes:
                count = int(count > 0 or candidate.weight == 1)  # A convex fit has one result.
            elif config.is_extended:
                count = -(-count // 2)
            count = min(max(count, self.is_required), self.max_network_count // len(candidates))
            indices = [candidate.steps[turn % len(candidate.steps)].index for turn in range(count)]
            jobs += [(candidate, _extend_checkpoint(config, index, is_regression)) for index in indices]
        return jobs

    def collect_members(
        self,
        candidates: Sequence[Candidate],
        refitted: Sequence[tuple[Candidate, Member]],
        data: TrainingData,
    ) -> tuple[list[Member], FloatArray]:
        """Return the ensemble's members, and their weights, which sum to 1."""
        refit_weight = (
            1.0 if data.classes is not None and data.row_count < _SMALL_ROW_COUNT else _REFIT_WEIGHT
        )
        members = []
        ensemble_weights = []
        for candidate in candidates:
            refits = [member for owner, member in refitted if owner is candidate]
            is_replaced = refits and (self.is_required or not candidate.path.config.hidden_sizes)
            networks = refits if is_replaced else refits + _interleave_folds(candidate.steps)
            networks = networks[: self.max_network_count // len(candidates)]
            weights = np.where(np.arange(len(networks)) < len(refits), refit_weight, 1.0)
            members += networks
            ensemble_weights.append(candidate.weight * weights / weights.sum())
        return members, np.concatenate(ensemble_weights)


def refit_networks(
    jobs: Sequence[tuple[Candidate, int]], fold: FoldData, seed: np.random.SeedSequence, context: FitContext
) -> tuple[list[tuple[Candidate, Member]], list[tuple[int, int]]]:
    """Train each job on `fold`. Return the networks that finished in time, and every job's `Trainer.work`."""
    job_context = context if len(jobs) == 1 else replace(context, thread_count=1)
    architectures = [Architecture.resolve(fold, candidate.path.config) for candidate, _ in jobs]
    for architecture in architectures:
        architecture.pack_rows(is_training=True)  # Before the threads share them.
    seeds = seed.spawn(len(jobs))

    def refit_network(index: int) -> tuple[Member | None, tuple[int, int]]:
        trainer = make_trainer(architectures[index], job_context, seeds[index])
        refit_path(trainer, jobs[index][1])
        return None if context.deadline.has_expired else trainer.export_member(), trainer.work

    with context.open_map(len(jobs)) as parallel_map:
        members, work = zip(*parallel_map(refit_network, range(len(jobs))), strict=True)
    return [(job[0], member) for job, member in zip(jobs, members, strict=True) if member], list(work)


def _extend_checkpoint(config: NetworkConfig, index: int, is_regression: bool) -> int:
    """A minibatch network trains beyond its best checkpoint, since the ensemble averages out its variance.

    A classifier would become overconfident, so it takes at most one more.
    """
    if config.solver != ADAM:
        return index
    last_index = config.schedule.step_count - 1
    return last_index if is_regression else min(index + (index >= _MIN_EXTENDED_CHECKPOINT), last_index)


def _interleave_folds(steps: Sequence[PathStep]) -> list[Member]:
    """Return the networks of `steps`, with every fold once before any twice."""
    folds = range(len(steps[0].members))
    return [
        steps[(turn + fold) % len(steps)].members[-1 - fold] for turn in range(len(steps)) for fold in folds
    ]
