"""Training loops and checkpoints for the tests of the PyTorch optimizers."""

import io

import torch

from tests.torch_optim.problems import make_loss


def make_closure(loss_function):
    def closure():
        loss = loss_function()
        loss.backward()
        return loss

    return closure


def run_steps(optimizer, loss_function, max_steps=200):
    for _ in range(max_steps):
        optimizer.step(make_closure(loss_function))
        if not optimizer.status.running:
            break
    return optimizer.status


def save_and_load(state, map_location=None):
    torch.save(state, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), map_location, weights_only=True)


def flatten_weights(model):
    return torch.cat([parameter.detach().reshape(-1) for parameter in model.parameters()])


def train_model(optimizer_class, model, max_steps, **arguments):
    return run_steps(optimizer_class(model.parameters(), **arguments), make_loss(model), max_steps)
