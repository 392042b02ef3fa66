"""The `Trainer` of a sparse linear model: FISTA (Beck and Teboulle 2009) along a path of L1 penalties.

Step 0 has the least penalty at which every weight is zero, so it is the constant model.
"""

import math

import numpy as np

from boundnet._common.arrays import FloatArray
from boundnet.model.record import Member
from boundnet.network.layout import make_bias_mask
from boundnet.optimize import Status
from boundnet.training.context import FitContext
from boundnet.training.trainer import Architecture

_PENALTY_DECAY_FACTOR = 1.8
_MAX_STEP_ITERATIONS = 15
_TOLERANCE = 3e-4  # The relative decrease of the penalized loss at which a step ends.
_MAX_BACKTRACK_COUNT = 60


class LassoTrainer:
    """A network with no hidden layer, inside the user's bounds."""

    def __init__(self, architecture: Architecture, context: FitContext, seed: np.random.SeedSequence) -> None:
        self._architecture = architecture
        self._context = context
        self._objective = architecture.make_objective(architecture.pack_rows(is_training=True))
        self._validation_objective = None
        if architecture.fold.validation.size:
            self._validation_objective = architecture.make_objective(
                architecture.pack_rows(is_training=False)
            )
        self._is_penalized = ~make_bias_mask(architecture.layer_sizes)
        weights = np.zeros(self._objective.size)
        weights[~self._is_penalized] = architecture.fold.estimate_intercepts()
        self._weights = np.clip(weights, *architecture.fixed_bounds)
        self._max_penalty = float(np.abs(self._objective(self._weights)[1][self._is_penalized]).max())
        self._step_length = 2.0
        self._iteration_count = 0

    @property
    def work(self) -> tuple[int, int]:
        return self._iteration_count, 2 * self._iteration_count

    def train_step(self, index: int) -> Status:
        penalties = np.where(self._is_penalized, self.get_regularization(index)[1], 0.0)
        point = self._weights
        previous_value = np.inf
        for iteration in range(_MAX_STEP_ITERATIONS if index else 0):
            weights, value = self._take_proximal_step(point, penalties)
            point = weights + iteration / (iteration + 3) * (weights - self._weights)
            self._weights = weights
            self._iteration_count += 1
            if self._context.deadline.has_expired:
                return Status.MAX_TIME
            if abs(previous_value - value) <= _TOLERANCE * abs(value):
                break
            previous_value = value
        return Status.RUNNING

    def _take_proximal_step(self, point: FloatArray, penalties: FloatArray) -> tuple[FloatArray, float]:
        """Return the next weights and their penalized loss. The step length is found by backtracking."""
        lower, upper = self._architecture.fixed_bounds
        value, gradient = self._objective(point)
        self._step_length *= 1.2
        for _ in range(_MAX_BACKTRACK_COUNT):
            trial = point - self._step_length * gradient
            thresholds = self._step_length * penalties
            trial -= np.minimum(np.maximum(trial, -thresholds), thresholds)
            trial = np.minimum(np.maximum(trial, lower), upper)
            step = trial - point
            trial_value = self._objective(trial)[0]
            if trial_value <= value + step @ (gradient + step / (2 * self._step_length)) + 1e-6 * abs(value):
                return trial, trial_value + float(penalties @ np.abs(trial))
            self._step_length /= 2
        return self._weights, 0.0

    def get_regularization(self, index: int) -> tuple[float, float]:
        return math.inf, self._max_penalty / _PENALTY_DECAY_FACTOR**index

    def predict_validation(self) -> FloatArray:
        assert self._validation_objective is not None
        return self._architecture.fold.unscale_outputs(
            self._validation_objective.compute_outputs(self._weights)
        )

    def export_member(self) -> Member:
        return self._architecture.make_member(self._weights, self._architecture.fixed_bounds)
