"""Adapt a PyTorch closure to a solver's objective."""

import contextlib
import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import torch
from torch import Tensor

from boundnet.optimize import Objective
from boundnet.optimize.objective import PythonCallback, Vector
from boundnet.torch.flat import FlatParameters
from boundnet.torch.side_effects import RngState


@dataclass
class StepClosure:
    """The user's closure during one step. Each call starts with no gradients and from `rng_state`."""

    function: Callable[[], Any]
    parameters: Collection[Tensor]  # The trainable parameters.
    rng_state: RngState
    call_count: int = 0
    loss: float = math.nan  # From the latest call.
    parameters_with_grad: set[Tensor] = field(default_factory=set)  # Accumulated over all calls.

    def __call__(self) -> Any:
        """Return the result of `function`, and store it as a float in `loss`."""
        for parameter in self.parameters:
            parameter.grad = None
        self.rng_state.restore()
        torch.clear_autocast_cache()  # Autocast around a whole step would reuse its first cast of a weight.
        self.call_count += 1
        with torch.enable_grad():
            loss = self.function()
        self.loss = _convert_loss(loss)
        if len(self.parameters_with_grad) < len(self.parameters):
            self.parameters_with_grad.update(tensor for tensor in self.parameters if tensor.grad is not None)
        return loss


def _convert_loss(loss: Any) -> float:
    if isinstance(loss, Tensor):
        if loss.numel() == 1 and not loss.is_complex():
            return float(loss.item())
        description = f"a {loss.dtype} tensor of shape {tuple(loss.shape)}"
    elif isinstance(loss, Real):
        return float(loss)
    else:
        description = "None" if loss is None else f"a {type(loss).__name__}"
    raise ValueError(f"The closure must return the loss as a real scalar, but it returned {description}.")


class ClosureObjective(Objective):
    """The loss as a function of the flattened parameters.

    Before a run, set `closure` to one that was just called at the solver's current point. That call serves
    as the run's first evaluation.
    """

    def __init__(self, flat: FlatParameters) -> None:
        self.size = flat.size
        self.epsilon = max(torch.finfo(parameter.dtype).eps for parameter in flat.parameters)
        self.closure: StepClosure | None = None
        self._flat = flat

    def open(self) -> contextlib.AbstractContextManager[PythonCallback]:
        closure = self.closure
        assert closure is not None
        is_first_call = True

        def evaluate_loss(x: Vector, gradient: Vector | None) -> float:
            nonlocal is_first_call
            if not is_first_call:
                self._flat.scatter(x)
                closure()
            is_first_call = False
            if gradient is not None and math.isfinite(closure.loss):
                self._flat.gather(list(map(_get_dense_gradient, self._flat.parameters)), gradient)
            return closure.loss

        return contextlib.nullcontext(evaluate_loss)


def _get_dense_gradient(parameter: Tensor) -> Tensor:
    gradient = parameter.grad
    if gradient is None:
        return torch.zeros_like(parameter)
    return gradient if gradient.layout is torch.strided else gradient.to_dense()
