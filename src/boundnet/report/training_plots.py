"""Plots of training. Each function takes a fitted estimator and returns a Matplotlib figure."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator
from sklearn.utils.validation import check_is_fitted

from boundnet._common.arrays import FloatArray
from boundnet._common.text import format_percent
from boundnet.model.record import Model
from boundnet.network.layout import split_layers
from boundnet.report.description import is_on_bound
from boundnet.report.figures import BLUE, COLORS, DARK_GRAY, ORANGE, create_figure, escape_label

_LAYER_TITLES = ("From the inputs", "Between hidden layers", "To the outputs")
_TICK_FORMAT = "{x:g}"
_LINE_STYLES = ("o-", "s--", "^:")
_LOSS_RANGE_FACTOR = (
    4  # The loss axis spans this multiple of the distance from the minimum to the lower tercile.
)


def plot_path(estimator: Any) -> Figure:
    """Plot each network's validation loss along its regularization path, and circle the selected steps."""
    check_is_fitted(estimator)
    path = getattr(estimator, "path_", None)
    if path is None:
        raise ValueError("This estimator has fixed bounds, so it has no path. Use plot_training.")
    masks = {network: path["network"] == network for network in path["network"].tolist()}
    # Adam's checkpoints and a linear model's penalties leave the bound constant or infinite.
    is_bounded = bool(np.isfinite(path["bound"]).all()) and all(
        np.ptp(path["bound"][mask]) > 0 for mask in masks.values()
    )
    x = path["bound"] if is_bounded else path["step"] + 1
    loss = path["loss"]
    is_selected = path["share"] > 0
    max_loss = _choose_max_loss(loss, is_selected) if len(masks) > 2 else np.inf
    with create_figure(height=3.9 + 0.09 * len(masks)) as figure:
        title = "Bound, times the square root of the layer's fan-in" if is_bounded else "Path step"
        axes = figure.add_subplot(xlabel=title, ylabel="Validation loss")
        for index, (network, mask) in enumerate(masks.items()):
            style = _LINE_STYLES[index // len(COLORS) % len(_LINE_STYLES)]
            suffix = " (off scale)" if loss[mask].min() > max_loss else ""
            axes.plot(
                x[mask], loss[mask], style, ms=3, linewidth=1.2, label=escape_label(network, 50) + suffix
            )
        axes.plot(
            x[is_selected], loss[is_selected], "o", c=DARK_GRAY, ms=11, fillstyle="none", label="selected"
        )
        if is_bounded:
            axes.set_xscale("log")
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            axes.xaxis.set_minor_locator(NullLocator())
            axes.xaxis.set_major_formatter(_TICK_FORMAT)
        else:
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        if max_loss < loss.max():
            axes.set_ylim(loss.min() - 0.05 * (max_loss - loss.min()), max_loss)
        figure.legend(loc="outside lower center", ncols=2, fontsize=7, columnspacing=1)
    return figure


def _choose_max_loss(loss: FloatArray, is_selected: np.ndarray) -> float:
    """Return a limit of the loss axis that separates the best steps, which the first steps would compress."""
    excess = loss - loss.min()
    extent = max(_LOSS_RANGE_FACTOR * np.quantile(excess, 1 / 3), 1.5 * excess[is_selected].max(initial=0))
    return float(loss.min() + extent) if extent > 0 else np.inf


def plot_training(estimator: Any) -> Figure:
    """Plot a single network's training loss at each iteration."""
    check_is_fitted(estimator)
    curve = getattr(estimator, "loss_curve_", None)
    if curve is None:
        raise ValueError("An ensemble has no single loss curve. Use plot_path.")
    with create_figure() as figure:
        axes = figure.add_subplot(xlabel="Iteration", ylabel="Training loss")
        axes.plot(np.arange(len(curve)) + 1, curve, "o-" if len(curve) < 20 else "-", markersize=3)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        if len(curve) and max(curve) > 100 * min(curve) > 0:
            axes.set_yscale("log")
            axes.yaxis.set_major_formatter(_TICK_FORMAT)
        else:
            axes.set_ylim(bottom=min([0, *curve]))
    return figure


def _group_weights_by_layer(model: Model) -> dict[str, FloatArray]:
    """Return, by layer title, the weights and their lower and upper bounds, of shape (3, weights)."""
    groups: dict[str, list[FloatArray]] = {title: [] for title in _LAYER_TITLES}
    for member in model.members:
        layers = (
            split_layers(vector, member.layer_sizes)
            for vector in (member.weights, member.lower, member.upper)
        )
        for index, matrices in enumerate(zip(*layers, strict=True)):
            title = _LAYER_TITLES[0 if index == 0 else 2 if index == len(member.layer_sizes) - 2 else 1]
            groups[title].append(np.array([matrix[:-1].ravel() for matrix in matrices]))  # Without biases.
    return {title: np.hstack(arrays) for title, arrays in groups.items() if arrays}


def plot_weights(estimator: Any) -> Figure:
    """Plot a histogram of each layer's weights with their bounds, and highlight the weights on a bound.

    Where the bounds differ, as among the members of an ensemble, each weight is divided by its own bound.
    Unbounded weights are omitted from a layer that also has bounded ones.
    """
    check_is_fitted(estimator)
    layers = _group_weights_by_layer(estimator.model_)
    with create_figure() as figure:
        panels = figure.subplots(len(layers), squeeze=False)[:, 0]
        for axes, (title, (weights, lower, upper)) in zip(panels, layers.items(), strict=True):
            if (
                is_bounded := np.isfinite(lower) | np.isfinite(upper)
            ).any():  # A linear member may have none.
                weights, lower, upper = (vector[is_bounded] for vector in (weights, lower, upper))
            is_active = is_on_bound(weights, lower, upper, estimator.solver)
            magnitudes = np.maximum(np.abs(lower), np.abs(upper))
            is_relative = bool(np.isfinite(magnitudes).all() and np.ptp(magnitudes) > 0)
            scales = np.where(magnitudes > 0, magnitudes, 1.0) if is_relative else 1.0
            bounds = list(filter(np.isfinite, ((lower / scales).min(), (upper / scales).max())))
            values = weights / scales
            edges = np.histogram_bin_edges(np.append(values, bounds), 41)
            axes.stairs(np.histogram(values, edges)[0], edges, fill=True, color=BLUE)
            axes.stairs(np.histogram(values[is_active], edges)[0], edges, fill=True, color=ORANGE)
            for bound in bounds:
                axes.axvline(bound, linestyle="--", color=DARK_GRAY, linewidth=1)
            axes.set_title(f"{title}: {format_percent(is_active.mean())} on a bound", loc="left", size=9)
            axes.set(xlabel="Weight over its bound" if is_relative else "Weight", ylabel="Count")
            axes.yaxis.set_major_locator(MaxNLocator(3, integer=True))
    return figure
