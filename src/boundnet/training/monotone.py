"""Monotone networks through bounds on signs.

Each hidden unit is declared increasing or decreasing in the constrained inputs, and each weight is given
the sign that keeps this so. Weights from other inputs stay free. With units of both kinds a ReLU
network can bend either way, which it cannot with non-negative weights alone.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from boundnet.network.layout import split_layers
from boundnet.preprocessing.encoder import Encoder, TransformType
from boundnet.preprocessing.schema import Schema
from boundnet.training.bounds import Bounds, make_infinite_bounds


def parse_monotonic_constraints(constraints: Any, schema: Schema, class_count: int) -> tuple[int, ...] | None:
    """Return 1, -1 or 0 for each column from scikit-learn's `monotonic_cst`, or None if all are 0."""
    if constraints is None:
        return None
    feature_names = schema.feature_names
    if hasattr(constraints, "iloc") and list(constraints.index) != list(range(len(constraints))):
        constraints = constraints.to_dict()
    if isinstance(constraints, Mapping):
        constraints = {str(name): direction for name, direction in constraints.items()}
        if schema.names is None:
            raise ValueError(
                "monotonic_cst is a dict of column names, but X has none. Pass a DataFrame, or a list."
            )
        if unknown := [name for name in constraints if name not in feature_names]:
            raise ValueError(f'monotonic_cst names "{unknown[0]}", which is not a column of X.')
        constraints = [constraints.get(name, 0) for name in feature_names]
    directions = np.asarray(constraints)
    if directions.shape != (len(feature_names),):
        raise ValueError(
            f"monotonic_cst has the shape {directions.shape}, but X has {len(feature_names)} features."
        )
    for name, categories, direction in zip(
        feature_names, schema.categories, directions.tolist(), strict=True
    ):
        if direction not in (-1, 0, 1):
            raise ValueError(f'monotonic_cst must be 1, -1 or 0, but for "{name}" it is {direction!r}.')
        if direction and (categories is not None or feature_names.index(name) in schema.text_columns):
            raise ValueError(
                f'"{name}" is categorical, so it has no order to be monotone in. Code it as numbers.'
            )
    if not directions.any():
        return None
    if class_count > 2:
        raise ValueError(
            f"A monotone constraint needs two classes or a regression. With {class_count} classes, no one "
            "probability is the one that should increase."
        )
    return tuple(directions.astype(int).tolist())


def add_sign_bounds(
    directions: tuple[int, ...], encoder: Encoder, layer_sizes: tuple[int, ...], fixed: Bounds
) -> Bounds:
    """Restrict `fixed` to the signs that make the network monotone."""
    signs = make_infinite_bounds(layer_sizes)
    input_signs = np.where(
        encoder.transform_type <= TransformType.PIECEWISE_LINEAR,
        np.take((*directions, 0), encoder.column, mode="clip"),
        0,
    )
    layers = zip(*(split_layers(bound, layer_sizes) for bound in signs), strict=True)
    for index, (lower, upper) in enumerate(layers):
        unit_signs = np.ones(layer_sizes[index + 1], int)
        if index < len(layer_sizes) - 2 and np.all(fixed.lower[fixed.lower != fixed.upper] < 0):
            unit_signs[1::2] = -1  # Not in a non-negative network, where a decreasing unit would be cut off.
        weight_signs = np.outer(input_signs, unit_signs)
        lower[:-1][weight_signs > 0] = 0.0
        upper[:-1][weight_signs < 0] = 0.0
        input_signs = unit_signs
    bounds = fixed.intersect(signs)
    if np.any(bounds.lower > bounds.upper):
        raise ValueError(
            "The bounds force a weight to the sign that monotonic_cst forbids. Let every range include 0."
        )
    is_zeroed = split_layers(
        (bounds.lower == 0) & (bounds.upper == 0) & (fixed.lower < fixed.upper), layer_sizes
    )[0]
    if (inputs := np.flatnonzero(is_zeroed[:-1].all(axis=1))).size:
        column = encoder.column[inputs[0]]
        raise ValueError(
            f"monotonic_cst={directions[column]} for column {column} of X requires weights of one sign, but "
            "the bounds allow only the other, which fixes them all at 0. Widen the bounds."
        )
    return bounds
