"""A `boundnet.optimize.Solver` whose variables are PyTorch parameters."""

import dataclasses
import warnings
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.parameter import is_lazy

from boundnet.optimize import Solver, find_method
from boundnet.torch.bounds import Bounds
from boundnet.torch.closure import ClosureObjective, StepClosure
from boundnet.torch.flat import FlatParameters
from boundnet.torch.groups import SolverConfig, convert_scalars


class ParameterSolver(Solver):
    """The state that persists across steps while `config` and the set of `parameters` are unchanged.

    The iterate is stored in float64, so that updates smaller than float32's spacing accumulate.
    """

    def __init__(self, parameters: list[Tensor], config: SolverConfig) -> None:
        self.flat = FlatParameters(parameters)
        self._config = config
        self._closure_objective = ClosureObjective(self.flat)
        self._parameter_bounds: list[Bounds] = []
        super().__init__(self._closure_objective, np.zeros(self.flat.size), None, None, *config)

    def is_compatible(self, parameters: list[Tensor], config: SolverConfig) -> bool:
        """Return whether this solver can resume with `parameters` and `config`."""
        return config == self._config and self.flat.is_compatible(parameters)

    def sync_parameters(self, bounds: list[Bounds]) -> None:
        """Load any change to the parameters' values, and `bounds`, which has one entry per parameter."""
        x = lower = upper = None
        if not (
            self._parameter_bounds and all(map(Bounds.equals, bounds, self._parameter_bounds, strict=True))
        ):
            self._parameter_bounds = []  # Invalid until `refresh` has succeeded.
            lower, upper = map(self.flat.gather, zip(*bounds, strict=True))
        if not self.flat.equals_vector(self.iterate):
            x = self.flat.gather(self.flat.parameters)
            if not np.isfinite(x).all():
                raise ValueError("A parameter contains NaN or infinity. Initialize it with finite values.")
        self.refresh(x, lower, upper)
        self._parameter_bounds = bounds

    def run_closure(self, closure: StepClosure, max_iter: int) -> None:
        """Iterate from the point at which `closure` was last called. Call `write_parameters` afterwards."""
        self._closure_objective.closure = closure
        self.run(max_iter)

    def write_parameters(self) -> None:
        """Set the parameters to the last accepted point, and release the closure."""
        self.flat.scatter(self.iterate)
        self._closure_objective.closure = None

    def to_checkpoint(self) -> dict[str, Any]:
        """Return the configuration and a copy of the solver state, as numbers, strings and tensors."""
        method, options, tol = self._config
        return {
            "settings": convert_scalars(
                {"method": method, "options": dataclasses.asdict(options), "tol": tol}
            ),
            "size": self.flat.size,
            "solver": {name: torch.from_numpy(array) for name, array in self.export_state().items()},
        }

    @classmethod
    def from_checkpoint(cls, parameters: list[Tensor], saved: Mapping[str, Any]) -> Self | None:
        """Resume from `to_checkpoint`. Warn and return None if the saved solver state is unusable."""
        if any(map(is_lazy, parameters)):
            raise ValueError("A lazy parameter is uninitialized. Load the model's state_dict first.")
        method, options, tol = (saved["settings"][key] for key in ("method", "options", "tol"))
        solver = cls(parameters, SolverConfig(method, find_method(method).parse_options(options), tol))
        if saved.get("size", solver.flat.size) != solver.flat.size:
            raise ValueError(
                f"The number of variables is {saved['size']} in the state_dict, but {solver.flat.size} in "
                "the parameters. Build the model as it was when saved."
            )
        try:
            solver.restore_state({name: tensor.numpy(force=True) for name, tensor in saved["solver"].items()})
        except ValueError:
            message = (
                "The saved solver state is damaged or from another version of boundnet. The parameter groups "
                "were loaded, and the next step starts with no curvature history."
            )
            warnings.warn(message, RuntimeWarning, stacklevel=2)
            return None
        return solver
