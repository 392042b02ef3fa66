"""Classify scikit-learn's handwritten digits with a deep network that has dropout and bounded weights.

All evaluations in a step share one dropout mask, so `max_iter` is small.
"""

import argparse
import itertools

import torch
from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from torch import nn

from boundnet.torch import AANN, LBFGS


def load_shuffled_digits(seed=0):
    """Return the pixels and labels in a random order."""
    pixels, labels = load_digits(return_X_y=True)
    order = torch.randperm(len(labels), generator=torch.Generator().manual_seed(seed))
    return torch.tensor(pixels / 8 - 0.6, dtype=torch.float32)[order], torch.tensor(labels)[order]


def make_network(dropout):
    layers = []
    for in_features, out_features in itertools.pairwise((64, 48, 48, 48, 48)):
        layers += [nn.Linear(in_features, out_features), nn.Tanh(), nn.Dropout(dropout)]
    return nn.Sequential(*layers, nn.Linear(48, 10))


def main(steps=100, bound=0.25, output="torch_dropout.png"):
    (x, x_test), (y, y_test) = (tensor.tensor_split([400]) for tensor in load_shuffled_digits())
    figure = Figure(figsize=(10, 3), layout="constrained")
    loss_axes, error_axes = figure.subplots(1, 2)
    error_rates = {}
    for optimizer_class, bounds in ((LBFGS, bound), (LBFGS, None), (AANN, bound)):
        torch.manual_seed(0)
        model = make_network(dropout=0.2)
        optimizer = optimizer_class(model.parameters(), bounds=bounds, max_iter=3)

        def closure(model=model):
            loss = nn.functional.cross_entropy(model(x), y)
            loss.backward()
            return loss

        curve = []
        for _ in range(steps):
            model.train()
            optimizer.step(closure)
            logits = model.eval()(x_test).detach()
            error_rate = 100 * (logits.argmax(1) != y_test).float().mean().item()
            curve.append((nn.functional.cross_entropy(logits, y_test).item(), error_rate))
        label = f"{optimizer_class.__name__}, bounds={bounds}"
        error_rates[label] = curve[-1][1]
        print(f"{label}: test cross-entropy {curve[-1][0]:.3f}, error rate {curve[-1][1]:.1f}%")
        loss_axes.plot(range(1, steps + 1), [loss for loss, _ in curve], linewidth=1, label=label)
        error_axes.plot(range(1, steps + 1), [error_rate for _, error_rate in curve], linewidth=1)
    loss_axes.set(xlabel="step", ylabel="test cross-entropy", ylim=(0, 1.5))
    error_axes.set(xlabel="step", ylabel="test error rate (%)", ylim=(0, 25))
    figure.legend(frameon=False, ncols=3, loc="outside upper center")
    figure.savefig(output, dpi=80)
    return error_rates


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--bound", type=float, default=0.25)
    parser.add_argument("--output", default="torch_dropout.png")
    main(**vars(parser.parse_args()))
