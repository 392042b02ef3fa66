"""Parse a parameter group's `bounds`, and round them inward to each parameter's dtype."""

import functools
import math
from typing import Any, NamedTuple

import torch
from torch import Tensor

type Bound = float | Tensor

_VALID_FORMS = "a number b for [-b, b], a pair (lower, upper) of numbers or tensors, or None"


class Bounds(NamedTuple):
    """The bounds of one parameter, in its dtype and on its device. They broadcast to its shape."""

    lower: Tensor
    upper: Tensor

    def equals(self, other: Bounds) -> bool:
        """Return whether the lower and the upper bounds both equal those of `other`."""
        return self is other or all(map(torch.equal, self, other, strict=True))


def parse_bounds(bounds: Any) -> tuple[Bound, Bound]:
    """Return the lower and the upper bound, each a float or a new float64 tensor on the CPU."""
    if isinstance(bounds, tuple | list):
        if len(bounds) != 2:
            raise ValueError(f"bounds has {len(bounds)} entries. It must be {_VALID_FORMS}.")
        return _parse_bound(bounds[0], -math.inf), _parse_bound(bounds[1], math.inf)
    radius = _parse_bound(bounds, math.inf)
    if isinstance(radius, Tensor) or not radius >= 0:
        raise ValueError(f"bounds must be {_VALID_FORMS}, not {bounds!r}.")
    return -radius, radius


def _parse_bound(value: Any, default: float) -> Bound:
    if value is None:
        return default
    if type(value) in (float, int):
        return float(value)
    try:
        tensor = torch.as_tensor(value, device="cpu")
    except TypeError, ValueError, RuntimeError:
        tensor = None
    if tensor is None or tensor.is_complex() or tensor.dtype is torch.bool:
        raise ValueError(f"A bound must be a real number or a tensor, not {value!r}. Pass {_VALID_FORMS}.")
    # Convert `value` again, since `tensor` has rounded a list of floats to float32.
    bound = torch.as_tensor(value, dtype=torch.float64, device="cpu").detach()
    return bound.clone() if bound.ndim else bound.item()


def serialize_bounds(bounds: Any) -> Any:
    """Return `bounds` in types that ``torch.load(weights_only=True)`` accepts."""
    if isinstance(bounds, tuple | list):
        return parse_bounds(bounds)
    return None if bounds is None else parse_bounds(bounds)[1]


def make_bounds(parameter: Tensor, lower: Bound, upper: Bound) -> Bounds:
    """Return the widest bounds within [`lower`, `upper`] that the dtype of `parameter` represents exactly.

    Rounding is monotonic, so a float64 point within these bounds stays within them when cast to that dtype.
    """
    is_scalar = isinstance(lower, float) and isinstance(upper, float)
    if parameter.is_complex():
        if not (is_scalar and -lower == upper == math.inf):
            raise ValueError(
                f"its dtype is {parameter.dtype}, and complex numbers are unordered. Put it in a group with "
                "bounds=None, or bound a real parameter and call torch.view_as_complex on it in the model."
            )
        infinity = torch.full((), complex(math.inf, math.inf), dtype=parameter.dtype, device=parameter.device)
        return Bounds(-infinity, infinity)
    if is_scalar:
        return _round_bounds_cached(lower, upper, parameter.dtype, parameter.device)
    for bound in (lower, upper):
        if isinstance(bound, Tensor) and not _is_broadcastable(bound.shape, parameter.shape):
            raise ValueError(
                f"a bound of shape {tuple(bound.shape)} does not broadcast to its shape, "
                f"{tuple(parameter.shape)}. Put the parameter in a separate group."
            )
    return _round_bounds(lower, upper, parameter.dtype, parameter.device)


def _is_broadcastable(shape: torch.Size, target: torch.Size) -> bool:
    pairs = zip(reversed(shape), reversed(target), strict=False)
    return len(shape) <= len(target) and all(size in (1, target_size) for size, target_size in pairs)


def _round_bounds(lower: Bound, upper: Bound, dtype: torch.dtype, device: torch.device) -> Bounds:
    tensors = (torch.as_tensor(bound, dtype=torch.float64, device="cpu") for bound in (lower, upper))
    exact = Bounds(*torch.broadcast_tensors(*tensors))
    _check_bounds(exact.lower <= exact.upper, exact, "lower must be <= upper, and neither may be NaN")
    rounded = Bounds(_round_up(exact.lower, dtype), -_round_up(-exact.upper, dtype))
    is_feasible = (rounded.lower <= rounded.upper) & (rounded.lower < math.inf) & (rounded.upper > -math.inf)
    reason = (
        f"no finite {dtype} number lies between them. Widen them, or freeze it with requires_grad_(False)"
    )
    _check_bounds(is_feasible, exact, reason)
    return Bounds(rounded.lower.to(device), rounded.upper.to(device))


_round_bounds_cached = functools.lru_cache(256)(_round_bounds)


def _round_up(bound: Tensor, dtype: torch.dtype) -> Tensor:
    """Round the float64 `bound` toward positive infinity in `dtype`."""
    nearest = bound.to(dtype)
    successor = nearest.nextafter(torch.full_like(nearest, math.inf))
    return torch.where(nearest.double() < bound, successor, nearest)


def _check_bounds(is_valid: Tensor, bounds: Bounds, reason: str) -> None:
    """Raise ValueError with `reason` for the first element of `bounds` where `is_valid` is false."""
    if not is_valid.all():
        index = tuple((~is_valid).nonzero()[0].tolist())
        location = f" at {list(index)}" if index else ""
        raise ValueError(
            f"its bounds{location} are {tuple(bound[index].item() for bound in bounds)}: {reason}."
        )
