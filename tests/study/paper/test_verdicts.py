import numpy as np
import pandas as pd
import pytest
from scipy import stats

from boundnet.report.study_paper_tables import make_wins_table
from boundnet.study.paper import claims, protocol
from boundnet.study.paper.claims import Claim, Comparison
from boundnet.study.paper.data import PROBLEMS
from boundnet.study.paper.verdicts import CLAIM_METRICS, DEPENDS, FAILS, HOLDS, INCONCLUSIVE, evaluate_claims
from tests.study.synthetic import make_results

NOISE = np.random.default_rng(0).normal(0, 0.02, (30, 4))
NOISE -= NOISE.mean()
BASE = np.full((30, 4), 0.8)
RESULTS = make_results(
    {
        "method": BASE,
        "worse": BASE - 0.05 + NOISE,
        "slightly worse": BASE - 0.008 + NOISE,
        "better": BASE + 0.05 + NOISE,
        "equal": BASE + NOISE,
        "identical": BASE,
        "two runs": BASE[:2] - 0.3,
    }
)


def evaluate_claim(rule, *baselines, metric="accuracy", results=RESULTS):
    comparisons = tuple(Comparison("data", metric, "method", baseline) for baseline in baselines)
    (result,) = evaluate_claims(results, [Claim("", "", comparisons, rule)])
    return result


@pytest.mark.parametrize(
    ("rule", "baselines", "verdict"),
    [
        ("all", ["worse", "slightly worse"], HOLDS),
        ("all", ["worse", "equal"], INCONCLUSIVE),
        ("all", ["worse", "worse", "better"], FAILS),
        ("all", ["identical"], INCONCLUSIVE),
        ("all", ["two runs"], INCONCLUSIVE),
        ("majority", ["worse", "worse", "better"], HOLDS),
        ("majority", ["worse", "equal", "better"], INCONCLUSIVE),
        ("majority", ["worse", "better"], FAILS),
        ("equivalence", ["equal", "identical"], HOLDS),
        ("equivalence", ["slightly worse"], INCONCLUSIVE),
        ("equivalence", ["equal", "worse"], FAILS),
    ],
)
def test_decision_rule(rule, baselines, verdict):
    assert evaluate_claim(rule, *baselines).verdict == verdict


@pytest.mark.parametrize(
    ("minmax_offset", "standard_offset", "expected"),
    [
        (-0.05, -0.05, HOLDS),
        (0.05, 0.05, FAILS),
        (0.0, 0.0, INCONCLUSIVE),
        (0.05, -0.05, DEPENDS),
        (-0.05, 0.0, DEPENDS),
    ],
)
def test_verdict_depends_on_the_reading_when_scalings_disagree(minmax_offset, standard_offset, expected):
    accuracies = {
        "method": BASE,
        "baseline": BASE + minmax_offset + NOISE,
        "method standardised": BASE - 0.2,
        "baseline standardised": BASE - 0.2 + standard_offset + NOISE,
    }
    result = evaluate_claim("all", "baseline", results=make_results(accuracies))
    assert result.verdict == expected
    assert sum(result.outcome_counts) == 2
    difference = result.by_scaling["standard"].comparisons[0].difference.difference
    assert difference == pytest.approx(-standard_offset)


def test_wins_are_counted_for_simulations_and_for_folds_with_ties():
    accuracies = {"A": [[0.9, 0.8], [0.7, 0.8]], "B": [[0.9, 0.6], [0.9, 0.8]], "C": [[0.1, 0.8], [0.1, 0.1]]}
    _, rows = make_wins_table(make_results(accuracies), "accuracy", list(accuracies))
    assert rows == [["A", "50% / 75%"], ["B", "50% / 75%"], ["C", "0% / 25%"]]


@pytest.mark.parametrize("problem", PROBLEMS, ids=lambda problem: problem.name)
def test_methods_share_precision_and_tolerance(problem):
    networks = {method: protocol.make_network(problem, method).get_params() for method in protocol.METHODS}
    parameters = pd.DataFrame(networks).T
    assert parameters["dtype"].nunique() == 1
    assert parameters.loc[parameters["solver"] != "rprop", "tol"].nunique() == 1
    for method in protocol.PAPER:
        assert networks[method]["scaling"] == "minmax"
        assert networks[f"{method} standardised"] == networks[method] | {"scaling": "standard"}


def test_small_difference_is_inconclusive_for_new_data():
    result = evaluate_claim("all", "slightly worse")
    assert (result.verdict, result.verdict_new_data) == (HOLDS, INCONCLUSIVE)


def test_intervals_have_bonferroni_correction():
    first = evaluate_claim("all", *["equal"] * 5).by_scaling["minmax"].comparisons[0].difference
    expected = stats.ttest_1samp(-NOISE.mean(axis=1), 0).confidence_interval(0.99)
    assert (first.low, first.high) == pytest.approx(tuple(expected))


def test_lower_is_better_for_deviation_and_time():
    result = evaluate_claim("all", "better", metric="deviation")
    assert (result.verdict, result.verdict_new_data) == (HOLDS, None)
    slow = RESULTS.assign(cpu_seconds=np.where(RESULTS["method"] == "method", 3.0, 1.0), reached_goal=False)
    assert evaluate_claim("all", "worse", metric="fit_seconds", results=slow).verdict == FAILS
    assert evaluate_claim("all", "worse", metric="cpu_seconds", results=slow).verdict == INCONCLUSIVE


def test_claims_refer_to_methods_and_datasets_of_the_protocol():
    for group, methods in ((claims.PAPER_CLAIMS, protocol.PAPER), (claims.VARIANT_CLAIMS, protocol.METHODS)):
        for dataset, metric, first, second in (item for claim in group for item in claim.comparisons):
            assert dataset in claims.DATASETS
            assert metric in CLAIM_METRICS
            assert len({first, second} & methods.keys()) == 2


def test_aann_has_the_published_parameters():
    parameters = protocol.make_network(PROBLEMS[1], "AANN3").get_params()
    expected = {"hidden_layer_sizes": (16,), "activation": "logistic", "bounds": 5, "init": "nguyen-widrow"}
    expected |= {"error_goal": 0.02, "max_iter": 2000, "solver_options": {"rules": "paper", "max_step": None}}
    assert {name: parameters[name] for name in expected} == expected
