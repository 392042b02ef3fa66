"""The iterates, return value and status of a step."""

import math
import signal
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from scipy.optimize import lsq_linear

import boundnet
from boundnet import Status
from boundnet.torch import LBFGS
from tests.torch_optim.problems import make_loss, make_network, make_parameter, rosenbrock
from tests.torch_optim.training import flatten_weights, make_closure, run_steps, train_model

DTYPES = pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)


@DTYPES
@pytest.mark.parametrize("bounds", [None, (0, 2)])
def test_line_search_backtracks_from_nonfinite_loss(optimizer_class, dtype, bounds):
    x = make_parameter(0.9, dtype=dtype)
    status = run_steps(optimizer_class([x], bounds=bounds), lambda: (5 * x - x.log()).sum())
    assert x.item() == pytest.approx(0.2, abs=1e-5)
    assert status.converged


def test_each_group_has_its_own_bounds(optimizer_class):
    a, b, c = (make_parameter(*[0.0] * size) for size in (2, 1, 1))
    groups = [{"params": [a]}, {"params": [b], "bounds": (-3, 2)}, {"params": [c], "bounds": None}]
    target = torch.tensor([5, -5, 5, 5])
    run_steps(optimizer_class(groups, bounds=0.5), lambda: (torch.cat([a, b, c]) - target).square().sum())
    assert a.tolist() + b.tolist() == [0.5, -0.5, 2]
    assert c.item() == pytest.approx(5)


@DTYPES
def test_step_returns_initial_loss_and_status_has_final_loss(optimizer_class, dtype):
    model = make_network(dtype=dtype)
    compute_loss = Mock(wraps=make_loss(model))
    optimizer = optimizer_class(model.parameters(), bounds=1, max_iter=7)
    assert math.isnan(optimizer.status.loss)
    for _ in range(3):
        before = compute_loss()
        compute_loss.reset_mock()
        assert torch.equal(optimizer.step(make_closure(compute_loss)), before)
        assert optimizer.status[:4] == (Status.RUNNING, make_loss(model)().item(), 7, compute_loss.call_count)


@DTYPES
def test_failed_line_search_restores_weights_exactly(optimizer_class, dtype):
    model = make_network(dtype=dtype)
    start = flatten_weights(model)
    optimizer = optimizer_class(model.parameters())

    def negate_gradient():
        loss = make_loss(model)()
        (-loss).backward()
        return loss

    optimizer.step(negate_gradient)
    assert optimizer.status.stalled
    assert optimizer.status.evaluations > 2
    assert "closure" in optimizer.status.message
    assert f"norm: {optimizer.status.gradient_norm:.3g} > tolerance_grad=" in optimizer.status.message
    assert torch.equal(flatten_weights(model), start)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-3), (torch.float64, 1e-6)], ids=str)
def test_bounded_least_squares_agrees_with_scipy(optimizer_class, seed, dtype, tolerance):
    rng = np.random.default_rng(seed)
    A = rng.normal(size=(40, 12)) + rng.normal(size=(40, 1))
    b = 3 * rng.normal(size=40)
    lower, upper = rng.uniform(0.1, 0.6, (2, 12)) * [[-1], [1]]
    expected = lsq_linear(A, b, (lower, upper), method="bvls", tol=1e-14)
    assert 0 < np.count_nonzero(expected.active_mask) < 12
    x = make_parameter(*[0.0] * 12, dtype=dtype)
    A, b = (torch.tensor(array, dtype=dtype) for array in (A, b))
    optimizer = optimizer_class([x], bounds=(torch.tensor(lower), torch.tensor(upper)))
    status = run_steps(optimizer, lambda: 0.5 * (A @ x - b).square().sum())
    np.testing.assert_allclose(x.detach(), expected.x, atol=tolerance)
    assert status.loss == pytest.approx(expected.cost, rel=1e-6)


@pytest.mark.parametrize("bounds", [None, (-1.5, 0.8)])
@pytest.mark.parametrize("max_iter", [1, 6])
def test_iterates_match_minimize(optimizer_class, bounds, max_iter):
    def evaluate_rosenbrock(point):
        point = torch.tensor(point, requires_grad=True)
        return make_closure(lambda: rosenbrock(point))().item(), point.grad.numpy()

    start = [-1.2, 1.0, -0.5, 0.3, -1.0, 0.7]
    iterates = []
    kwargs = {"options": {"memory": 100}} if optimizer_class is LBFGS else {"method": "aann"}
    boundnet.minimize(evaluate_rosenbrock, start, jac=True, bounds=bounds, callback=iterates.append, **kwargs)
    assert len(iterates) > 12
    x = make_parameter(*start)
    optimizer = optimizer_class([x], bounds=bounds, max_iter=max_iter)
    for expected in iterates[max_iter - 1 :: max_iter]:
        optimizer.step(make_closure(lambda: rosenbrock(x)))
        assert x.tolist() == expected.tolist()


def test_float32_result_is_independent_of_iterations_per_step(optimizer_class):
    models = {max_iter: make_network() for max_iter in (24, 3)}
    for max_iter, model in models.items():
        train_model(optimizer_class, model, 24 // max_iter, bounds=0.7, max_iter=max_iter)
    assert torch.equal(*map(flatten_weights, models.values()))


@pytest.mark.parametrize("exception_type", [ZeroDivisionError, StopIteration, KeyboardInterrupt])
@pytest.mark.parametrize("call_number", [1, 2, 5, 12])
def test_exception_restores_last_accepted_point(optimizer_class, exception_type, call_number, model):
    calls = []
    optimizer = optimizer_class(model.parameters(), bounds=1)

    def compute_loss_or_raise():
        calls.append(1)
        if len(calls) == call_number:
            if exception_type is KeyboardInterrupt:
                signal.raise_signal(signal.SIGINT)
            raise exception_type
        return make_loss(model)()

    with pytest.raises(exception_type):
        optimizer.step(make_closure(compute_loss_or_raise))
    model_copy = make_network()
    train_model(optimizer_class, model_copy, optimizer.status.iterations, bounds=1, max_iter=1)
    assert optimizer.status.iterations >= call_number // 5
    assert torch.equal(flatten_weights(model), flatten_weights(model_copy))
    assert torch.is_grad_enabled()
    assert run_steps(optimizer, make_loss(model), 3).loss < make_loss(model_copy)().item()


def test_interrupt_in_enable_grad_restores_last_accepted_point(monkeypatch, model):
    enter = torch.enable_grad.__enter__
    interrupt = Mock(side_effect=[None, KeyboardInterrupt])
    start = flatten_weights(model)
    optimizer = LBFGS(model.parameters())
    monkeypatch.setattr(torch.enable_grad, "__enter__", lambda self: interrupt(enter(self)))
    with pytest.raises(KeyboardInterrupt):
        optimizer.step(make_closure(make_loss(model)))
    assert torch.equal(flatten_weights(model), start)


def test_step_resumes_after_convergence_when_loss_changes(optimizer_class):
    x = make_parameter(0.0, 0.0)
    optimizer = optimizer_class([x], bounds=4)
    for target in (1.0, -2.0, -2.0, 3.0):
        assert run_steps(optimizer, lambda t=target: (x - t).square().sum()).converged
        assert x.tolist() == pytest.approx([target] * 2, abs=1e-6)


@DTYPES
@pytest.mark.parametrize("edit", ["in place", "through data", "new storage"])
def test_step_resumes_after_convergence_when_parameters_change(optimizer_class, dtype, edit):
    x = make_parameter(0.8, dtype=dtype)
    optimizer = optimizer_class([x])
    for sign in (1, -1):
        assert run_steps(optimizer, lambda: (x**2 - 1).square().sum()).converged
        assert abs(x.item()) == pytest.approx(1, abs=1e-5)
        if edit == "new storage":
            x.data = torch.full_like(x, 3.0 * sign)
        else:
            (x.detach() if edit == "in place" else x.data).fill_(3.0 * sign)
        assert optimizer.step(make_closure(lambda: (x**2 - 1).square().sum())).item() == 64


def test_nonfinite_initial_loss_warns_and_preserves_parameters(optimizer_class):
    x = make_parameter(0.0)
    optimizer = optimizer_class([x])
    for loss in (lambda: (x - 1).log().sum(), lambda: x.sqrt().sum()):  # Loss, then gradient.
        with pytest.warns(RuntimeWarning, match="not finite") as caught:
            optimizer.step(make_closure(loss))
        assert caught[0].filename == __file__
        assert (optimizer.status.outcome, x.item()) == (Status.NOT_FINITE, 0)
    assert run_steps(optimizer, lambda: (x - 1).square().sum()).converged


@DTYPES
@pytest.mark.filterwarnings("error")
def test_unbounded_loss_is_reported_with_finite_weights(optimizer_class, dtype):
    x = make_parameter(1.0, dtype=dtype)
    assert run_steps(optimizer_class([x]), x.sum).outcome is Status.UNBOUNDED
    assert math.isfinite(x.item())


def test_options_and_tolerance_grad_are_passed_to_solver(optimizer_class):
    x = make_parameter(-1.2, 1.0)
    status = run_steps(optimizer_class([x], options={"target": 1.0}), lambda: rosenbrock(x))
    assert status.outcome is Status.TARGET_REACHED
    assert 1e-3 < status.loss <= 1
    loose_status = run_steps(optimizer_class([x], tolerance_grad=0.1), lambda: rosenbrock(x))
    assert loose_status.converged
    assert run_steps(optimizer_class([x]), lambda: rosenbrock(x)).loss < loose_status.loss
