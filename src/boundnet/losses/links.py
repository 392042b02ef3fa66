"""Link functions, which relate raw predictions to predictions. Arrays have the shape (outputs, rows)."""

from abc import ABC, abstractmethod

import numpy as np

from boundnet._common.arrays import FloatArray

MAX_EXPONENT = 700.0
_MIN_PREDICTION = 1e-6


class Link(ABC):
    """A link function. A network's raw prediction is `scale * output + center`."""

    name: str  # As `NetworkObjective` and the model file spell it: by the inverse function.
    gives_probabilities = False
    couples_outputs = False
    min_prediction = -np.inf

    def apply(self, predictions: FloatArray) -> FloatArray:
        """Return finite raw predictions that give `predictions`."""
        return np.log(np.maximum(predictions, _MIN_PREDICTION))

    @abstractmethod
    def apply_inverse(self, raw: FloatArray) -> FloatArray:
        """Return the predictions for `raw`."""

    def differentiate_inverse(self, predictions: FloatArray) -> FloatArray:
        """Return the derivative of `apply_inverse`; if outputs are coupled, the Jacobian's diagonal term."""
        return predictions

    def choose_scaling(self, center: FloatArray, deviation: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the scale and center of the raw predictions, given those statistics of the targets."""
        return np.where(deviation > 0, deviation, np.maximum(np.abs(center), 1e-290) * 1e-12), center

    def scale_targets(self, targets: FloatArray, scale: FloatArray, center: FloatArray) -> FloatArray:
        """Return `targets` in the units of the network's outputs."""
        return (targets - center) / scale

    def compute_loss_unit(self, scale: FloatArray, center: FloatArray) -> FloatArray:
        """Return, for each output, the factor from a loss on scaled targets to one in the targets' units."""
        return np.square(scale)

    def compute_residual_scale(self, predictions: FloatArray) -> FloatArray | float:
        """Return the divisor that turns a residual into a conformity score."""
        return 1.0


class IdentityLink(Link):
    name = "linear"

    def apply(self, predictions: FloatArray) -> FloatArray:
        return predictions

    def apply_inverse(self, raw: FloatArray) -> FloatArray:
        return raw

    def differentiate_inverse(self, predictions: FloatArray) -> FloatArray:
        return np.ones_like(predictions)


class LogLink(Link):
    name = "exp"
    min_prediction = 0.0

    def apply_inverse(self, raw: FloatArray) -> FloatArray:
        return np.exp(np.minimum(raw, MAX_EXPONENT))

    def choose_scaling(self, center: FloatArray, deviation: FloatArray) -> tuple[FloatArray, FloatArray]:
        return np.ones_like(center), np.log(np.maximum(center, 1e-300))

    def scale_targets(self, targets: FloatArray, scale: FloatArray, center: FloatArray) -> FloatArray:
        return targets / np.exp(center)

    def compute_loss_unit(self, scale: FloatArray, center: FloatArray) -> FloatArray:
        return np.exp(center)

    def compute_residual_scale(self, predictions: FloatArray) -> FloatArray | float:
        return np.sqrt(predictions + 0.25)  # The variance of a count is proportional to its mean.


class LogitLink(Link):
    name = "logistic"
    gives_probabilities = True

    def apply(self, predictions: FloatArray) -> FloatArray:
        return super().apply(predictions) - super().apply(1 - predictions)

    def apply_inverse(self, raw: FloatArray) -> FloatArray:
        return 1.0 / (1.0 + np.exp(np.minimum(-raw, MAX_EXPONENT)))

    def differentiate_inverse(self, predictions: FloatArray) -> FloatArray:
        return predictions * (1 - predictions)


class MultinomialLogitLink(Link):
    name = "softmax"
    gives_probabilities = True
    couples_outputs = True

    def apply_inverse(self, raw: FloatArray) -> FloatArray:
        odds = np.exp(raw - raw.max(axis=0))
        odds /= odds.sum(axis=0)
        return odds


LINKS = {link.name: link for link in (IdentityLink(), LogLink(), LogitLink(), MultinomialLogitLink())}


def apply_inverse_link(name: str, raw: FloatArray) -> FloatArray:
    """Return the predictions for `raw` under the link called `name`."""
    return LINKS[name].apply_inverse(raw)
