"""Losses for class probabilities."""

from typing import Any

from boundnet.losses.base import Batch, Loss
from boundnet.losses.links import LINKS


class LogisticSquaredError(Loss):
    """The loss of Livieris and Pintelas (2019), with an independent logistic unit for each class."""

    name = "squared_error"
    link = LINKS["logistic"]
    default_metric = "accuracy"
    is_least_squares = True

    def compute_row_losses(self, batch: Batch) -> Any:
        def compute_value(z: Any, y: Any) -> Any:
            error = batch.logistic(z) - y
            return 0.5 * error * error

        def compute_derivative(z: Any, y: Any) -> Any:
            p = batch.logistic(z)
            return (p - y) * (p * (1.0 - p))

        return batch.sum_outputs(compute_value, compute_derivative)


class BinaryLogLoss(Loss):
    name = "log_loss"
    link = LINKS["logistic"]
    default_metric = "accuracy"
    target_range = (0.0, 1.0)
    is_log_loss = True

    def compute_row_losses(self, batch: Batch) -> Any:
        # Reflect positive z, so that neither the loss nor the derivative of a confident prediction cancels.
        def reflect(z: Any, y: Any) -> tuple[Any, Any]:
            return batch.where(z > 0.0, -z, z), batch.where(z > 0.0, 1.0 - y, y)

        def compute_value(z: Any, y: Any) -> Any:
            z, y = reflect(z, y)
            return batch.log1p(batch.exp(z)) - y * z

        def compute_derivative(z: Any, y: Any) -> Any:
            reflected_z, reflected_y = reflect(z, y)
            odds = batch.exp(reflected_z)
            derivative = odds / (odds + 1.0) - reflected_y
            return batch.where(z > 0.0, -derivative, derivative)

        return batch.sum_outputs(compute_value, compute_derivative)


class SoftmaxSquaredError(LogisticSquaredError):
    link = LINKS["softmax"]

    def compute_row_losses(self, batch: Batch) -> Any:
        largest = batch.compute_maximum()
        batch.transform_outputs(lambda z, y: batch.exp(z - largest))
        normalizer = 1.0 / batch.sum_outputs(lambda odds, y: odds)
        batch.transform_outputs(lambda odds, y: odds * normalizer)
        mean_error = batch.sum_outputs(lambda p, y: p * (p - y))
        return batch.sum_outputs(lambda p, y: 0.5 * (p - y) * (p - y), lambda p, y: p * (p - y - mean_error))


class MultinomialLogLoss(BinaryLogLoss):
    link = LINKS["softmax"]

    def compute_row_losses(self, batch: Batch) -> Any:
        largest = batch.compute_maximum()
        target_sum = batch.sum_outputs(lambda z, y: y)
        margin = batch.sum_outputs(lambda z, y: y * (largest - z))
        batch.transform_outputs(lambda z, y: batch.exp(z - largest))
        odds_sum = batch.sum_outputs(lambda odds, y: odds)
        factor = target_sum / odds_sum
        batch.set_derivative(lambda odds, y: batch.multiply_add(odds, factor, -y))
        return batch.multiply_add(target_sum, batch.log1p(odds_sum - 1.0), margin)
