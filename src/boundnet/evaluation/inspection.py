"""Permutation importance and partial dependence."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boundnet._common.arrays import FloatArray, IndexArray
from boundnet._common.formatting import quote_value
from boundnet.evaluation.assessment import MAX_SAMPLE_ROW_COUNT, Assessment
from boundnet.evaluation.metrics import compute_log_loss
from boundnet.evaluation.targets import get_class_names, predict_output
from boundnet.model.record import Model
from boundnet.network.layout import split_layers
from boundnet.preprocessing.derived import list_source_columns
from boundnet.preprocessing.schema import ColumnType

_MAX_PERMUTED_FEATURE_COUNT = 100
_MAX_REPEAT_COUNT = 10
_BACKGROUND_ROW_COUNT = 120
_GRID_SIZE = 25
_MAX_CATEGORY_COUNT = 8
_CYCLE_SECONDS = (7 * 86_400, 86_400)  # A week and a day.
_MIN_CYCLE_COUNT = 8


class PartialDependence(NamedTuple):
    """The mean prediction when a feature is set to each value of a grid."""

    grid: FloatArray  # (points,)
    categories: list[str] | None  # The names of the grid's values, for a categorical feature.
    means: FloatArray  # (points, classes), or (points, 1) for regression.
    column_type: ColumnType | None  # The grid of a datetime, time or duration is in seconds.


def rank_features_by_weight_norm(models: Sequence[Model]) -> IndexArray:
    """Return the feature indices in decreasing order of the norm of their first-layer weights.

    The weights of a derived feature count for each of its source columns.
    """
    squared_norms = np.zeros(len(models[0].schema.categories))
    for model in models:
        for ensemble_weight, member in zip(model.ensemble_weights, model.members, strict=True):
            input_weights = split_layers(member.weights, member.layer_sizes)[0][:-1]
            sources = list_source_columns(member.encoder.derived, squared_norms.size)
            totals = np.bincount(member.encoder.column, np.square(input_weights).sum(axis=1), len(sources))
            for columns, total in zip(sources, totals, strict=True):
                squared_norms[list(columns)] += ensemble_weight * total
    return np.argsort(-squared_norms, kind="stable")


def importance(assessment: Assessment) -> dict[str, float]:
    """Compute the permutation importance of each feature on the test rows.

    Parameters
    ----------
    assessment : Assessment
        From `cross_validate` or `assess`.

    Returns
    -------
    dict
        By feature name, largest first: the increase in log loss, or the decrease in R2. Only the 100
        features with the largest weight norms are permuted.
    """
    samples = assessment.samples
    rng = np.random.default_rng(0)
    models = [sample.model for sample in samples]
    features = rank_features_by_weight_norm(models)[:_MAX_PERMUTED_FEATURE_COUNT]
    row_count = sum(len(sample.y_true) for sample in samples)
    repeat_count = np.clip(MAX_SAMPLE_ROW_COUNT // row_count, 1, _MAX_REPEAT_COUNT)  # Reduces the variance.
    target_variance = float(np.var(assessment.y_true)) or 1.0

    def compute_loss(model: Model, matrix: FloatArray, y_true: NDArray[Any]) -> float:
        y_pred = predict_output(model, matrix, assessment.classes, assessment.output)
        if assessment.classes:
            return compute_log_loss(y_true, y_pred)
        return float(np.mean(np.square(y_pred - y_true))) / target_variance

    importances = np.zeros(features.size)
    for sample in samples:
        row_indices = np.tile(np.arange(len(sample.y_true)), repeat_count)
        matrix = sample.matrix[row_indices]
        y_true = sample.y_true[row_indices]
        reference_loss = compute_loss(sample.model, matrix, y_true)
        for index, feature in enumerate(features):
            original_values = matrix[:, feature].copy()
            matrix[:, feature] = rng.permutation(original_values)
            increase = compute_loss(sample.model, matrix, y_true) - reference_loss
            importances[index] += increase * len(sample.y_true) / row_count
            matrix[:, feature] = original_values
    names = samples[0].model.schema.feature_names
    order = np.argsort(-importances, kind="stable")
    return {names[features[index]]: float(importances[index]) for index in order}


def compute_partial_dependence(
    model: Model, matrix: NDArray[Any], feature: int, output: int = 0
) -> PartialDependence:
    """Average the predictions over a sample of `matrix`, of shape (rows, features), for column `feature`.

    The grid holds the most frequent categories, or spans the 2nd to the 98th percentile. Datetimes that
    span many weeks or days keep their position in that cycle, which the grid would otherwise alias.
    """
    column_type = model.schema.column_types[feature] if model.schema.column_types else None
    if column_type == "text":
        name = quote_value(model.schema.feature_names[feature])
        raise ValueError(f"Feature {name} is free text, which has no partial dependence. Use importance.")
    categories = model.schema.categories[feature]
    cycle_seconds = 0
    values = np.array(matrix[:, feature], np.float64)
    values = values[~np.isnan(values)]
    grid, counts = np.unique(values if categories is None else values[values >= 0], return_counts=True)
    if categories is not None:
        grid = np.sort(grid[np.argsort(-counts, kind="stable")[:_MAX_CATEGORY_COUNT]])
    elif grid.size > _GRID_SIZE:
        lower, upper = np.quantile(values, (0.02, 0.98))
        endpoints = (lower, upper) if lower < upper else grid[[0, -1]]
        grid = np.linspace(endpoints[0], endpoints[1], _GRID_SIZE)
        if column_type == "datetime":
            cycle_seconds = next((n for n in _CYCLE_SECONDS if np.ptp(grid) >= _MIN_CYCLE_COUNT * n), 0)
    row_indices = np.random.default_rng(0).permutation(len(matrix))[:_BACKGROUND_ROW_COUNT]
    background = matrix[row_indices].astype(np.float64)
    original_values = np.array(background[:, feature])
    classes = get_class_names(model)
    means = np.empty((grid.size, 1 if classes is None else len(classes)))
    for index, value in enumerate(grid):
        background[:, feature] = value
        if cycle_seconds:
            phases = (original_values - value + cycle_seconds / 2) % cycle_seconds - cycle_seconds / 2
            background[:, feature] = np.round(value + np.nan_to_num(phases), 3)
        means[index] = predict_output(model, background, classes, output).mean(axis=0)
    names = None if categories is None else [categories[int(code)] for code in grid]
    return PartialDependence(grid, names, means, column_type)
