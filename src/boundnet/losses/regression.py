"""Losses for numeric targets."""

from typing import Any

import numpy as np

from boundnet._common.arrays import FloatArray
from boundnet.losses.base import Batch, Loss
from boundnet.losses.links import LINKS

_MAX_POISSON_RAW_PREDICTION = 80.0  # The kernel's exp saturates above this, so the loss is made to overflow.


class SquaredError(Loss):
    name = "squared_error"
    link = LINKS["linear"]
    is_least_squares = True

    def compute_row_losses(self, batch: Batch) -> Any:
        return batch.sum_outputs(lambda z, y: 0.5 * (z - y) * (z - y), lambda z, y: z - y)


class HuberLoss(Loss):
    name = "huber"
    link = LINKS["linear"]
    is_robust = True

    def compute_row_losses(self, batch: Batch) -> Any:
        def clip_residual(z: Any, y: Any) -> Any:
            return batch.clip(z - y, -batch.threshold, batch.threshold)

        def compute_value(z: Any, y: Any) -> Any:
            clipped = clip_residual(z, y)
            return clipped * batch.multiply_add(clipped, -0.5, z - y)

        return batch.sum_outputs(compute_value, clip_residual)

    def compute_validation_losses(self, raw: FloatArray, targets: FloatArray) -> FloatArray:
        """Return the absolute error, because the threshold differs between the models that are compared."""
        return np.abs(raw - targets).mean(axis=0)


class PoissonLoss(Loss):
    name = "poisson"
    link = LINKS["exp"]
    target_range = (0.0, np.inf)

    def compute_row_losses(self, batch: Batch) -> Any:
        def compute_mean(z: Any) -> Any:
            return batch.where(z > _MAX_POISSON_RAW_PREDICTION, np.inf, batch.exp(z))

        return batch.sum_outputs(lambda z, y: compute_mean(z) - y * z, lambda z, y: compute_mean(z) - y)

    def compute_constant(self, targets: FloatArray) -> FloatArray:
        return targets * (np.log(np.where(targets > 0, targets, 1.0)) - 1.0)
