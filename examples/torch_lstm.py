"""Forecast a noisy chaotic time series six steps ahead with an LSTM that has bounded weights."""

import argparse

import numpy as np
import torch
from matplotlib.figure import Figure
from torch import nn

from boundnet.torch import LBFGS

WINDOW_SIZE = 16


def simulate_mackey_glass(length, seed=0):
    """Integrate x' = 0.2 x(t - 17) / (1 + x(t - 17)^10) - 0.1 x, and add noise to a sample every 3 units."""
    x = [1.2] * 171
    for _ in range(30 * (length + 100)):
        x.append(x[-1] + 0.1 * (0.2 * x[-171] / (1 + x[-171] ** 10) - 0.1 * x[-1]))
    return np.array(x[::30][-length:]) + np.random.default_rng(seed).normal(0, 0.04, length)


def make_windows(series, ahead=6):
    """Return every window of a series, and the value `ahead` steps after each."""
    rows = torch.as_tensor(series, dtype=torch.float32).unfold(0, WINDOW_SIZE + ahead, 1)
    return rows[:, :WINDOW_SIZE, None].contiguous(), rows[:, -1:].contiguous()


class Forecaster(nn.Module):
    def __init__(self, hidden_size=16, dropout=0.0):
        super().__init__()
        self.lstm = nn.LSTM(1, hidden_size, batch_first=True)
        self.head = nn.Sequential(nn.Dropout(dropout), nn.Linear(hidden_size, 1))

    def forward(self, x):
        return self.head(self.lstm(x)[0][:, -1])


def make_datasets():
    """Return the windows for training and, from later in the series, for testing."""
    series = simulate_mackey_glass(800)
    series = (series - series[:300].mean()) / series[:300].std()
    return make_windows(series[:300]), make_windows(series[300:])


def main(steps=25, bound=0.5, output="torch_lstm.png"):
    (x, y), (x_test, y_test) = make_datasets()
    figure = Figure(figsize=(10, 3), layout="constrained")
    forecast_axes, loss_axes, weight_axes = figure.subplots(1, 3, width_ratios=(1.6, 1, 1))
    forecast_axes.plot(y_test[:100], "k.", markersize=3, label="test series")
    test_losses = {}
    for label, bounds in ((f"bounds={bound}", bound), ("unbounded", None)):
        torch.manual_seed(0)
        model = Forecaster()
        optimizer = LBFGS(model.parameters(), bounds=bounds)

        def closure(model=model):
            loss = nn.functional.mse_loss(model(x), y)
            loss.backward()
            return loss

        curve = []
        for _ in range(steps):
            optimizer.step(closure)
            prediction = model(x_test).detach()
            curve.append(nn.functional.mse_loss(prediction, y_test).item())
        test_losses[bounds] = curve[-1]
        print(f"{label}: training MSE {optimizer.status.loss:.4f}, test MSE {curve[-1]:.4f}")
        forecast_axes.plot(prediction[:100], linewidth=1, label=label)
        loss_axes.plot(range(1, steps + 1), curve)
        magnitudes = nn.utils.parameters_to_vector(model.parameters()).detach().abs()
        weight_axes.plot(magnitudes.sort().values)
    forecast_axes.set(xlabel="time", ylabel="standardized value")
    loss_axes.set(xlabel="step", ylabel="test MSE")
    weight_axes.set(xlabel="weight rank", ylabel="absolute value")
    figure.legend(frameon=False, ncols=3, loc="outside upper center")
    figure.savefig(output, dpi=80)
    return test_losses


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=25)
    parser.add_argument("--bound", type=float, default=0.5)
    parser.add_argument("--output", default="torch_lstm.png")
    main(**vars(parser.parse_args()))
