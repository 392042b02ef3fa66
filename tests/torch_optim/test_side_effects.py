"""Dropout, running statistics and autocast across the closure calls of one step."""

import copy
import threading
from unittest.mock import Mock

import pytest
import torch
from torch import nn

from boundnet.torch import LBFGS
from boundnet.torch.side_effects import RngState
from tests.torch_optim.problems import X, Y, make_loss, make_network
from tests.torch_optim.training import make_closure, run_steps, train_model


def test_dropout_mask_is_fixed_within_step_and_resampled_between_steps(optimizer_class):
    model = make_network(nn.Dropout(0.5))
    masks = []
    model[1].register_forward_hook(lambda module, inputs, output: masks.append(output == 0))
    optimizer = optimizer_class(model.parameters(), max_iter=5)
    torch.manual_seed(5)
    expected = [nn.functional.dropout(torch.ones(40, 8)) == 0 for _ in range(3)]
    torch.manual_seed(5)
    for mask in expected:
        masks.clear()
        optimizer.step(make_closure(make_loss(model)))
        assert len(masks) > 5
        assert all(torch.equal(actual, mask) for actual in masks)


def test_rng_state_is_restored_on_each_device(monkeypatch):
    devices = [torch.device("cuda", 0), torch.device("cuda", 1)]
    states = dict(zip(devices, "ab", strict=True))
    backend = Mock(get_rng_state=states.get, set_rng_state=lambda state, key: states.update({key: state}))
    monkeypatch.setattr(torch, "get_device_module", lambda device: backend)
    rng_state = RngState([torch.device("cpu"), *devices])
    states.update(dict.fromkeys(devices, "advanced"))
    rng_state.restore()
    assert list(states.values()) == ["a", "b"]


@pytest.mark.parametrize("arguments", [{}, {"momentum": None}, {"affine": False}], ids=str)
def test_running_statistics_update_once_per_step(optimizer_class, arguments):
    model = make_network(nn.BatchNorm1d(8, **arguments))
    optimizer = optimizer_class(model.parameters(), max_iter=5)
    for _ in range(3):
        model_copy = copy.deepcopy(model)
        model_copy(X)
        optimizer.step(make_closure(make_loss(model)))
        assert all(map(torch.equal, model.buffers(), model_copy.buffers(), strict=True))
    assert model[1].num_batches_tracked == 3
    assert not nn.modules.module._global_forward_pre_hooks


def test_running_statistics_are_restored_after_exception_and_eval_mode_start():
    model = make_network(nn.BatchNorm1d(8)).eval()
    optimizer = LBFGS(model.parameters())
    run_steps(optimizer, make_loss(model), 1)
    model.train()
    model.register_forward_hook(Mock(side_effect=[None, None, None, ZeroDivisionError]))
    with pytest.raises(ZeroDivisionError):
        optimizer.step(make_closure(make_loss(model)))
    assert model[1].num_batches_tracked == 1


def test_running_statistics_of_other_threads_are_not_restored(model):
    other = nn.BatchNorm1d(3)

    def compute_loss():
        thread = threading.Thread(target=other, args=(X,))
        thread.start()
        thread.join()
        return make_loss(model)()

    status = run_steps(LBFGS(model.parameters(), max_iter=3), compute_loss, 1)
    assert other.num_batches_tracked == status.evaluations


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("compiled", ["module", "function"])
def test_running_statistics_under_torch_compile(compiled):
    model = make_network(nn.BatchNorm1d(8))
    forward = model if compiled == "module" else lambda inputs: model(inputs)
    forward = torch.compile(forward, backend="eager", fullgraph=True)
    status = run_steps(LBFGS(model.parameters()), lambda: (forward(X) - Y).square().mean(), 3)
    assert status.loss < 0.1
    assert model[1].num_batches_tracked == 3


def test_autocast_cache_is_cleared_for_each_trial_point(model):
    before = make_loss(model)().item()
    with torch.autocast("cpu"):
        train_model(LBFGS, model, 1)
    assert make_loss(model)().item() < 0.5 * before
