"""Evaluate claims on a study's results. The report's template states the decision rule in prose."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from boundnet.evaluation.metrics import Metric
from boundnet.study.aggregation import STUDY_METRICS
from boundnet.study.differences import Difference, estimate_difference
from boundnet.study.paper import protocol
from boundnet.study.paper.claims import Claim, Comparison

HOLDS = "holds"
DEPENDS = "depends on the reading"
FAILS = "does not hold"
INCONCLUSIVE = "cannot be told apart"
VERDICTS = (HOLDS, DEPENDS, FAILS, INCONCLUSIVE)
CONFIDENCE = 0.95  # Simultaneous, over a claim's comparisons.
EQUIVALENCE_MARGIN = 0.01  # One percentage point of a score.
MIN_PAIR_COUNT = 3  # Two equal differences would give an interval of zero width.

CLAIM_METRICS = STUDY_METRICS | {
    "deviation": Metric("deviation", "distance from median accuracy", is_fraction=True),
    "worst_fold": Metric("worst_fold", "worst fold's accuracy", higher_is_better=True, is_fraction=True),
    "largest_weight": Metric("largest_weight", "largest weight", is_cost=True, requires_goal=False),
    "fit_seconds": Metric("fit_seconds", "CPU time of any fit", is_cost=True, requires_goal=False),
}


class ComparisonResult(NamedTuple):
    """A comparison's estimate. An outcome is 1 for the claim, -1 against it, or 0 if undecided."""

    comparison: Comparison
    difference: Difference
    outcome: int
    outcome_new_data: int


class ScalingResult(NamedTuple):
    """A claim's results under one input scaling.

    `verdict_new_data` is None if the metric belongs to a whole simulation, so that the corrected interval
    does not apply. `outcome_counts` counts the comparisons for the claim, against it, and undecided.
    """

    verdict: str
    verdict_new_data: str | None
    outcome_counts: tuple[int, ...]
    comparisons: list[ComparisonResult]


class ClaimResult(NamedTuple):
    """A claim's results under each scaling that its methods were run with, and their combination."""

    claim: Claim
    by_scaling: dict[str, ScalingResult]

    @property
    def verdict(self) -> str:
        return _combine_verdicts({result.verdict for result in self.by_scaling.values()})

    @property
    def verdict_new_data(self) -> str | None:
        verdicts = {result.verdict_new_data for result in self.by_scaling.values() if result.verdict_new_data}
        return _combine_verdicts(verdicts) if verdicts else None

    @property
    def outcome_counts(self) -> tuple[int, ...]:
        return tuple(np.sum([result.outcome_counts for result in self.by_scaling.values()], axis=0).tolist())


def _combine_verdicts(verdicts: set[str]) -> str:
    return verdicts.pop() if len(verdicts) == 1 else DEPENDS


def evaluate_claims(results: pd.DataFrame, claims: Iterable[Claim]) -> list[ClaimResult]:
    """Evaluate each claim under every scaling with which all its methods were run. Omit those with none."""
    results = _add_derived_metrics(results)
    fits = {
        scaling: dict(iter(protocol.select_scaling(results, scaling).groupby(["table", "method"])))
        for scaling in protocol.SCALINGS
    }
    claim_results = []
    for claim in claims:
        required = {(dataset, method) for dataset, _, *pair in claim.comparisons for method in pair}
        by_scaling = {key: _evaluate_claim(claim, fits[key]) for key in fits if required <= fits[key].keys()}
        if by_scaling:
            claim_results.append(ClaimResult(claim, by_scaling))
    return claim_results


def _evaluate_claim(claim: Claim, fits: Mapping[tuple[str, str], pd.DataFrame]) -> ScalingResult:
    """Evaluate a claim on one scaling's `fits`, which are grouped by dataset and method."""
    confidence = 1 - (1 - CONFIDENCE) / len(claim.comparisons)  # Bonferroni correction.
    comparisons = []
    for comparison in claim.comparisons:
        dataset, metric_name, first, second = comparison
        metric = CLAIM_METRICS[metric_name]
        paired_fits = pd.concat([fits[dataset, first], fits[dataset, second]])
        estimate = estimate_difference(paired_fits, metric, first, second, confidence)
        outcome = _classify_interval(claim, metric, estimate.low, estimate.high)
        outcome_new_data = _classify_interval(claim, metric, estimate.low_new_data, estimate.high_new_data)
        outcome_pair = (outcome, outcome_new_data) if estimate.pairs >= MIN_PAIR_COUNT else (0, 0)
        comparisons.append(ComparisonResult(comparison, estimate, *outcome_pair))
    outcomes = [result.outcome for result in comparisons]
    verdict_new_data = None
    if not all(np.isnan(result.difference.low_new_data) for result in comparisons):
        verdict_new_data = _decide_verdict(claim, [result.outcome_new_data for result in comparisons])
    outcome_counts = tuple(map(outcomes.count, (1, -1, 0)))
    return ScalingResult(_decide_verdict(claim, outcomes), verdict_new_data, outcome_counts, comparisons)


def _add_derived_metrics(results: pd.DataFrame) -> pd.DataFrame:
    """Return `results` with the columns of the metrics that only claims use."""
    median_accuracy = results.groupby(["table", "method"])["pooled_accuracy"].transform("median")
    min_accuracy = results.groupby(["table", "method", "repeat"])["accuracy"].transform("min")
    return results.assign(
        pooled_deviation=(results["pooled_accuracy"] - median_accuracy).abs(),
        pooled_worst_fold=min_accuracy.where(results["pooled_accuracy"].notna()),
        deviation=np.nan,
        worst_fold=np.nan,
        fit_seconds=results["cpu_seconds"],
    )


def _classify_interval(claim: Claim, metric: Metric, low: float, high: float) -> int:
    """Return the outcome of a comparison whose difference has the confidence interval [`low`, `high`]."""
    if claim.rule == "equivalence":
        is_inside = low > -EQUIVALENCE_MARGIN and high < EQUIVALENCE_MARGIN
        return is_inside - (low > EQUIVALENCE_MARGIN or high < -EQUIVALENCE_MARGIN)
    return ((low > 0) - (high < 0)) * (1 if metric.higher_is_better else -1)


def _decide_verdict(claim: Claim, outcomes: list[int]) -> str:
    if claim.rule != "majority":
        return FAILS if -1 in outcomes else INCONCLUSIVE if 0 in outcomes else HOLDS
    if outcomes.count(1) > len(outcomes) / 2:
        return HOLDS
    return FAILS if outcomes.count(-1) >= len(outcomes) / 2 else INCONCLUSIVE
