"""The record that turns the columns of a matrix into a network's inputs."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from boundnet._common.arrays import FloatArray
from boundnet.preprocessing.derived import Transform

CLIP_LIMIT = 1e30  # Standardized values are clipped here, so that no finite value overflows a network.


class TransformType(IntEnum):
    """The function h of a value x, where t = clip((x - center) * scale, -CLIP_LIMIT, CLIP_LIMIT).

    The integers are stored in model files.
    """

    LINEAR = 0  # t
    SOFT_CLIP = 1  # t / sqrt(1 + t^2)
    PIECEWISE_LINEAR = 2  # clip(t, 0, 1)
    ONE_HOT = 3  # 1 if x == center, else 0
    MISSING_INDICATOR = 4  # 0; `imputed_value` marks a missing value


@dataclass(frozen=True, eq=False)
class Encoder:
    """Arrays with one entry for each input of a network, which reads one column.

    The input is `gain * h(x) + offset`, or `imputed_value` if x is missing. Neither `scale` nor `gain`
    is negative, so the first three transform types are non-decreasing in x. Column indices beyond the
    matrix's own refer to the outputs of `derived`, in order.
    """

    column: NDArray[np.int64]
    transform_type: NDArray[np.int64]
    center: FloatArray
    scale: FloatArray
    gain: FloatArray
    offset: FloatArray
    imputed_value: FloatArray
    derived: tuple[Transform, ...] = ()
