"""Plots of test predictions. Each function takes an `Assessment` and returns a Matplotlib figure."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from boundnet._common.arrays import FloatArray
from boundnet.evaluation.assessment import Assessment
from boundnet.report.figures import BLUE, DARK_GRAY, GRAY, ORANGE, ROTATED_LABELS, create_figure, escape_label

MAX_CLASS_COUNT = 15
MAX_POINT_COUNT = 1500
_NORMAL_QUANTILE = 1.96  # For a two-sided 95% interval.


def _get_classes(assessment: Assessment) -> tuple[str, ...]:
    if assessment.classes is None:
        raise ValueError("This plot is for a classifier. Use plot_predictions or plot_residuals.")
    return assessment.classes


def _get_regression_values(assessment: Assessment) -> tuple[FloatArray, FloatArray]:
    if assessment.classes is not None:
        raise ValueError("This plot is for a regression. Use plot_confusion or plot_calibration.")
    return assessment.y_true, assessment.predictions["model"]


def plot_confusion(assessment: Assessment) -> Figure:
    """Plot the confusion matrix of a classifier's `assessment`. Beyond 15 classes, the rarest are pooled."""
    labels = [escape_label(name, 18) for name in _get_classes(assessment)]
    positions = np.arange(len(labels))
    if len(labels) > MAX_CLASS_COUNT:
        class_sizes = np.bincount(assessment.y_true, minlength=len(labels))
        frequent = np.sort(np.argsort(-class_sizes, kind="stable")[: MAX_CLASS_COUNT - 1])
        positions[:] = frequent.size
        positions[frequent] = np.arange(frequent.size)
        labels = [*(labels[index] for index in frequent), f"{len(labels) - frequent.size:,} others"]
    counts = np.zeros((len(labels), len(labels)), int)
    y_pred = assessment.predictions["model"].argmax(axis=1)
    np.add.at(counts, (positions[assessment.y_true], positions[y_pred]), 1)
    fractions = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    ticks = np.arange(len(labels))
    font_size = min(12, 380 / len(labels) / max(len(f"{counts.max():,}"), 3))
    with create_figure() as figure:
        axes = figure.add_subplot(xlabel="Predicted class", ylabel="True class")
        axes.pcolormesh(ticks, ticks, fractions, cmap="Blues", vmin=0, vmax=1.1, edgecolor="w", linewidth=0.5)
        for (row, column), count in np.ndenumerate(counts):
            if count or len(labels) <= 4:
                color = "white" if fractions[row, column] > 0.6 else DARK_GRAY
                axes.text(column, row, f"{count:,}", ha="center", va="center", color=color, size=font_size)
        axes.set_xticks(ticks, labels, **(ROTATED_LABELS if len(labels) * max(map(len, labels)) > 40 else {}))
        axes.set_yticks(ticks, labels)
        axes.invert_yaxis()
        axes.grid(False)
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
    return figure


def plot_calibration(assessment: Assessment) -> Figure:
    """Plot the reliability diagram of a classifier's `assessment`, with 95% Wilson intervals.

    For two classes the probability is that of the second; for more, that of the predicted class.
    """
    classes = _get_classes(assessment)
    probabilities = assessment.predictions["model"]
    is_binary = len(classes) == 2
    class_indices = np.ones(len(probabilities), np.intp) if is_binary else probabilities.argmax(axis=1)
    confidences = probabilities[np.arange(len(probabilities)), class_indices]
    bin_count = 10 if len(confidences) >= 1000 else 5
    bins = np.minimum((confidences * bin_count).astype(int), bin_count - 1)
    _, bins, bin_sizes = np.unique(bins, return_inverse=True, return_counts=True)
    means = np.bincount(bins, confidences) / bin_sizes
    frequencies = np.bincount(bins, class_indices == assessment.y_true) / bin_sizes
    shrinkage = _NORMAL_QUANTILE**2 / bin_sizes
    centers = (frequencies + shrinkage / 2) / (1 + shrinkage)
    radii = np.sqrt(shrinkage * frequencies * (1 - frequencies) + shrinkage**2 / 4) / (1 + shrinkage)
    subject = f'"{escape_label(classes[1])}"' if is_binary else "the predicted class"
    with create_figure() as figure:
        axes = figure.add_subplot(xlabel=f"Probability of {subject}", ylabel="Observed frequency")
        axes.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
        axes.plot((0, 1), (0, 1), "--", color=GRAY, linewidth=1)
        axes.vlines(means, centers - radii, centers + radii, color=BLUE, alpha=0.35, linewidth=3)
        axes.plot(means, frequencies, "o-", color=BLUE)
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    return figure


def _draw_points(axes: Axes, x: FloatArray, y: FloatArray, residuals: FloatArray) -> None:
    """Draw a random sample of the points, and those with the ten largest `residuals`."""
    sample = np.random.default_rng(0).permutation(len(x))[:MAX_POINT_COUNT]
    indices = np.union1d(sample, np.argsort(np.abs(residuals))[-10:])
    style = {"markersize": 5, "alpha": 0.6} if indices.size < 300 else {"markersize": 3.5, "alpha": 0.35}
    axes.plot(x[indices], y[indices], "o", color=BLUE, markeredgewidth=0)[0].set(**style)


def plot_predictions(assessment: Assessment) -> Figure:
    """Plot the predicted against the actual values of a regression's `assessment`."""
    y_true, y_pred = _get_regression_values(assessment)
    limits = (y_true.min(), y_true.max())
    with create_figure() as figure:
        axes = figure.add_subplot(xlabel="Actual", ylabel="Predicted")
        _draw_points(axes, y_true, y_pred, y_true - y_pred)
        axes.plot(limits, limits, "--", color=DARK_GRAY, linewidth=1)
    return figure


def plot_residuals(assessment: Assessment) -> Figure:
    """Plot the residuals of a regression's `assessment` against its predictions, with quantile bin means."""
    y_true, y_pred = _get_regression_values(assessment)
    residuals = y_true - y_pred
    bins = np.array_split(np.argsort(y_pred), min(max(len(residuals) // 25, 1), 12))
    with create_figure() as figure:
        axes = figure.add_subplot(xlabel="Predicted", ylabel="Actual minus predicted")
        _draw_points(axes, y_pred, residuals, residuals)
        axes.axhline(0, linestyle="--", color=DARK_GRAY, linewidth=1)
        axes.plot(*([values[rows].mean() for rows in bins] for values in (y_pred, residuals)), color=ORANGE)
    return figure
