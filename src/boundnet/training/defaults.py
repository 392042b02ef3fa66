"""The default networks, validation splits and budgets. docs/ensemble.md gives the evidence."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

from boundnet.training.bounds import is_auto
from boundnet.training.config import (
    ADAM,
    CHECKPOINT_COUNT,
    LASSO,
    MAX_PATH_STEPS,
    AdamConfig,
    IterationSchedule,
    NetworkConfig,
)
from boundnet.training.data import TrainingData


class _MinibatchNetwork(NamedTuple):
    hidden_sizes: tuple[int, ...]
    activation: str
    adam: AdamConfig


_MINIBATCH_NETWORKS = {
    "regularized": _MinibatchNetwork(
        (64,), "relu", AdamConfig(first_layer_decay=0.3, shrinkage=0.15, scale_rate=8)
    ),
    "flexible": _MinibatchNetwork(
        (64, 64), "relu", AdamConfig(first_layer_decay=0.03, shrinkage=0.02, scale_rate=3)
    ),
    "sparse": _MinibatchNetwork((32,), "relu", AdamConfig(shrinkage=0.5, bin_gain=0.8, category_gain=0.7)),
    "smooth": _MinibatchNetwork(
        (32,), "tanh", AdamConfig(first_layer_decay=0.3, bin_gain=0.15, category_gain=0.5)
    ),
    "deep": _MinibatchNetwork(
        (64, 64, 64), "relu", AdamConfig(first_layer_decay=0.03, shrinkage=0.02, bin_gain=0.5)
    ),
    "balanced": _MinibatchNetwork(
        (64, 64), "relu", AdamConfig(first_layer_decay=0.1, shrinkage=0.08, scale_rate=6)
    ),
}


class Budget(NamedTuple):
    """The work of an ensemble on a dataset with fewer than `max_row_count` rows."""

    max_row_count: float
    validation_fraction: float
    split_count: int
    network_count: int  # The first of `_MINIBATCH_NETWORKS`.
    refit_count: int  # Networks that are trained on all the rows, shared among the selected ones.


class Preset(NamedTuple):
    epochs: float
    epoch_growth_factor: float  # For the best network, if its validation loss is still decreasing at the end.
    max_full_batch_size: int  # Rows times columns, below which full-batch networks are candidates too.
    budgets: tuple[Budget, ...]

    def get_budget(self, data: TrainingData) -> Budget:
        return next(budget for budget in self.budgets if data.row_count < budget.max_row_count)


PRESETS = {
    "fast": Preset(
        epochs=8,
        epoch_growth_factor=1,
        max_full_batch_size=0,
        budgets=(Budget(1000, 0.2, 2, 2, 1), Budget(10_000, 0.2, 1, 2, 1), Budget(math.inf, 0.12, 1, 2, 1)),
    ),
    "balanced": Preset(
        epochs=12,
        epoch_growth_factor=2.5,
        max_full_batch_size=60_000,
        budgets=(
            Budget(1500, 0.2, 5, 3, 3),
            Budget(5000, 0.2, 3, 4, 4),
            Budget(12_000, 0.125, 2, 4, 3),
            Budget(30_000, 0.15, 1, 4, 3),
            Budget(math.inf, 0.1, 1, 4, 2),
        ),
    ),
    "accurate": Preset(
        epochs=16,
        epoch_growth_factor=3,
        max_full_batch_size=200_000,
        budgets=(Budget(5000, 0.2, 5, 6, 12), Budget(30_000, 0.1, 3, 6, 10), Budget(math.inf, 0.1, 2, 6, 6)),
    ),
}

_MIN_ROWS_PER_COLUMN = 15
_MAX_BOUND_SCALE = 10.0
_MEDIUM_ROW_COUNT = 3000
_LARGE_ROW_COUNT = 30_000
_MIN_SINGLE_BLOCK_ROW_COUNT = 10_000
_MEDIUM_STEP_COUNT = 12  # Later steps improve the loss by a percent or two, for a third more time.
_TOTAL_SPLIT_ROW_COUNT = 60_000
_MAX_VALIDATION_ROW_COUNT = 25_000
_FULL_BATCH_BIN_COUNT = 8
_MAX_FULL_BATCH_BIN_INPUT_COUNT = 640
_MAX_BIN_COUNTS = {3000: 16, 100_000: 32, math.inf: 64}  # Of a minibatch network, below each row count.
_MIN_MINIBATCH_BIN_COUNT = 6
_MIN_ROWS_PER_BIN_INPUT = 6
_MIN_ROWS_PER_BINNED_COLUMN = 2
_MAX_MINIBATCH_BIN_INPUT_COUNT = 2048
_RIDGE_ALPHA_SCALE = 300.0  # Times the columns for each row.
# The iterations times rows of one full-batch step, over all its folds: a constant, and a term for each row.
_BASE_STEP_BUDGET = 2_000_000
_STEP_BUDGET_PER_ROW = 28


def _choose_bound_scale(data: TrainingData) -> float:
    """With few rows for each column, narrow bounds would hold even the uninformative weights on a bound."""
    return min(
        max(_MIN_ROWS_PER_COLUMN * len(data.schema.categories) / data.row_count, 1.0), _MAX_BOUND_SCALE
    )


def _limit_bin_count(data: TrainingData, bin_count: int, max_input_count: int) -> int:
    numeric_count = data.schema.categories.count(None)
    bin_count = min(bin_count, max_input_count // max(numeric_count, 1))
    return bin_count if bin_count >= 2 else 0


def make_single_configs(data: TrainingData, config: NetworkConfig, tries_linear: bool) -> list[NetworkConfig]:
    """Return the paths that one network tries. Wide bounds can overfit, so narrow ones compete.

    Soft-clipped inputs and saturating units cannot follow a line into a long tail, so under the default
    scaling a regression also tries the same layers with identity units on standardized inputs.
    """
    scale = _choose_bound_scale(data) if is_auto(config.bounds) and config.is_full_batch else 1.0
    configs = [
        replace(config, bound_scale=factor) for factor in ((1 / scale, scale) if scale > 2 else (1.0,))
    ]
    if tries_linear and data.classes is None and is_auto(config.bounds) and config.scaling == "robust":
        configs.append(replace(config, activation="identity", scaling="standard"))
    return configs


def choose_folds(data: TrainingData, preset: Preset) -> tuple[float, int]:
    """Return the validation fraction of a split, and the number of splits."""
    budget = preset.get_budget(data)
    return min(budget.validation_fraction, _MAX_VALIDATION_ROW_COUNT / data.row_count), budget.split_count


def choose_time_blocks(data: TrainingData) -> tuple[float, int]:
    """Return the fraction of rows in each validation block of a time series, and the number of blocks."""
    return (1 / 6, 3) if data.row_count < _MIN_SINGLE_BLOCK_ROW_COUNT else (0.2, 1)


def make_minibatch_configs(data: TrainingData, base: NetworkConfig, preset: Preset) -> list[NetworkConfig]:
    max_bin_count = next(count for limit, count in _MAX_BIN_COUNTS.items() if data.row_count < limit)
    bin_count = data.row_count // (_MIN_ROWS_PER_BIN_INPUT * max(data.schema.categories.count(None), 1))
    bin_count = min(max(bin_count, _MIN_MINIBATCH_BIN_COUNT), max_bin_count)
    if data.row_count < _MIN_ROWS_PER_BINNED_COLUMN * data.schema.categories.count(None):
        bin_count = 0
    bin_count = _limit_bin_count(data, bin_count, _MAX_MINIBATCH_BIN_INPUT_COUNT)
    base = replace(
        base, solver=ADAM, bin_count=bin_count, schedule=IterationSchedule(step_count=CHECKPOINT_COUNT)
    )
    networks = list(_MINIBATCH_NETWORKS.items())[: preset.get_budget(data).network_count]
    return [
        replace(
            base,
            hidden_sizes=sizes,
            activation=activation,
            adam=replace(adam, epochs=preset.epochs),
            label=f"Adam, {name}",
        )
        for name, (sizes, activation, adam) in networks
    ]


def make_full_batch_configs(data: TrainingData, base: NetworkConfig, split_count: int) -> list[NetworkConfig]:
    row_count = data.row_count
    is_large = row_count > _LARGE_ROW_COUNT
    networks: list[dict[str, Any]] = [{"hidden_sizes": (32, 32) if is_large else (32,)}]
    bin_count = _limit_bin_count(data, _FULL_BATCH_BIN_COUNT, _MAX_FULL_BATCH_BIN_INPUT_COUNT)
    if bin_count and None in data.schema.categories:
        networks.append({"hidden_sizes": (32,), "bin_count": bin_count})
    if not is_large:
        networks.append({"hidden_sizes": (32, 32), "activation": "tanh" if data.classes is None else "relu"})

    options = base.options
    if options is not None and options.max_step == "auto":  # Small weights in narrow bounds cannot saturate.
        options = replace(options, max_step=None)
    divisor = max(split_count, min(_TOTAL_SPLIT_ROW_COUNT // row_count, 5))
    budget = (_BASE_STEP_BUDGET + _STEP_BUDGET_PER_ROW * row_count) / divisor
    step_count = MAX_PATH_STEPS if row_count < _MEDIUM_ROW_COUNT else _MEDIUM_STEP_COUNT
    schedule = IterationSchedule(step_count=step_count, row_iteration_budget=budget)
    if is_large:
        schedule = IterationSchedule(50, 25, first_row_count=10_000, row_iteration_budget=budget)
    base = replace(base, options=options, schedule=schedule, bound_scale=_choose_bound_scale(data))
    return [
        replace(base, learns_feature_relevance=True, output_penalty_factor=2.0, **network)
        for network in networks
    ]


def make_lasso_config(base: NetworkConfig) -> NetworkConfig:
    return replace(base, solver=LASSO, schedule=IterationSchedule(step_count=12), label="lasso")


def make_ridge_config(data: TrainingData, base: NetworkConfig) -> NetworkConfig:
    """Its inputs are not soft-clipped, so that its trend continues beyond the training range."""
    return replace(
        base,
        scaling="standard" if base.scaling == "robust" else base.scaling,
        bounds=None if is_auto(base.bounds) else base.bounds,
        alpha_scale=_RIDGE_ALPHA_SCALE * len(data.schema.categories) / data.row_count,
        schedule=IterationSchedule(15, 2, step_count=MAX_PATH_STEPS if is_auto(base.alpha) else 3),
        label="ridge",
    )
