"""Lipschitz bounds of a model's output in each numeric column."""

import numpy as np

from boundnet._common.arrays import FloatArray
from boundnet.model.record import Member, Model
from boundnet.network.activations import ACTIVATIONS
from boundnet.network.layout import split_layers
from boundnet.preprocessing.derived import list_source_columns
from boundnet.preprocessing.encoder import TransformType


def _bound_derivatives(member: Member, column_count: int) -> FloatArray:
    """Bound the positive and the negative derivatives of the raw predictions, as (2, columns, outputs)."""
    encoder = member.encoder
    first, *others = (layer[:-1] for layer in split_layers(member.weights, member.layer_sizes))
    bounds = np.maximum([first, -first], 0.0)
    for matrix in others:
        positive, negative = ACTIVATIONS[member.activation].max_derivative * np.maximum(
            [matrix, -matrix], 0.0
        )
        bounds = bounds @ positive + bounds[::-1] @ negative
    slopes = (bounds * (encoder.gain * encoder.scale)[:, None] * member.target_scale).transpose(1, 0, 2)
    sources = list_source_columns(encoder.derived, column_count)
    is_bin = encoder.transform_type == TransformType.PIECEWISE_LINEAR
    is_smooth = encoder.transform_type < TransformType.PIECEWISE_LINEAR
    total = np.zeros((len(sources), *slopes.shape[1:]))
    np.maximum.at(total, encoder.column[is_bin], slopes[is_bin])  # A column's bins never overlap.
    np.add.at(total, encoder.column[is_smooth], slopes[is_smooth])
    for derived_column in range(column_count, len(sources)):
        if total[derived_column].any():  # A derived feature is discontinuous in its sources.
            total[list(sources[derived_column])] = np.inf
    return total[:column_count].transpose(1, 0, 2)


def compute_lipschitz_bounds(model: Model) -> FloatArray:
    """Return, of shape (columns, targets), the largest change of the output for a unit change of each column.

    The output is a regression's prediction, its logarithm under a log link, or any one of a
    classifier's probabilities. A categorical or text column gets NaN, and a number or date with derived
    features gets infinity.
    """
    by_member = np.array(
        [_bound_derivatives(member, len(model.schema.categories)) for member in model.members]
    )
    increase, decrease = np.tensordot(model.ensemble_weights, by_member, 1)
    limits = np.maximum(increase, decrease)
    if model.classes is not None:
        # A probability moves at most a quarter as fast as its raw prediction does against the others.
        gaps = limits if limits.shape[1] == 1 else increase.max(axis=1) + decrease.max(axis=1)
        limits = gaps.reshape(-1, 1) / 4
    limits[[categories is not None for categories in model.schema.categories]] = np.nan
    limits[list(model.schema.text_columns)] = np.nan
    return limits
