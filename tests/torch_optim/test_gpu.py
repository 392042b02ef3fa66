"""The optimizers on a CUDA device. These tests are skipped if none is available."""

import copy

import numpy as np
import pytest
import torch
from scipy.optimize import lsq_linear
from torch import nn

from boundnet.torch import LBFGS
from tests.torch_optim.problems import X, Y, make_loss, make_network
from tests.torch_optim.training import flatten_weights, make_closure, run_steps, save_and_load, train_model

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
GPU = "cuda"


def test_iterates_match_cpu(optimizer_class):
    models = [make_network(dtype=torch.float64).to(device) for device in ("cpu", GPU)]
    for model in models:
        train_model(optimizer_class, model, 2, bounds=0.5, max_iter=5)
    torch.testing.assert_close(*(flatten_weights(model).cpu() for model in models), rtol=0, atol=1e-8)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_bounded_least_squares_across_devices(optimizer_class, dtype):
    matrix = torch.randn(30, 9, dtype=dtype)
    target = 5 * torch.randn(30, dtype=dtype)
    parts = [torch.zeros(3, dtype=dtype, device=device, requires_grad=True) for device in (GPU, "cpu", GPU)]
    upper = torch.tensor([0.1, 0.2, 0.3], dtype=torch.float64, device=GPU)

    def compute_loss():
        values = torch.stack([part.to(upper) for part in parts])
        assert ((values >= -0.1) & (values <= upper)).all()
        return (matrix @ torch.cat([part.cpu() for part in parts]) - target).square().mean()

    run_steps(optimizer_class(parts, bounds=(-0.1, upper)), compute_loss)
    expected = lsq_linear(matrix.double(), target.double(), (-0.1, np.tile([0.1, 0.2, 0.3], 3)), "bvls").x
    assert [value for part in parts for value in part.tolist()] == pytest.approx(expected, abs=2e-3)


@pytest.mark.filterwarnings("error::UserWarning")  # cuDNN warns if an LSTM's weights are not contiguous.
@pytest.mark.parametrize("layer", ["dropout", "lstm"])
def test_dropout_mask_is_fixed_within_step_and_resampled_between_steps(optimizer_class, layer, model):
    """An LSTM's dropout masks come from cuDNN's internal generator."""
    dropout_layer = nn.Dropout(0.5) if layer == "dropout" else nn.LSTM(3, 3, num_layers=2, dropout=0.5)
    nn.ModuleList([dropout_layer, model]).to(GPU)
    x = X.to(GPU)
    draws = []

    def compute_loss():
        draws.append((dropout_layer(x) if layer == "dropout" else dropout_layer(x)[0]).detach())
        return (model(draws[-1]) - Y.to(GPU)).square().mean()

    optimizer = optimizer_class(model.parameters(), max_iter=4)
    earlier_draws = []
    for _ in range(3):
        draws.clear()
        optimizer.step(make_closure(compute_loss))
        assert len(draws) > 2
        assert all(torch.equal(draw, draws[0]) for draw in draws)
        assert not any(torch.equal(earlier, draws[0]) for earlier in earlier_draws)
        earlier_draws.append(draws[0])


@pytest.mark.filterwarnings("error::UserWarning")
def test_lstm_trains_within_bounds(optimizer_class):
    model = nn.LSTM(3, 8).to(GPU)
    x = X.to(GPU)

    def compute_loss():
        return (model(x)[0][:, :3] - 0.5 * x.tanh()).square().mean()

    before = compute_loss().item()
    assert run_steps(optimizer_class(model.parameters(), bounds=0.7), compute_loss, 5).loss < 0.2 * before
    assert flatten_weights(model).double().abs().max() <= 0.7


def test_convolutions_with_channels_last_and_running_statistics(optimizer_class):
    model = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Tanh(), nn.Conv2d(4, 1, 3))
    model.to(GPU, memory_format=torch.channels_last)
    x = torch.randn(4, 3, 6, 6, device=GPU)
    optimizer = optimizer_class(model.parameters(), bounds=1)

    def compute_loss():
        return (model(x) - x[:, :1, 2:4, 2:4]).square().mean()

    model_copy = copy.deepcopy(model)
    model_copy(x)
    before = optimizer.step(make_closure(compute_loss)).item()
    torch.testing.assert_close(list(model.buffers()), list(model_copy.buffers()))
    assert optimizer.status.loss < 0.1 * before
    assert model[0].weight.is_contiguous(memory_format=torch.channels_last)


def test_exception_restores_parameters(optimizer_class, model):
    before = flatten_weights(model.to(GPU))

    def compute_loss_or_raise():
        if not torch.equal(flatten_weights(model), before):
            raise KeyboardInterrupt
        return make_loss(model)()

    with pytest.raises(KeyboardInterrupt):
        optimizer_class(model.parameters()).step(make_closure(compute_loss_or_raise))
    assert torch.equal(flatten_weights(model), before)


@pytest.mark.parametrize("map_location", [None, "cpu", GPU])
def test_checkpoint_resumes_exactly(optimizer_class, map_location, model):
    model.to(GPU)
    lower = torch.tensor([-0.5], device=GPU)
    optimizer = optimizer_class(model.parameters(), bounds=(lower, 0.5), max_iter=4)
    run_steps(optimizer, make_loss(model), 2)
    model_copy = copy.deepcopy(model)
    resumed = optimizer_class(model_copy.parameters())
    resumed.load_state_dict(save_and_load(optimizer.state_dict(), map_location))
    assert run_steps(resumed, make_loss(model_copy), 2) == run_steps(optimizer, make_loss(model), 2)
    assert torch.equal(flatten_weights(model_copy), flatten_weights(model))


def test_model_device_and_default_device_may_change_between_steps(model):
    optimizer = LBFGS(model.parameters(), bounds=1, max_iter=5)
    first = run_steps(optimizer, make_loss(model), 1).loss
    with torch.device(GPU):
        second = run_steps(optimizer, make_loss(model.to(GPU)), 1).loss
    assert run_steps(optimizer, make_loss(model.cpu()), 1).loss < second < first
