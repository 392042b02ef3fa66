"""`minimize`, called as SciPy's is, and the same methods for use inside SciPy."""

from __future__ import annotations  # `inspect.signature` would fail on the names imported for type checking.

import functools
import inspect
import math
import warnings
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from boundnet.optimize.finite_differences import EvaluationLimitError, FiniteDifferenceObjective
from boundnet.optimize.function import FunctionObjective
from boundnet.optimize.methods import find_method
from boundnet.optimize.objective import Objective
from boundnet.optimize.options import get_option_fields
from boundnet.optimize.solver import Callback, Solver
from boundnet.optimize.status import Status, format_gradient_test
from boundnet.optimize.validation import parse_bounds, validate_initial_point

if TYPE_CHECKING:
    from scipy.optimize import OptimizeResult

_DEFAULT_MAXITER = 15_000  # As for SciPy's L-BFGS-B.
_MAX_REFINEMENTS = 6
_SCIPY_OPTION_NAMES = ("gtol", "disp")  # `minimize` accepts these for every method.
_FINITE_DIFFERENCE_ADVICE = (
    " The gradient came from finite differences; pass an exact one as jac for higher accuracy."
)


def minimize(
    fun: Callable[..., Any] | Objective,
    x0: ArrayLike,
    args: Any = (),
    method: str | None = "lbfgs",
    jac: Callable[..., Any] | bool | str | None = None,
    bounds: Any = None,
    tol: float | None = None,
    callback: Callable[..., Any] | None = None,
    options: Mapping[str, Any] | None = None,
) -> OptimizeResult:
    """Minimize a smooth function of a vector, subject to bounds.

    Parameters
    ----------
    fun : callable or Objective
        ``fun(x, *args)`` returns a number. It is called only inside the bounds. An `Objective`, such as
        a `NetworkObjective`, computes its own gradient in compiled code.
    x0 : array_like of shape (n,)
        The initial point, which is clipped to the bounds.
    args : tuple, optional
        Extra arguments of `fun` and `jac`.
    method : {"lbfgs", "aann", "cg-descent", "nmcg", "rprop", "wcnn", "lm"}, default="lbfgs"
        "cg-descent" and "nmcg" take no bounds. "lm" needs an `Objective` that is a sum of squares.
    jac : callable, bool or {"2-point", "3-point"}, optional
        The gradient ``jac(x, *args)``, or True if `fun` returns (value, gradient). Otherwise it is
        estimated by finite differences.
    bounds : sequence or scipy.optimize.Bounds, optional
        A (lower, upper) pair for each variable, or one pair for all. None stands for no bound.
    tol : float, optional
        The tolerance on the infinity norm of the projected gradient: by default 1e-6, or 1e-5 with
        finite differences or in float32.
    callback : callable, optional
        Called after each iteration as ``callback(x)``, or as ``callback(intermediate_result)`` if its one
        parameter has that name. It stops the run by raising `StopIteration`.
    options : dict, optional
        ``maxiter`` (15,000), ``maxfun``, ``target``, ``max_time``, ``max_step``, ``patience``, ``gtol``,
        ``disp``, and the method's own options.

    Returns
    -------
    scipy.optimize.OptimizeResult
        With ``x``, ``fun``, ``jac``, ``success``, ``status`` (a `Status`), ``message``, ``nit``, ``nfev``,
        ``njev``, ``residual`` and ``history``. Unless the run converged, ``x`` is the best point seen.

    Examples
    --------
    >>> from scipy.optimize import rosen, rosen_der
    >>> minimize(rosen, [-1.2, 1.0], jac=rosen_der, bounds=[(None, 0.5), (None, None)]).x.round(4)
    array([0.5 , 0.25])
    """
    selected_method = find_method("lbfgs" if method is None else method)
    option_values = {"maxiter": _DEFAULT_MAXITER, **(options or {})}
    tol = option_values.pop("gtol", tol)
    display = option_values.pop("disp", False)
    if "maxcor" in option_values:
        option_values["memory"] = option_values.pop("maxcor")
    solver_options = selected_method.parse_options(option_values)
    x = validate_initial_point(x0)
    lower, upper = parse_bounds(bounds, x.size)
    args = args if isinstance(args, tuple) else (args,)

    objective: Objective
    if isinstance(fun, Objective):
        if args or jac not in (None, True):
            raise ValueError(f"A {type(fun).__name__} computes its own gradient. Omit args and jac.")
        objective = fun
    elif not callable(fun):
        raise TypeError(f"fun must be a function, not {type(fun).__name__}.")
    elif jac is True or callable(jac):
        objective = FunctionObjective(fun, jac, args, x.size)
    elif jac is None or jac is False or (isinstance(jac, str) and jac in ("2-point", "3-point")):
        function = FunctionObjective(fun, None, args, x.size)
        objective = FiniteDifferenceObjective(
            function, lower, upper, solver_options.maxfun or math.inf, jac == "3-point"
        )
        tol = 1e-5 if tol is None else tol
    else:
        raise ValueError(f"jac must be a function, True, None, '2-point' or '3-point', not {jac!r}.")

    solver = Solver(objective, x, lower, upper, selected_method.name, solver_options, tol)
    result = _run_solver(solver, objective, None if callback is None else _adapt_callback(callback))
    if display:
        print(f"{result.message}\nValue {result.fun:.9g} after {result.nit} iterations, {result.nfev} calls.")
    return result


def _run_solver(solver: Solver, objective: Objective, callback: Callback | None) -> OptimizeResult:
    from scipy.optimize import OptimizeResult

    if isinstance(objective, FiniteDifferenceObjective):
        status = _run_with_differences(solver, objective, callback)
        # `maxfun` may be too small for even one gradient.
        value = solver.value if objective.call_count else objective.compute_value(solver.x)
        call_count = objective.call_count
    else:
        status = solver.run(callback=callback)
        value = solver.value
        call_count = solver.evaluations
    message = status.message + _format_limit(status, solver, value, call_count)
    message += format_gradient_test(solver.residual, solver.tol, "tol")
    if status is Status.STALLED and isinstance(objective, FiniteDifferenceObjective):
        message += _FINITE_DIFFERENCE_ADVICE
    return OptimizeResult(
        message=message,
        success=status.success,
        status=status,
        fun=value,
        x=solver.x,
        nit=solver.iterations,
        jac=solver.gradient,
        nfev=call_count,
        njev=solver.gradient_evaluations,
        residual=solver.residual,
        history=solver.history.copy(),
    )


def _format_limit(status: Status, solver: Solver, value: float, call_count: int) -> str:
    """Return a sentence with the measured value and the option that caused `status`, or an empty string."""
    options = solver.options
    return {
        Status.MAX_ITERATIONS: f" Iterations: {solver.iterations} (maxiter={options.maxiter}).",
        Status.MAX_EVALUATIONS: f" Evaluations: {call_count} (maxfun={options.maxfun}).",
        Status.MAX_TIME: f" Seconds: {solver.seconds:.3g} (max_time={options.max_time}).",
        Status.TARGET_REACHED: f" Value: {value:.9g} (target={options.target}).",
    }.get(status, "")


def _run_with_differences(
    solver: Solver, objective: FiniteDifferenceObjective, callback: Callback | None
) -> Status:
    """Run `solver`, and resume with refined step sizes while the gradient's error may explain its status."""
    try:
        for attempt in range(_MAX_REFINEMENTS):
            if attempt:
                solver.refresh(solver.x)
            status = solver.run(callback=callback)
            depends_on_gradient = status in (Status.CONVERGED, Status.STALLED, Status.NOT_FINITE)
            if not (depends_on_gradient and math.isfinite(solver.residual)):
                return status
            if not objective.refine_step_sizes(solver.x, solver.value, solver.gradient, solver.tol):
                uncertainty = objective.estimate_uncertainty(solver.x, solver.value, solver.gradient)
                return Status.STALLED if status.success and uncertainty > solver.tol else status
    except EvaluationLimitError:
        return Status.MAX_EVALUATIONS
    return Status.STALLED


def _adapt_callback(callback: Callable[..., Any]) -> Callback:
    from scipy.optimize import OptimizeResult

    if not callable(callback):
        raise TypeError(f"callback must be a function, not {type(callback).__name__}.")
    try:
        takes_result = set(inspect.signature(callback).parameters) == {"intermediate_result"}
    except ValueError:  # Some built-in functions have no signature.
        takes_result = False

    def invoke_callback(solver: Solver) -> bool:
        try:
            if takes_result:
                result = OptimizeResult(x=solver.iterate, fun=solver.iterate_value, nit=solver.iterations)
                callback(intermediate_result=result)
            else:
                callback(solver.iterate)
        except StopIteration:
            return True
        return False

    return invoke_callback


def scipy_method(name: str = "lbfgs") -> Callable[..., OptimizeResult]:
    """Return a method of `minimize` in the form that `scipy.optimize.minimize` takes as its `method`.

    Parameters
    ----------
    name : str, default="lbfgs"
        The method.

    Returns
    -------
    callable
        It can be pickled, and also serves `basinhopping` through ``minimizer_kwargs``. It ignores unknown
        options with an `OptimizeWarning`, as SciPy's methods do.
    """
    return functools.partial(_minimize_for_scipy, find_method(name).name)


def _minimize_for_scipy(
    name: str,
    fun: Any,
    x0: ArrayLike,
    args: Any = (),
    jac: Any = None,
    hess: Any = None,
    hessp: Any = None,
    bounds: Any = None,
    constraints: Any = (),
    callback: Any = None,
    tol: float | None = None,
    **options: Any,
) -> OptimizeResult:
    if constraints:
        raise ValueError(
            f"Method {name!r} takes no constraints other than bounds. Use SciPy's 'SLSQP' for those."
        )
    if hess is not None or hessp is not None:
        warnings.warn(f"Method {name!r} does not use the Hessian.", RuntimeWarning, stacklevel=3)
    # For jac=True SciPy wraps fun in a cache, which would hide a compiled objective and costs time.
    if type(fun).__name__ == "MemoizeJac" and jac == fun.derivative:
        fun = fun.fun
        jac = True
    return minimize(fun, x0, args, name, jac, bounds, tol, callback, _select_known_options(name, options))


def _select_known_options(method_name: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the entries of `options` that the method has, and warn about the others unless they are None.

    SciPy requires a custom method to accept arbitrary keywords, since it passes its own parameters that way.
    """
    from scipy.optimize import OptimizeWarning

    known_names = {*get_option_fields(find_method(method_name).options), *_SCIPY_OPTION_NAMES}
    if "memory" in known_names:
        known_names.add("maxcor")
    unknown_names = [name for name, value in options.items() if name not in known_names and value is not None]
    if unknown_names:
        message = f"Method {method_name!r} ignores unknown solver options: {', '.join(unknown_names)}."
        warnings.warn(message, OptimizeWarning, stacklevel=4)
    return {name: value for name, value in options.items() if name in known_names}
