"""The results do not depend on parallelism, interruptions or worker crashes."""

import signal
import socket
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from sklearn.datasets import load_iris

from boundnet import BoundedMLPClassifier
from boundnet.study import compare, load_results
from tests.study.estimators import CrashingClassifier, NaiveBayes


def run_comparison(baseline, repeats=3, **options):
    methods = {"aann": BoundedMLPClassifier((4,), solver="aann", bounds=2, max_iter=50), "baseline": baseline}
    results = compare(methods, *load_iris(return_X_y=True), folds=2, repeats=repeats, **options)
    return results.drop(columns=["seconds", "cpu_seconds"])


@pytest.fixture(scope="module")
def serial_results():
    return run_comparison(NaiveBayes())


@pytest.fixture
def trigger(tmp_path):
    (tmp_path / "trigger").touch()
    return tmp_path / "trigger"


@pytest.fixture(scope="module")
def scheduler():
    dask = pytest.importorskip("dask")
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1, "silence_logs": 50}
    loopback = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 1}),
        distributed.LocalCluster(n_workers=2, scheduler_kwargs=loopback, **options) as cluster,
    ):
        yield cluster.scheduler_address


def test_killed_study_resumes(serial_results, tmp_path):
    script = (
        "import os, sys; from tests.study.test_runner import NaiveBayes, run_comparison\n"
        "run_comparison(NaiveBayes(), store=sys.argv[1], "
        "verbose=lambda fraction, _: fraction < 0.5 or os.kill(os.getpid(), 9))"
    )
    child = subprocess.run([sys.executable, "-c", script, tmp_path], cwd=Path(__file__).parents[2])
    assert child.returncode == -signal.SIGKILL
    assert len(load_results(tmp_path)) == len(serial_results) / 2
    updates = []
    resumed = run_comparison(NaiveBayes(), store=tmp_path, verbose=lambda *pair: updates.append(pair))
    pd.testing.assert_frame_equal(resumed, serial_results)
    assert [round(6 * fraction) for fraction, _ in updates] == [3, 4, 5, 6]
    assert updates[-1][1] == "6 of 6 trials, about 0 s left"


def test_local_worker_crash_loses_no_result(serial_results, trigger):
    pd.testing.assert_frame_equal(run_comparison(CrashingClassifier(str(trigger)), n_jobs=2), serial_results)
    assert not trigger.exists()


def test_dask_worker_crash_loses_no_result(serial_results, scheduler, trigger):
    pd.testing.assert_frame_equal(run_comparison(NaiveBayes(), scheduler=scheduler), serial_results)
    pd.testing.assert_frame_equal(
        run_comparison(CrashingClassifier(str(trigger)), scheduler=scheduler), serial_results
    )
    assert not trigger.exists()


def test_repeated_worker_crash_is_recorded_as_failure(serial_results):
    results = run_comparison(CrashingClassifier(), repeats=1, n_jobs=2)
    assert results["accuracy"][:2].tolist() == serial_results["accuracy"][:2].tolist()
    assert results["error"].str.contains("worker process died").tolist() == [False, False, True, True]


def test_unreachable_scheduler_raises_connection_error(monkeypatch, tmp_path):
    pytest.importorskip("distributed")
    monkeypatch.setattr("boundnet.study.cluster.CONNECT_TIMEOUT_SECONDS", 0.3)
    with socket.socket() as unused_socket:  # Bound but not listening, so connections to it are refused.
        unused_socket.bind(("127.0.0.1", 0))
        with pytest.raises(ConnectionError, match="Cannot connect to a Dask scheduler"):
            run_comparison(
                NaiveBayes(),
                scheduler=f"tcp://127.0.0.1:{unused_socket.getsockname()[1]}",
                store=tmp_path / "study",
            )
    assert not (tmp_path / "study").exists()
