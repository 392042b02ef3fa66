"""The `torch.optim.Optimizer` protocol over a solver: parameter groups, steps and serialization."""

import contextlib
import math
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn.parameter import is_lazy
from torch.optim.optimizer import Optimizer, ParamsT

from boundnet.optimize import Status
from boundnet.torch import groups
from boundnet.torch.bounds import Bounds
from boundnet.torch.closure import StepClosure
from boundnet.torch.side_effects import NormLayerTracker, RngState
from boundnet.torch.solver import ParameterSolver
from boundnet.torch.status import StepStatus

_EXPORT_KEY = "search"  # The key of the exported solver state. Existing checkpoints and pickles use it.
_MARKER_KEY = "has_solver"  # In the first parameter's `state`. Removing it resets the solver.


class BoundedOptimizer(Optimizer):
    """Base class of `AANN` and `LBFGS`. Subclasses set `_method` to a method of `boundnet.minimize`."""

    _method: ClassVar[str]

    def __init__(self, params: ParamsT, defaults: dict[str, Any]) -> None:
        self.status = StepStatus()
        self._solver: ParameterSolver | None = None
        self._norm_layers = NormLayerTracker()
        # Loggers expect an lr in every group. Any other value is rejected.
        super().__init__(params, defaults | {"lr": 1.0})

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        """Add a group, which may have its own `bounds`. The next step resets the curvature history."""
        if self.param_groups:
            shared_keys = self.defaults.keys() & groups.SHARED_KEYS
            self.defaults.update({key: self.param_groups[0][key] for key in shared_keys})
        super().add_param_group(param_group)
        try:
            groups.reject_misspelled_bounds(param_group)
            groups.parse_solver_config(self._method, [self.param_groups[0], param_group])
            groups.collect_bounds(self.param_groups, start_index=-1)
        except ValueError:
            self.param_groups.pop()
            raise

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Run up to `max_iter` iterations, and record the outcome in `status`.

        Parameters
        ----------
        closure : callable
            Computes the loss, calls ``backward`` on it and returns it. It is called with the parameters
            inside their bounds and with their gradients cleared.

        Returns
        -------
        torch.Tensor or float
            The loss before the step, as the closure returned it. ``status.loss`` is the loss after it.
        """
        if closure is None and all(group.get("lr") == 0 for group in self.param_groups):
            return None  # `torch.distributed.checkpoint` takes such a step to initialize `state`.
        if not callable(closure):
            raise TypeError(
                "step() requires a closure that computes the loss, calls backward() on it and returns it. "
                f"The line search calls it several times. Got {type(closure).__name__}."
            )
        config, max_iter = groups.parse_solver_config(self._method, self.param_groups)
        bounds = groups.collect_bounds(self.param_groups)
        parameters = groups.list_parameters(self.param_groups)
        lazy_parameters = list(filter(is_lazy, parameters))
        if not (bounds or lazy_parameters):
            raise ValueError("The optimizer has no parameter with requires_grad=True.")
        devices = {parameter.device for parameter in parameters}
        step_closure = StepClosure(closure, bounds.keys(), RngState(devices))

        with _clamp_temporarily(bounds, step_closure.parameters_with_grad) as clamp_parameters:
            with self._norm_layers.discover_layers(bounds):
                loss = step_closure()
            if not all(map(is_lazy, lazy_parameters)):  # That call initialized parameters: clamp them.
                bounds |= groups.collect_bounds(self.param_groups)
                clamp_parameters()
                step_closure.rng_state = RngState(devices)  # Do not reuse the initialization's numbers.
                with self._norm_layers.preserve_buffers():
                    loss = step_closure()
            if math.isfinite(step_closure.loss):
                self._run_iterations(self._prepare_solver(bounds, config), step_closure, max_iter)
            else:
                self.status = StepStatus(Status.NOT_FINITE, step_closure.loss, 0, step_closure.call_count)
        if self.status.outcome is Status.NOT_FINITE and not self.status.iterations:
            warnings.warn(f"No step was taken. {self.status.message}", RuntimeWarning, stacklevel=4)
        return loss

    def _prepare_solver(self, bounds: dict[Tensor, Bounds], config: groups.SolverConfig) -> ParameterSolver:
        """Return a solver over the parameters that have a gradient, reusing the last one if compatible."""
        active_parameters = [parameter for parameter in bounds if parameter.grad is not None]
        if not active_parameters:
            raise ValueError(
                "No parameter has a gradient after the closure. Call loss.backward() in it, and check that "
                "the optimizer was given the parameters of the model that it evaluates."
            )
        solver = self._get_solver()
        if solver is None or not solver.is_compatible(active_parameters, config):
            solver = self._solver = None  # Free the old history before allocating the new one.
            solver = ParameterSolver(active_parameters, config)
            self._set_solver(solver)
        solver.sync_parameters([bounds[parameter] for parameter in active_parameters])
        return solver

    def _get_solver(self) -> ParameterSolver | None:
        """Return the solver, or None if there is none or the user has cleared `state`."""
        first_parameter = groups.list_parameters(self.param_groups)[0]
        return self._solver if _MARKER_KEY in self.state.get(first_parameter, ()) else None

    def _set_solver(self, solver: ParameterSolver | None) -> None:
        self._solver = solver
        if solver is not None:
            self.state.setdefault(groups.list_parameters(self.param_groups)[0], {})[_MARKER_KEY] = True

    def _run_iterations(self, solver: ParameterSolver, closure: StepClosure, max_iter: int) -> None:
        """Iterate. However that ends, write the last accepted point to the parameters and set `status`."""
        start_iteration = solver.iterations

        @torch.no_grad()  # KeyboardInterrupt can arrive just after autograd is enabled for the closure.
        def finish_step() -> None:
            solver.write_parameters()
            iteration_count = solver.iterations - start_iteration
            # A parameter that first got a gradient during this step is only optimized by the next.
            is_partial = iteration_count and len(closure.parameters_with_grad) > len(solver.flat.parameters)
            is_premature = is_partial and solver.status in (Status.CONVERGED, Status.STALLED)
            outcome = Status.RUNNING if is_premature else solver.status
            self.status = StepStatus(
                outcome,
                solver.iterate_value,
                iteration_count,
                closure.call_count,
                solver.residual,
                solver.tol,
            )

        with self._norm_layers.preserve_buffers():
            try:
                solver.run_closure(closure, max_iter)
                finish_step()
            except BaseException:  # Unlike `finally`, this covers a KeyboardInterrupt in `finish_step`.
                finish_step()
                raise

    def state_dict(self) -> dict[str, Any]:
        """Return the groups and a copy of the solver state, in types that ``weights_only=True`` loads.

        `torch.distributed.checkpoint` requires an entry for each parameter, loads only those of trainable
        parameters, and loads only the keys that a new optimizer has. So the solver state is wrapped in a
        tuple, which it stores as one value, in the entry of the first trainable parameter.
        """
        parameters = groups.list_parameters(self.param_groups)
        exported = {parameter: dict(self.state.get(parameter, ())) for parameter in parameters}
        exported[parameters[0]].pop(_MARKER_KEY, None)
        owner = next((parameter for parameter in parameters if parameter.requires_grad), parameters[0])
        exported[owner][_EXPORT_KEY] = (self._export_state(),)
        live_state = self.state
        try:
            self.state = defaultdict(dict, exported)
            packed = super().state_dict()
        finally:
            self.state = live_state
        return packed | {"param_groups": list(map(groups.serialize_group, packed["param_groups"]))}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Restore the parameter groups and the solver state from `state_dict`."""
        state = {key: dict(entry) for key, entry in state_dict["state"].items()}
        for entry in list(state.values()):
            if _EXPORT_KEY in entry:  # PyTorch would cast its tensors to the parameter's dtype.
                (state[_EXPORT_KEY],) = entry.pop(_EXPORT_KEY)
        super().load_state_dict(state_dict | {"state": state})

    def _export_state(self) -> dict[str, Any]:
        """Return the method, the status and, if the next step could reuse it, the solver's state."""
        saved = {"method": self._method, "status": [int(self.status.outcome), *self.status[1:]]}
        indices = {tensor: index for index, tensor in enumerate(groups.list_parameters(self.param_groups))}
        solver = self._get_solver()
        if solver is None or not solver.flat.is_compatible(
            [p for p in solver.flat.parameters if p in indices]
        ):
            return saved
        return saved | {"used": [indices[p] for p in solver.flat.parameters], **solver.to_checkpoint()}

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"state": self.state | {_EXPORT_KEY: self._export_state()}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Complete `load_state_dict`, copying or unpickling. An invalid `state` changes nothing."""
        saved = state["state"].pop(_EXPORT_KEY, {})
        if saved.get("method") != self._method:
            raise ValueError(
                f"The state_dict was not saved by boundnet.torch.{self._method.upper()}. To switch "
                "optimizer, load only the model's state_dict."
            )
        parameters = groups.list_parameters(state["param_groups"])
        active_parameters = [parameters[index] for index in saved.get("used", ())]
        solver = ParameterSolver.from_checkpoint(active_parameters, saved) if active_parameters else None
        super().__setstate__(state)
        self.status = StepStatus(Status(saved["status"][0]), *saved["status"][1:])
        self._set_solver(solver)
        self._norm_layers = NormLayerTracker()


@contextlib.contextmanager
def _clamp_temporarily(bounds: dict[Tensor, Bounds], retained: set[Tensor]) -> Iterator[Callable[[], None]]:
    """Clamp the parameters to `bounds`, and yield a function that clamps them again.

    On exit, restore the original value of each parameter that is not in `retained` by then.
    """
    originals = {}

    def clamp_parameters() -> None:
        for parameter, pair in bounds.items():
            if not parameter.is_complex() and not torch.equal(clamped := parameter.clamp(*pair), parameter):
                originals[parameter] = parameter.clone()
                parameter.copy_(clamped)

    try:
        clamp_parameters()
        yield clamp_parameters
    finally:
        for parameter in originals.keys() - retained:
            parameter.detach().copy_(originals[parameter])
