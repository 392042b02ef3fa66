"""The table of losses."""

from boundnet._common.validation import check_choice
from boundnet.losses.base import Loss
from boundnet.losses.classification import (
    BinaryLogLoss,
    LogisticSquaredError,
    MultinomialLogLoss,
    SoftmaxSquaredError,
)
from boundnet.losses.regression import HuberLoss, PoissonLoss, SquaredError

LOSSES: tuple[Loss, ...] = (
    SquaredError(),
    HuberLoss(),
    PoissonLoss(),
    BinaryLogLoss(),
    MultinomialLogLoss(),
    LogisticSquaredError(),
    SoftmaxSquaredError(),
)


def find_loss(name: str, output: str) -> Loss:
    """Return the loss `name` under the link `output`."""
    check_choice("loss", name, (loss.name for loss in LOSSES))
    by_output = {loss.link.name: loss for loss in LOSSES if loss.name == name}
    check_choice(f"With loss={name!r}, output", output, by_output)
    return by_output[output]


def select_loss(name: str, class_count: int, requires_least_squares: bool = False) -> Loss:
    """Return the loss for an estimator's parameter `loss`. `class_count` is 0 for regression."""
    losses = [loss for loss in LOSSES if loss.link.gives_probabilities == bool(class_count)]
    owner = "classifier" if class_count else "regressor"
    check_choice(f"A {owner}'s loss", name, ("auto", *(loss.name for loss in losses)))
    if name == "auto":
        name = next(loss.name for loss in losses if loss.is_least_squares or not requires_least_squares)
    losses = [loss for loss in losses if loss.name == name]
    return losses[-1] if class_count > 2 and losses[0].is_log_loss else losses[0]
