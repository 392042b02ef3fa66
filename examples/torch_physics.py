"""Estimate a spring's damping ratio and frequency from noisy measurements with a physics-informed network.

The displacement obeys u'' + 2 zeta omega u' + omega^2 u = 0. The network's weights are unbounded, and the
two constants are bounded to their physical ranges.
"""

import argparse
import math

import torch
from matplotlib.figure import Figure
from torch import nn

from boundnet.torch import LBFGS

ZETA = 0.1
OMEGA = 10.0
ZETA_BOUNDS = (0.0, 1.0)  # Underdamped.
OMEGA_BOUNDS = (5.0, 15.0)  # In rad/s, from an estimate of the stiffness.


def compute_displacement(t):
    return torch.exp(-ZETA * OMEGA * t) * torch.cos(OMEGA * math.sqrt(1 - ZETA**2) * t)


class Spring(nn.Module):
    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(nn.Linear(1, 20), nn.Tanh(), nn.Linear(20, 20), nn.Tanh(), nn.Linear(20, 1))
        self.zeta = nn.Parameter(torch.tensor(0.5))
        self.omega = nn.Parameter(torch.tensor(7.0))

    def forward(self, t):
        return self.net(6 * t - 3)

    def compute_residual(self, t):
        t = t.detach().requires_grad_()
        u = self(t)
        (velocity,) = torch.autograd.grad(u.sum(), t, create_graph=True)
        (acceleration,) = torch.autograd.grad(velocity.sum(), t, create_graph=True)
        return acceleration + 2 * self.zeta * self.omega * velocity + self.omega**2 * u


def make_problem(seed=0):
    """Return the model, its loss as a function of no arguments, and the measurements."""
    torch.manual_seed(seed)
    model = Spring().double()
    collocation_times = torch.linspace(0, 1, 100, dtype=torch.float64)[:, None]
    times = torch.linspace(0, 0.6, 20, dtype=torch.float64)[:, None]
    measurements = compute_displacement(times) + 0.01 * torch.randn_like(times)

    def compute_loss():
        data_loss = (model(times) - measurements).square().mean()
        return data_loss + 1e-4 * model.compute_residual(collocation_times).square().mean()

    return model, compute_loss, (times, measurements)


def main(steps=30, output="torch_physics.png"):
    model, compute_loss, (times, measurements) = make_problem()
    zeta_group = {"params": [model.zeta], "bounds": ZETA_BOUNDS}
    omega_group = {"params": [model.omega], "bounds": OMEGA_BOUNDS}
    optimizer = LBFGS([{"params": model.net.parameters()}, zeta_group, omega_group])

    def closure():
        loss = compute_loss()
        loss.backward()
        return loss

    history = [(model.zeta.item(), model.omega.item())]
    for _ in range(steps):
        optimizer.step(closure)
        history.append((model.zeta.item(), model.omega.item()))
        if not optimizer.status.running:
            break
    print(f"zeta {history[-1][0]:.4f} (true {ZETA}), omega {history[-1][1]:.3f} (true {OMEGA})")

    figure = Figure(figsize=(10, 3), layout="constrained")
    fit_axes, *constant_axes = figure.subplots(1, 3, width_ratios=(2, 1, 1))
    t = torch.linspace(0, 1, 200, dtype=torch.float64)[:, None]
    fit_axes.plot(t, compute_displacement(t), color="0.8", linewidth=4, label="exact")
    fit_axes.plot(t, model(t).detach(), label="network")
    fit_axes.plot(times, measurements, "k.", label="measurements")
    fit_axes.set(xlabel="time (s)", ylabel="displacement")
    fit_axes.legend(frameon=False, ncols=3, loc="upper right")
    constants = [("damping ratio", ZETA, ZETA_BOUNDS), ("frequency (rad/s)", OMEGA, OMEGA_BOUNDS)]
    for index, (name, true_value, bounds) in enumerate(constants):
        axes = constant_axes[index]
        axes.hlines(bounds, 0, len(history) - 1, color="C3", label="bounds")
        axes.axhline(true_value, color="k", linestyle=":", label="true")
        axes.plot([estimates[index] for estimates in history], label="estimate")
        axes.set(xlabel="step", ylabel=name)
    constant_axes[0].legend(frameon=False, loc="center right")
    figure.savefig(output, dpi=80)
    return history[-1]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=30)
    parser.add_argument("--output", default="torch_physics.png")
    main(**vars(parser.parse_args()))
