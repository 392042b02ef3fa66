"""The validation loss that selects path steps and ensemble weights, and calibration on the same rows."""

from collections.abc import Sequence

import numpy as np

from boundnet._common.arrays import FloatArray
from boundnet.losses.links import Link
from boundnet.preprocessing.statistics import WeightedColumnStatistics
from boundnet.training.fold import FoldData

_MIN_INVERSE_TEMPERATURE = 0.25
_MAX_INVERSE_TEMPERATURE = 2.0
_TEMPERATURE_PRIOR_ROW_COUNT = 4.0  # The strength of the prior that no calibration is needed.
_MAX_CONFORMITY_SCORE_COUNT = 2000
_MAX_SCALED_PREDICTION = 1e100  # Its square is finite.


class ValidationScorer:
    """Scores raw predictions, of shape (outputs, rows), for the concatenated validation rows of `folds`.

    With `uses_temperature_scaling`, a log loss is taken after calibration, so overconfidence is free.
    `link` is that of the raw predictions, if it is not the identity link of the loss.
    """

    def __init__(
        self, folds: Sequence[FoldData], uses_temperature_scaling: bool = False, link: Link | None = None
    ) -> None:
        data = folds[0].data
        self._link = link or data.loss.link
        self._data = data
        self._is_calibrated = uses_temperature_scaling and data.loss.is_log_loss
        self.row_indices = np.concatenate([fold.validation for fold in folds])
        self._targets = np.ascontiguousarray(data.get_output_targets(self.row_indices).T)
        self._scaled_targets = np.ascontiguousarray(folds[0].scale_targets(self.row_indices).T)
        self._scale = folds[0].target_scale[:, None]
        self._center = folds[0].target_center[:, None]
        weights = data.get_sample_weight(self.row_indices)
        weights = np.ones(self.row_indices.size) if weights is None else weights
        if data.classes is not None:
            # No hyperparameter helps with a class that is absent from the training rows.
            is_seen = [np.isin(data.targets[fold.validation], data.targets[fold.train]) for fold in folds]
            weights = weights * np.concatenate(is_seen)
        if not weights.any():
            raise ValueError("No validation row has a positive weight and a class that occurs in training.")
        self.weights = weights / weights.sum()

    def compute_row_losses(self, raw: FloatArray) -> FloatArray:
        """Return each row's loss, for a regression on scaled targets."""
        if self._link.name != self._data.loss.link.name:
            raw = np.minimum(
                self._link.apply_inverse(raw), self._center + _MAX_SCALED_PREDICTION * self._scale
            )
        outputs = self.fit_inverse_temperature(raw) * (raw - self._center) / self._scale
        return self._data.loss.compute_validation_losses(outputs, self._scaled_targets)

    def compute_constant_losses(self) -> FloatArray:
        """Return each row's loss for a regression that predicts the first fold's target center."""
        return self.compute_row_losses(np.broadcast_to(self._center, self._targets.shape))

    def compute_loss(self, raw: FloatArray) -> float:
        """Return the weighted mean of `compute_row_losses`."""
        return float(self.compute_row_losses(raw) @ self.weights)

    def compute_z_score(self, row_losses: FloatArray, reference_losses: FloatArray) -> float:
        """Return the mean excess of `row_losses` over `reference_losses`, in paired standard errors."""
        differences = row_losses - reference_losses
        mean = differences @ self.weights
        return float(mean / max(np.linalg.norm((differences - mean) * self.weights), 1e-300))

    def fit_inverse_temperature(self, raw: FloatArray) -> float:
        """Return the factor on `raw` that minimizes the log loss; 1 without temperature scaling."""
        if not self._is_calibrated:
            return 1.0
        observed = np.einsum("kr,kr,r", raw, self._targets, self.weights)
        prior = _TEMPERATURE_PRIOR_ROW_COUNT / self.row_indices.size
        factor = 1.0
        for _ in range(20):  # Newton's method on a convex function of one variable.
            weighted = self._data.loss.link.apply_inverse(factor * raw) * raw
            mean = weighted.sum(axis=0)
            derivative = mean @ self.weights - observed + prior * (factor - 1.0)
            curvature = (np.einsum("kr,kr->r", weighted, raw) - mean * mean) @ self.weights + prior
            previous = factor
            factor -= min(max(float(derivative / curvature), -0.3), 0.3)
            factor = min(max(factor, _MIN_INVERSE_TEMPERATURE), _MAX_INVERSE_TEMPERATURE)
            if abs(factor - previous) < 0.01:
                break
        return factor

    def compute_conformity_scores(self, raw: FloatArray) -> FloatArray | None:
        """Return a regression's scaled residuals at evenly spaced ranks, of shape (ranks, targets)."""
        if self._data.classes is not None:
            return None
        link = self._link
        predicted = link.apply_inverse(raw)
        scores = (self._targets - predicted) / link.compute_residual_scale(predicted)
        count = min(int(np.count_nonzero(self.weights)), _MAX_CONFORMITY_SCORE_COUNT)
        levels = np.arange(1, count + 1) / (count + 1)
        return WeightedColumnStatistics(scores, self.weights).compute_quantiles(levels).T.copy()
