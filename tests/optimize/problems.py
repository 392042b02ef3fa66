"""Box-constrained CUTEst problems with known minima, from S2MPJ (Gratton and Toint) in optiprofiler."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from optiprofiler.problem_libs.s2mpj import s2mpj_load
from scipy.optimize import Bounds

# Name: the arguments that set its size, and its minimum (or each local one that a solver may reach).
KNOWN_MINIMA = {
    "HS1": ((), 0),
    "HS2": ((), 0.0504261879, 4.941229318),
    "HS3": ((), 0),
    "HS4": ((), 8 / 3),
    "HS5": ((), -1.913222955),
    "HS38": ((), 0),
    "HS45": ((), 1),
    "ALLINIT": ((), 16.70596843),
    "CAMEL6": ((), -1.031628453),
    "HART6": ((), -3.322886892),
    "HATFLDA": ((), 0),
    "HATFLDB": ((), 0.005572809),
    "HATFLDC": ((), 0),
    "LOGROS": ((), 0),
    "MDHOLE": ((), 0),
    "PSPDOC": ((), 2.414213562),
    "OSLBQP": ((), 6.25),
    "PALMER1": ((), 11754.60255),
    "PALMER2B": ((), 0.62326697),
    "BQPGABIM": ((), -3.790343233e-5),
    "BIGGSB1": ((25,), 0.015),
    "PENTDI": ((50,), -0.75),
    "MCCORMCK": ((50,), -46.12692564),
    "NONSCOMP": ((25,), 0),
    "EXPLIN": ((12,), -6849.952836),
    "CHENHARK": ((10,), -2),
    "NCVXBQP1": ((100,), -1995577.65),
    "TORSION1": ((5,), -0.4923418537),
    "TORSIONA": ((5,), -0.4057046613),
    "OBSTCLAE": ((10, 10), 1.397897559),
    "OBSTCLBL": ((10, 10), 2.875038228),
    "JNLBRNGA": ((10, 10), -0.3611623664),
}
QUADRATIC_PREFIXES = (
    "BQP",
    "BIGGSB",
    "PENTDI",
    "CHENHARK",
    "NCVXBQP",
    "CVXBQP",
    "TORSION",
    "OBSTCL",
    "JNLBRNG",
    "NOBNDTOR",
)


class Problem(NamedTuple):
    function: Callable  # Returns the value and the gradient.
    x0: np.ndarray
    bounds: Bounds

    def compute_projected_gradient_norm(self, x, gradient):
        return np.abs(np.clip(gradient, x - self.bounds.ub, x - self.bounds.lb)).max()


@functools.cache
def load_problem(name, *size):
    source = s2mpj_load(name, *(size or KNOWN_MINIMA.get(name, [()])[0]))
    x0 = np.clip(source.x0, source.xl, source.xu)

    def function(x):
        with np.errstate(all="ignore"):
            return source.fun(x), source.grad(x)

    if name.startswith(QUADRATIC_PREFIXES):
        function = _make_matrix_quadratic(function, x0, source.hess(x0))
    return Problem(function, x0, Bounds(source.xl, source.xu))


def _make_matrix_quadratic(function, x0, hessian):
    """Return the same quadratic, about 1,000 times faster to evaluate than through S2MPJ."""
    constant, linear = function(np.zeros_like(x0))

    def evaluate_quadratic(x):
        product = hessian @ x
        return constant + x @ (linear + product / 2), linear + product

    test_point = x0 + np.sin(np.arange(x0.size))
    np.testing.assert_allclose(evaluate_quadratic(test_point)[0], function(test_point)[0], rtol=1e-10)
    return evaluate_quadratic
