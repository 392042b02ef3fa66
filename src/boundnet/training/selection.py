"""Greedy ensemble selection (Caruana et al. 2004), and the pruning of paths that will not be selected."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from boundnet._common.arrays import FloatArray
from boundnet.training.path import Path, PathStep
from boundnet.training.scorer import ValidationScorer

_MIN_ROUND_COUNT = 2
_MAX_ROUND_COUNT = 8
_ROWS_PER_ROUND = 300  # Greedy selection overfits few validation rows.
_MAX_TIED_Z_SCORE = 2.5
_MAX_LINEAR_LOSS_RATIO = 1.025
_MIN_SIGNAL_Z_SCORE = 2.0
_MIN_SIGN_TEST_Z_SCORE = 3.0
_MIN_NOISE_LOSS_RATIO = 0.8  # To the constant model's loss.
_MAX_MEMBER_LOSS_RATIO = 1.5
_MAX_LOSS_INCREASE_RATIO = 1.01
_MAX_REMAINING_IMPROVEMENT_RATIO = 4.0  # Of all later improvements together to the latest.
_PRUNE_FROM_STEP = 4
_PRUNE_LOSS_RATIO = 1.02


class Candidate(NamedTuple):
    """The steps that one path contributes to the ensemble, and their total weight."""

    path: Path
    steps: list[PathStep]
    weight: float

    @property
    def raw_predictions(self) -> FloatArray:
        return np.mean([step.raw_predictions for step in self.steps], axis=0)


def select_ensemble(
    paths: Sequence[Path], scorer: ValidationScorer, max_network_count: int
) -> list[Candidate]:
    """Return the candidates of an ensemble of at most `max_network_count` networks.

    A full-batch path contributes its best step and the next: averaging also regularizes, so the best ensemble
    has less regularized members than the best single network. A candidate that the validation rows cannot
    tell from the best starts with a count of 1, and each round increments the count that gives the lowest
    loss.
    """
    best, *others = sorted(paths, key=lambda path: path.best_step.loss)[:max_network_count]
    paths = [
        best,
        *(path for path in others if path.best_step.loss <= _MAX_MEMBER_LOSS_RATIO * best.best_step.loss),
    ]
    max_step_count = min(2, max_network_count // len(paths))
    candidates = [
        Candidate(
            path,
            path.steps[path.best_step.index :][: max_step_count if path.config.is_full_batch else 1],
            1.0,
        )
        for path in paths
    ]
    predictions = [candidate.raw_predictions for candidate in candidates]
    row_losses = [scorer.compute_row_losses(raw) for raw in predictions]
    counts = np.array(
        [float(scorer.compute_z_score(losses, row_losses[0]) < _MAX_TIED_Z_SCORE) for losses in row_losses]
    )
    total = np.tensordot(counts, predictions, 1)
    round_count = min(max(scorer.weights.size // _ROWS_PER_ROUND, _MIN_ROUND_COUNT), _MAX_ROUND_COUNT)
    for _ in range(round_count if len(paths) > 1 else 0):
        selected = np.argmin([scorer.compute_loss((total + raw) / (counts.sum() + 1)) for raw in predictions])
        counts[selected] += 1
        total += predictions[selected]
    return [
        item._replace(weight=count / counts.sum())
        for item, count in zip(candidates, counts, strict=True)
        if count
    ]


def prefers_linear_model(
    scorer: ValidationScorer, linear_losses: FloatArray, ensemble_losses: FloatArray, is_regression: bool
) -> bool:
    """Return whether a linear model replaces the ensemble, given both's validation losses by row.

    It wins a tie only in regression, where only a linear trend continues beyond the training range.
    """
    z_score = scorer.compute_z_score(linear_losses, ensemble_losses)
    is_close = linear_losses @ scorer.weights <= _MAX_LINEAR_LOSS_RATIO * (ensemble_losses @ scorer.weights)
    if not is_regression:
        return z_score < -_MAX_TIED_Z_SCORE
    return bool(is_close and z_score <= _MAX_TIED_Z_SCORE)


def is_consistent_with_noise(scorer: ValidationScorer, row_losses: FloatArray) -> bool:
    """Return whether a regression's validation `row_losses` are within chance of the constant model's.

    The best of many candidates improves on the constant model by chance, even on pure noise. A sign test
    detects a signal that a few extreme targets hide from the mean loss.
    """
    constant_losses = scorer.compute_constant_losses()
    signs = np.sign(constant_losses - row_losses)
    return bool(
        row_losses @ scorer.weights > _MIN_NOISE_LOSS_RATIO * (constant_losses @ scorer.weights)
        and scorer.compute_z_score(constant_losses, row_losses) < _MIN_SIGNAL_Z_SCORE
        and scorer.compute_z_score(signs, np.zeros_like(signs)) < _MIN_SIGN_TEST_Z_SCORE
    )


def allocate_refits(candidates: Sequence[Candidate], refit_count: int) -> list[int]:
    """Divide `refit_count` networks among `candidates` in proportion to their weights (Sainte-Laguë)."""
    weights = np.array([candidate.weight for candidate in candidates])
    counts = np.zeros(len(candidates), int)
    for _ in range(refit_count):
        counts[np.argmax(weights / (2 * counts + 1))] += 1
    return counts.tolist()


def cannot_reach_best_loss(path: Path, finished_paths: Sequence[Path]) -> bool:
    """Return whether a path whose improvements shrink geometrically cannot approach the best loss."""
    if len(path.steps) < 3 or not finished_paths:
        return False
    first, second, third = (step.loss for step in path.steps[-3:])
    gap = third - _PRUNE_LOSS_RATIO * min(other.best_step.loss for other in finished_paths)
    return third > second or (
        second - third <= first - second and gap > _MAX_REMAINING_IMPROVEMENT_RATIO * (second - third)
    )


def should_prune(path: Path, finished_paths: Sequence[Path]) -> bool:
    """Return whether to end the full-batch `path` at its latest step.

    A loss can increase and then decrease far, once the bounds admit an interaction. So only later paths end
    at an increase, and only beyond the earlier paths' best steps. On a large dataset they also end once they
    have a higher loss than an earlier path.
    """
    step = path.steps[-1]
    latest_best_index = max((other.best_step.index for other in finished_paths), default=np.inf)
    if step.index > latest_best_index and step.loss > _MAX_LOSS_INCREASE_RATIO * path.best_step.loss:
        return True
    losses = [earlier.loss for other in finished_paths for earlier in other.steps[: step.index + 1]]
    is_large = np.isfinite(path.config.schedule.first_row_count)
    return bool(
        is_large
        and step.index >= _PRUNE_FROM_STEP
        and step.loss > _PRUNE_LOSS_RATIO * min(losses, default=np.inf)
    )
