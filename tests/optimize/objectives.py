"""Small objectives for the solvers' tests."""

import contextlib
from typing import NamedTuple

import numpy as np
from scipy.optimize import rosen, rosen_der

from boundnet.optimize import METHODS, Objective
from boundnet.optimize.objective import LeastSquares

GENERAL_METHODS = [name for name in METHODS if name != "lm"]  # `lm` needs a sum of squares.
BOUNDED_METHODS = [name for name in GENERAL_METHODS if METHODS[name].takes_bounds]
RESUMABLE_METHODS = [name for name in METHODS if METHODS[name].run_loop is None]


def rosenbrock(x):
    return rosen(x), rosen_der(x)


def quartic(x):
    """A well-conditioned convex quartic with its minimum at (1, 2, 3, ...)."""
    offset = x - np.arange(1, x.size + 1)
    weights = np.linspace(1, 5, x.size)
    return weights @ offset**2 + 0.1 * (offset**4).sum(), 2 * weights * offset + 0.4 * offset**3


class Spy:
    """Wrap a function, and record each point and value."""

    def __init__(self, function):
        self.function = function
        self.points = []
        self.values = []

    def __call__(self, x):
        self.points.append(x.copy())
        result = self.function(x)
        self.values.append(result[0] if isinstance(result, tuple) else result)
        return result


class DenseLinearization(NamedTuple):
    residuals: np.ndarray
    jacobian: np.ndarray

    def compute_normal_matrix(self):
        return self.jacobian.T @ self.jacobian

    def compute_gram_matrix(self, columns):
        return self.jacobian[:, columns] @ self.jacobian[:, columns].T

    def matvec(self, step):
        return self.jacobian @ step

    def rmatvec(self, weights):
        return self.jacobian.T @ weights


class LeastSquaresObjective(Objective):
    """The mean square of `function`, which returns residuals and their Jacobian, with an L2 penalty."""

    def __init__(self, function, size, residual_count, ridge=0.0):
        self.function = function
        self.size = size
        self.residual_count = residual_count
        self.ridge = np.zeros(size) + ridge
        self.points = []

    def open(self):
        return contextlib.nullcontext(self.evaluate_point)

    def evaluate_point(self, x, gradient):
        self.points.append(x.copy())
        residuals, jacobian = self.function(x)
        if gradient is not None:
            gradient[:] = 2 * (jacobian.T @ residuals + self.ridge * x) / self.residual_count
        return (residuals @ residuals + self.ridge @ x**2) / self.residual_count

    def get_least_squares(self):
        return LeastSquares(
            self.residual_count,
            self.residual_count,
            self.ridge,
            lambda x: DenseLinearization(*self.function(x)),
        )


def make_logistic_objective(row_count=60, size=12, ridge=0.0, seed=0):
    rng = np.random.default_rng(seed)
    inputs = rng.normal(size=(row_count, size)) * np.logspace(0, -1, size)
    targets = rng.uniform(0.1, 0.9, row_count)

    def function(x):
        outputs = 0.5 + 0.5 * np.tanh(inputs @ x / 2)
        return outputs - targets, inputs * (outputs * (1 - outputs))[:, None]

    return LeastSquaresObjective(function, size, row_count, ridge)
