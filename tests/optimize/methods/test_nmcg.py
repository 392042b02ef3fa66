import numpy as np
import pytest

from boundnet.optimize import Solver
from tests.optimize.objectives import make_logistic_objective

BETAS = {
    "hs": lambda g, previous_g, d: g @ (g - previous_g) / (d @ (g - previous_g)),
    "pr": lambda g, previous_g, d: g @ (g - previous_g) / (previous_g @ previous_g),
    "fr": lambda g, previous_g, d: g @ g / (previous_g @ previous_g),
}
ESTIMATES = {
    "norm-ratio": lambda s, y: np.linalg.norm(y) / np.linalg.norm(s),
    "bb1": lambda s, y: s @ y / (s @ s),
    "bb2": lambda s, y: y @ y / (s @ y),
}
DEFAULT_ESTIMATES = {"hs": "norm-ratio", "pr": "bb2", "fr": "norm-ratio"}


@pytest.mark.parametrize("estimate", ["auto", *ESTIMATES])
@pytest.mark.parametrize("beta", BETAS)
@pytest.mark.parametrize(("form", "memory_length"), [("nonmonotone", 10), ("monotone", 0)])
def test_replay_with_sufficient_descent(beta, form, memory_length, estimate):
    """Each step is the largest of the form delta rho^k that passes (2.1), along a d with g'd = -|g|^2."""
    objective = make_logistic_objective()
    x = np.full(12, 0.5)
    g = np.empty(12)
    solver = Solver(
        make_logistic_objective(),
        x,
        method="nmcg",
        options={"beta": beta, "form": form, "lipschitz": estimate},
    )
    formula = DEFAULT_ESTIMATES[beta] if estimate == "auto" else estimate
    values = [objective.evaluate_point(x, g)]
    lipschitz = 1.0
    d = -g
    for _ in range(20):
        assert g @ d == pytest.approx(-g @ g, rel=1e-9)
        t = g @ g / (lipschitz * (d @ d))
        reference = max(values[-memory_length - 1 :])
        while objective.evaluate_point(x + t * d, None) - reference > 1e-4 * t * (
            g @ d + t * lipschitz * (d @ d) / 2
        ):
            t /= 2
        solver.run(1)
        np.testing.assert_allclose(solver.iterate - x, t * d, rtol=1e-5, atol=1e-12)
        previous_g = g.copy()
        s = solver.iterate - x
        x = solver.iterate
        values.append(objective.evaluate_point(x, g))
        lipschitz = ESTIMATES[formula if s @ (g - previous_g) > 0 else "norm-ratio"](s, g - previous_g)
        beta_value = BETAS[beta](g, previous_g, d)
        d = -(1 + beta_value * (g @ d) / (g @ g)) * g + beta_value * d


@pytest.mark.parametrize("beta", BETAS)
def test_classical_armijo_matches_reference_implementation(beta):
    objective = make_logistic_objective()
    x = np.full(12, 0.5)
    g = np.empty(12)
    options = {"beta": beta, "form": "classical-armijo", "lipschitz": "norm-ratio", "sigma": 0.4}
    solver = Solver(make_logistic_objective(), x, method="nmcg", options=options)
    value = objective.evaluate_point(x, g)
    lipschitz = 1.0
    d = -g
    for _ in range(12):
        t = -(g @ d) / (lipschitz * (d @ d))
        while objective.evaluate_point(x + t * d, None) > value + 0.4 * t * (g @ d):
            t /= 2
        solver.run(1)
        np.testing.assert_allclose(solver.iterate - x, t * d, rtol=1e-5, atol=1e-12)
        previous_gradient = g.copy()
        x = solver.iterate
        value = objective.evaluate_point(x, g)
        lipschitz = ESTIMATES["norm-ratio"](t * d, g - previous_gradient)
        d = -g + BETAS[beta](g, previous_gradient, d) * d
        if g @ d >= 0:
            d = -g


@pytest.mark.parametrize("beta", BETAS)
def test_classical_form_restarts_after_n_steps(beta):
    solver = Solver(
        make_logistic_objective(),
        np.full(12, 0.5),
        method="nmcg",
        options={"beta": beta, "form": "classical"},
    )
    cosines = []
    g = np.empty(12)
    for _ in range(13):
        x = solver.iterate
        make_logistic_objective().evaluate_point(x, g)
        solver.run(1)
        s = solver.iterate - x
        cosines.append(-g @ s / np.linalg.norm(g) / np.linalg.norm(s))
    assert [k for k, cosine in enumerate(cosines) if cosine > 1 - 1e-9] == [0, 12]
