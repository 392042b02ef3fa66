import pickle
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.optimize
from scipy.optimize import Bounds, rosen, rosen_der

from boundnet import Status, minimize, scipy_method
from boundnet.optimize import METHODS
from tests.optimize.objectives import GENERAL_METHODS, Spy, make_logistic_objective, quartic, rosenbrock


@pytest.mark.parametrize("jac", [None, False, "2-point", "3-point", True, "separate"])
@pytest.mark.parametrize("args", [(3.0,), 3.0])
def test_forms_of_jac_and_args(jac, args):
    def compute_value(x, center):
        return ((x - center) ** 2).sum()

    def compute_gradient(x, center):
        return list(2 * (x - center))

    fun = (lambda *a: (compute_value(*a), compute_gradient(*a))) if jac is True else compute_value
    result = minimize(fun, [0, 1], args=args, jac=compute_gradient if jac == "separate" else jac)
    assert isinstance(result, scipy.optimize.OptimizeResult)
    assert result.success
    np.testing.assert_allclose(result.x, 3, atol=1e-6)
    assert {"x", "fun", "jac", "nit", "nfev", "njev", "status", "message", "history"} <= result.keys()


@pytest.mark.parametrize(
    "bounds",
    [
        [(None, 0.5), (None, 0.5)],
        ((-np.inf, 0.5), (-9, 0.5)),
        np.array([[-9, 0.5], [-9, 0.5]]),
        Bounds([-9, -9], [0.5, 0.5]),
        Bounds(ub=0.5),
        (None, 0.5),
        [(-9, 0.5)],
        zip([-9, -9], [0.5, 0.5], strict=True),
    ],
)
def test_forms_of_bounds(bounds):
    assert list(minimize(quartic, [0, 0], jac=True, bounds=bounds).x) == [0.5, 0.5]


def test_scalar_problem_and_unmodified_x0():
    assert minimize(lambda x: (x - 2) ** 2, 0, jac=lambda x: 2 * (x[0] - 2)).x == pytest.approx([2])
    start = np.array([5.0, 5.0])
    minimize(quartic, start, jac=True, bounds=(0, 1))
    assert list(start) == [5, 5]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x0": []}, "at least one entry"),
        ({"x0": [[1, 2], [3, 4]]}, "must be a vector"),
        ({"x0": [1, np.nan]}, r"x0\[1\] is nan"),
        ({"x0": [1j, 2]}, "complex"),
        ({"bounds": [(0, 1)] * 3}, "x0 has 2 entries"),
        ({"bounds": [(0, 1), (0,)]}, "differ in length"),
        ({"bounds": Bounds([0, 0, 0], 1)}, "2 variables"),
        ({"bounds": (0, 1), "method": "nmcg"}, "takes no bounds.*'lbfgs', 'aann', 'rprop'"),
        ({"bounds": (0, None), "method": "cg-descent"}, "takes no bounds"),
        ({"method": "L-BFGS-B"}, "no method.*'lbfgs'"),
        ({"method": "lm"}, "sum of squares"),
        ({"options": {"max_iter": 5}}, "Did you mean 'maxiter'"),
        ({"options": {"ftol": 1e-9}}, "no option 'ftol'"),
        ({"options": {"maxiter": -1}}, "'maxiter' must be"),
        ({"options": {"memory": 0}}, "'memory' must be"),
        ({"options": {"max_step": np.nan}}, "'max_step' must be"),
        ({"options": {"rules": "other"}, "method": "aann"}, "'asa' or 'paper'"),
        ({"options": {"horizon_min": 20}, "method": "aann"}, "horizon_min <= horizon_max"),
        ({"options": {"max_step": 1}, "method": "wcnn"}, "does not support max_step=1"),
        ({"tol": -1}, "tol must be"),
        ({"jac": "cs"}, "jac must be"),
        ({"jac": True}, "must return the pair"),
        ({"jac": lambda x: [1, 2, 3]}, "3 entries"),
        ({"jac": lambda x: 1.0}, "1 entries"),
        ({"jac": lambda x: None}, "gradient is None"),
        ({"fun": rosenbrock}, "pass jac=True"),
        ({"fun": lambda x: x}, "one real number"),
        ({"fun": lambda x: None}, "one real number"),
        ({"fun": make_logistic_objective()}, "12 variables"),
    ],
)
def test_bad_input_names_the_cause(arguments, message):
    with pytest.raises(ValueError, match=message):
        minimize(**{"fun": rosen, "x0": [0.0, 0.0], **arguments})


@pytest.mark.parametrize("method", METHODS)
def test_limits(method):
    def run_method(**options):
        return minimize(make_logistic_objective(), np.zeros(12), method=method, options=options)

    full = run_method()
    for limit in (0, 2):
        result = run_method(maxiter=limit)
        assert (result.status, result.nit, len(result.history)) == (Status.MAX_ITERATIONS, limit, limit)
    reached = run_method(target=full.fun * 1.01)
    assert (reached.status, reached.success) == (Status.TARGET_REACHED, True)
    assert reached.fun <= full.fun * 1.01
    assert reached.nit < full.nit
    assert run_method(max_time=0).status is Status.MAX_TIME
    assert run_method(maxfun=3).status is Status.MAX_EVALUATIONS
    assert run_method(gtol=1e-2).nit < full.nit


@pytest.mark.parametrize("method", [name for name in METHODS if name != "wcnn"])
def test_max_step_limits_every_trial(method):
    objective = make_logistic_objective()
    accepted = {1: np.zeros(12)}  # By the number of evaluations so far.

    def record_iterate(x):
        accepted[len(objective.points)] = x

    options = {"max_step": 0.05, "maxiter": 15}
    minimize(objective, np.zeros(12), method=method, callback=record_iterate, options=options)
    lengths = [
        np.linalg.norm(x - accepted[max(n for n in accepted if n <= i)])
        for i, x in enumerate(objective.points[1 : max(accepted)], 1)
    ]
    assert max(lengths) == pytest.approx(0.05, rel=1e-9)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        # f = x^2 from x = 3, so f = 9 and the gradient is 6.
        ({"maxiter": 0}, " Iterations: 0 (maxiter=0). Projected gradient norm: 6 > tol=1e-06."),
        ({"maxfun": 1}, " Evaluations: 1 (maxfun=1). Projected gradient norm: 6 > tol=1e-06."),
        ({"target": 10}, " Value: 9 (target=10). Projected gradient norm: 6 > tol=1e-06."),
        ({"gtol": 7}, " Projected gradient norm: 6 <= tol=7."),
    ],
)
def test_message_gives_the_measured_value_and_the_tolerance(options, expected):
    result = minimize(lambda x: (x @ x, 2 * x), [3.0], jac=True, options=options)
    assert result.message == result.status.message + expected


def test_max_time_ends_a_slow_run():
    def evaluate_slowly(x):
        time.sleep(0.005)
        return rosenbrock(x)

    result = minimize(evaluate_slowly, np.zeros(50), jac=True, options={"max_time": 0.05})
    assert result.status is Status.MAX_TIME
    assert result.nit <= 11


@pytest.mark.parametrize("method", GENERAL_METHODS)
@pytest.mark.parametrize(
    "error", [KeyError("user error"), KeyboardInterrupt(), StopIteration(), GeneratorExit()]
)
def test_exception_propagates_unchanged(method, error):
    def raise_on_fourth_call(x):
        if len(spy.points) == 4:
            raise error
        return rosenbrock(x)

    spy = Spy(raise_on_fourth_call)
    with pytest.raises(type(error)) as caught:
        minimize(spy, [-1.2, 1], jac=True, method=method)
    assert caught.value is error
    assert len(spy.points) == 4


@pytest.mark.parametrize("method", GENERAL_METHODS)
def test_calls_nest_and_run_in_threads(method):
    def evaluate_outer(y):
        inner = minimize(lambda x: ((x - y) @ (x - y) + x @ x, 4 * x - 2 * y), [0.0], jac=True, method=method)
        return inner.fun + (y[0] - 3) ** 2, 2 * (y - inner.x) + 2 * (y - 3)

    assert minimize(evaluate_outer, [0.0], jac=True, method=method, tol=1e-4).x == pytest.approx(2, abs=1e-3)

    def run_method(size):
        return dict(minimize(quartic, np.zeros(size), jac=True, method=method))

    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_equal(
            list(pool.map(run_method, range(2, 10))), [run_method(size) for size in range(2, 10)]
        )


@pytest.mark.parametrize("method", GENERAL_METHODS)
@pytest.mark.parametrize("jac", [True, None])
def test_inside_scipy(method, jac):
    bounds = [(None, 0.5), (0, 5)] if METHODS[method].takes_bounds else None
    arguments = {"jac": jac, "bounds": bounds, "tol": 1e-4, "options": {"maxiter": 200}}
    fun = quartic if jac else lambda x: quartic(x)[0]
    callback_values = []
    custom = pickle.loads(pickle.dumps(scipy_method(method)))
    result = scipy.optimize.minimize(
        fun,
        [0, 0],
        method=custom,
        callback=lambda intermediate_result: callback_values.append(intermediate_result.fun),
        **arguments,
    )
    np.testing.assert_equal(dict(result), dict(minimize(fun, [0, 0], method=method, **arguments)))
    assert callback_values == list(result.history["value"])


def test_basinhopping_finds_the_global_minimum():
    def evaluate_multimodal(x):
        return np.cos(14.5 * x[0] - 0.3) + (x[0] + 0.2) * x[0]

    minimizer_kwargs = {"method": scipy_method("aann"), "bounds": [(-2, 2)]}
    result = scipy.optimize.basinhopping(
        evaluate_multimodal, [1.0], niter=40, minimizer_kwargs=minimizer_kwargs, seed=1
    )
    assert result.x == pytest.approx(-0.1951, abs=1e-3)


def test_scipy_method_rejects_constraints_and_warns_of_a_hessian():
    with pytest.raises(ValueError, match="no constraints other than bounds"):
        scipy.optimize.minimize(rosen, [0, 0], method=scipy_method(), constraints={"type": "eq", "fun": sum})
    with pytest.warns(RuntimeWarning, match="Hessian"):
        scipy.optimize.minimize(rosen, [0, 0], method=scipy_method(), jac=rosen_der, hess=np.diag)


def test_scipy_method_ignores_unknown_keywords_with_a_warning():
    options = {"ftol": 1e-9, "future_parameter": None, "maxcor": 3, "maxiter": 5}
    with pytest.warns(scipy.optimize.OptimizeWarning, match=r"options: ftol\.$") as caught:
        result = scipy.optimize.minimize(rosen, [0, 0], method=scipy_method(), options=options)
    assert caught[0].filename == __file__
    expected = minimize(rosen, [0, 0], options={"memory": 3, "maxiter": 5})
    np.testing.assert_array_equal(result.x, expected.x)


@pytest.mark.parametrize(
    "bounds",
    [
        {"a": (-1, 0.5), "b": (0, None)}.values(),
        [(np.array([-1.0]), np.array([0.5])), (np.array([0.0]), np.array([2.0]))],
        [(np.array([-1.0]), np.array([0.5])), (0, None)],
    ],
)
def test_scipy_method_accepts_the_bounds_that_lbfgsb_accepts(bounds):
    result = scipy.optimize.minimize(rosen, [0, 0], jac=rosen_der, bounds=bounds, method=scipy_method())
    expected = scipy.optimize.minimize(rosen, [0, 0], jac=rosen_der, bounds=bounds, method="L-BFGS-B")
    np.testing.assert_allclose(result.x, expected.x, atol=1e-5)


def test_scipy_option_names(capsys):
    first = minimize(rosenbrock, np.zeros(5), jac=True, method="LBFGS", options={"maxcor": 3, "disp": True})
    np.testing.assert_equal(
        dict(first), dict(minimize(rosenbrock, np.zeros(5), jac=True, options={"memory": 3}))
    )
    assert "Converged" in capsys.readouterr().out


def test_second_process_compiles_nothing_and_loads_scipy_late():
    minimize(quartic, [0.0], jac=True)
    script = """
import sys
from boundnet._jit import notify_on_compile
from boundnet import minimize
assert "scipy.optimize" not in sys.modules
with notify_on_compile(lambda: print("compiled")):
    print(minimize(lambda x: (x @ x, 2 * x), [1.0], jac=True).success)
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "True\n"
