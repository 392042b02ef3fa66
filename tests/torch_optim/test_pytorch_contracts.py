"""PyTorch features that work with `torch.optim.LBFGS`, and so must work here."""

import copy
from collections import defaultdict
from pathlib import Path

import pytest
import torch
import torch.distributed.checkpoint as distributed_checkpoint
from torch import nn
from torch.distributed.checkpoint.state_dict import get_optimizer_state_dict, set_optimizer_state_dict

from boundnet.torch import LBFGS
from tests.torch_optim.problems import X, make_loss, make_parameter, rosenbrock
from tests.torch_optim.training import flatten_weights, make_closure, run_steps, train_model


@pytest.mark.filterwarnings("ignore:torch.distributed is disabled")
@pytest.mark.parametrize("route", ["memory", "directory"])
@pytest.mark.parametrize("step_count", [0, 2])
def test_distributed_checkpoint_resumes_exactly(optimizer_class, route, step_count, tmp_path, model):
    model[0].weight.requires_grad_(False)
    optimizer = optimizer_class(model.parameters(), bounds=(-0.6, 0.7), max_iter=5)
    run_steps(optimizer, make_loss(model), step_count)
    model.zero_grad()
    state = get_optimizer_state_dict(model, optimizer)
    resumed_model = copy.deepcopy(model)
    resumed = optimizer_class(resumed_model.parameters())
    if route == "directory":
        distributed_checkpoint.save(state, checkpoint_id=tmp_path)
        state = get_optimizer_state_dict(resumed_model, resumed)
        distributed_checkpoint.load(state, checkpoint_id=tmp_path)
    set_optimizer_state_dict(resumed_model, resumed, state)
    assert run_steps(resumed, make_loss(resumed_model), 2) == run_steps(optimizer, make_loss(model), 2)
    assert torch.equal(flatten_weights(resumed_model), flatten_weights(model))


@pytest.mark.filterwarnings("ignore:The saved solver state")
def test_state_dict_of_version_0_1_0_loads(optimizer_class):
    saved = torch.load(Path(__file__).parent / "data" / "checkpoints_0.1.0.pt")[optimizer_class.__name__]
    x = saved["x"].requires_grad_()
    optimizer = optimizer_class([x])
    optimizer.load_state_dict(saved["optimizer"])
    assert optimizer.status.loss == rosenbrock(x).item()
    assert optimizer.param_groups[0]["max_iter"] == 4
    assert run_steps(optimizer, lambda: rosenbrock(x)).converged
    assert x.tolist() == pytest.approx([0.5, 0.25], abs=1e-6)


def test_unusable_solver_state_warns_and_resets_history(optimizer_class):
    x = make_parameter(-1.2, 1.0)
    optimizer = optimizer_class([x], bounds=(-2, 0.5), max_iter=4)
    run_steps(optimizer, lambda: rosenbrock(x), 1)
    state = optimizer.state_dict()
    state["state"][0]["search"][0]["solver"]["seal"] += 1
    resumed = optimizer_class([x])
    with pytest.warns(RuntimeWarning, match="no curvature history"):
        resumed.load_state_dict(state)
    run_steps(resumed, lambda: rosenbrock(x))
    assert x.tolist() == pytest.approx([0.5, 0.25], abs=1e-6)


@pytest.mark.parametrize("reset", ["clear", "replace", "clear entries", "clear and copy"])
def test_clearing_state_resets_solver(optimizer_class, reset, model):
    optimizer = optimizer_class(model.parameters(), max_iter=5)
    run_steps(optimizer, make_loss(model), 2)
    expected = copy.deepcopy(model)
    train_model(optimizer_class, expected, 2, max_iter=5)
    if reset == "replace":
        optimizer.state = defaultdict(dict)
    elif reset == "clear entries":
        for entry in optimizer.state.values():
            entry.clear()
    else:
        optimizer.state.clear()
    if reset == "clear and copy":
        model, optimizer = copy.deepcopy((model, optimizer))
    run_steps(optimizer, make_loss(model), 2)
    assert torch.equal(flatten_weights(model), flatten_weights(expected))


@pytest.mark.parametrize("bounds", [None, 0.25])
def test_lazy_modules_train_like_initialized_modules(optimizer_class, bounds):
    results = []
    for is_initialized in (True, False):
        torch.manual_seed(0)
        model = nn.Sequential(nn.LazyLinear(8), nn.Tanh(), nn.Dropout(0.1), nn.LazyLinear(1))
        if is_initialized:
            model(X)
        status = train_model(optimizer_class, model, 2, bounds=bounds, max_iter=5)
        results.append((status, flatten_weights(model).tolist()))
    assert results[0] == results[1]


def test_lazy_batch_norm_updates_once_per_step_beside_unused_lazy_modules():
    model = nn.Sequential(nn.Linear(3, 8), nn.LazyBatchNorm1d(), nn.Linear(8, 1))
    model[0].unused = nn.Sequential(nn.LazyLinear(2), nn.LazyBatchNorm1d())
    optimizer = LBFGS(model.parameters(), bounds=0.5, max_iter=2)
    run_steps(optimizer, make_loss(model), 3)
    assert model[1].num_batches_tracked == 3
    assert model[1].weight.abs().max() <= 0.5


def test_loading_state_before_lazy_initialization_raises():
    model = nn.Linear(3, 1)
    optimizer = LBFGS(model.parameters())
    run_steps(optimizer, make_loss(model), 1)
    with pytest.raises(ValueError, match="model's state_dict first"):
        LBFGS(nn.LazyLinear(1).parameters()).load_state_dict(optimizer.state_dict())


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.complex64, 1e-3), (torch.complex128, 1e-6)], ids=str)
def test_unbounded_complex_least_squares_matches_lstsq(optimizer_class, dtype, tolerance):
    matrix = torch.randn(20, 4, dtype=dtype)
    target = torch.randn(20, 1, dtype=dtype)
    z = torch.zeros(4, 1, dtype=dtype, requires_grad=True)
    x = make_parameter(0.0)
    optimizer = optimizer_class([{"params": [x]}, {"params": [z], "bounds": None}], bounds=1, max_iter=3)

    def compute_loss():
        return (matrix @ z.conj() - target).abs().square().sum() + (x - 2).square().sum()

    optimizer.step(make_closure(compute_loss))
    optimizer.load_state_dict(optimizer.state_dict())
    run_steps(optimizer, compute_loss)
    expected = torch.linalg.lstsq(matrix, target).solution
    torch.testing.assert_close(z.detach().conj(), expected, atol=tolerance, rtol=0)
    assert x.item() == 1


def test_bounded_complex_parameter_raises():
    with pytest.raises(ValueError, match=r"bounds=None.*view_as_complex"):
        LBFGS([torch.zeros(1, dtype=torch.complex64, requires_grad=True)], bounds=(0, None))


def test_parameter_that_gains_gradient_during_step_is_bounded_and_optimized(optimizer_class):
    x = make_parameter(0.0)
    y = make_parameter(9.0)

    def compute_loss():
        assert y.item() <= 4
        return (x - 3).square().sum() + (0.01 * (y - 1).square().sum() if x > 1 else 0)

    assert run_steps(optimizer_class([x, y], bounds=4), compute_loss).converged
    assert [x.item(), y.item()] == pytest.approx([3, 1], abs=1e-3)
