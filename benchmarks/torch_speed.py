"""Time boundnet.torch against torch.optim.LBFGS with its strong Wolfe search, on one thread.

python benchmarks/torch_speed.py overhead [--device cuda]
python benchmarks/torch_speed.py copies [--device cuda]
python benchmarks/torch_speed.py loss [mlp] [lstm] [physics] [--device cuda]
"""

import common  # isort: skip

import argparse
import math
import statistics
import sys
import time
from pathlib import Path

import torch
from torch import nn

from boundnet.torch import AANN, LBFGS
from boundnet.torch.flat import FlatParameters

sys.path.insert(0, str(Path(__file__).parents[1] / "examples"))
import torch_lstm
import torch_physics

ITERATIONS = 300  # Of torch.optim.LBFGS with its default history; they set the loss to reach.
DEVICE = torch.device("cpu")


def read_synchronized_clock():
    """Return the time once the work queued on a GPU is done."""
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


def make_torch_lbfgs(parameters, history_size=100):
    # With its default tolerances it can stop early, and with its default max_eval it truncates searches.
    limits = {"tolerance_grad": 0, "tolerance_change": 0, "max_eval": 1000}
    return torch.optim.LBFGS(parameters, history_size=history_size, line_search_fn="strong_wolfe", **limits)


def make_mlp_problem(seed):
    torch.manual_seed(seed)
    x = torch.rand(500, 8) * 2 - 1
    y = torch.sin(3 * x[:, :1] * x[:, 1:2]) + x[:, 2:3] ** 2 + 0.5 * x[:, 3:4] + 0.05 * torch.randn(500, 1)
    model = nn.Sequential(nn.Linear(8, 32), nn.Tanh(), nn.Linear(32, 32), nn.Tanh(), nn.Linear(32, 1))
    return model, lambda: nn.functional.mse_loss(model(x), y)


def make_lstm_problem(seed):
    torch.manual_seed(seed)
    model = torch_lstm.Forecaster()
    (x, y) = torch_lstm.make_datasets()[0]
    return model, lambda: nn.functional.mse_loss(model(x), y)


PROBLEMS = {
    "mlp": make_mlp_problem,
    "lstm": make_lstm_problem,
    "physics": lambda seed: torch_physics.make_problem(seed)[:2],
}


def record_closure_calls(make_problem, seed, make_optimizer, steps, target=-math.inf, seconds=math.inf):
    """Return the time and the loss of every call of the closure, until a limit is met."""
    with DEVICE:  # Only here: as the default, it would put a hook on every call of PyTorch.
        model, loss_function = make_problem(seed)
    calls = []
    start = read_synchronized_clock()
    optimizer = make_optimizer(model.parameters())

    def closure():
        model.zero_grad()
        loss = loss_function()
        loss.backward()
        calls.append((read_synchronized_clock() - start, loss.item()))
        return loss

    for _ in range(steps):
        optimizer.step(closure)
        if min(loss for _, loss in calls) <= target or calls[-1][0] > seconds:
            break
    return calls


def find_target_call(calls, target):
    """Return the seconds and the calls taken to reach a loss."""
    hits = ((seconds, count) for count, (seconds, loss) in enumerate(calls, 1) if loss <= target)
    return next(hits, (math.inf, math.inf))


def print_time_to_loss(names, seed_count):
    common.print_header(
        "Problem", "PyTorch (s)", "calls", "at its best history (s)", "boundnet (s)", "calls",
        "Speed-up", "over its best", "min and max",
    )  # fmt: skip
    mean = statistics.geometric_mean
    ratios = []
    for name in names:
        make_problem = PROBLEMS[name]
        rows = []
        for make_optimizer in (make_torch_lbfgs, LBFGS):
            record_closure_calls(make_problem, 0, make_optimizer, 1)
        for seed in range(seed_count):
            calls = record_closure_calls(make_problem, seed, make_torch_lbfgs, ITERATIONS // 20)
            target = min(loss for _, loss in calls)
            default = find_target_call(calls, target)
            best = default[0]
            for history_size in (30, 10):
                calls = record_closure_calls(
                    make_problem, seed, lambda p, m=history_size: make_torch_lbfgs(p, m), 1000, target, best
                )
                best = min(best, find_target_call(calls, target)[0])
            boundnet_result = find_target_call(
                record_closure_calls(make_problem, seed, LBFGS, 1000, target, 10 * best), target
            )
            if boundnet_result[0] == math.inf:
                raise SystemExit(f"boundnet did not reach the loss on {name}, seed {seed}.")
            rows.append(
                (*default, best, *boundnet_result, default[0] / boundnet_result[0], best / boundnet_result[0])
            )
        means = [mean(column) for column in zip(*rows, strict=True)]
        over_best = [row[-1] for row in rows]
        common.print_row(name, *means, f"{min(over_best):.2f}, {max(over_best):.2f}")
        ratios.append(means[-2:])
    common.print_row("geometric mean", *[""] * 5, *map(mean, zip(*ratios, strict=True)), "")


def measure_overhead(make_optimizer, size, history_size):
    """Return the minimum seconds per iteration spent outside the closure, over steps with a full history."""
    torch.manual_seed(0)
    # Ten tensors, in an ill-conditioned quadratic on which no method converges within these steps.
    parameters = [torch.randn(size // 10, device=DEVICE, requires_grad=True) for _ in range(10)]
    scales = torch.logspace(-5, 0, size, device=DEVICE).view(10, -1)
    optimizer = make_optimizer(parameters)
    closure_seconds = 0.0

    def closure():
        nonlocal closure_seconds
        start = read_synchronized_clock()
        loss = 0.0
        for parameter, scale in zip(parameters, scales, strict=True):
            parameter.grad = scale * parameter.detach()
            loss += 0.5 * parameter.grad.dot(parameter.detach())
        closure_seconds += read_synchronized_clock() - start
        return loss

    times = []
    previous_count = 0
    for _ in range(math.ceil(history_size / 20) + (2 if size * history_size > 10**7 else 4)):
        closure_seconds = 0.0
        start = read_synchronized_clock()
        optimizer.step(closure)
        overhead_seconds = read_synchronized_clock() - start - closure_seconds
        iteration_count = (
            previous_count + optimizer.status.iterations if hasattr(optimizer, "status") else None
        )
        iteration_count = (
            optimizer.state[parameters[0]]["n_iter"] if iteration_count is None else iteration_count
        )
        if previous_count >= history_size:
            times.append(overhead_seconds / (iteration_count - previous_count))
        previous_count = iteration_count
    return min(times)


def print_overhead():
    common.print_header(
        "Parameters", "History", "PyTorch (ms)", "LBFGS", "ratio", "with bounds", "ratio", "AANN"
    )
    for size in (1000, 1_000_000):
        for m in (10, 100):
            factories = (
                lambda p, m=m: make_torch_lbfgs(p, m),
                lambda p, m=m: LBFGS(p, history_size=m, tolerance_grad=0),
                lambda p, m=m: LBFGS(p, history_size=m, tolerance_grad=0, bounds=(-0.5, None)),
            )
            baseline, unbounded, bounded = (
                1e3 * measure_overhead(make_optimizer, size, m) for make_optimizer in factories
            )
            aann = 1e3 * measure_overhead(lambda p: AANN(p, tolerance_grad=0), size, 0) if m == 10 else ""
            common.print_row(
                f"{size:,}", m, baseline, unbounded, unbounded / baseline, bounded, bounded / baseline, aann
            )


@torch.no_grad()
def measure_copy_seconds(size):
    """Return the seconds to scatter a vector of `size` elements to ten float32 tensors and gather it."""
    flat = FlatParameters([torch.randn(size // 10, device=DEVICE) for _ in range(10)])
    x = flat.gather(flat.parameters)
    return common.best_time(lambda: (flat.scatter(x), flat.gather(flat.parameters, x)), seconds=1)


def print_copy_times():
    common.print_header("Parameters", "Copies for one evaluation (ms)")
    for size in (1000, 100_000, 1_000_000, 10_000_000):
        common.print_row(f"{size:,}", 1e3 * measure_copy_seconds(size))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=("overhead", "copies", "loss"))
    parser.add_argument("problems", nargs="*", default=list(PROBLEMS))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    DEVICE = torch.device(arguments.device)
    if arguments.benchmark == "loss":
        print_time_to_loss(arguments.problems, arguments.seeds)
    else:
        print_overhead() if arguments.benchmark == "overhead" else print_copy_times()
