"""A network's Jacobian for Levenberg-Marquardt, kept as factors and never formed whole.

A row of J is, layer by layer, the outer product of the layer's inputs and its deltas. Arrays here
are units x rows, and the residuals are ordered output by output.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, combinations_with_replacement

import numpy as np
from numpy.typing import NDArray

from boundnet.losses.links import Link
from boundnet.network.activations import ACTIVATIONS
from boundnet.network.kernel import Kernel
from boundnet.network.layout import split_layers
from boundnet.network.normal_matrix import compute_normal_matrix, compute_shallow_normal_matrix
from boundnet.network.rows import PackedRows, read_panels
from boundnet.optimize.objective import Vector

_BLOCK_BYTES = 4 * 2**20
# The shallow form stores a product for each pair of inputs and each pair of hidden units. It is the faster
# one unless either count exceeds the other by more than this factor.
_MAX_SHALLOW_ASPECT_RATIO = 4
_MIN_FACTOR = 1e-40


@dataclass(frozen=True)
class _Factors:
    """The factors of J on one block of rows."""

    inputs: list[Vector]  # For each layer, (fan-in + 1) x rows.
    derivatives: list[Vector]  # For each hidden layer, the activation's derivative as units x rows.
    matrices: list[Vector]  # For each layer after the first, its weights as fan-in x fan-out.
    output_derivatives: Vector  # Outputs x rows: each residual's derivative by its own raw prediction.
    softmax_outputs: Vector | None  # Outputs x rows. A softmax subtracts a rank-one term from that diagonal.
    residuals: Vector  # Outputs x rows.

    @cached_property
    def output_deltas(self) -> Vector:
        """The residuals' derivatives by the raw predictions, as outputs x fan-out x rows."""
        identity = np.eye(len(self.residuals))[:, :, None]
        coupling = identity if self.softmax_outputs is None else identity - self.softmax_outputs
        return coupling * self.output_derivatives[:, None]

    @cached_property
    def deltas(self) -> list[Vector]:
        """For each layer, outputs x fan-out x rows."""
        deltas = [self.output_deltas]
        for matrix, derivative in zip(self.matrices[::-1], self.derivatives[::-1], strict=True):
            delta = matrix @ deltas[0]
            delta *= derivative
            deltas.insert(0, delta)
        return deltas


class NetworkJacobian:
    """The weighted residuals of a network at one point, and products with their Jacobian."""

    def __init__(
        self,
        kernel: Kernel,
        rows: PackedRows,
        layer_sizes: tuple[int, ...],
        activation: str,
        link: Link,
        point: Vector,
    ) -> None:
        self._kernel = kernel
        self._rows = rows
        self._layer_sizes = layer_sizes
        self._point = point.copy()
        self._backward = ACTIVATIONS[activation].backward
        self._link = link

    def _compute_factors(self, first: int, last: int) -> _Factors:
        """Return the factors on the row panels from `first` to `last`, exclusive."""
        rows = self._rows
        units = self._kernel.compute_outputs(self._point, first, last, with_hidden=True)
        row_count = units.shape[1]
        layer_inputs = [read_panels(rows.inputs[first:last], row_count)]
        for size in self._layer_sizes[1:-1]:
            layer_inputs.append(_flush_to_zero(units[:size]))
            units = units[size:]
        root_weight = np.sqrt(read_panels(rows.weights[first:last], row_count))
        predicted = self._link.apply_inverse(units)
        residuals = root_weight * (predicted - read_panels(rows.targets[first:last], row_count))

        derivative = self._link.differentiate_inverse(predicted)
        ones = np.ones((1, row_count))
        return _Factors(
            [np.concatenate((inputs, ones)) for inputs in layer_inputs],
            [self._backward(ones, activations) for activations in layer_inputs[1:]],
            [layer[:-1] for layer in split_layers(self._point, self._layer_sizes)[1:]],
            _flush_to_zero(root_weight * derivative),
            predicted if self._link.couples_outputs else None,
            residuals,
        )

    @cached_property
    def _factors(self) -> _Factors:
        return self._compute_factors(0, len(self._rows.panels))

    def _iterate_blocks(self) -> Iterator[_Factors]:
        panel_count = len(self._rows.panels)
        values_per_row = max(self._point.size, self._layer_sizes[-1] * sum(self._layer_sizes[1:]))
        # Each block adds one matrix to the sum, so a larger matrix needs more rows to amortize that.
        step = (
            max(_BLOCK_BYTES // (8 * values_per_row), 256, self._point.size // 2)
            // self._rows.panel_row_count
        )
        if step >= panel_count:
            yield self._factors
            return
        for first in range(0, panel_count, step):
            yield self._compute_factors(first, min(first + step, panel_count))

    @property
    def residuals(self) -> Vector:
        return self._factors.residuals.ravel()

    def compute_normal_matrix(self) -> Vector:
        """Return J'J, summed over blocks of rows."""
        blocks = self._iterate_blocks()
        total = self._compute_normal_block(next(blocks))
        for factors in blocks:
            total += self._compute_normal_block(factors)
        return total

    def _compute_normal_block(self, factors: _Factors) -> Vector:
        is_coupled = self._link.couples_outputs
        shorter, longer = sorted((self._layer_sizes[0] + 1, self._layer_sizes[1]))
        if is_coupled or len(self._layer_sizes) != 3 or longer > _MAX_SHALLOW_ASPECT_RATIO * shorter:
            return compute_normal_matrix(factors.inputs, factors.deltas, is_coupled)
        # The identity activation gives one row of derivatives for all units.
        derivatives = np.broadcast_to(factors.derivatives[0], factors.inputs[1][:-1].shape)
        return compute_shallow_normal_matrix(
            factors.inputs, derivatives, factors.matrices[0], factors.output_derivatives
        )

    def compute_gram_matrix(self, columns: NDArray[np.bool_]) -> Vector:
        """Return JJ' over the selected columns: for whole layers, (inputs'inputs) * (deltas'deltas)."""
        factors = self._factors
        output_count, row_count = factors.residuals.shape
        total = np.zeros((output_count, row_count, output_count, row_count))
        masks = split_layers(columns, self._layer_sizes)
        for inputs, deltas, mask in zip(factors.inputs, factors.deltas, masks, strict=True):
            # Treat an input with most weights selected as wholly selected, then correct weight by weight.
            is_whole = mask.mean(axis=1) > 0.5
            if is_whole.any():
                _add_layer_gram(total, inputs if is_whole.all() else inputs[is_whole], deltas)
            _add_column_gram(total, inputs, deltas, mask & ~is_whole[:, None], np.add)
            _add_column_gram(total, inputs, deltas, ~mask & is_whole[:, None], np.subtract)
        for first, second in combinations(range(output_count), 2):
            total[second, :, first] = total[first, :, second].T
        return total.reshape(factors.residuals.size, -1)

    def matvec(self, step: Vector) -> Vector:
        """Return J step."""
        factors = self._factors
        layers = zip(factors.inputs, factors.deltas, split_layers(step, self._layer_sizes), strict=True)
        products = [np.einsum("kur,ur->kr", deltas, change.T @ inputs) for inputs, deltas, change in layers]
        return np.sum(products, axis=0).ravel()

    def rmatvec(self, weights: Vector) -> Vector:
        """Return J' weights, by backpropagation."""
        factors = self._factors
        delta = np.einsum("kur,kr->ur", factors.output_deltas, weights.reshape(factors.residuals.shape))
        products = [factors.inputs[-1] @ delta.T]
        for index in reversed(range(len(factors.matrices))):
            delta = factors.matrices[index] @ delta
            delta *= factors.derivatives[index]
            products.insert(0, factors.inputs[index] @ delta.T)
        return np.concatenate(products, axis=None)


def _flush_to_zero(factors: Vector) -> Vector:
    """Zero the negligible factors of saturated units, whose products would be slow subnormal numbers."""
    return np.where(np.abs(factors) < _MIN_FACTOR, 0.0, factors)


def _add_layer_gram(total: Vector, inputs: Vector, deltas: Vector) -> None:
    """Add a whole layer's JJ' to the upper blocks of `total`, of shape (outputs, rows, outputs, rows)."""
    input_gram = inputs.T @ inputs
    is_used = deltas.any(axis=2)  # In the last layer, an uncoupled output has one nonzero unit.
    for first, second in combinations_with_replacement(range(len(deltas)), 2):
        units = np.flatnonzero(is_used[first] & is_used[second])
        if units.size:
            used = slice(units[0], units[-1] + 1)
            block = deltas[first, used].T @ deltas[second, used]
            block *= input_gram
            total[first, :, second] += block


def _add_column_gram(
    total: Vector, inputs: Vector, deltas: Vector, mask: NDArray[np.bool_], accumulate: np.ufunc
) -> None:
    """Accumulate into `total` JJ' over the weights of one layer that `mask` selects."""
    residual_count = total.shape[0] * total.shape[1]
    matrix = total.reshape(residual_count, residual_count)
    sources, targets = np.nonzero(mask)
    step = max(4 * _BLOCK_BYTES // (8 * residual_count), 256)
    for start in range(0, sources.size, step):
        chunk = slice(start, start + step)
        transposed = deltas.transpose(1, 0, 2)[targets[chunk]] * inputs[sources[chunk], None]
        transposed = transposed.reshape(-1, residual_count)
        accumulate(matrix, transposed.T @ transposed, out=matrix)
