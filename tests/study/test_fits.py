"""Interrupts, warnings, split constraints, progress logging and the order of trials."""

import contextlib
import json
import logging
import signal
import warnings

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier

from boundnet import BoundedMLPClassifier
from boundnet.splitting.constraints import SplitConstraints
from boundnet.study import compare, load_results
from boundnet.study.dataset import encode_dataset
from boundnet.study.experiment import Experiment
from boundnet.study.runner import run_study
from tests.study.estimators import NaiveBayes


class InterruptedNetwork(MLPClassifier):
    """Receives SIGINT inside scikit-learn's training loop, which catches the KeyboardInterrupt."""

    def _backprop(self, *args):
        signal.raise_signal(signal.SIGINT)


class SuppressesInterrupt(NaiveBayes):
    def before_fit(self, X, y):
        with contextlib.suppress(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)


@pytest.fixture
def default_interrupt_handler():
    """Install Python's SIGINT handler, which a process started in the background lacks."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize(
    "estimator",
    [
        InterruptedNetwork(),
        GridSearchCV(InterruptedNetwork(), {"alpha": [1, 2]}, cv=2),
        SuppressesInterrupt(),
    ],
    ids=["network", "grid-search", "silent"],
)
def test_interrupted_fit_is_not_stored(iris, tmp_path, estimator, default_interrupt_handler):
    methods = {"before": NaiveBayes(), "interrupted": estimator, "after": NaiveBayes()}
    with pytest.raises(KeyboardInterrupt):
        compare(methods, *iris, folds=2, repeats=1, store=tmp_path)
    assert set(load_results(tmp_path)["method"]) == {"before"}
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@pytest.mark.parametrize("action", ["always", "error"])
def test_fits_that_reach_max_iter_do_not_warn(iris, action):
    methods = {"network": BoundedMLPClassifier((3,), bounds=2, max_iter=2), "mlp": MLPClassifier(max_iter=2)}
    with warnings.catch_warnings(record=True, action=action) as caught:
        results = compare(methods, *iris, folds=2, repeats=1)
    assert not caught
    assert set(results["stop"]) == {"max_iterations"}


def test_groups_are_passed_to_boundnet_estimators(iris):
    received_groups = []

    class RecordsGroups(BoundedMLPClassifier):
        def fit(self, X, y, groups=None):
            received_groups.append(groups)
            return super().fit(X, y, groups=groups)

    estimator = RecordsGroups((3,), bounds=2, max_iter=2)
    compare([estimator], *iris, groups=np.arange(150) // 5, folds=2, repeats=1)
    assert [np.unique_counts(groups).counts.min() for groups in received_groups] == [5, 5]


def test_trials_run_in_repeat_order_across_datasets_and_methods(iris, tmp_path):
    methods = {"main": NaiveBayes(), "variant": NaiveBayes()}
    datasets = [encode_dataset(name, *iris, is_classification=True) for name in ("first", "second")]
    constraints = SplitConstraints(np.arange(150))
    experiments = [
        Experiment(dataset, constraints, methods, {"main": 3, "variant": 2}, 2, 0) for dataset in datasets
    ]
    run_study(experiments, tmp_path)
    repeats = [json.loads(line)["repeat"] for line in (tmp_path / "trials.jsonl").read_text().splitlines()]
    assert repeats == [0] * 4 + [1] * 4 + [2] * 2


def test_progress_is_logged(iris, caplog):
    with caplog.at_level(logging.INFO, "boundnet"):
        compare([NaiveBayes()], *iris, folds=2, repeats=2)
    assert caplog.messages[-1] == "Comparing: 100%, 2 of 2 trials, about 0 s left"
