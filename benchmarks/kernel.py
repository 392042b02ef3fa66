"""One evaluation of value and gradient, compared with jitted JAX, PyTorch and scikit-learn.

    python benchmarks/kernel.py [paper | new] [--avx2]

boundnet and JAX each run inside a compiled loop, as a solver runs them, so that neither pays for
dispatch. boundnet is also timed from Python, as `objective(w)`. `--avx2` limits every library to AVX2.
"""

import os
import sys

import common

if "--avx2" in sys.argv:
    os.environ.update(
        NUMBA_CPU_NAME="haswell",
        NUMBA_CPU_FEATURES="+sse2,+sse4.2,+avx,+avx2,+fma,+bmi2",
        OPENBLAS_CORETYPE="Haswell",
        ATEN_CPU_CAPABILITY="avx2",
        MKL_ENABLE_INSTRUCTIONS="AVX2",
        ONEDNN_MAX_CPU_ISA="AVX2",
        NPY_DISABLE_CPU_FEATURES="X86_V4 AVX512_ICL AVX512_SPR",
        # XLA's YNNPACK kernels ignore the limit, and still use AVX-512.
        XLA_FLAGS="--xla_cpu_max_isa=AVX2 --xla_cpu_experimental_ynn_fusion_type=",
    )
os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})  # JAX has no other switch for one thread.

import warnings
from statistics import geometric_mean

import jax
import jax.numpy as jnp
import numpy as np
import torch
from sklearn.neural_network import MLPClassifier, MLPRegressor
from torch.nn import functional

from boundnet import NetworkObjective
from compiled_loop import measure_evaluation_seconds

jax.config.update("jax_enable_x64", True)
torch.set_num_threads(1)

GEMM_SIZE = 1000  # The order of the square matrices whose product measures the peak GFLOP/s.
PAPER_SPECIFICATION = ("logistic", "logistic", "squared_error")
# The size class, layer sizes, row count, activation, output and loss.
CASES = {
    "paper": [
        ("small", (7, 16, 8), 252, *PAPER_SPECIFICATION),
        ("small", (8, 4, 4, 2), 691, *PAPER_SPECIFICATION),
        ("small", (8, 16, 10), 1336, *PAPER_SPECIFICATION),
        ("large", (30, 568, 2), 512, *PAPER_SPECIFICATION),
        ("large", (20, 64, 64, 5), 20_000, *PAPER_SPECIFICATION),
    ],
    "new": [
        ("small", (4, 7, 3), 150, "tanh", "softmax", "log_loss"),
        ("small", (13, 11, 1), 506, "relu", "linear", "squared_error"),
        ("small", (5, 9, 9, 9, 9, 1), 777, "tanh", "logistic", "log_loss"),
        ("small", (11, 23, 1), 1599, "logistic", "exp", "poisson"),
        ("small", (3, 5, 2), 2500, "identity", "linear", "huber"),
        ("large", (784, 100, 10), 3000, "relu", "softmax", "log_loss"),
        ("large", (16, 75, 100), 5000, "tanh", "softmax", "log_loss"),
        ("large", (50, 97, 97, 97, 97, 1), 4000, "relu", "linear", "squared_error"),
        ("large", (300, 512, 512, 7), 1000, "tanh", "softmax", "log_loss"),
        ("large", (5000, 33, 1), 200, "tanh", "logistic", "log_loss"),
        ("large", (9, 17, 1), 300_000, "tanh", "linear", "squared_error"),
    ],
}


def compute_baseline_loss(xp, nn, X, Y, layers, activation, output, loss):
    """Return the loss in JAX or PyTorch: `xp` is the array namespace, and `nn` has the activations."""
    apply_activation = {"logistic": nn.sigmoid, "tanh": xp.tanh, "relu": nn.relu, "identity": lambda z: z}[
        activation
    ]
    z = X
    for index, (matrix, biases) in enumerate(layers):
        z = apply_activation(z) if index else z
        z = torch.addmm(biases, z, matrix) if xp is torch else z @ matrix + biases
    if loss == "log_loss":
        return (
            -(Y * nn.log_softmax(z, 1)).sum() / len(Y)
            if output == "softmax"
            else (nn.softplus(z) - Y * z).mean()
        )
    if loss == "poisson":
        return (xp.exp(z) - Y * z).mean()
    error = (nn.sigmoid(z) if output == "logistic" else z) - Y
    clipped_error = xp.clip(error, -1, 1) if loss == "huber" else error
    return (clipped_error * (2 * error - clipped_error) if loss == "huber" else error * error).mean()


def make_jax_timer(X, Y, layers, specification, call_count):
    compute_value_and_gradient = jax.value_and_grad(
        lambda layers, X, Y: compute_baseline_loss(jnp, jax.nn, X, Y, layers, *specification)
    )

    @jax.jit
    def run_loop(layers, X, Y):
        def take_step(_, state):
            value, gradients = compute_value_and_gradient(state[0], X, Y)
            return jax.tree.map(lambda w, g: w - 1e-6 * g, state[0], gradients), value

        return jax.lax.fori_loop(0, call_count, take_step, (layers, X[0, 0]))

    arguments = jax.tree.map(jnp.asarray, (layers, X, Y))
    return lambda: common.best_time(lambda: jax.block_until_ready(run_loop(*arguments)), 0.1, 3) / call_count


def make_torch_timer(X, Y, layers, specification):
    X = torch.tensor(X)
    Y = torch.tensor(Y)
    layers = [[torch.tensor(array, requires_grad=True) for array in layer] for layer in layers]
    parameters = [array for layer in layers for array in layer]
    return lambda: common.best_time(
        lambda: torch.autograd.grad(
            compute_baseline_loss(torch, functional, X, Y, layers, *specification), parameters
        ),
        0.1,
        3,
    )


def make_scikit_learn_timer(X, Y, layer_sizes, activation, output):
    """Return a timer of the function that scikit-learn's L-BFGS calls, with its own output and loss."""
    is_classifier = output in ("logistic", "softmax")
    model = (MLPClassifier if is_classifier else MLPRegressor)(
        hidden_layer_sizes=layer_sizes[1:-1], activation=activation, solver="lbfgs", max_iter=1
    )
    with warnings.catch_warnings(action="ignore"):
        model.fit(X, (Y.argmax(1) if layer_sizes[-1] > 2 else Y[:, 0] > 0.5) if is_classifier else Y)
    targets = Y[:, : model.n_outputs_]
    w = np.concatenate([array.ravel() for array in model.coefs_ + model.intercepts_]).astype(X.dtype)
    buffers = [X] + [None] * (len(layer_sizes) - 1), [None] * (len(layer_sizes) - 1)
    gradients = [np.empty_like(c) for c in model.coefs_], [np.empty_like(b) for b in model.intercepts_]
    return lambda: common.best_time(
        lambda: model._loss_grad_lbfgs(w, X, targets, None, *buffers, *gradients), 0.1, 3
    )


def measure_case(layer_sizes, row_count, specification, dtype, call_count, rng):
    """Return the seconds of one evaluation by each timer, and boundnet's GFLOP/s relative to a GEMM's.

    The timers are boundnet in a compiled loop, boundnet from Python, JAX, PyTorch and scikit-learn.
    """
    activation, output, loss = specification
    class_count = max(layer_sizes[-1], 2)
    X = rng.normal(size=(row_count, layer_sizes[0])).astype(dtype)
    Y = np.eye(class_count, dtype=dtype)[np.arange(row_count) % class_count, : layer_sizes[-1]].copy()
    objective = NetworkObjective(X, Y, layer_sizes[1:-1], activation, loss, output, dtype)
    w = rng.normal(size=objective.n_weights) / np.sqrt(max(layer_sizes))
    layers = [[array.astype(dtype) for array in layer] for layer in zip(*objective.unpack(w), strict=True)]
    square_matrix = np.ones((GEMM_SIZE, GEMM_SIZE), dtype)
    timers = [
        lambda: measure_evaluation_seconds(objective, w, call_count),
        lambda: common.best_time(lambda: objective(w), 0.1, 3),
        make_jax_timer(X, Y, layers, specification, call_count),
        make_torch_timer(X, Y, layers, specification),
        make_scikit_learn_timer(X, Y, layer_sizes, activation, output),
        lambda: common.best_time(lambda: square_matrix @ square_matrix, 0.05, 3),
    ]
    *seconds, gemm_seconds = common.best_in_turns(*timers, rounds=8)
    flop_count = row_count * (6 * w.size - 2 * (layer_sizes[0] + 1) * layer_sizes[1])
    return seconds, (flop_count / seconds[0]) / (2 * GEMM_SIZE**3 / gemm_seconds)


def main(case_set):
    rng = np.random.default_rng(0)
    speedups = {"small": [], "large": []}
    timer_names = ("boundnet, µs", "from Python", "JAX", "PyTorch", "scikit-learn")
    common.print_header("Network", "Rows", "Type", *timer_names, "Speed-up", "Of GEMM")
    for size, layer_sizes, row_count, *specification in CASES[case_set]:
        name = f"{'-'.join(map(str, layer_sizes))}, {specification[0]}, {specification[2]}"
        call_count = 100 if size == "small" else 2
        for dtype in ("float32", "float64"):
            seconds, efficiency = measure_case(layer_sizes, row_count, specification, dtype, call_count, rng)
            speedups[size].append(min(seconds[2:]) / seconds[0])
            microseconds = (value * 1e6 for value in seconds)
            common.print_row(name, row_count, dtype, *microseconds, speedups[size][-1], f"{efficiency:.0%}")
    print(
        f"\nOver the fastest baseline: small {geometric_mean(speedups['small']):.1f}x, large "
        f"{geometric_mean(speedups['large']):.2f}x, worst {min(map(min, speedups.values())):.2f}x"
    )


if __name__ == "__main__":
    main("new" if "new" in sys.argv else "paper")
