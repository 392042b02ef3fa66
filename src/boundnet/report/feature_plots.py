"""Plots of permutation importance and partial dependence. Each function returns a Matplotlib figure."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from sklearn.utils.validation import check_is_fitted

from boundnet.evaluation import inspection
from boundnet.evaluation.assessment import Assessment
from boundnet.evaluation.targets import get_class_names
from boundnet.files.tables import find_column
from boundnet.preprocessing.matrix import convert_table
from boundnet.report.figures import BLUE, ROTATED_LABELS, create_figure, escape_label

MAX_PANEL_COUNT = 6
_MAX_BAR_COUNT = 15
_MAX_CURVE_COUNT = 6
_PAGE_WIDTH = 10.4  # Inches.


def plot_importance(assessment: Assessment) -> Figure:
    """Plot the 15 largest permutation importances of `assessment`."""
    return plot_importance_bars(inspection.importance(assessment), assessment.classes is not None)


def plot_importance_bars(importances: Mapping[str, float], is_classifier: bool) -> Figure:
    """Plot the first entries of `importances`, a result of `importance`."""
    names = list(importances)[:_MAX_BAR_COUNT]
    title = f"{'Increase in log loss' if is_classifier else 'Decrease in R2'} when the feature is permuted"
    with create_figure(_PAGE_WIDTH, 0.8 + 0.23 * len(names)) as figure:
        axes = figure.add_subplot(xlabel=title, ylim=(len(names) - 0.4, -0.6))
        axes.barh(range(len(names)), [importances[name] for name in names], height=0.7, color=BLUE)
        axes.set_yticks(range(len(names)), [escape_label(name, 40) for name in names])
        axes.grid(False, axis="y")
        axes.tick_params(axis="y", length=0)
    return figure


def plot_effects(estimator: Any, X: Any, features: Sequence[str] | None = None, *, output: int = 0) -> Figure:
    """Plot the partial dependence of the prediction on each of `features`.

    Parameters
    ----------
    estimator : a fitted boundnet estimator
    X : array or DataFrame of shape (rows, features)
        The rows to average over.
    features : sequence of str, optional
        By name, or x0, x1, ... for an array. By default the six with the largest weight norms, except
        for free text.
    output : int, default=0
        The index of the regression target. Of many classes, the six that vary most are shown.
    """
    check_is_fitted(estimator)
    model = estimator.model_
    matrix = convert_table(X, model.schema)[0]
    names = model.schema.feature_names
    classes = get_class_names(model)
    indices = [names.index(find_column(name, names, "the model")) for name in features or ()]
    if not indices:
        ranked = inspection.rank_features_by_weight_norm([model]).tolist()
        indices = sorted(ranked, key=model.schema.text_columns.__contains__)
        indices = indices[: np.clip(len(names) - len(model.schema.text_columns), 1, MAX_PANEL_COUNT)]
    dependences = [inspection.compute_partial_dependence(model, matrix, index, output) for index in indices]
    curves, title = _select_curves(dependences, classes)
    column_count = 2 if len(indices) == 4 else min(len(indices), 3)
    row_count = math.ceil(len(indices) / column_count)
    with create_figure(_PAGE_WIDTH if column_count > 1 else _PAGE_WIDTH / 2, 0.3 + 2.4 * row_count) as figure:
        panels = figure.subplots(row_count, column_count, sharey=True, squeeze=False).ravel()
        for axes, index, dependence in zip(panels, indices, dependences, strict=False):
            _draw_dependence(axes, dependence, curves)
            axes.set_xlabel(escape_label(names[index], 40))
        for axes in panels[len(indices) :]:
            axes.remove()
        figure.supylabel(title, size=9)
        if classes is not None:
            panels[0].yaxis.set_major_formatter(PercentFormatter(1))
        if classes is not None and len(curves) > 1:
            labels = [escape_label(classes[curve], 18) for curve in curves]
            figure.legend(panels[0].lines, labels, loc="outside upper center", ncols=2 * column_count)
    return figure


def _select_curves(
    dependences: list[inspection.PartialDependence], classes: tuple[str, ...] | None
) -> tuple[list[int], str]:
    """Return the columns of `PartialDependence.means` to draw, and the title of the y axis."""
    if classes is None:
        return [0], "Mean prediction"
    if len(classes) == 2:
        return [1], f'Mean probability of "{escape_label(classes[1], 16)}"'
    variation = sum(np.abs(np.diff(dependence.means, axis=0)).sum(axis=0) for dependence in dependences)
    return sorted(np.argsort(-variation)[:_MAX_CURVE_COUNT].tolist()), "Mean probability"


def _draw_dependence(axes: Axes, dependence: inspection.PartialDependence, curves: list[int]) -> None:
    grid, categories, means, column_type = dependence
    if categories is None:
        is_time = column_type in ("datetime", "time")
        x = (1000 * grid).astype("datetime64[ms]") if is_time else grid
        axes.plot(x, means[:, curves], "o-" if grid.size <= 8 else "-", markersize=4)
        if is_time:
            _format_time_axis(axes, has_date=column_type == "datetime")
        else:
            axes.xaxis.set_major_locator(MaxNLocator(5, integer=bool((grid % 1 == 0).all())))
        return
    labels = [escape_label(category, 14) for category in categories]
    axes.plot(range(len(labels)), means[:, curves], "o")
    axes.set_xticks(range(len(labels)), labels, **(ROTATED_LABELS if sum(map(len, labels)) > 28 else {}))
    axes.set_xlim(-0.5, max(len(labels), 1) - 0.5)


def _format_time_axis(axes: Axes, has_date: bool) -> None:
    locator = AutoDateLocator(minticks=3, maxticks=7)
    axes.xaxis.set_major_locator(locator)
    if has_date:
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    else:  # A time of day is plotted on 1970-01-01, which must not appear in a label.
        formats = ["%H:%M"] * 5 + ["%H:%M:%S"]
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator, formats=formats, show_offset=False))
