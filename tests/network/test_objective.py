import os
import pickle
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from boundnet import NetworkObjective
from boundnet.losses.registry import LOSSES
from boundnet.network.activations import ACTIVATIONS
from boundnet.network.kernel import get_block_size
from boundnet.network.simd import get_panel_row_count

TORCH_ACTIVATIONS = {
    "identity": lambda z: z,
    "logistic": torch.sigmoid,
    "tanh": torch.tanh,
    "relu": torch.relu,
}
TORCH_INVERSE_LINKS = {
    "linear": lambda z: z,
    "logistic": torch.sigmoid,
    "softmax": lambda z: z.softmax(1),
    "exp": torch.exp,
}
TOLERANCE = {"float32": 2e-5, "float64": 1e-12}


def make_case(row_count, layer_sizes, output, seed=0):
    """Return random X, Y, sample weights and network weights."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, layer_sizes[0]))
    Y = rng.random((row_count, layer_sizes[-1]))
    if output in ("linear", "exp"):
        Y = np.floor(4 * Y)
    weight_count = sum((a + 1) * b for a, b in pairwise(layer_sizes))
    return X, Y, rng.random(row_count) + 0.1, rng.normal(size=weight_count) / np.sqrt(max(layer_sizes))


def compute_torch_outputs(X, w, layer_sizes, activation):
    a = torch.tensor(X)
    start = 0
    squared_norm = 0
    for index, layer_size in enumerate(layer_sizes[1:]):
        layer = w[start : (start := start + (a.shape[1] + 1) * layer_size)].reshape(-1, layer_size)
        a = (TORCH_ACTIVATIONS[activation](a) if index else a) @ layer[:-1] + layer[-1]
        squared_norm = squared_norm + layer[:-1].square().sum()
    return a, squared_norm


def compute_autograd_loss(X, Y, sample_weight, point, layer_sizes, activation, output, loss, alpha):
    w = torch.tensor(point, requires_grad=True)
    y = torch.tensor(Y)
    sample_weight = torch.tensor(sample_weight)
    z, squared_norm = compute_torch_outputs(X, w, layer_sizes, activation)
    if loss == "log_loss":
        if output == "softmax":
            row_losses = functional.cross_entropy(z, y, reduction="none")
        else:
            row_losses = functional.binary_cross_entropy_with_logits(z, y, reduction="none").sum(1)
        value = (sample_weight @ row_losses + alpha / 2 * squared_norm) / sample_weight.sum()
    else:
        p = TORCH_INVERSE_LINKS[output](z)
        if loss == "poisson":
            element_losses = 2 * (torch.xlogy(y, y) - y * z - y + p)
        else:
            element_losses = 2 * functional.huber_loss(
                p, y, reduction="none", delta=0.7 if loss == "huber" else 1e9
            )
        value = (sample_weight @ element_losses.sum(1) + alpha * squared_norm) / (
            sample_weight.sum() * Y.shape[1]
        )
    value.backward()
    return value.item(), w.grad.numpy()


def assert_agrees(row_count, layer_sizes, activation, output, loss, dtype, weight_scale=1.0):
    X, Y, sample_weight, point = make_case(row_count, layer_sizes, output)
    point *= weight_scale
    objective = NetworkObjective(
        X,
        Y,
        layer_sizes[1:-1],
        activation,
        loss,
        output,
        dtype,
        sample_weight=sample_weight,
        alpha=0.3,
        huber_threshold=0.7,
    )
    value, gradient = objective(point)
    expected, expected_gradient = compute_autograd_loss(
        X, Y, sample_weight, point, layer_sizes, activation, output, loss, 0.3
    )
    assert value == pytest.approx(expected, rel=TOLERANCE[dtype])
    np.testing.assert_allclose(
        gradient, expected_gradient, rtol=0, atol=TOLERANCE[dtype] * np.abs(expected_gradient).max()
    )


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize(("output", "loss"), [(loss.link.name, loss.name) for loss in LOSSES])
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_matches_autograd_around_panel_and_block_boundaries(activation, output, loss, dtype):
    layer_sizes = (5, 9, 7, 3)
    panel_row_count = get_panel_row_count(np.dtype(dtype))
    block_row_count = panel_row_count * get_block_size(layer_sizes)
    for row_count in (
        1,
        panel_row_count - 1,
        panel_row_count,
        panel_row_count + 1,
        block_row_count - 1,
        block_row_count,
        block_row_count + 1,
        2 * block_row_count + 1,
    ):
        assert_agrees(row_count, layer_sizes, activation, output, loss, dtype)


@given(
    st.lists(st.integers(1, 27), min_size=2, max_size=6),
    st.integers(1, 300),
    st.sampled_from(list(TOLERANCE)),
)
def test_any_layer_sizes_match_autograd(layer_sizes, row_count, dtype):
    assert_agrees(row_count, tuple(layer_sizes), "tanh", "linear", "squared_error", dtype)


@pytest.mark.parametrize("output", ["logistic", "softmax"])
@pytest.mark.parametrize("activation", ["logistic", "tanh"])
def test_saturated_units_keep_full_precision(activation, output):
    assert_agrees(200, (4, 6, 3), activation, output, "log_loss", "float64", weight_scale=500.0)


@pytest.mark.parametrize("dtype", TOLERANCE)
def test_tanh_is_accurate_to_four_ulps(dtype):
    z = np.geomspace(1e-12, 30, 2000).astype(dtype)
    objective = NetworkObjective(z[:, None], z, (1,), "tanh", output="linear", dtype=dtype)
    result = objective.compute_outputs(np.array([1.0, 0.0, 1.0, 0.0]))[0]
    np.testing.assert_allclose(result, np.tanh(z.astype(float)), rtol=4 * np.finfo(dtype).eps)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize(("output", "loss"), [(loss.link.name, loss.name) for loss in LOSSES])
def test_nan_weight_propagates_to_the_loss(activation, output, loss):
    X, Y, _, point = make_case(10, (3, 4, 2), output)
    point[0] = np.nan
    assert np.isnan(NetworkObjective(X, Y, (4,), activation, loss, output)(point)[0])


def test_sharded_evaluation_is_independent_of_thread_count():
    layer_sizes = (20, 48, 48, 3)
    assert_agrees(9000, layer_sizes, "tanh", "softmax", "log_loss", "float64")
    X, Y, _, point = make_case(9000, layer_sizes, "logistic")
    (value, gradient), *others = (
        NetworkObjective(X, Y, (48, 48), n_jobs=n_jobs)(point) for n_jobs in (1, 2, 5)
    )
    for other_value, other_gradient in others:
        assert other_value == value
        np.testing.assert_array_equal(other_gradient, gradient)


def test_threads_and_copies_do_not_share_working_memory():
    X, Y, _, point = make_case(3000, (6, 12, 2), "logistic")
    objective = NetworkObjective(X, Y, (12,))
    points = [point * scale for scale in np.linspace(0.1, 2, 200)]
    expected = [objective(w)[0] for w in points]
    with ThreadPoolExecutor(4) as pool:
        assert [value for value, _ in pool.map(objective, points)] == expected
    unpickled = pickle.loads(pickle.dumps(objective))
    del objective
    assert unpickled(points[3])[0] == expected[3]


def test_evaluation_allocates_only_its_result():
    X, Y, _, point = make_case(20_000, (6, 12, 2), "logistic")
    objective = NetworkObjective(X, Y, (12,))
    objective(point)
    tracemalloc.start()
    objective(point)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * point.nbytes + 1000


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="names x86 features")
@pytest.mark.parametrize("features", ["+sse2", "+sse2,+avx,+avx2,+fma"])
def test_narrower_simd_vectors_give_the_same_gradient(features, tmp_path):
    X, Y, _, point = make_case(333, (5, 13, 7, 3), "softmax")
    objective = NetworkObjective(X, Y, (13, 7), "tanh", "log_loss", "softmax")
    np.savez(tmp_path / "case.npz", X=X, Y=Y, point=point, gradient=objective(point)[1])
    script = (
        "import numpy as np, boundnet; c = np.load('case.npz');"
        "o = boundnet.NetworkObjective(c['X'], c['Y'], (13, 7), 'tanh', 'log_loss', 'softmax');"
        "np.testing.assert_allclose(o(c['point'])[1], c['gradient'], atol=1e-6)"
    )
    if "avx2" in features:  # Also the lookup kernel, whose outputs the dense one gives in `predict`.
        script += (
            "; X = c['X']; y = X[:, 0] * X[:, 1];"
            "X = X.astype(object); X[:, 2] = np.where(X[:, 2] > 0, 'a', 'b');"
            "m = boundnet.BoundedMLPRegressor((40, 9), 'relu', solver='adam', bounds=2, random_state=0);"
            "assert m.fit(X, y).score(X, y) > 0.9;"
            "np.testing.assert_allclose(m.loss_, np.mean((m.predict(X) - y) ** 2), rtol=1e-3)"
        )
    environment = os.environ | {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": features}
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment).returncode == 0


@pytest.mark.parametrize("output", ["linear", "logistic", "softmax"])
@pytest.mark.parametrize("layer_sizes", [(3, 2), (4, 5, 3), (3, 4, 5, 2)])
def test_jacobian_products_agree_with_autograd(layer_sizes, output, monkeypatch):
    monkeypatch.setattr("boundnet.network.jacobian._BLOCK_BYTES", 1)
    X, Y, sample_weight, point = make_case(300, layer_sizes, output)
    objective = NetworkObjective(
        X, Y, layer_sizes[1:-1], "tanh", output=output, dtype="float64", sample_weight=sample_weight
    )

    def compute_residuals(w):
        error = TORCH_INVERSE_LINKS[output](
            compute_torch_outputs(X, w, layer_sizes, "tanh")[0]
        ) - torch.tensor(Y)
        return (error.T * torch.tensor(sample_weight / sample_weight.mean()).sqrt()).ravel()

    J = torch.autograd.functional.jacobian(compute_residuals, torch.tensor(point), vectorize=True).numpy()
    terms = objective.get_least_squares()
    jacobian = terms.linearize(point)
    e = jacobian.residuals
    assert e @ e / terms.divisor == pytest.approx(objective(point)[0])
    np.testing.assert_allclose(jacobian.compute_normal_matrix(), J.T @ J, atol=1e-10)
    np.testing.assert_allclose(jacobian.matvec(point), J @ point, atol=1e-10)
    np.testing.assert_allclose(jacobian.rmatvec(e), J.T @ e, atol=1e-10)
    for fraction in (0.2, 0.8, 1.0):
        columns = np.random.default_rng(1).random(point.size) < fraction
        np.testing.assert_allclose(
            jacobian.compute_gram_matrix(columns), J[:, columns] @ J[:, columns].T, atol=1e-10
        )


VALID_ARGUMENTS = {"X": np.ones((4, 2)), "Y": np.ones((4, 1))}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": [[1.0, np.nan]] * 4}, "NaN in row 0, column 1"),
        ({"Y": [1, 1, np.inf, 1]}, "infinity in row 2"),
        ({"X": np.full((4, 2), 1e60)}, "too large for float32"),
        ({"X": np.ones((3, 2))}, "3 rows but Y has 4"),
        ({"X": np.ones((0, 2))}, "empty"),
        ({"X": np.ones(4)}, "must be a matrix"),
        ({"X": [["a", "b"]] * 4}, "real numbers"),
        ({"hidden_layer_sizes": (0,)}, "positive integers"),
        ({"hidden_layer_sizes": (10**5, 10**5)}, "the limit is"),
        ({"activation": "swish"}, "activation must be one of"),
        ({"loss": "log_loss", "output": "linear"}, "output must be one of 'logistic', 'softmax'"),
        ({"output": "softmax"}, "a column of Y for each class"),
        ({"loss": "log_loss", "Y": [0, 1, 2, 1]}, "between 0 and 1"),
        ({"dtype": "float16"}, "dtype must be"),
        ({"dtype": "nonsense"}, "nonsense"),
        ({"sample_weight": [1, -1, 1, 1]}, "negative"),
        ({"sample_weight": [0, 0, 0, 0]}, "zero"),
        ({"alpha": -1}, "alpha"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_invalid_input_raises(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        NetworkObjective(**VALID_ARGUMENTS | arguments)


def test_weight_vector_of_the_wrong_length_raises():
    with pytest.raises(ValueError, match="65 weights"):
        NetworkObjective(**VALID_ARGUMENTS)(np.ones(1))
