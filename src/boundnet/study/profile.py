"""Performance profiles (Dolan and Moré 2002), for costs and, as the AANN paper uses them, for scores."""

from __future__ import annotations  # `inspect.signature` would fail on the names imported for type checking.

from dataclasses import dataclass
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from boundnet.study.aggregation import pivot_by_fit, pivot_by_repeat, select_metric
from boundnet.study.differences import paired_differences

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TIE_TOLERANCE = 1e-12
LINE_STYLES = ("-", "--", ":")


@dataclass(frozen=True, eq=False)
class Profile:
    """The distribution of each method's performance ratio to the best method.

    Attributes
    ----------
    ratios : pandas.DataFrame
        Of shape (instances, methods): 1 for the best method and its ties, infinity for a failure.
    label : str
        The metric's label.
    differences : pandas.DataFrame or None
        The `paired_differences` from the best method, which give the effect sizes. None for a plain
        matrix, which has no repeats.
    """

    ratios: pd.DataFrame
    label: str
    differences: pd.DataFrame | None = None

    def at(self, tau: float) -> pd.Series:
        """Return each method's fraction of instances with a ratio of at most `tau`. Ties count for all."""
        return (np.isfinite(self.ratios) & (self.ratios <= tau * (1 + _TIE_TOLERANCE))).mean()

    def plot(self, axes: Axes | None = None) -> Axes:
        """Plot each method's step function against log10(tau), on `axes` or on a new figure."""
        if axes is None:
            from matplotlib import pyplot

            axes = pyplot.figure(layout="constrained").add_subplot()
        log_ratios = np.log10(self.ratios.to_numpy())
        x_max = 1.05 * log_ratios[np.isfinite(log_ratios)].max(initial=0.0) or 0.01
        lines = []
        for column, style in zip(log_ratios.T, cycle(LINE_STYLES)):
            steps = np.unique([0.0, *column[np.isfinite(column)], x_max])
            fractions = np.searchsorted(np.sort(column), steps, side="right") / column.size
            lines += axes.step(steps, fractions, where="post", linestyle=style)
        axes.set(xlim=(0, x_max), ylim=(0, 1.02), xlabel=r"$\log_{10}\tau$", title=self.label)
        axes.set_ylabel(r"Fraction within $\tau$ of the best")
        legend = axes.legend(lines, list(map(str, self.ratios.columns)), loc="lower right")
        for text in legend.get_texts():
            text.set_parse_math(False)
        return axes


def performance_profile(
    results: pd.DataFrame | ArrayLike, metric: str | None = None, *, higher_is_better: bool | None = None
) -> Profile:
    """Return the performance profile of several methods.

    The ratio is best / value for a score, and value / best for a cost or an error.
    A failure has the ratio infinity and still counts as an instance.

    Parameters
    ----------
    results : pandas.DataFrame or array
        The results table from `compare`; or any matrix of instances by methods, with NaN for a failure.
    metric : str, optional
        For a results table, as for `paired_differences`. An instance is a repeat for a score, and a
        single fit for a cost, where missing the error goal is a failure. Only instances on which every
        method was run count.
    higher_is_better : bool, optional
        For a matrix, where it is required: True for scores and False for costs.

    Returns
    -------
    Profile

    Examples
    --------
    >>> performance_profile([[10, 20], [30, 15], [5, 5]], higher_is_better=False).at(1.5).round(2).tolist()
    [0.67, 0.67]
    """
    if not (isinstance(results, pd.DataFrame) and {"method", "repeat"} <= set(results)):
        if higher_is_better is None:
            raise ValueError("A matrix requires higher_is_better: True for scores, or False for costs.")
        return Profile(_compute_ratios(pd.DataFrame(results), higher_is_better), metric or "")
    if higher_is_better is not None:
        raise ValueError("For a results table, metric determines the direction. Omit higher_is_better.")
    selected_metric = select_metric(results, metric)
    values = (pivot_by_fit if selected_metric.is_cost else pivot_by_repeat)(results, selected_metric)
    if incomplete := set(results["table"]) - set(values.index.get_level_values("table")):
        raise ValueError(f"Dataset {min(incomplete)!r} was not run with every method.")
    # A method that succeeds without reporting this metric is excluded, and not counted as a failure.
    counts = results.groupby("method").count().reindex(values.columns)
    values = values.loc[:, (counts[selected_metric.name] > 0) | (counts["seconds"] == 0)]
    differences = paired_differences(results[results["method"].isin(values.columns)], selected_metric.name)
    ratios = _compute_ratios(values, selected_metric.higher_is_better)
    return Profile(ratios, selected_metric.label, differences)


def _compute_ratios(frame: pd.DataFrame, higher_is_better: bool) -> pd.DataFrame:
    """Return the performance ratios of values of shape (instances, methods), in which NaN is a failure."""
    values: NDArray[Any] = frame.to_numpy(np.float64, na_value=np.nan)
    if not values.size:
        raise ValueError("A profile needs at least one instance on which every method was run.")
    if (values < 0).any():
        raise ValueError(f"A profile is made of ratios, so no value may be negative: {np.nanmin(values):g}.")
    is_finite = np.isfinite(values)
    maxima = values.max(axis=1, keepdims=True, where=is_finite, initial=0.0)
    minima = values.min(axis=1, keepdims=True, where=is_finite, initial=np.inf)
    numerators = maxima if higher_is_better else values
    denominators = values if higher_is_better else minima
    with np.errstate(all="ignore"):
        is_tied = numerators <= denominators * (1 + _TIE_TOLERANCE)
        ratios = np.where(is_tied, 1.0, np.abs(numerators / denominators))
    return pd.DataFrame(np.where(is_finite, ratios, np.inf), frame.index, frame.columns)
