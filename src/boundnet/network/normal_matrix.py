"""The Gauss-Newton matrix J'J of a network, from the factors of its Jacobian J.

Within a layer, a row of J is the Kronecker product of the layer's inputs and deltas, so the layer's columns
of J are a Khatri-Rao product. Factors are units x rows. Each function returns J'J for one block of rows, of
shape (weights, weights), with the weights in the order of `split_layers`.
"""

import functools

import numpy as np
from numpy.typing import NDArray

from boundnet.optimize.objective import Vector

_EPSILON = float(np.finfo(np.float64).eps)
_MIN_SKIPPED_FRACTION = 0.7  # With fewer rows to skip, one product for all outputs is faster.


def multiply_khatri_rao(left: Vector, right: Vector, out: Vector | None = None) -> Vector:
    """Return `left[i] * right[j]` for all (i, j) in row-major order, of shape (i * j, rows)."""
    shape = (len(left), len(right), left.shape[1])
    product = np.multiply(left[:, None], right, out=None if out is None else out.reshape(shape))
    return product.reshape(len(left) * len(right), -1)


def compute_normal_matrix(inputs: list[Vector], deltas: list[Vector], is_coupled: bool) -> Vector:
    """Return J'J for any network, with one symmetric product for each output.

    `inputs` holds (fan-in + 1, rows) and `deltas` (outputs, fan-out, rows) for each layer. Unless
    `is_coupled`, as with a softmax, an output depends only on its own unit of the last layer.
    """
    output_count, _, row_count = deltas[-1].shape
    sizes = [len(layer_inputs) * delta.shape[1] for layer_inputs, delta in zip(inputs, deltas, strict=True)]
    hidden_size = sum(sizes[:-1])
    normal = np.zeros((sum(sizes), sum(sizes)))
    transposed = np.empty((len(normal) if is_coupled else hidden_size + len(inputs[-1]), row_count))
    hidden = slice(hidden_size)
    for output in range(output_count):
        start = 0
        for layer_inputs, delta, size in zip(inputs[:-1], deltas[:-1], sizes[:-1], strict=True):
            multiply_khatri_rao(layer_inputs, delta[output], transposed[start : start + size])
            start += size
        units = slice(None) if is_coupled else slice(output, output + 1)
        multiply_khatri_rao(inputs[-1], deltas[-1][output, units], transposed[hidden_size:])
        product = transposed @ transposed.T
        last = slice(hidden_size, None) if is_coupled else slice(hidden_size + output, None, output_count)
        normal[hidden, hidden] += product[hidden, hidden]
        normal[hidden, last] += product[hidden, hidden_size:]
        normal[last, last] += product[hidden_size:, hidden_size:]
    normal[hidden_size:, hidden] = normal[hidden, hidden_size:].T
    return normal


def compute_shallow_normal_matrix(
    inputs: list[Vector], hidden_derivatives: Vector, output_weights: Vector, output_derivatives: Vector
) -> Vector:
    """Return J'J for one hidden layer and uncoupled outputs, summing over outputs before rows.

    The delta of hidden unit h for output k is `hidden_derivatives[h] * output_weights[h, k] *
    output_derivatives[k]`. The first layer's block then costs the same for any number of outputs, and is
    symmetric in the pair of inputs and in the pair of units separately.
    """
    features, activations = inputs
    unit_count, output_count = output_weights.shape
    hidden_size = len(features) * unit_count
    size = hidden_size + len(activations) * output_count
    normal = np.empty((size, size))
    normal[hidden_size:, hidden_size:] = 0.0
    curvatures = output_derivatives**2

    unit_pairs = _multiply_pairs(hidden_derivatives)
    unit_pairs *= _multiply_pairs(output_weights) @ curvatures
    pair_sums = _multiply_pairs(features) @ unit_pairs.T
    normal[:hidden_size, :hidden_size] = pair_sums.take(_index_pair_sums(len(features), unit_count))

    sums = _sum_output_products(features, hidden_derivatives, activations, curvatures)
    cross_sums = sums[:, :, :hidden_size] * np.tile(output_weights.T, len(features))[:, None]
    for output in range(output_count):
        last = slice(hidden_size + output, None, output_count)
        normal[last, :hidden_size] = cross_sums[output]
        normal[last, last] = sums[output, :, hidden_size:]
    normal[:hidden_size, hidden_size:] = normal[hidden_size:, :hidden_size].T
    return normal


def _sum_output_products(
    features: Vector, hidden_derivatives: Vector, activations: Vector, curvatures: Vector
) -> Vector:
    """Return, for each output k, `(curvatures[k] * activations) @ columns.T`.

    `columns` is the Khatri-Rao product of `features` and `hidden_derivatives`, followed by `activations`.
    """
    hidden_size = len(features) * len(hidden_derivatives)

    def sum_products(rows: NDArray[np.intp], selected_curvatures: Vector) -> Vector:
        columns = np.empty((hidden_size + len(activations), rows.size))
        multiply_khatri_rao(features.take(rows, 1), hidden_derivatives.take(rows, 1), columns[:hidden_size])
        columns[hidden_size:] = activations.take(rows, 1)
        weighted = multiply_khatri_rao(selected_curvatures.take(rows, 1), columns[hidden_size:])
        return (columns @ weighted.T).T.reshape(len(selected_curvatures), len(activations), -1)

    # Where an output is saturated, a row's term is below the rounding error of the sum, and is skipped.
    is_negligible = curvatures < _EPSILON * curvatures.max(axis=1, keepdims=True)
    is_sparse = is_negligible.mean(axis=1) > _MIN_SKIPPED_FRACTION
    sums = np.empty((len(curvatures), len(activations), hidden_size + len(activations)))
    for output in np.flatnonzero(is_sparse):
        sums[output] = sum_products(np.flatnonzero(~is_negligible[output]), curvatures[output, None])
    if not is_sparse.all():
        sums[~is_sparse] = sum_products(np.arange(features.shape[1]), curvatures[~is_sparse])
    return sums


def _multiply_pairs(factors: Vector) -> Vector:
    """Return `factors[i] * factors[j]` for all i <= j, in the order of `numpy.triu_indices`."""
    products = np.empty((len(factors) * (len(factors) + 1) // 2, factors.shape[1]))
    start = 0
    for index, factor in enumerate(factors):
        stop = start + len(factors) - index
        np.multiply(factor, factors[index:], out=products[start:stop])
        start = stop
    return products


def _index_pairs(factor_count: int) -> NDArray[np.intp]:
    """Return the symmetric matrix whose entry (i, j) is the index of that pair in `_multiply_pairs`."""
    first, second = np.triu_indices(factor_count)
    indices = np.empty((factor_count, factor_count), np.intp)
    indices[first, second] = np.arange(first.size)
    indices[second, first] = np.arange(first.size)
    return indices


@functools.lru_cache(maxsize=1)
def _index_pair_sums(input_count: int, unit_count: int) -> NDArray[np.intp]:
    """Return, for each pair of first-layer weights, its flat index in (input pairs, unit pairs)."""
    unit_pair_count = unit_count * (unit_count + 1) // 2
    indices = _index_pairs(input_count)[:, None, :, None] * unit_pair_count
    indices = indices + _index_pairs(unit_count)[:, None]
    return indices.reshape(input_count * unit_count, -1)
