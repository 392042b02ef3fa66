"""A network's architecture and training hyperparameters."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from boundnet.optimize import SolverOptions

INIT_METHODS = ("fan-in", "nguyen-widrow", "nguyen-widrow-shrink")
ADAM = "adam"
LASSO = "lasso"
MAX_PATH_STEPS = 16
CHECKPOINT_COUNT = 12  # The steps of a minibatch path.
_MIN_STEP_ITERATIONS = 20


@dataclass(frozen=True)
class IterationSchedule:
    """The iterations and the training rows of each step of a path."""

    first_iteration_count: int = 25
    iteration_increment: int = 10  # For each step: only a dataset with much to learn reaches the later ones.
    step_count: int = MAX_PATH_STEPS
    first_row_count: float = np.inf  # Doubled at each step.
    row_iteration_budget: float = np.inf  # A step's limit on iterations times rows.

    def get_row_count(self, step_index: int) -> float:
        return self.first_row_count * 2**step_index

    def get_iteration_count(self, step_index: int, row_count: int) -> int:
        limit = max(self.row_iteration_budget / row_count, _MIN_STEP_ITERATIONS)
        return int(min(self.first_iteration_count + self.iteration_increment * step_index, limit))


@dataclass(frozen=True)
class AdamConfig:
    """The hyperparameters of a minibatch network.

    The learning rate multiplies the decays and the shrinkage.
    """

    epochs: float = 12.0  # For 20,000 rows.
    max_epochs: float = np.inf
    learning_rate: float = 0.015
    decay: float = 0.05
    first_layer_decay: float = 0.1
    shrinkage: float = 0.05  # L1, on the first layer.
    scale_rate: float = 5.0  # The learning rate of the feature scales, relative to that of the weights.
    bin_gain: float = 1.3  # The norm of a column's bin inputs, beside its input of unit deviation.
    category_gain: float = 1.0


@dataclass(frozen=True)
class NetworkConfig:
    """A network and how to train it. `bounds` and `alpha` may be "auto", which the path resolves."""

    hidden_sizes: tuple[int, ...]
    activation: str
    solver: str
    options: SolverOptions | None  # Of a full-batch solver.
    dtype: np.dtype
    scaling: str | None
    bounds: Any
    bias_bounds: Any
    alpha: Any
    bin_count: int = 0
    init: str = "fan-in"
    tol: float | None = None
    error_goal: float | None = None
    schedule: IterationSchedule = IterationSchedule()
    bound_scale: float = 1.0  # Multiplies the bounds of the path.
    learns_feature_relevance: bool = False  # The path's bounds and penalty then differ by feature.
    output_penalty_factor: float = 1.0  # Multiplies an automatic `alpha` in the last layer.
    alpha_scale: float = 1.0  # Multiplies an automatic `alpha` in every layer.
    adam: AdamConfig = AdamConfig()
    label: str = ""
    is_extended: bool = False  # A second run of a configuration, with more epochs.

    @property
    def is_full_batch(self) -> bool:
        """Whether a solver of `boundnet.optimize` trains it."""
        return self.solver not in (ADAM, LASSO)

    @property
    def name(self) -> str:
        layers = (
            f"{'-'.join(map(str, self.hidden_sizes))} {self.activation}" if self.hidden_sizes else "linear"
        )
        notes = [f"{self.bin_count} bins"] * bool(self.bin_count) + ["narrow start"] * (self.bound_scale < 1)
        return ", ".join([layers, *notes, *filter(None, [self.label, "longer" * self.is_extended])])
