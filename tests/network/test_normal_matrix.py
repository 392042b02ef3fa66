import numpy as np
import pytest

from boundnet import NetworkObjective

ACTIVATIONS = {
    "logistic": lambda z: 1 / (1 + np.exp(-z)),
    "identity": lambda z: z,
    "relu": lambda z: z * (z.real > 0),
}


def differentiate_outputs(objective, X, point, activation):
    """Return the Jacobian of the logistic outputs, ordered output by output, by complex-step derivatives."""
    columns = []
    for weights in point + 1e-100j * np.eye(point.size):
        activations = X
        for fan_out, name in zip(
            objective.layer_sizes[1:],
            [activation] * (len(objective.layer_sizes) - 2) + ["logistic"],
            strict=True,
        ):
            layer, weights = np.split(weights, [(activations.shape[1] + 1) * fan_out])
            layer = layer.reshape(-1, fan_out)
            activations = ACTIVATIONS[name](activations @ layer[:-1] + layer[-1])
        columns.append(activations.T.ravel().imag * 1e100)
    return np.array(columns).T


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("hidden_sizes", [(4,), (20,), (3, 2)], ids=["shallow", "wide", "deep"])
@pytest.mark.parametrize("output_scale", [1, 40], ids=["unsaturated", "saturated"])
def test_products_match_complex_step_jacobian(activation, hidden_sizes, output_scale):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 3))
    objective = NetworkObjective(X, rng.random((60, 3)), hidden_sizes, activation, dtype="float64")
    point = rng.normal(size=objective.n_weights)
    point[-3 * (hidden_sizes[-1] + 1) :] *= output_scale
    jacobian = differentiate_outputs(objective, X, point, activation)
    terms = objective.get_least_squares().linearize(point)
    for actual, expected in (
        (terms.compute_normal_matrix(), jacobian.T @ jacobian),
        (terms.compute_gram_matrix(np.ones(point.size, bool)), jacobian @ jacobian.T),
        (terms.rmatvec(terms.residuals), jacobian.T @ terms.residuals),
    ):
        np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-11 * max(np.abs(expected).max(), 1e-3))
