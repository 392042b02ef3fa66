"""Paired differences between methods, with two confidence intervals.

Repeats reshuffle the same rows, so the paired t interval over repeats covers only the variance from folds and
initial weights, and its width tends to zero as repeats are added. The second interval also covers the
sampling variance of the rows. It is Nadeau and Bengio's (2003) corrected resampled t interval over all folds.
"""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from boundnet._common.validation import check_number
from boundnet.evaluation.metrics import Metric
from boundnet.study.aggregation import REPEAT_INDEX, pivot_by_fit, pivot_by_repeat, select_metric, summarize


class Difference(NamedTuple):
    """One method's mean minus another's; for a cost, the geometric mean of their ratios minus 1.

    The fields are the columns of `paired_differences`.
    """

    pairs: int = 0
    difference: float = math.nan
    low: float = math.nan
    high: float = math.nan
    low_new_data: float = math.nan
    high_new_data: float = math.nan


def paired_differences(
    results: pd.DataFrame, metric: str | None = None, baseline: str | None = None, confidence: float = 0.95
) -> pd.DataFrame:
    """Compare each method with a baseline, paired by folds and seeds.

    Parameters
    ----------
    results : pandas.DataFrame
        From `compare` or `load_results`.
    metric : str, optional
        "accuracy" or "rmse", the defaults; "f1", "mae" or "reached_goal"; or a cost: "epochs",
        "evaluations", "seconds" or "cpu_seconds".
    baseline : str, optional
        By default, on each dataset, the method with the best mean.
    confidence : float, default=0.95
        The confidence level of each interval, with no correction for multiple comparisons.

    Returns
    -------
    pandas.DataFrame
        A row for each dataset and other method. `difference` is the method's mean minus the baseline's. For a
        cost it is relative, so that -0.25 is a quarter less, and is taken over the fits in which both
        succeeded and reached any error goal. `pairs` is the number of repeats used. `low` and `high` bound
        the difference on these rows; `low_new_data` and `high_new_data` approximately bound it on another
        sample of the same size from the same source. An interval that cannot be estimated is NaN.
    """
    selected_metric = select_metric(results, metric)
    check_number("confidence", confidence, "between 0 and 1", 1e-300, 1)
    if baseline is not None and baseline not in (methods := results["method"].unique().tolist()):
        raise ValueError(f"There is no method {baseline!r}. Use one of {', '.join(map(repr, methods))}.")
    rows = []
    for dataset_name, fits in results.groupby("table", sort=False):
        reference = _find_best_method(fits, selected_metric) if baseline is None else baseline
        for method in fits.loc[fits["method"] != reference, "method"].unique():
            estimate = estimate_difference(fits, selected_metric, method, reference, confidence)
            rows.append((dataset_name, method, reference, *estimate))
    return pd.DataFrame(rows, columns=["table", "method", "baseline", *Difference._fields])


def _find_best_method(fits: pd.DataFrame, metric: Metric) -> str:
    if metric.is_cost:  # This excludes the fits that stopped before their error goal.
        means = pivot_by_fit(fits, metric).mean()
    else:
        means = summarize(fits)[metric.name].droplevel("table")
    return means.sort_values(ascending=not metric.higher_is_better, kind="stable").index[0]


def estimate_difference(
    fits: pd.DataFrame, metric: Metric, first: str, second: str, confidence: float
) -> Difference:
    """Return the method `first` minus the method `second`, from the `fits` on one dataset."""
    fits = fits[fits["method"].isin([first, second])]
    if fits["method"].nunique() < 2:
        return Difference()
    by_fit = pivot_by_fit(fits, metric)
    if metric.is_cost:
        by_fit = np.log(by_fit.where(by_fit > 0))
    fit_differences = (by_fit[first] - by_fit[second]).dropna()
    if metric.is_cost:
        repeat_differences = fit_differences.groupby(level=REPEAT_INDEX).mean()
    else:
        by_repeat = pivot_by_repeat(fits, metric)
        repeat_differences = (by_repeat[first] - by_repeat[second]).dropna()
    mean = repeat_differences.mean()
    margin = _compute_margin(repeat_differences, confidence, 0.0)
    test_train_ratio = fits["test_rows"].mean() / fits["train_rows"].mean()
    # Sampling new rows can only add variance, although an estimate from few repeats may be the larger.
    corrected_margin = max(_compute_margin(fit_differences, confidence, test_train_ratio), margin)
    values = mean + np.array([0, -margin, margin, -corrected_margin, corrected_margin])
    return Difference(len(repeat_differences), *(np.expm1(values) if metric.is_cost else values).tolist())


def _compute_margin(sample: pd.Series, confidence: float, test_train_ratio: float) -> float:
    """Return the half-width of the corrected t interval; with `test_train_ratio` 0, of the ordinary one."""
    if len(sample) < 2:
        return math.nan
    standard_error = math.sqrt((1 / len(sample) + test_train_ratio) * sample.var())
    return float(stdtrit(len(sample) - 1, (1 + confidence) / 2) * standard_error)
