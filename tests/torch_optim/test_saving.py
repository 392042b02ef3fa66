"""Checkpoints, copies and pickles."""

import copy
import pickle

import numpy as np
import pytest
import torch
from torch import nn

from boundnet.torch import AANN, LBFGS
from tests.torch_optim.problems import make_loss, make_network
from tests.torch_optim.training import flatten_weights, make_closure, run_steps, save_and_load


def make_optimizer(optimizer_class, model, **arguments):
    model[-1].bias.requires_grad_(False)
    groups = [{"params": model[0].parameters()}, {"params": model[-1].parameters(), "bounds": None}]
    return optimizer_class(groups, **arguments)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize("step_count", [0, 2])
@pytest.mark.parametrize("route", ["state_dict", "deepcopy", "pickle"])
def test_resumes_exactly(optimizer_class, dtype, step_count, route):
    model = make_network(dtype=dtype)
    bounds = (np.float32(-0.6), np.full(1, 0.7))
    options = {"max_step": np.float64(2)}
    optimizer = make_optimizer(optimizer_class, model, bounds=bounds, max_iter=np.int64(7), options=options)
    run_steps(optimizer, make_loss(model), step_count)
    if route == "state_dict":
        saved = save_and_load({"model": model.state_dict(), "optimizer": optimizer.state_dict()})
        model_copy = make_network(dtype=dtype)
        resumed = make_optimizer(optimizer_class, model_copy)
        resumed.load_state_dict(saved["optimizer"])
        model_copy.load_state_dict(saved["model"])
    else:
        pair = (model, optimizer)
        model_copy, resumed = copy.deepcopy(pair) if route == "deepcopy" else pickle.loads(pickle.dumps(pair))
    assert repr(resumed.status) == repr(optimizer.status)
    assert run_steps(optimizer, make_loss(model), 3) == run_steps(resumed, make_loss(model_copy), 3)
    assert torch.equal(flatten_weights(model), flatten_weights(model_copy))


def test_state_dict_is_reusable_snapshot(optimizer_class):
    model = make_network(nn.Dropout(0.2))
    results = []
    optimizer = make_optimizer(optimizer_class, model, max_iter=5)
    run_steps(optimizer, make_loss(model), 2)
    optimizer_state = optimizer.state_dict()
    model_state = copy.deepcopy(model.state_dict())
    rng_state = torch.get_rng_state()
    for _ in range(3):
        run_steps(optimizer, make_loss(model), 2)
        results.append(flatten_weights(model))
        optimizer.load_state_dict(optimizer_state)
        model.load_state_dict(model_state)
        torch.set_rng_state(rng_state)
    assert all(torch.equal(results[0], result) for result in results[1:])


def test_copy_after_history_size_change_resumes_exactly(model):
    optimizer = LBFGS(model.parameters())
    run_steps(optimizer, make_loss(model), 1)
    optimizer.param_groups[0]["history_size"] = 3
    model_copy, resumed = copy.deepcopy((model, optimizer))
    assert run_steps(optimizer, make_loss(model), 2) == run_steps(resumed, make_loss(model_copy), 2)


@pytest.mark.parametrize(
    ("source", "width", "message"),
    [(AANN, 8, "not saved by"), (torch.optim.LBFGS, 8, "not saved by"), (LBFGS, 9, "number of variables")],
)
def test_incompatible_state_dict_raises_and_preserves_state(source, width, message, model):
    other = nn.Sequential(nn.Linear(3, width), nn.Linear(width, 1))
    other_optimizer = source(other.parameters())
    other_optimizer.step(make_closure(make_loss(other)))
    optimizer = LBFGS(model.parameters(), bounds=1)
    run_steps(optimizer, make_loss(model), 1)
    model_copy, optimizer_copy = copy.deepcopy((model, optimizer))
    with pytest.raises(ValueError, match=message):
        optimizer.load_state_dict(other_optimizer.state_dict())
    assert run_steps(optimizer, make_loss(model), 1) == run_steps(optimizer_copy, make_loss(model_copy), 1)
