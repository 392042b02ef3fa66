"""Time a network's objective as a solver calls it."""

import common
import numba
import numpy as np

from boundnet._jit import call_address


@numba.njit
def _call_repeatedly(address, frame, call_count):
    for _ in range(call_count):
        call_address(address, frame)


def measure_evaluation_seconds(objective, w, call_count, with_gradient=True):
    """Return the seconds that one value and gradient take."""
    gradient = np.empty(w.size)
    value = np.empty(1)
    with objective.open() as callback:
        if callable(callback):
            return common.best_time(lambda: callback(w, gradient), 0.1, 3)
        frame = np.array(
            [callback.context, w.ctypes.data, gradient.ctypes.data * with_gradient, value.ctypes.data]
        )
        return (
            common.best_time(
                lambda: _call_repeatedly(callback.address, frame.ctypes.data, call_count), 0.1, 3
            )
            / call_count
        )
