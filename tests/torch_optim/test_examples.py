"""Run each example with a reduced step count."""

import runpy
from pathlib import Path

import pytest
from matplotlib.image import imread


@pytest.fixture
def run_example(tmp_path):
    def run_example(name, step_count):
        example = runpy.run_path(Path(__file__).parents[2] / "examples" / f"torch_{name}.py")
        result = example["main"](steps=step_count, output=tmp_path / "plot.png")
        assert imread(tmp_path / "plot.png").std() > 0
        return result

    return run_example


def test_physics_example_recovers_both_constants(run_example):
    assert run_example("physics", 20) == pytest.approx((0.1, 10), rel=0.1)


def test_lstm_example_outperforms_mean_baseline(run_example):
    assert max(run_example("lstm", 2).values()) < 0.2


def test_dropout_example_error_rate_is_below_30_percent(run_example):
    assert max(run_example("dropout", 10).values()) < 30
