import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boundnet import BoundedMLPClassifier, BoundedMLPClassifierCV, BoundedMLPRegressor, BoundedMLPRegressorCV
from boundnet.model.lipschitz import compute_lipschitz_bounds

SINGLE_NETWORK_PARAMETERS = st.fixed_dictionaries(
    {
        "hidden_layer_sizes": st.lists(st.integers(1, 7), max_size=3),
        "activation": st.sampled_from(["tanh", "relu", "logistic", "identity"]),
        "scaling": st.sampled_from(["robust", "minmax", "standard", None]),
        "bounds": st.sampled_from(["auto", None, 2, (-0.5, None)]),
        "max_iter": st.just(32),
    }
)
LOSSES = st.sampled_from(["log_loss", "squared_error", "huber", "poisson", "logistic_squared_error"])


def fit_random_model(parameters, loss, directions, seed, class_count=2):
    """Return a model fitted to data that violates `directions` as often as not. None selects an ensemble."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(80, 3)) * [0.1, 1, 30]
    y = np.sin(X / X.std(axis=0) @ rng.normal(size=3)) + 1.1
    X[rng.random(X.shape) < 0.05] = np.nan
    if loss in ("log_loss", "logistic_squared_error"):
        estimator_classes = (BoundedMLPClassifier, BoundedMLPClassifierCV)
        y = y.argsort().argsort() * class_count // 80
        loss = "squared_error" if loss == "logistic_squared_error" else loss
    else:
        estimator_classes = BoundedMLPRegressor, BoundedMLPRegressorCV
    model = estimator_classes[1](cv=2) if parameters is None else estimator_classes[0](**parameters)
    return model.set_params(loss=loss, monotonic_cst=directions, random_state=seed).fit(X, y)


def predict_outputs(model, X):
    if hasattr(model, "predict_proba"):
        return model.predict_proba(X)[:, ::-1]
    return (
        np.log(model.predict(X)[:, None] + 1e-300) if model.loss == "poisson" else model.predict(X)[:, None]
    )


def make_row_pairs(column, seed, max_exponent):
    rng = np.random.default_rng(seed)
    X_before = rng.normal(size=(2000, 3)) * 10.0 ** rng.uniform(-2, max_exponent, (2000, 3))
    X_before[rng.random(2000) < 0.1, column - 1] = np.nan
    X_after = X_before.copy()
    X_after[:, column] += 10.0 ** rng.uniform(-3, max_exponent, 2000)
    return X_before, X_after


@given(st.none() | SINGLE_NETWORK_PARAMETERS, LOSSES, st.permutations([1, -1, 0]), st.integers(0, 999))
def test_output_is_monotonic_for_any_input(parameters, loss, directions, seed):
    model = fit_random_model(parameters, loss, directions, seed)
    for column, direction in enumerate(directions):
        for max_exponent in (2, 9):
            outputs_before, outputs_after = (
                predict_outputs(model, X)[:, 0] for X in make_row_pairs(column, seed, max_exponent)
            )
            tolerance = (
                1e-13 * 10**max_exponent if parameters and parameters["scaling"] != "robust" else 1e-12
            )
            assert np.all(
                direction * (outputs_after - outputs_before) >= -tolerance * (1 + np.abs(outputs_before))
            )


@given(st.none() | SINGLE_NETWORK_PARAMETERS, LOSSES, st.integers(2, 4), st.integers(0, 999))
def test_slopes_do_not_exceed_the_lipschitz_bound(parameters, loss, class_count, seed):
    model = fit_random_model(parameters, loss, None, seed, class_count)
    for column, lipschitz_bound in enumerate(compute_lipschitz_bounds(model.model_)):
        X_before, X_after = make_row_pairs(column, seed, 2)
        change = np.abs(predict_outputs(model, X_after) - predict_outputs(model, X_before))
        assert np.all(change <= lipschitz_bound * (X_after - X_before)[:, [column]] * (1 + 1e-9) + 1e-9)


def test_lipschitz_bound_is_exact_for_a_linear_model():
    X = np.random.default_rng(0).normal(size=(50, 2)) * [1, 100]
    model = BoundedMLPRegressor((), bounds=None, scaling="standard").fit(X, X @ [3, -0.5])
    np.testing.assert_allclose(compute_lipschitz_bounds(model.model_)[:, 0], [3, 0.5], rtol=1e-3)


@pytest.mark.parametrize(
    "model", [BoundedMLPRegressorCV(), BoundedMLPRegressor((24, 24)), BoundedMLPRegressor((24, 24), "relu")]
)
def test_unconstrained_features_are_nonmonotonic_and_interact_with_constrained_ones(model):
    frame = pd.DataFrame(np.random.default_rng(0).uniform(-1, 1, (1500, 2)), columns=["dose", "age"])
    y = frame.dose * (1.2 + frame.age) + np.sin(4 * frame.age)
    model.set_params(monotonic_cst={"dose": 1}, random_state=0).fit(frame[:1000], y[:1000])
    assert model.score(frame[1000:], y[1000:]) > 0.99


@pytest.mark.parametrize(
    ("parameters", "class_count", "message"),
    [
        ({"monotonic_cst": {"kind": 1}}, 2, '"kind" is categorical'),
        ({"monotonic_cst": {"sise": 1}}, 2, '"sise", which is not a column'),
        ({"monotonic_cst": [2, 0]}, 2, "must be 1, -1 or 0"),
        ({"monotonic_cst": [1]}, 2, "has 2 features"),
        ({"monotonic_cst": [1, 0]}, 3, "two classes or a regression"),
        ({"monotonic_cst": [-1, 0], "bounds": (0.1, 1)}, 2, "Let every range include 0"),
        ({"monotonic_cst": [-1, 0], "bounds": (0, None)}, 2, "fixes them all at 0"),
        ({"monotonic_cst": pd.Series({"kind": 1, "size": 0})}, 2, '"kind" is categorical'),
        ({"monotonic_cst": [1, 0], "solver": "nmcg"}, 2, "takes no bounds"),
    ],
)
def test_invalid_monotonic_constraints_raise(parameters, class_count, message):
    frame = pd.DataFrame({"size": np.arange(12), "kind": list("ab") * 6})
    with pytest.raises(ValueError, match=message):
        BoundedMLPClassifier(**parameters).fit(frame, np.arange(12) % class_count)
