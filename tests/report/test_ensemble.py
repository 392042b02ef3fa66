"""The description and the plots of models with derived features, a log link and minibatch members."""

import numpy as np
import pandas as pd
import pytest

from boundnet import BoundedMLPRegressor, BoundedMLPRegressorCV, report
from boundnet.report.description import describe_model


@pytest.fixture(scope="module")
def fitted_ensemble():
    rng = np.random.default_rng(0)
    times = pd.date_range("2023-01-01", periods=600, freq="7h")
    X = pd.DataFrame({"when": times, "x": rng.normal(size=600)})
    y = rng.poisson(np.exp(2 + X.x + np.sin(times.hour / 4)))
    return BoundedMLPRegressorCV(preset="fast", loss="poisson", random_state=0).fit(X, y), X


def test_the_description_has_the_link_and_the_derived_features(fitted_ensemble):
    description = report.describe(fitted_ensemble[0])
    when, x = description["features"]
    assert (when["type"], when["slope_limits"]) == ("datetime", None)
    assert x["slope_limits"][0] >= 1
    text = " ".join(describe_model(description))
    assert "log link" in text
    assert 'Derived features: day, weekday and hour of "when".' in text


def test_partial_dependence_on_a_date_averages_over_the_hours(fitted_ensemble):
    (curve,) = report.plot_effects(*fitted_ensemble, ["when"]).axes[0].lines
    dates, means = curve.get_data()
    assert np.datetime64("2023-01-01") < dates[0] < dates[-1] < np.datetime64("2023-07-01")
    assert means.max() < 2 * means.min()  # The hour changes the rate by a factor of 7.


def test_the_path_plot_shows_each_checkpoint_and_the_selected_steps(fitted_ensemble):
    path = fitted_ensemble[0].path_
    [axes] = report.plot_path(fitted_ensemble[0]).axes
    assert len(axes.lines) == len(set(path["network"])) + 1
    assert all((np.diff(line.get_xdata()) > 0).all() for line in axes.lines[:-1])
    lower, upper = axes.get_ylim()
    assert all(lower < loss < upper for loss in path["loss"][path["share"] > 0])


@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
def test_active_bounds_are_counted_under_each_solver(solver):
    X = np.random.default_rng(0).normal(size=(500, 4))
    model = BoundedMLPRegressor((), solver=solver, bounds=0.05, random_state=0).fit(X, X.sum(axis=1))
    assert report.describe(model)["share_on_bound"] == 4 / 5  # All but the bias.
