"""The plain record of a fitted model, which prediction and export read."""

from dataclasses import dataclass

import numpy as np

from boundnet._common.arrays import FloatArray
from boundnet.preprocessing.encoder import Encoder
from boundnet.preprocessing.schema import Schema


@dataclass(frozen=True, eq=False)
class Member:
    """One network. Its raw predictions are `target_scale * last layer + target_center`."""

    encoder: Encoder
    activation: str  # Of the hidden layers; the last layer has none.
    layer_sizes: tuple[int, ...]  # Inputs, hidden layers, outputs.
    weights: FloatArray  # For each layer the (fan-in, fan-out) matrix in row-major order, then the biases.
    lower: FloatArray  # The bounds, laid out as `weights`; infinite where a weight is unbounded.
    upper: FloatArray
    target_scale: FloatArray  # One positive entry for each output.
    target_center: FloatArray


@dataclass(frozen=True, eq=False)
class Model:
    """An ensemble: the inverse link of a weighted sum of its members' raw predictions.

    A classifier with one output gives the probability of its second class; with one output for each
    class, the results are divided by their sum.
    """

    schema: Schema
    members: tuple[Member, ...]
    ensemble_weights: FloatArray  # One positive weight for each member.
    link: str  # A key of `losses.links.LINKS`.
    classes: np.ndarray | None = None  # Sorted labels; None for regression.
    is_target_1d: bool = True  # Whether a regression was given one dimension, and so returns one.
    target_names: tuple[str, ...] | None = None
    monotonic: tuple[int, ...] | None = None  # For each column 1, -1 or 0.
    conformity_scores: FloatArray | None = None  # Sorted scaled validation residuals, as (ranks, targets).
