"""Validate a network's architecture before it reaches compiled code."""

import numbers
from collections.abc import Iterable, Sequence
from typing import Any

from boundnet._common.validation import check_choice
from boundnet.network.activations import ACTIVATIONS
from boundnet.network.layout import count_weights

MAX_WEIGHT_COUNT = 50_000_000


def check_hidden_sizes(sizes: Any) -> tuple[int, ...]:
    """Return `hidden_layer_sizes` as a tuple, given a sequence of integers or one."""
    layer_sizes = tuple(sizes) if isinstance(sizes, Iterable) else (sizes,)
    if not all(isinstance(size, numbers.Integral) and int(size) > 0 for size in layer_sizes):
        raise ValueError(f"hidden_layer_sizes must hold positive integers, not {sizes!r}.")
    return tuple(map(int, layer_sizes))


def check_network(layer_sizes: Sequence[int], activation: str) -> None:
    """Raise ValueError if the kernel cannot compute this network."""
    check_choice("activation", activation, ACTIVATIONS)
    if count_weights(layer_sizes) > MAX_WEIGHT_COUNT:
        raise ValueError(
            f"A network with layer sizes {tuple(layer_sizes)} has {count_weights(layer_sizes):,} weights, "
            f"and the limit is {MAX_WEIGHT_COUNT:,}. Reduce hidden_layer_sizes."
        )
