"""Parse and validate parameter groups. Users mutate them in place, so every step parses them again."""

import difflib
import math
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.parameter import is_lazy

from boundnet.optimize import SolverOptions, find_method
from boundnet.torch.bounds import Bounds, make_bounds, parse_bounds, serialize_bounds

type ParamGroup = dict[str, Any]

SHARED_KEYS = ("max_iter", "history_size", "tolerance_grad", "options")
"""The keys that configure the solver, and so must be equal in all groups."""

# Arguments of other optimizers that are unsupported here.
_ARGUMENT_HINTS = {
    "lr": "A line search chooses the step length, so remove lr and any scheduler.",
    "line_search_fn": "A line search is always used, so remove it.",
    "max_eval": "Use max_iter to limit a step.",
    "tolerance_change": "Use tolerance_grad. A loss that stops decreasing sets status.stalled.",
    "weight_decay": "Add the penalty to the loss in the closure, so that the line search includes it.",
}
# Options of `boundnet.minimize`, each with the argument that replaces it.
_REPLACED_OPTIONS = dict.fromkeys(("maxiter", "maxfun", "max_time"), "max_iter") | {"memory": "history_size"}


class SolverConfig(NamedTuple):
    """The arguments of `boundnet.optimize.Solver` that the parameter groups determine, in its order."""

    method: str
    options: SolverOptions
    tol: float | None


def list_parameters(groups: list[ParamGroup]) -> list[Tensor]:
    """Return the parameters of all `groups`, in order."""
    return [parameter for group in groups for parameter in group["params"]]


def reject_arguments(arguments: Mapping[str, Any]) -> None:
    """Raise TypeError, with a hint, for the first of the unsupported keyword `arguments`."""
    for name in arguments:
        matches = difflib.get_close_matches(name, {"bounds", *SHARED_KEYS} - {name}, n=1)
        hint = _ARGUMENT_HINTS.get(name, f"Did you mean {matches[0]}?" if matches else "")
        raise TypeError(f"Unsupported optimizer argument {name!r}. {hint}".strip())


def reject_misspelled_bounds(group: ParamGroup) -> None:
    """Raise ValueError for a key similar to "bounds". PyTorch accepts any key, so it would be ignored."""
    for key in group:
        if key != "bounds" and difflib.get_close_matches(str(key).lower(), ["bounds"], cutoff=0.8):
            raise ValueError(f"A parameter group has the key {key!r}. Did you mean 'bounds'?")


def parse_solver_config(method: str, groups: list[ParamGroup]) -> tuple[SolverConfig, int]:
    """Validate `groups`, and return the configuration of the solver for `method` and `max_iter`."""
    first = groups[0]
    for group in groups:
        if group.get("lr", 1) != 1 or "initial_lr" in group:
            raise ValueError(
                f"This optimizer has no learning rate to set or schedule. {_ARGUMENT_HINTS['lr']}"
            )
        if group.get("weight_decay"):
            raise ValueError(f"weight_decay is not supported. {_ARGUMENT_HINTS['weight_decay']}")
        for key in SHARED_KEYS if group is not first else ():
            if group.get(key) != first.get(key):
                raise ValueError(
                    f"The parameter groups differ in {key}: {first.get(key)!r} and {group.get(key)!r}. One "
                    "solver updates all parameters, so only bounds may differ between groups."
                )
    tol = first["tolerance_grad"]
    if tol is not None and not (isinstance(tol, Real) and 0 <= float(tol) < math.inf):
        raise ValueError(f"tolerance_grad must be a finite number >= 0 or None, not {tol!r}.")
    options = first["options"] or {}
    if not isinstance(options, Mapping):
        raise ValueError(f"options must be a dict, not {options!r}.")
    for name in options.keys() & _REPLACED_OPTIONS.keys():
        raise ValueError(
            f"options[{name!r}] only applies to boundnet.minimize: use {_REPLACED_OPTIONS[name]}."
        )
    if method == "lbfgs":
        options = {**options, "memory": _get_positive_integer(first, "history_size", 1000)}
    config = SolverConfig(
        method, find_method(method).parse_options(options), None if tol is None else float(tol)
    )
    return config, _get_positive_integer(first, "max_iter", 10**9)


def _get_positive_integer(group: ParamGroup, key: str, max_value: int) -> int:
    value = group[key]
    if not (isinstance(value, int | Integral) and 1 <= int(value) <= max_value):
        raise ValueError(f"{key} must be an integer from 1 to {max_value:,}, not {value!r}.")
    return int(value)


def collect_bounds(groups: list[ParamGroup], start_index: int = 0) -> dict[Tensor, Bounds]:
    """Return the bounds of each trainable, initialized, non-empty parameter in ``groups[start_index:]``."""
    bounds = {}
    for group in groups[start_index:]:
        lower, upper = parse_bounds(group["bounds"])
        for parameter in group["params"]:
            if parameter.requires_grad and not is_lazy(parameter) and parameter.numel():
                try:
                    _check_dtype_and_layout(parameter)
                    bounds[parameter] = make_bounds(parameter, lower, upper)
                except ValueError as error:
                    raise ValueError(f"Parameter {_describe_parameter(parameter, groups)}: {error}") from None
    return bounds


def _check_dtype_and_layout(parameter: Tensor) -> None:
    if parameter.dtype not in (torch.float32, torch.float64, torch.complex64, torch.complex128):
        raise ValueError(f"{parameter.dtype} is too imprecise for a line search. Use .float() or .double().")
    if parameter.layout is not torch.strided:
        raise ValueError(f"its layout is {parameter.layout}. Make it dense; only gradients may be sparse.")


def _describe_parameter(parameter: Tensor, groups: list[ParamGroup]) -> str:
    """Return the name of `parameter`, or its index and that of its group, for an error message."""
    return next(
        repr(group["param_names"][index]) if "param_names" in group else f"{index} of group {group_index}"
        for group_index, group in enumerate(groups)
        for index, member in enumerate(group["params"])
        if member is parameter
    )


def serialize_group(group: ParamGroup) -> ParamGroup:
    """Return a copy of `group` without NumPy types, which ``torch.load(weights_only=True)`` rejects."""
    shared = {key: convert_scalars(group[key]) for key in SHARED_KEYS if key in group}
    return group | shared | {"bounds": serialize_bounds(group["bounds"])}


def convert_scalars(value: Any) -> Any:
    """Return `value`, which may be a nested mapping, with NumPy scalars converted to Python scalars."""
    if isinstance(value, Mapping):
        return {key: convert_scalars(entry) for key, entry in value.items()}
    return value.item() if hasattr(value, "item") else value
