"""Minimize a function subject to bounds."""

from boundnet.optimize.methods import METHODS, find_method
from boundnet.optimize.methods.method import Method
from boundnet.optimize.objective import Objective
from boundnet.optimize.options import SolverOptions
from boundnet.optimize.scipy_api import minimize, scipy_method
from boundnet.optimize.solver import Solver
from boundnet.optimize.status import Status

__all__ = [
    "METHODS",
    "Method",
    "Objective",
    "Solver",
    "SolverOptions",
    "Status",
    "find_method",
    "minimize",
    "scipy_method",
]
