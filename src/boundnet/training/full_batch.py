"""Train one network on all its rows at once, with a solver from `boundnet.optimize`."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from boundnet._common.arrays import FloatArray
from boundnet.model.record import Member
from boundnet.network.initialization import (
    draw_fan_in_weights,
    draw_nguyen_widrow_weights,
    shrink_into_bounds,
)
from boundnet.network.objective import PackedObjective
from boundnet.network.rows import PackedRows
from boundnet.optimize import Solver, Status
from boundnet.optimize.solver import Callback
from boundnet.preprocessing.statistics import WeightedColumnStatistics
from boundnet.training.bounds import Bounds
from boundnet.training.context import FitContext
from boundnet.training.trainer import Architecture

# In robust standard deviations of the residuals; it costs 5% of efficiency under normal noise.
_HUBER_THRESHOLD = 1.345


def estimate_huber_threshold(objective: PackedObjective, weights: FloatArray | None) -> float:
    """Return a threshold that is proportional to the robust scale of the residuals at `weights`."""
    statistics = WeightedColumnStatistics(*objective.compute_residuals(weights))
    return max(_HUBER_THRESHOLD * float(statistics.compute_median_and_scale()[1].mean()), 1e-4)


class TrainingProblem(NamedTuple):
    """What a solver minimizes: the penalized loss on the first `row_count` rows, inside `bounds`."""

    bounds: Bounds
    alpha: float | FloatArray
    row_count: float = np.inf


class NetworkTrainer:
    """A network joined to a solver. `init_scale` multiplies random weights if no `weights` are given."""

    def __init__(
        self,
        architecture: Architecture,
        problem: TrainingProblem,
        context: FitContext,
        rng: np.random.Generator,
        weights: FloatArray | None = None,
        init_scale: float = 1.0,
    ) -> None:
        fold = architecture.fold
        config = architecture.config
        self.architecture = architecture
        self._context = context
        self._rows = architecture.pack_rows(is_training=True)
        self._objective = self._make_objective(self._rows.take_first(problem.row_count))
        self._validation_objective = None
        if fold.validation.size:
            rows = architecture.pack_rows(is_training=False)
            self._validation_objective = self._make_objective(rows)
        self._set_penalty(problem.alpha, weights)
        self._bounds = problem.bounds
        self._weights = self._draw_weights(rng, init_scale) if weights is None else weights
        options = config.options
        assert options is not None
        if config.error_goal is not None:
            options = replace(options, target=config.error_goal / float(fold.loss_units.mean()))
        self.solver = Solver(
            self._objective, self._weights, *self._bounds, config.solver, options, config.tol
        )

    @property
    def weights(self) -> FloatArray:
        return self._weights

    @property
    def row_count(self) -> int:
        """The rows in the current problem."""
        return self._objective.rows.row_count

    def _make_objective(self, rows: PackedRows) -> PackedObjective:
        return self.architecture.make_objective(rows, self._context.thread_count)

    def _draw_weights(self, rng: np.random.Generator, scale: float) -> FloatArray:
        config = self.architecture.config
        sizes = self.architecture.layer_sizes
        if config.init == "fan-in":
            weights = scale * draw_fan_in_weights(sizes, config.activation, rng)
        else:
            input_range = self._objective.rows.compute_input_range()
            weights = draw_nguyen_widrow_weights(
                sizes, config.activation, self._objective.loss.link.name, *input_range, rng
            )
        # The solver clips what is left outside, as the paper's does.
        return (
            weights if config.init == "nguyen-widrow" else shrink_into_bounds(weights, sizes, *self._bounds)
        )

    def _set_penalty(self, alpha: float | FloatArray, weights: FloatArray | None) -> None:
        """Set the L2 penalty, and scale Huber's threshold to the residuals at `weights`."""
        threshold = 1.0
        if self._objective.loss.is_robust:
            threshold = estimate_huber_threshold(self._objective, weights)
        self._objective.set_penalty(alpha * (self.row_count / self._rows.row_count), threshold)

    def configure_problem(self, problem: TrainingProblem, weights: FloatArray) -> None:
        """Restart from `weights` on another problem. The solver keeps its curvature information."""
        rows = self._rows.take_first(problem.row_count)
        has_new_rows = rows.row_count != self.row_count
        if has_new_rows:
            self._objective = self._make_objective(rows)
        self._set_penalty(problem.alpha, weights)
        self._bounds = problem.bounds
        self.solver.refresh(weights, *problem.bounds, self._objective if has_new_rows else None)

    def train(
        self, iteration_count: int, callback: Callback | None = None, progress: Callback | None = None
    ) -> Status:
        """Take up to `iteration_count` iterations, and keep the best weights."""
        deadline = self._context.deadline

        def check_deadline(solver: Solver) -> bool:
            if progress is not None:
                progress(solver)
            return deadline.has_expired

        status = self.solver.run(1 if deadline.has_expired else iteration_count, callback, check_deadline)
        if not np.isfinite(self.solver.value):
            raise ValueError(
                f"The loss overflows {self.architecture.config.dtype} at the initial weights: the inputs, "
                "targets or bounds are too large. Leave scaling on, or use dtype='float64'."
            )
        self._weights = self.solver.x
        return (
            Status.MAX_TIME if status in (Status.STOPPED, Status.RUNNING) and deadline.has_expired else status
        )

    def predict_validation(self, weights: FloatArray) -> FloatArray:
        """Return the raw predictions at `weights` for the validation rows, of shape (outputs, rows)."""
        assert self._validation_objective is not None
        return self.architecture.fold.unscale_outputs(self._validation_objective.compute_outputs(weights))

    def compute_loss(self, weights: FloatArray) -> float:
        """Return the penalized training loss at `weights`, in the targets' units."""
        units = self.architecture.fold.loss_units
        value = self._objective(weights)[0] * units.mean()
        if self._objective.loss.is_least_squares and np.ptp(units) > 0:
            # Each target's error has its own unit, not the mean one.
            residuals, sample_weight = self._objective.compute_residuals(weights)
            value += np.mean(np.average(residuals**2, axis=1, weights=sample_weight) * (units - units.mean()))
        return float(value)

    def export_member(self) -> Member:
        return self.architecture.make_member(self._weights, self._bounds)
