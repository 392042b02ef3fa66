"""Do bounds help an LSTM, and do they help beside dropout? Ten seeds, against Adam and unbounded L-BFGS.

python benchmarks/torch_study.py DATA_DIRECTORY [task ...]

Every run gets the same budget of gradients. A method's hyperparameter (its bound, or Adam's learning rate) is
chosen for each seed on validation rows, and the error is then taken on test rows: once at the end of
training, and once at the checkpoint that has the lowest validation loss.
"""

import common  # isort: skip

import argparse
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from scipy import stats
from torch import nn

from boundnet.torch import AANN, LBFGS

sys.path.insert(0, str(Path(__file__).parents[1] / "examples"))
import torch_dropout
import torch_lstm

GRADIENT_BUDGET = 300
CHECKPOINT_COUNT = 15
LEARNING_RATES = (0.003, 0.01, 0.03)


class BenchmarkCase(NamedTuple):
    model: Callable
    splits: Callable  # From a seed: the training, validation and test rows.
    loss: Callable
    bounds: tuple
    max_iter: int


def make_series_case(series, dropout=0.0, rows=300):
    """Train, validate and test on consecutive segments of a series."""
    series = (series - series[:rows].mean()) / series[:rows].std()
    splits = [
        torch_lstm.make_windows(part, ahead=1) for part in np.split(series[: 4 * rows], [rows, 2 * rows])
    ]
    model = partial(torch_lstm.Forecaster, dropout=dropout)
    return BenchmarkCase(
        model, lambda seed: splits, nn.functional.mse_loss, (0.25, 0.5, 1.0), 3 if dropout else 10
    )


def make_digits_case(dropout):
    def make_splits(seed):
        pixels, labels = torch_dropout.load_shuffled_digits(seed)
        return list(zip(pixels.tensor_split([250, 550]), labels.tensor_split([250, 550]), strict=True))

    model = partial(torch_dropout.make_network, dropout)
    return BenchmarkCase(
        model, make_splits, nn.functional.cross_entropy, (0.15, 0.25, 0.5), 3 if dropout else 10
    )


def get_case_factories(data_directory):
    def read_last_column(name):
        return np.loadtxt(data_directory / "series" / name, delimiter=",", skiprows=1, usecols=-1)

    return {
        "sunspots": lambda: make_series_case(read_last_column("sunspots_monthly.csv")),
        "sunspots-dropout": lambda: make_series_case(read_last_column("sunspots_monthly.csv"), 0.2),
        "laser": lambda: make_series_case(read_last_column("santafe_laser.csv")),
        "digits": lambda: make_digits_case(0.0),
        "digits-dropout": lambda: make_digits_case(0.2),
    }


def train_model(case, splits, seed, make_optimizer):
    """Return the validation loss, the test loss and the test error rate, at each checkpoint."""
    torch.manual_seed(seed)
    model = case.model()
    (x, y), validation, test = splits
    optimizer = make_optimizer(model.parameters())
    call_count = 0
    curve = []

    def closure():
        nonlocal call_count
        call_count += 1
        model.zero_grad()
        loss = case.loss(model(x), y)
        loss.backward()
        return loss

    for checkpoint in range(1, CHECKPOINT_COUNT + 1):
        model.train()
        while call_count < checkpoint * GRADIENT_BUDGET / CHECKPOINT_COUNT:
            optimizer.step(closure)
        with torch.no_grad():
            output = model.eval()(test[0])
            error_rate = np.nan if y.is_floating_point() else (output.argmax(1) != test[1]).float().mean()
            curve.append(
                (case.loss(model(validation[0]), validation[1]), case.loss(output, test[1]), error_rate)
            )
    return np.array(curve, dtype=float)


def evaluate_method(case, seed_count, factories):
    """Return by seed the hyperparameter, the final test loss and error rate, and the early-stopped loss."""
    rows = []
    for seed in range(seed_count):
        splits = case.splits(seed)
        curves = np.array(
            [train_model(case, splits, seed, make_optimizer) for make_optimizer in factories.values()]
        )
        chosen = curves[:, -1, 0].argmin()
        stopped = curves[..., 0].argmin()
        rows.append((list(factories)[chosen], *curves[chosen, -1, 1:], curves[..., 1].flat[stopped]))
    return np.array(rows).T


def format_summary(values, baseline):
    """Format the mean, and the geometric mean of the paired ratios with its 95% interval."""
    if values is baseline:
        return f"{values.mean():.3f}", ""
    logs = np.log(values / baseline)
    low, high = np.exp(stats.ttest_1samp(logs, 0).confidence_interval())
    return f"{values.mean():.3f}", f"{np.exp(logs.mean()):.2f} ({low:.2f} to {high:.2f})"


def print_comparison(name, case, seed_count):
    methods = {
        "L-BFGS, no bounds": {np.inf: partial(LBFGS, max_iter=case.max_iter)},
        "L-BFGS, bounds": {b: partial(LBFGS, bounds=b, max_iter=case.max_iter) for b in case.bounds},
        "AANN, bounds": {b: partial(AANN, bounds=b, max_iter=case.max_iter) for b in case.bounds},
        "Adam": {rate: partial(torch.optim.Adam, lr=rate) for rate in LEARNING_RATES},
    }
    common.print_header(name, "Usual choice", "At the end", "ratio", "Stopped early", "ratio", "Wrong (%)")
    baseline = None
    for method, factories in methods.items():
        chosen, end, error_rate, stopped = evaluate_method(case, seed_count, factories)
        baseline = baseline or (end, stopped)
        modal_choice = float(stats.mode(chosen).mode) if len(factories) > 1 else ""
        cells = (*format_summary(end, baseline[0]), *format_summary(stopped, baseline[1]))
        common.print_row(
            method, modal_choice, *cells, "" if np.isnan(error_rate[0]) else f"{100 * error_rate.mean():.1f}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("tasks", nargs="*")
    parser.add_argument("--seeds", type=int, default=10)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    case_factories = get_case_factories(arguments.data_directory)
    for name in arguments.tasks or case_factories:
        print_comparison(name, case_factories[name](), arguments.seeds)
