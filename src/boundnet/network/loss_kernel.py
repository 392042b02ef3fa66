"""Compile the formulas of the losses for one panel of rows."""

from typing import Any

from boundnet.losses.base import OutputFunction
from boundnet.losses.registry import LOSSES
from boundnet.network import elementary
from boundnet.network.simd import (
    PANEL_COLUMN_BYTES,
    Accumulator,
    IntegerValue,
    KernelBuilder,
    SimdVector,
    simd_function,
)


class _SimdBatch:
    """A `Batch` over one panel, whose raw predictions it replaces with the weighted derivatives."""

    exp = staticmethod(elementary.exp)
    log1p = staticmethod(elementary.log1p)
    logistic = staticmethod(elementary.logistic)
    multiply_add = staticmethod(SimdVector.multiply_add)

    def __init__(
        self,
        code: KernelBuilder,
        raw: IntegerValue,
        targets: IntegerValue,
        size: IntegerValue,
        threshold: IntegerValue,
    ) -> None:
        self._code = code
        self._raw = raw
        self._targets = targets
        self._size = size  # Of the raw predictions, in bytes.
        self.threshold = code.broadcast(threshold)
        self.row_weights = code.load(targets + size)

    def clip(self, x: SimdVector, lower: SimdVector, upper: SimdVector) -> SimdVector:
        return x.maximum(lower).minimum(upper)

    def where(self, condition: SimdVector, if_true: SimdVector | float, if_false: SimdVector) -> SimdVector:
        return if_false.select(condition, if_true)

    def _load(self, offset: IntegerValue) -> tuple[SimdVector, SimdVector]:
        return self._code.load(self._raw + offset), self._code.load(self._targets + offset)

    def compute_maximum(self) -> SimdVector:
        largest = Accumulator(self._code.load(self._raw))
        for offset in self._code.range(self._size, PANEL_COLUMN_BYTES):
            largest.set(largest.get().maximum(self._code.load(self._raw + offset)))
        return largest.get()

    def sum_outputs(self, function: OutputFunction, derivative: OutputFunction | None = None) -> SimdVector:
        total = Accumulator(self._code.zeros())
        for offset in self._code.range(self._size, PANEL_COLUMN_BYTES):
            z, y = self._load(offset)
            total.set(total.get() + function(z, y))
            if derivative is not None:
                (derivative(z, y) * self.row_weights).store(self._raw + offset)
        return total.get()

    def transform_outputs(self, function: OutputFunction) -> None:
        for offset in self._code.range(self._size, PANEL_COLUMN_BYTES):
            function(*self._load(offset)).store(self._raw + offset)

    def set_derivative(self, derivative: OutputFunction) -> None:
        self.transform_outputs(lambda z, y: derivative(z, y) * self.row_weights)


@simd_function
def add_loss(
    code: KernelBuilder,
    raw: IntegerValue,
    targets: IntegerValue,
    output_count: IntegerValue,
    loss_index: IntegerValue,
    threshold: IntegerValue,
    totals: IntegerValue,
) -> None:
    """Replace a panel's raw predictions with deltas, and add each row's loss to float64 `totals`.

    The panel column after `targets` holds the sample weights.
    """
    batch: Any = _SimdBatch(code, raw, targets, output_count * PANEL_COLUMN_BYTES, threshold)
    values = Accumulator(code.zeros())
    for case in code.switch(loss_index, range(len(LOSSES))):
        values.set(LOSSES[case].compute_row_losses(batch))
    (values.get() * batch.row_weights).extend_to_float64().add_to(totals)
