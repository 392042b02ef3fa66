import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from matplotlib.figure import Figure
from scipy import stats

from boundnet.study import paired_differences, performance_profile
from tests.study.synthetic import make_results

SCORES = [(0.9, 0.9, 0.6), (0.8, 0.4, 0), (np.nan, 0.5, 0.5)]


def test_ratios_match_worked_example():
    profile = performance_profile(SCORES, higher_is_better=True)
    np.testing.assert_allclose(profile.ratios, [(1, 1, 1.5), (1, 2, np.inf), (np.inf, 1, 1)])
    assert profile.at(1).tolist() == pytest.approx([2 / 3, 2 / 3, 1 / 3])
    assert profile.at(2).tolist() == profile.at(np.inf).tolist() == pytest.approx([2 / 3, 1, 2 / 3])


@pytest.mark.parametrize(
    ("values", "higher", "ratios"),
    [
        ((0, 0, np.nan), True, (1, 1, np.inf)),
        ((0, 0, 3), False, (1, 1, np.inf)),
        ((2, 6, np.inf), False, (1, 3, np.inf)),
        ((np.nan, np.nan, np.nan), False, (np.inf, np.inf, np.inf)),
        ((0.1 + 0.2, 0.3, 0.15), True, (1, 1, pytest.approx(2))),
    ],
)
def test_zeros_ties_and_failures(values, higher, ratios):
    assert tuple(performance_profile([values], higher_is_better=higher).ratios.iloc[0]) == ratios


@given(arrays(float, (6, 3), elements=st.floats(0.1, 100)), st.floats(1, 50))
def test_cost_and_reciprocal_score_profiles_match_the_definition(costs, tau):
    expected = [np.mean([row[s] <= tau * min(row) * (1 + 1e-12) for row in costs]) for s in range(3)]
    assert performance_profile(costs, higher_is_better=False).at(tau).tolist() == expected
    assert performance_profile(1 / costs, higher_is_better=True).at(tau).tolist() == expected


def test_plot_steps_at_log_ratios():
    frame = pd.DataFrame(SCORES, columns=["a", "$b^$", "c"])
    figure = Figure()
    axes = performance_profile(frame, higher_is_better=True).plot(figure.add_subplot())
    line = axes.lines[1]
    assert line.get_drawstyle() == "steps-post"
    np.testing.assert_allclose(line.get_xydata()[:2], [(0, 2 / 3), (np.log10(2), 1)])
    assert axes.lines[0].get_ydata()[-1] == 2 / 3
    figure.draw_without_rendering()  # The name is invalid as mathtext.


def test_missed_error_goal_is_a_failure_for_costs_only():
    results = make_results({"a": [[0.9, 0.9]], "b": [[0.8, 0.8]], "c": [[0.6, 0.6]]})
    results["evaluations"] = pd.array([10, 10, 30, 20, None, None], "Int64")
    results["reached_goal"] = pd.array([True, False, True, True, None, None], "boolean")
    assert performance_profile(results).at(1).tolist() == [1, 0, 0]
    costs = performance_profile(results, "evaluations")
    assert costs.ratios.to_dict("list") == {"a": [1, np.inf], "b": [3, 1]}
    assert costs.differences[["method", "difference"]].to_numpy().tolist() == [["b", pytest.approx(2)]]


def test_incomplete_repeats_are_excluded():
    results = make_results({"a": [[0.5, 0.5]] * 3, "b": [[0.9, 0.9], [np.nan, 0.9]]})
    assert performance_profile(results).ratios.to_dict("list") == {"a": [1.8, 1], "b": [1, np.inf]}


def test_intervals_match_paired_t_and_corrected_t():
    first, second = np.random.default_rng(0).uniform(0.7, 0.9, (2, 6, 4))
    (row,) = paired_differences(
        make_results({"a": first, "b": second}), baseline="b", confidence=0.9
    ).itertuples()
    plain = stats.ttest_rel(first.mean(axis=1), second.mean(axis=1)).confidence_interval(0.9)
    fold_differences = (first - second).ravel()
    corrected = stats.t.interval(
        0.9, 23, fold_differences.mean(), np.sqrt((1 / 24 + 1 / 3) * fold_differences.var(ddof=1))
    )
    assert (row.method, row.pairs) == ("a", 6)
    assert (row.difference, row.low, row.high) == pytest.approx((fold_differences.mean(), *plain))
    assert (row.low_new_data, row.high_new_data) == pytest.approx(corrected)


def test_one_repeat_gives_only_the_interval_for_new_data():
    (row,) = paired_differences(make_results({"a": [[0.7, 0.9, 0.8]], "b": [[0.9, 0.9, 0.9]]})).itertuples()
    assert (row.baseline, row.difference) == ("b", pytest.approx(-0.1))
    assert np.isnan(row.low)
    assert row.low_new_data < -0.1 < row.high_new_data


def test_invalid_input_raises():
    results = make_results({"a": [[0.5, 0.5]]})
    for call, message in (
        (lambda: performance_profile([[1, -1]], higher_is_better=False), "negative"),
        (lambda: performance_profile([[1, 2]]), "scores, or False for costs"),
        (lambda: performance_profile([], higher_is_better=True), "at least one"),
        (lambda: performance_profile(results, "rmse"), "no metric 'rmse'.*'accuracy'"),
        (lambda: performance_profile(pd.concat([results, results])), "duplicate fits"),
        (lambda: paired_differences(results, baseline="z"), "no method 'z'"),
    ):
        with pytest.raises(ValueError, match=message):
            call()
