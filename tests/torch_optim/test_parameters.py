"""Bounds, parameter groups, parameter types and closure styles."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given, strategies
from torch import nn

from boundnet.torch import AANN, LBFGS
from boundnet.torch.bounds import make_bounds
from boundnet.torch.flat import FlatParameters
from tests.torch_optim.problems import make_loss, make_network, make_parameter
from tests.torch_optim.training import flatten_weights, make_closure, run_steps, train_model


@pytest.mark.parametrize("bounds", [0.1, np.float64(0.1), [-0.1, 0.1], ([-0.1], np.array([0.1]))], ids=repr)
def test_closure_calls_satisfy_bounds_unrepresentable_in_float32(optimizer_class, bounds, model):
    max_weights = []
    assert flatten_weights(model).abs().max() > 0.1

    def compute_loss():
        max_weights.append(flatten_weights(model).abs().max().item())
        return make_loss(model)()

    run_steps(optimizer_class(model.parameters(), bounds=bounds), compute_loss, 3)
    assert max(max_weights) == flatten_weights(model).abs().max().item()
    assert max(max_weights) == np.nextafter(np.float32(0.1), np.float32(0))


@given(strategies.floats(-1e38, 1e300))
def test_bound_rounds_inward_to_nearest_float32(bound):
    upper = make_bounds(torch.zeros(1), -np.inf, bound).upper
    assert upper.item() <= bound < upper.nextafter(torch.tensor(np.inf)).item()
    assert make_bounds(torch.zeros(1), -bound, np.inf).lower == -upper


def test_tensor_bounds_broadcast_and_may_fix_elements(optimizer_class):
    x = torch.zeros(2, 3, requires_grad=True)
    bounds = (torch.tensor([0.3, -1, -torch.inf]), torch.tensor([[0.3], [2.0]]))
    run_steps(optimizer_class([x], bounds=bounds), lambda: (x - torch.tensor([[-4.0], [4.0]])).square().sum())
    torch.testing.assert_close(x.detach(), torch.tensor([[0.3, -1, -4], [2, 2, 2]]))


def test_bounds_may_change_between_steps(optimizer_class):
    x = make_parameter(0.0, 0.0)
    upper = torch.tensor([1.0, 2.0])
    optimizer = optimizer_class([x], bounds=(None, upper))

    def find_minimum():
        run_steps(optimizer, lambda: (x - 5).square().sum())
        return pytest.approx(x.tolist())

    assert find_minimum() == [1, 2]
    upper += 1
    assert find_minimum() == [2, 3]
    for bounds, expected in [(0.5, 0.5), (None, 5), ((7, 8), 7)]:
        optimizer.param_groups[0]["bounds"] = bounds
        assert find_minimum() == [expected] * 2


def test_frozen_and_unused_parameters_are_not_clamped(optimizer_class):
    x = make_parameter(9.0)
    unused = make_parameter(9.0)
    frozen = torch.tensor([9.0])
    half = torch.ones(1).half()
    empty = make_parameter()
    unused.grad = torch.ones_like(unused)  # A stale gradient.
    optimizer = optimizer_class([frozen, x, empty, unused, half], bounds=1)
    run_steps(optimizer, lambda: (x + frozen + half + empty.sum()).sum())
    assert (x.item(), unused.item(), frozen.item()) == (-1, 9, 9)


@pytest.mark.parametrize("frozen", [True, False], ids=["frozen", "unused"])
def test_stale_curvature_does_not_update_inactive_parameter(optimizer_class, frozen, model):
    optimizer = optimizer_class(model.parameters(), max_iter=5)
    bias = model[-1].bias
    run_steps(optimizer, make_loss(model), 2)
    bias_before = bias.item()
    weight_before = model[0].weight.clone()
    bias.requires_grad_(not frozen)
    run_steps(optimizer, make_loss(model) if frozen else lambda: model[0].weight.square().sum(), 2)
    assert bias.item() == bias_before
    assert not torch.equal(model[0].weight, weight_before)
    bias.requires_grad_(True)
    run_steps(optimizer, make_loss(model), 2)
    assert bias.item() != bias_before


def test_gradient_may_be_none_at_trial_point(optimizer_class):
    x = make_parameter(3.0)
    y = make_parameter(3.0)
    run_steps(optimizer_class([x, y]), lambda: (x - 1).square().sum() + (y.square().sum() if y > 0 else 0))
    assert x.item() == pytest.approx(1, abs=1e-5)
    assert y.item() < 1e-5


def test_add_param_group_after_step(optimizer_class):
    x = make_parameter(0.0)
    y = make_parameter(0.0)
    optimizer = optimizer_class([x], bounds=1)
    run_steps(optimizer, lambda: (x + y - 5).square().sum())
    optimizer.param_groups[0]["max_iter"] = 30
    with pytest.raises(ValueError, match="Parameter 0 of group 1"):
        optimizer.add_param_group({"params": [y], "bounds": (2, 1)})
    optimizer.add_param_group({"params": [y], "bounds": 2})
    run_steps(optimizer, lambda: (x + y - 5).square().sum())
    assert (x.item(), y.item()) == (1, 2)


def test_bounds_round_to_each_parameter_dtype(optimizer_class):
    a, b, c = (make_parameter(0.0, dtype=dtype) for dtype in (torch.float32, torch.float64, torch.float32))
    optimizer = optimizer_class([a, b, c], bounds=0.1)
    run_steps(optimizer, lambda: ((a - 1) ** 2 + (b - 1) ** 2 + (c + 0.05) ** 2).sum())
    assert 0.1 - 1e-8 < a.item() < b.item() == 0.1
    assert c.item() == pytest.approx(-0.05, abs=1e-5)


def test_dtype_may_change_between_steps(optimizer_class, model):
    optimizer = optimizer_class(model.parameters(), bounds=0.1)
    run_steps(optimizer, make_loss(model), 2)
    run_steps(optimizer, make_loss(model.double()), 2)
    assert flatten_weights(model).abs().max().item() == 0.1


@pytest.mark.parametrize(
    "make_tensor",
    [
        lambda: torch.zeros(2, 3, 4, 5).to(memory_format=torch.channels_last),
        lambda: torch.zeros(4, 3).T,
        lambda: torch.zeros(4, 6)[:, ::2],
        lambda: torch.zeros(()),
        lambda: torch.zeros(200, 150).T,
    ],
    ids=["channels last", "transposed", "strided", "scalar", "large"],
)
def test_step_preserves_storage_and_strides(optimizer_class, make_tensor):
    x = make_tensor().requires_grad_()
    before = (x.data_ptr(), x.stride())
    target = torch.randn(x.shape)
    upper = torch.rand(x.shape)
    run_steps(optimizer_class([x], bounds=(-0.5, upper)), lambda: (x - target).square().sum())
    torch.testing.assert_close(x.detach(), target.clamp(min=-0.5).minimum(upper), atol=1e-4, rtol=0)
    assert (x.data_ptr(), x.stride()) == before


def test_sparse_gradients_match_dense_gradients(optimizer_class):
    indices = torch.tensor([1, 3, 1])
    target = torch.tensor([[0.25], [4.0], [0.75]])
    layers = [nn.Embedding.from_pretrained(torch.zeros(5, 2), False, sparse=flag) for flag in (True, False)]
    for f in layers:
        run_steps(optimizer_class(f.parameters(), bounds=1), lambda f=f: (f(indices) - target).square().sum())
    assert torch.equal(*map(flatten_weights, layers))
    assert flatten_weights(layers[0])[::2].tolist() == pytest.approx([0, 0.5, 0, 1, 0], abs=1e-5)


def test_duplicate_parameter_is_one_variable(optimizer_class):
    x = make_parameter(0.0)
    with pytest.warns(UserWarning, match="duplicate"):
        optimizer = optimizer_class([x, x])
    run_steps(optimizer, lambda: (x - 2).square().sum())
    assert x.item() == pytest.approx(2)


def test_device_buffer_is_synchronized_with_host_buffer(monkeypatch):
    """Simulate a GPU, where the device and host buffers are separate."""
    monkeypatch.setattr(torch.Tensor, "cpu", torch.Tensor.clone)
    parameters = [torch.zeros(2, 2), torch.zeros(1), torch.zeros(2, dtype=torch.float64)]
    flat = FlatParameters(parameters)
    x = np.arange(7.0)
    flat.scatter(x)
    assert [p.tolist() for p in parameters] == [[[0, 1], [2, 3]], [4], [5, 6]]
    assert flat.equals_vector(x)
    assert not flat.equals_vector(x + 1)
    assert flat.gather([2 * p for p in parameters]).tolist() == (2 * x).tolist()


@pytest.mark.parametrize("style", ["set to none", "set to zero", "float", "autograd.grad", "default device"])
def test_closure_styles_give_identical_weights(optimizer_class, style, model):
    expected = make_network()
    train_model(optimizer_class, expected, 2, bounds=1)
    optimizer = optimizer_class(model.named_parameters(), bounds=1)

    def closure():
        if style.startswith("set"):
            optimizer.zero_grad(set_to_none=style == "set to none")
        loss = make_loss(model)()
        if style == "autograd.grad":
            for parameter in model.parameters():
                (parameter.grad,) = torch.autograd.grad(loss, parameter, retain_graph=True)
        else:
            loss.backward()
        return loss.item() if style == "float" else loss

    with torch.no_grad(), torch.device("meta" if style == "default device" else "cpu"):
        losses = [optimizer.step(closure) for _ in range(2)]
    assert isinstance(losses[0], float if style == "float" else torch.Tensor)
    assert torch.equal(flatten_weights(model), flatten_weights(expected))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"bounds": -1}, r"number b for \[-b, b\]"),
        ({"bounds": float("nan")}, r"number b for \[-b, b\]"),
        ({"bounds": torch.tensor([0.0, 1.0])}, "a pair"),
        ({"bounds": (0, 1, 2)}, "3 entries"),
        ({"bounds": "auto"}, "real number or a tensor"),
        ({"bounds": True}, "real number or a tensor"),
        ({"bounds": (0, 1j)}, "real number or a tensor"),
        ({"bounds": (1, 0)}, r"'x': its bounds are \(1.0, 0.0\)"),
        ({"bounds": (0, torch.tensor([1, torch.nan]))}, r"at \[1\].*NaN"),
        ({"bounds": (0.1, 0.1)}, "no finite torch.float32 number"),
        ({"bounds": (torch.inf, None)}, "no finite"),
        ({"bounds": (0, torch.ones(3))}, r"shape \(3,\) does not broadcast"),
        ({"bounds": (0, torch.ones(1, 2))}, "does not broadcast"),
        ({"max_iter": 0}, "max_iter must be"),
        ({"tolerance_grad": -1}, "tolerance_grad must be"),
        ({"options": {"maxiter": 5}}, "use max_iter"),
        ({"options": {"max_stp": 5}}, "Did you mean 'max_step'"),
        ({"lr": 0.1}, "line search"),
        ({"line_search_fn": "strong_wolfe"}, "remove it"),
        ({"bound": 1}, "Did you mean bounds"),
    ],
)
def test_constructor_rejects_invalid_arguments(optimizer_class, arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        optimizer_class([("x", torch.zeros(2, requires_grad=True))], **arguments)


@pytest.mark.parametrize(
    ("group", "message"),
    [
        ({"bound": 1}, "Did you mean 'bounds'"),
        ({"lr": 0.1}, "no learning rate"),
        ({"weight_decay": 0.1}, "Add the penalty to the loss"),
        ({"max_iter": 3}, "differ in max_iter"),
        ({"params": torch.zeros(1, dtype=torch.float16, requires_grad=True)}, r"float16.*\.float\(\)"),
        ({"params": torch.zeros(1, dtype=torch.bfloat16, requires_grad=True)}, r"bfloat16.*\.float\(\)"),
        ({"params": torch.eye(2).to_sparse().requires_grad_()}, "sparse"),
    ],
)
def test_constructor_rejects_invalid_groups(group, message):
    with pytest.raises(ValueError, match=message):
        LBFGS([{"params": make_parameter(0.0), "name": "valid"}, {"params": make_parameter(0.0), **group}])


def test_invalid_closure_raises_and_preserves_parameters():
    x = make_parameter(3.0, 3.0)
    optimizer = AANN([x], bounds=1)
    for closure, message in [
        (None, "requires a closure"),
        (x.sum(), "requires a closure"),
        (x.sum, "backward"),
        (lambda: x.sum().backward(), "returned None"),
        (lambda: 2 * x, r"shape \(2,\)"),
        (lambda: (x.sum(), 1), "returned a tuple"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            optimizer.step(closure)
        assert x.tolist() == [3, 3]
    x.data[0] = torch.nan
    with pytest.raises(ValueError, match="contains NaN"):
        optimizer.step(make_closure(lambda: x[1] ** 2))
    with pytest.raises(ValueError, match="no parameter with requires_grad"):
        LBFGS([torch.zeros(1)]).step(x.sum)


@pytest.mark.parametrize("name", ["StepLR", "ReduceLROnPlateau"])
def test_step_rejects_lr_scheduler(name):
    x = make_parameter(3.0)
    optimizer = LBFGS([x])
    if name == "StepLR":
        torch.optim.lr_scheduler.StepLR(optimizer, 10)
    else:
        scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, patience=0)
        scheduler.step(1.0)
        scheduler.step(1.0)
    with pytest.raises(ValueError, match=r"no learning rate.*scheduler"):
        optimizer.step(make_closure(x.sum))
    assert optimizer.state_dict()["param_groups"]  # A checkpoint can still be written.


def test_import_error_without_pytorch_gives_install_command():
    code = "import sys; sys.modules['torch'] = None; import boundnet; boundnet.torch.LBFGS"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert "pip install torch" in result.stderr
