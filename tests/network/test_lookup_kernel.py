"""The lookup kernel against PyTorch's autograd on the equivalent dense inputs."""

import numpy as np
import pandas as pd
import pytest
import torch

from boundnet.losses.registry import select_loss
from boundnet.network.layout import count_weights, split_layers
from boundnet.network.objective import PackedObjective
from boundnet.preprocessing.encoder import TransformType
from boundnet.preprocessing.matrix import infer_schema
from boundnet.training.data import TrainingData
from boundnet.training.fold import FoldData

ROW_COUNT = 150
ACTIVATIONS = {"relu": torch.relu, "tanh": torch.tanh, "logistic": torch.sigmoid}


def make_fold(class_count):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "smooth": rng.normal(size=ROW_COUNT),
            "repeated": rng.poisson(2, ROW_COUNT).astype(float),
            "binary": rng.integers(0, 2, ROW_COUNT),
            "category": rng.choice(list("abcde"), ROW_COUNT),
        }
    )
    frame = frame.mask(rng.random(frame.shape) < 0.1)
    targets = rng.integers(0, class_count, ROW_COUNT) if class_count else rng.normal(size=(ROW_COUNT, 2))
    classes = np.arange(class_count) if class_count else None
    weights = rng.uniform(0.5, 2, ROW_COUNT)
    data = TrainingData(*infer_schema(frame), targets, select_loss("auto", class_count), weights, classes)
    return FoldData(data, np.arange(ROW_COUNT), np.arange(0), "robust")


def encode_with_numpy(encoder, matrix):
    x = matrix[:, encoder.column]
    t = (x - encoder.center) * encoder.scale
    functions = [t, t / np.sqrt(1 + t * t), np.clip(t, 0, 1), x == encoder.center, 0 * t]
    inputs = encoder.gain * np.choose(encoder.transform_type, functions) + encoder.offset
    return np.where(np.isnan(x), encoder.imputed_value, inputs)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2e-5), (np.float64, 1e-12)])
@pytest.mark.parametrize(
    ("hidden_sizes", "activation", "class_count"),
    [((), "relu", 3), ((5,), "logistic", 2), ((70, 33), "relu", 0), ((32, 9, 40), "tanh", 11)],
)
def test_value_and_gradient_agree_with_autograd(hidden_sizes, activation, class_count, dtype, tolerance):
    fold = make_fold(class_count)
    data = fold.data
    encoder = fold.features.get_encoder("robust", 12)
    assert {TransformType.PIECEWISE_LINEAR, TransformType.ONE_HOT} <= set(encoder.transform_type)
    rows = fold.get_packed_rows(encoder, np.dtype(dtype), is_training=True, uses_lookups=True)
    assert rows.inputs.shape[1] < len(encoder.column) / 2
    objective = PackedObjective(rows, hidden_sizes, activation, data.loss)
    point = np.random.default_rng(1).normal(0, 0.2, count_weights(objective.layer_sizes))

    weights = torch.tensor(point, requires_grad=True)
    units = torch.tensor(encode_with_numpy(encoder, data.matrix))
    for depth, layer in enumerate(split_layers(weights, objective.layer_sizes)):
        units = (ACTIVATIONS[activation](units) if depth else units) @ layer[:-1] + layer[-1]
    targets = torch.tensor(fold.scale_targets(fold.train))
    if class_count > 2:
        losses = torch.nn.functional.cross_entropy(units, targets, reduction="none")
    elif class_count:
        losses = torch.nn.functional.binary_cross_entropy_with_logits(units, targets, reduction="none")[:, 0]
    else:
        losses = (units - targets).square().mean(dim=1)
    expected = losses @ torch.tensor(data.sample_weight / data.sample_weight.sum())
    expected.backward()

    for _ in range(2):  # The second evaluation reuses the tables' memory.
        value, gradient = objective(point)
        assert value == pytest.approx(expected.item(), rel=tolerance)
        np.testing.assert_allclose(gradient, weights.grad, atol=tolerance * weights.grad.abs().max().item())
    np.testing.assert_allclose(objective.compute_outputs(point).T, units.detach(), atol=10 * tolerance)
