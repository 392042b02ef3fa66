import numpy as np
import pytest

from boundnet.network.initialization import (
    draw_fan_in_weights,
    draw_nguyen_widrow_weights,
    shrink_into_bounds,
)
from boundnet.network.layout import split_layers


def draw_weights(layer_sizes, seed, input_min=-1.0, input_max=1.0):
    ranges = np.full(layer_sizes[0], input_min), np.full(layer_sizes[0], input_max)
    return draw_nguyen_widrow_weights(
        layer_sizes, "logistic", "logistic", *ranges, np.random.default_rng(seed)
    )


def test_nguyen_widrow_has_the_published_norms_and_evenly_spaced_biases():
    hidden, output = split_layers(draw_weights((7, 16, 8), 0), (7, 16, 8))
    expected_norm = 4 * 0.7 * 16 ** (1 / 7)
    np.testing.assert_allclose(np.linalg.norm(hidden[:-1], axis=0), expected_norm)
    np.testing.assert_allclose(
        hidden[-1] * np.sign(hidden[0]), expected_norm * np.linspace(-1, 1, 16), atol=1e-12
    )
    np.testing.assert_allclose(np.linalg.norm(output[:-1], axis=0), 2 * 4 * 0.7 * 8 ** (1 / 16))


def test_nguyen_widrow_is_invariant_to_the_input_range():
    unit_range_layer, shifted_range_layer = (
        split_layers(draw_weights((3, 5, 1), 1, *input_range), (3, 5, 1))[0]
        for input_range in ((-1, 1), (10, 50))
    )
    x = np.array([-0.3, 0.9, 0.1])
    np.testing.assert_allclose(
        (30 + 20 * x) @ shifted_range_layer[:-1] + shifted_range_layer[-1],
        x @ unit_range_layer[:-1] + unit_range_layer[-1],
    )


@pytest.mark.parametrize("activation", ["logistic", "tanh"])
def test_fan_in_initialization_does_not_saturate_a_wide_network(activation):
    rng = np.random.default_rng(0)
    layer_sizes = (30, 568, 2)
    hidden, output = split_layers(draw_fan_in_weights(layer_sizes, activation, rng), layer_sizes)
    z = rng.normal(size=(500, 30)) @ hidden[:-1] + hidden[-1]
    activations = np.tanh(z) if activation == "tanh" else 1 / (1 + np.exp(-z))
    assert z.std() < 1.5
    assert np.abs(activations @ output[:-1] + output[-1]).max() < 2


def test_shrink_into_bounds_preserves_each_hyperplane():
    weights = draw_weights((4, 6, 2), 2)
    bounds = np.full(44, 0.5)
    shrunk = shrink_into_bounds(weights, (4, 6, 2), -bounds, bounds)
    assert np.abs(shrunk).max() == pytest.approx(0.5)
    for before, after in zip(split_layers(weights, (4, 6, 2)), split_layers(shrunk, (4, 6, 2)), strict=True):
        np.testing.assert_allclose(
            after / np.linalg.norm(after, axis=0), before / np.linalg.norm(before, axis=0)
        )
