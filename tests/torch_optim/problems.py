"""Small problems for the tests of the PyTorch optimizers."""

import torch
from torch import nn


def make_parameter(*values, dtype=torch.float64):
    return torch.tensor(values, dtype=dtype, requires_grad=True)


def rosenbrock(x):
    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()


def make_network(*middle_layers, dtype=torch.float32):
    """Return a seeded network with `middle_layers` after its first layer."""
    torch.manual_seed(1)
    return nn.Sequential(nn.Linear(3, 8), *middle_layers, nn.Tanh(), nn.Linear(8, 1)).to(dtype)


X = torch.randn(40, 3, generator=torch.Generator().manual_seed(2))
Y = torch.sin(2 * X[:, :1]) + X[:, 1:2] * X[:, 2:]


def make_loss(model):
    """Return a function of no arguments that computes the mean squared error of `model`."""
    x, y = (tensor.to(next(model.parameters())) for tensor in (X, Y))
    return lambda: (model(x) - y).square().mean()
