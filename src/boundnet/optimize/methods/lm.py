"""Levenberg-Marquardt (Hagan and Menhaj 1994) in the form of MATLAB's trainlm.

Departures:

- Variables at a binding bound are excluded from the system, as in projected Newton (Bertsekas 1982).
- The objective may have an L2 penalty.
- With more variables than residuals, the equivalent dual system is solved.

Large matrix products dominate the cost, so this module uses NumPy and SciPy and is not compiled.
"""

import dataclasses
import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from boundnet.optimize.evaluation import OVERSHOOT, RUNNING, accept_point
from boundnet.optimize.methods.method import Method
from boundnet.optimize.objective import LeastSquares, Linearization, Objective, Vector
from boundnet.optimize.options import SolverOptions, declare_float
from boundnet.optimize.workspace import Workspace

type Mask = NDArray[np.bool_]
# Maps the damping mu to the step of the free variables, or to None if the system is singular.
type DampedSolver = Callable[[float], Vector | None]

ARMIJO_CONSTANT = 1e-4


@dataclasses.dataclass(frozen=True)
class LmOptions(SolverOptions):
    """The options of Levenberg-Marquardt."""

    mu: float = declare_float(1e-3)
    mu_min: float = declare_float(1e-20)
    mu_max: float = declare_float(1e10)
    mu_decrease: float = declare_float(0.1, 0, 1)
    mu_increase: float = declare_float(10.0, 1)
    max_gigabytes: float = declare_float(2.0)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_order("mu_min", "mu", "mu_max")


class LmState(LmOptions):
    """The state of Levenberg-Marquardt."""

    damping: float  # mu for the next step; 0 before the first.


def _make_step(workspace: Workspace, objective: Objective, options: LmOptions) -> Callable[[], None]:
    problem = objective.get_least_squares()
    if problem is None:
        raise ValueError(
            "Method 'lm' needs an objective that is a sum of squares and provides its Jacobian, such as a "
            "network with loss='squared_error'. Otherwise use 'lbfgs'."
        )
    is_dual = objective.size > problem.residual_count
    order = min(objective.size, problem.residual_count)
    gigabytes = 8e-9 * order**2 * (2 + (np.unique(problem.ridge).size if is_dual else 1))
    if gigabytes > options.max_gigabytes:
        raise ValueError(
            f"Method 'lm' would need {gigabytes:.3g} GB for its {order:,} x {order:,} matrices, above "
            f"max_gigabytes={options.max_gigabytes:g}. Use 'lbfgs' or 'aann', which need no matrix; or use "
            "fewer variables, or increase the option max_gigabytes."
        )
    return lambda: _take_step(workspace, problem, is_dual, options)


def _take_step(workspace: Workspace, problem: LeastSquares, is_dual: bool, options: LmOptions) -> None:
    """Increase the damping mu until a step is accepted or mu exceeds `mu_max`."""
    solver_state = workspace.solver_state
    state: LmState = workspace.method_state
    x = workspace.get_x(workspace.current)
    q = 0.5 * problem.divisor * workspace.get_gradient(workspace.current)  # J'e + ridge x
    margin = min(1e-6, np.abs(np.clip(q, x - workspace.upper, x - workspace.lower)).max())
    is_binding = ((x - workspace.lower <= margin) & (q > 0)) | ((workspace.upper - x <= margin) & (q < 0))
    is_free = ~is_binding & (workspace.lower < workspace.upper)
    make_solver = _make_dual_solver if is_dual else _make_primal_solver
    solve_system = make_solver(problem.linearize(x), problem.ridge, x if is_dual else q, is_free)
    mu = state.damping or options.mu
    if solver_state.needs_restart:  # A stall leaves mu at its limit.
        mu = min(mu, options.mu)
    while mu <= options.mu_max and solver_state.status == RUNNING:
        free_step = solve_system(mu) if is_free.any() else np.empty(0)
        if free_step is not None:
            step = -q / (problem.ridge + mu)
            step[is_free] = free_step
            step = np.clip(step, workspace.lower - x, workspace.upper - x)
            if _try_step(workspace, step, 2.0 * float(q @ step) / problem.divisor):
                state.damping = max(mu * options.mu_decrease, options.mu_min)
                return
        mu *= options.mu_increase


def _try_step(workspace: Workspace, step: Vector, derivative: float) -> bool:
    """Accept `step`, whose directional derivative is `derivative`, if it satisfies the Armijo condition."""
    step_norm = np.linalg.norm(step)
    if not (derivative < 0.0 and step_norm < math.inf):
        return False
    current = workspace.current
    t = min(OVERSHOOT, workspace.solver_state.max_step / step_norm)
    trial, value = workspace.evaluate_trial(workspace.get_x(current) + t * step)
    change = value - current.value
    # For a change below rounding error, it is sufficient to halve the projected gradient norm.
    has_no_increase = change <= 16 * workspace.solver_state.epsilon * abs(current.value)
    has_halved_norm = trial.projected_gradient_norm < current.projected_gradient_norm / 2
    if change < ARMIJO_CONSTANT * t * derivative or (has_no_increase and has_halved_norm):
        accept_point(workspace.solver_state, trial)
    return bool(workspace.solver_state.has_moved)


def _make_primal_solver(terms: Linearization, ridge: Vector, q: Vector, is_free: Mask) -> DampedSolver:
    """Return a solver of (J'J + D) v = -q, where D = ridge + mu."""
    normal = terms.compute_normal_matrix()
    if not is_free.all():
        normal = normal[np.ix_(is_free, is_free)]
    return lambda mu: _solve_cholesky(normal.astype(np.float64, order="C"), ridge[is_free] + mu, -q[is_free])


def _make_dual_solver(terms: Linearization, ridge: Vector, x: Vector, is_free: Mask) -> DampedSolver:
    """Return a solver of the same system as v = -c - J'(J J'/D + I)^-1 (e - Jc) / D, with c = ridge x / D."""
    penalties = np.unique(ridge[is_free])
    gram_matrices = [terms.compute_gram_matrix(is_free & (ridge == penalty)) for penalty in penalties]

    def solve_system(mu: float) -> Vector | None:
        min_diagonal = penalties[0] + mu  # Scaling by it keeps the matrix finite for any mu > 0.
        matrix = gram_matrices[0].astype(np.float64, order="C")
        for penalty, gram in zip(penalties[1:], gram_matrices[1:], strict=True):
            matrix += min_diagonal / (penalty + mu) * gram
        c = np.where(is_free, ridge * x / (ridge + mu), 0.0)
        residuals = terms.residuals - terms.matvec(c) if c.any() else terms.residuals
        solution = _solve_cholesky(matrix, min_diagonal, residuals)
        if solution is None:
            return None
        return -(c + terms.rmatvec(solution) * (min_diagonal / (ridge + mu)))[is_free]

    return solve_system


def _solve_cholesky(matrix: Vector, diagonal: Vector | float, rhs: Vector) -> Vector | None:
    """Solve (matrix + diag(diagonal)) v = rhs, overwriting `matrix`. Return None if that fails."""
    from scipy.linalg.lapack import dposv

    matrix.flat[:: len(matrix) + 1] += diagonal
    _, solution, error_code = dposv(matrix.T, rhs, lower=True, overwrite_a=True)
    return None if error_code or not np.isfinite(solution).all() else solution


METHOD = Method(
    name="lm",
    takes_bounds=True,
    options=LmOptions,
    state_class=LmState,
    checksum_seed=0x1FB85C41,
    limits_step_length=False,
    make_python_step=_make_step,
)
