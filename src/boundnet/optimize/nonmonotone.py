"""The recent objective values of a nonmonotone line search, in a ring buffer after the method's record."""

import math

from boundnet._jit import jit_inline
from boundnet.optimize.records import Address, view_float64


class NonmonotoneState:
    """The state of the ring buffer."""

    appended_count: int


@jit_inline
def append_value(state: NonmonotoneState, buffer: Address, capacity: int, value: float) -> None:
    """Append `value` to `buffer`, which has `capacity` elements."""
    view_float64(buffer)[state.appended_count % capacity] = value
    state.appended_count += 1


@jit_inline
def get_recent_maximum(state: NonmonotoneState, buffer: Address, capacity: int, value_count: int) -> float:
    """Return the maximum of the last `value_count` values in `buffer`."""
    maximum = -math.inf
    index = state.appended_count % capacity
    remaining_count = min(value_count, state.appended_count)
    while remaining_count > 0:
        index = (index if index else capacity) - 1
        maximum = max(maximum, view_float64(buffer)[index])
        remaining_count -= 1
    return maximum
