"""The minibatch `Trainer`: projected Adam, with a checkpoint as each step of the path."""

import math

import numpy as np

from boundnet._common.arrays import FloatArray
from boundnet.model.record import Member
from boundnet.network.adam import AdamRegularization, ProjectedAdam
from boundnet.network.initialization import shrink_into_bounds
from boundnet.network.layout import count_weights, split_layers
from boundnet.network.lookup_kernel import LookupKernel
from boundnet.optimize import Status
from boundnet.training.bounds import Bounds, is_auto
from boundnet.training.context import FitContext
from boundnet.training.full_batch import estimate_huber_threshold
from boundnet.training.trainer import Architecture

_AUTO_BOUND = 1.0
_BATCH_SIZES = {2500: 64, 10_000: 128, 200_000: 256}  # Below each row count.
_MAX_BATCH_SIZE = 1024
_MAX_REGULARIZED_ROW_COUNT = 30_000  # Beyond this, the regularizers weaken in proportion to the rows.
_REFERENCE_ROW_COUNT = 20_000
_EPOCH_EXPONENT = 0.3
_MIN_STEPS_PER_EPOCH = 14  # Times the configured epochs, on a dataset of a few minibatches.
_WARMUP_FRACTION = 0.03
_AVERAGED_FRACTION = 0.12  # The time constant of the moving average, as a fraction of all steps.
_MIN_AVERAGED_STEP_COUNT = 32  # The average is updated every few steps, so it would miss a shorter run's.
_MIN_NORMALIZED_BIN_COUNT = 8
_MAX_FULL_GAIN_CATEGORY_COUNT = 16
_CHUNK_WORK = 2e8  # Weights times rows between checks of the deadline and of Ctrl-C.


class MinibatchTrainer:
    """One network under Adam.

    The learning rate warms up, and then decays linearly to zero at the last step.
    """

    def __init__(
        self,
        architecture: Architecture,
        context: FitContext,
        seed: np.random.SeedSequence,
        previous: Member | None = None,
    ) -> None:
        self.architecture = architecture
        self._context = context
        self._rng = np.random.default_rng(seed)
        rows = architecture.pack_rows(is_training=True)
        self._row_count = rows.row_count
        self._batch_size = next(
            (size for limit, size in _BATCH_SIZES.items() if rows.row_count < limit), _MAX_BATCH_SIZE
        )
        self._batch_count = -(-rows.row_count // self._batch_size)
        self._learning_rates = self._make_learning_rates()
        self._order = np.arange(rows.row_count)
        self.objective = architecture.make_objective(rows)
        self._validation_objective = None
        if architecture.fold.validation.size:
            self._validation_objective = architecture.make_objective(
                architecture.pack_rows(is_training=False)
            )
        self._adam = self._make_optimizer(previous)
        self._member = self._make_member()

    def _make_learning_rates(self) -> FloatArray:
        adam = self.architecture.config.adam
        epochs = adam.epochs * (_REFERENCE_ROW_COUNT / self._row_count) ** _EPOCH_EXPONENT
        min_step_count = _MIN_STEPS_PER_EPOCH * adam.epochs
        step_count = math.ceil(
            min(max(epochs * self._batch_count, min_step_count), adam.max_epochs * self._batch_count)
        )
        times = (np.arange(step_count) + 0.5) / step_count
        return adam.learning_rate * np.minimum(times / _WARMUP_FRACTION, (1 - times) / (1 - _WARMUP_FRACTION))

    def _make_optimizer(self, previous: Member | None) -> ProjectedAdam:
        architecture = self.architecture
        config = architecture.config
        adam = config.adam
        sizes = architecture.layer_sizes
        # A learned scale would move the user's bounds, so those fix it at 1.
        self._has_user_bounds = not (config.bounds is None or is_auto(config.bounds))
        gains = np.ones(sizes[0]) if previous else self._choose_gains()
        lower, upper = (bound.copy() for bound in architecture.fixed_bounds)
        for bound, sign in ((lower, -1), (upper, 1)):
            layers = split_layers(bound, sizes)
            layers[0][:-1] /= gains[:, None]
            for layer in layers if is_auto(config.bounds) and not previous else ():
                layer[:-1] = sign * np.minimum(sign * layer[:-1], _AUTO_BOUND)
        scale_rate = 0.0 if self._has_user_bounds or previous else adam.scale_rate
        if is_auto(config.alpha):
            factor = min(_MAX_REGULARIZED_ROW_COUNT / self._row_count, 1.0)
            strengths = (factor * adam.decay, factor * adam.first_layer_decay, factor * adam.shrinkage)
            regularization = AdamRegularization(*strengths, 0.0, scale_rate)
        else:
            rows = self.objective.rows
            penalty = config.alpha / rows.mean_weight * min(self._batch_size / rows.row_count, 1.0)
            regularization = AdamRegularization(0.0, 0.0, 0.0, penalty, scale_rate)
            self.objective.set_penalty(config.alpha)
        if previous and is_auto(config.bounds):
            lower, upper = Bounds(lower, upper).intersect(Bounds(previous.lower, previous.upper))
        parameters = previous.weights if previous else self._draw_parameters()
        if not previous and (self._has_user_bounds or architecture.fold.data.monotonic):
            parameters = shrink_into_bounds(parameters, sizes, lower, upper)
        kernel = self.objective.acquire_kernel()
        assert isinstance(kernel, LookupKernel)
        averaging_rate = 1 / (_AVERAGED_FRACTION * self._learning_rates.size)
        columns = architecture.encoder.column
        return ProjectedAdam(
            kernel,
            np.clip(parameters, lower, upper),
            (lower, upper),
            columns,
            gains,
            regularization,
            averaging_rate,
        )

    def _choose_gains(self) -> FloatArray:
        """Return each input's gain, which sets how fast its weights learn. It is lower in a larger table."""
        adam = self.architecture.config.adam
        lookups = self.architecture.fold.features.get_lookups(self.architecture.encoder)
        gains = np.ones(lookups.gain.size)
        for index, (start, size) in enumerate(zip(lookups.starts, lookups.sizes, strict=True)):
            if index < lookups.binned_count:
                gain = adam.bin_gain / math.sqrt(max(size, _MIN_NORMALIZED_BIN_COUNT))
            else:
                gain = adam.category_gain * min(math.sqrt(_MAX_FULL_GAIN_CATEGORY_COUNT / size), 1.0)
            gains[start : start + size] = gain / lookups.gain[start]
        return gains

    def _draw_parameters(self) -> FloatArray:
        """Tables start at zero, so that a network first learns the smooth trends of its dense inputs."""
        sizes = self.architecture.layer_sizes
        lookups = self.architecture.fold.features.get_lookups(self.architecture.encoder)
        parameters = np.zeros(count_weights(sizes))
        layers = split_layers(parameters, sizes)
        for depth, layer in enumerate(layers if len(layers) > 1 else ()):
            inputs = lookups.dense if depth == 0 and lookups.dense.size else np.arange(len(layer) - 1)
            fan_in = (
                len(layer) - 1 if depth else lookups.dense.size + lookups.starts.size - lookups.binned_count
            )
            layer[inputs] = self._rng.uniform(-1, 1, (inputs.size, layer.shape[1])) / math.sqrt(fan_in)
            layer[-1] = self._rng.uniform(-0.3, 0.3, layer.shape[1])
        layers[-1] *= 0.5
        layers[-1][-1] = self.architecture.fold.estimate_intercepts()
        return parameters

    @property
    def work(self) -> tuple[int, int]:
        """Both are in epochs."""
        epoch_count = -(-self._adam.step_count // self._batch_count)
        return epoch_count, epoch_count

    def train_step(self, index: int) -> Status:
        config = self.architecture.config
        if self.objective.loss.is_robust:
            threshold = estimate_huber_threshold(self.objective, self._member.weights)
            self.objective.set_penalty(0.0 if is_auto(config.alpha) else config.alpha, threshold)
        last_step = self._learning_rates.size * (index + 1) // config.schedule.step_count
        row_work = count_weights((self.objective.rows.inputs.shape[1], *self.architecture.layer_sizes[1:]))
        chunk_size = math.ceil(_CHUNK_WORK / (row_work * self._batch_size + self.objective.size))
        status = Status.RUNNING
        while (step := self._adam.step_count) < last_step and status == Status.RUNNING:
            batch = step % self._batch_count
            if batch == 0:
                self._rng.shuffle(self._order)
            count = min(last_step - step, self._batch_count - batch, chunk_size)
            self._adam.run_steps(
                self._order, batch, self._batch_size, self._learning_rates[step : step + count]
            )
            status = Status.MAX_TIME if self._context.deadline.has_expired else status
        self._member = self._make_member()
        return status

    def _make_member(self) -> Member:
        weights, *bounds = self._adam.export_weights(self._learning_rates.size >= _MIN_AVERAGED_STEP_COUNT)
        if not np.isfinite(weights).all():
            raise ValueError(
                f"The loss overflows {self.architecture.config.dtype}: the inputs, targets or bounds are too "
                "large. Leave scaling on, or use dtype='float64'."
            )
        if self._has_user_bounds:  # Multiplying by the gains has rounded them.
            return self.architecture.make_member(
                np.clip(weights, *self.architecture.fixed_bounds), self.architecture.fixed_bounds
            )
        return self.architecture.make_member(weights, Bounds(*bounds))

    def get_regularization(self, index: int) -> tuple[float, float]:
        config = self.architecture.config
        return _AUTO_BOUND if is_auto(config.bounds) else np.inf, 0.0 if is_auto(
            config.alpha
        ) else config.alpha

    def predict_validation(self) -> FloatArray:
        assert self._validation_objective is not None
        return self.architecture.fold.unscale_outputs(
            self._validation_objective.compute_outputs(self._member.weights)
        )

    def export_member(self) -> Member:
        return self._member
