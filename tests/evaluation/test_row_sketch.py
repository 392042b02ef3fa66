import json

import numpy as np
import pytest

from boundnet.evaluation.row_sketch import count_trained_rows, make_row_sketch


def test_a_small_training_set_is_counted_exactly():
    matrix = np.random.default_rng(0).normal(size=(500, 3))
    matrix[::7, 1] = np.nan
    sketch = make_row_sketch(matrix[:300], np.zeros(300))
    assert count_trained_rows(sketch, matrix[200:], None).is_trained.tolist() == [True] * 100 + [False] * 200


def test_a_large_training_set_has_a_bounded_sketch_and_an_estimate():
    matrix = np.random.default_rng(0).normal(size=(220_000, 2))
    sketch = make_row_sketch(matrix[:200_000], np.zeros(200_000))
    assert len(json.dumps(sketch)) < 90_000
    overlap = count_trained_rows(sketch, matrix[190_000:], None)
    assert overlap.is_trained is None
    assert overlap.row_count == pytest.approx(10_000, rel=0.1)


def test_repeated_features_are_distinguished_by_the_target():
    rng = np.random.default_rng(0)
    matrix = rng.integers(3, size=(200, 2))
    targets = rng.normal(size=200)
    assert count_trained_rows(make_row_sketch(matrix[:150], targets[:150]), matrix, targets).row_count == 150
    assert make_row_sketch(matrix, targets > 0) is None
