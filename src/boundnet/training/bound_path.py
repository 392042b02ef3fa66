"""The full-batch `Trainer`: each step widens the bounds, reduces the L2 penalty, and resumes the solver."""

import math

import numpy as np

from boundnet._common.arrays import FloatArray
from boundnet.model.record import Member
from boundnet.network.layout import count_weights, split_layers
from boundnet.optimize import Status
from boundnet.training.bounds import Bounds, is_auto
from boundnet.training.context import FitContext
from boundnet.training.full_batch import NetworkTrainer, TrainingProblem
from boundnet.training.trainer import Architecture

_FIRST_BOUND = 0.5
_FIRST_BOUND_WITH_PENALTY = 1.0
_BOUND_GROWTH_FACTOR = 1.6
_FIRST_ALPHA = 10.0  # For 1000 rows.
_ALPHA_DECAY_FACTOR = 3.0
_MIN_RELEVANCE = 0.1
_UNPENALIZED_INIT_SCALE = 0.3  # Without a penalty, nothing removes the random initialization again.
_NOISE_SCALE = 0.03


def _compute_rms(values: FloatArray) -> float:
    return math.sqrt(np.square(values).sum() / values.size)


class BoundPathTrainer:
    """A layer's weights lie within `bound / sqrt(fan-in)`, times their feature's relevance."""

    def __init__(self, architecture: Architecture, context: FitContext, seed: np.random.SeedSequence) -> None:
        self._architecture = architecture
        self._config = architecture.config
        self._rng = np.random.default_rng(seed)
        init_scale = 1.0 if is_auto(self._config.alpha) else _UNPENALIZED_INIT_SCALE
        problem = self._make_problem(0, np.ones(count_weights(architecture.layer_sizes)))
        self.network = NetworkTrainer(architecture, problem, context, self._rng, init_scale=init_scale)

    @property
    def work(self) -> tuple[int, int]:
        return self.network.solver.iterations, self.network.solver.evaluations

    def train_step(self, index: int) -> Status:
        if index:
            problem = self._make_problem(index, self._compute_relevance())
            self.network.configure_problem(problem, self._perturb_weights())
        return self.network.train(self._config.schedule.get_iteration_count(index, self.network.row_count))

    def get_regularization(self, index: int) -> tuple[float, float]:
        config = self._config
        data = self._architecture.fold.data
        first_bound = _FIRST_BOUND_WITH_PENALTY if is_auto(config.alpha) else _FIRST_BOUND
        bound = (
            config.bound_scale * first_bound * _BOUND_GROWTH_FACTOR**index
            if is_auto(config.bounds)
            else np.inf
        )
        if not is_auto(config.alpha):
            return bound, config.alpha
        # An automatic penalty is invariant to the scale of the sample weights.
        mean_weight = 1.0 if data.sample_weight is None else data.sample_weight.sum() / data.row_count
        return bound, config.alpha_scale * mean_weight * _FIRST_ALPHA * math.sqrt(
            data.row_count / 1000
        ) / _ALPHA_DECAY_FACTOR**index

    def predict_validation(self) -> FloatArray:
        return self.network.predict_validation(self.network.weights)

    def export_member(self) -> Member:
        return self.network.export_member()

    def _make_problem(self, index: int, relevance: FloatArray) -> TrainingProblem:
        sizes = self._architecture.layer_sizes
        bound, alpha = self.get_regularization(index)
        limit = bound * relevance
        for layer in split_layers(limit, sizes):
            layer[:-1] /= math.sqrt(len(layer) - 1)
            layer[-1] = np.inf
        penalty: float | FloatArray = alpha
        if is_auto(self._config.alpha):
            penalty = alpha / relevance
            split_layers(penalty, sizes)[-1] *= self._config.output_penalty_factor
        # Clipping keeps the user's bounds on the biases, or on the signs, where the path's would conflict.
        lower, upper = self._architecture.fixed_bounds
        bounds = Bounds(*(np.minimum(np.maximum(bound, lower), upper) for bound in (-limit, limit)))
        return TrainingProblem(bounds, penalty, self._config.schedule.get_row_count(index))

    def _compute_relevance(self) -> FloatArray:
        """Return a factor for each weight: its feature's first-layer RMS weight, relative to the others'."""
        sizes = self._architecture.layer_sizes
        factors = np.ones(count_weights(sizes))
        if self._config.learns_feature_relevance:
            columns = self._architecture.encoder.column
            squares = np.square(split_layers(self.network.weights, sizes)[0][:-1]).sum(axis=1)
            norms = np.sqrt(np.bincount(columns, squares)[columns] / np.bincount(columns)[columns])
            norms = norms / (_compute_rms(norms) + 1e-300) + _MIN_RELEVANCE
            split_layers(factors, sizes)[0][:-1] = (norms / (norms.sum() / norms.size))[:, None]
        return factors

    def _perturb_weights(self) -> FloatArray:
        """Return the weights plus Gaussian noise, to break the symmetry of units clipped to the same bounds.

        The standard deviation is `_NOISE_SCALE` times the layer's RMS weight. Biases are unchanged.
        """
        weights = self.network.weights.copy()
        for layer in split_layers(weights, self._architecture.layer_sizes):
            scale = max(_compute_rms(layer[:-1]), 0.3 / math.sqrt(len(layer)))
            layer[:-1] += _NOISE_SCALE * scale * self._rng.standard_normal(layer[:-1].shape)
        return weights
