"""Run experiments through joblib, storing each trial as it finishes."""

import contextlib
import functools
import time
from collections import Counter, defaultdict
from collections.abc import Generator, Iterable, Iterator, Sequence
from pathlib import Path

import pandas as pd
from joblib import Parallel, delayed
from joblib.externals.loky.process_executor import TerminatedWorkerError

from boundnet._common.progress import ProgressCallback, open_progress
from boundnet.files.atomic import StrPath
from boundnet.study.description import describe_experiment
from boundnet.study.experiment import Experiment, Trial
from boundnet.study.fits import make_failed_record, run_trial
from boundnet.study.results import TrialKey, TrialRecord, get_trial_key, tabulate_records
from boundnet.study.store import open_store


def run_study(
    experiments: Sequence[Experiment],
    store: StrPath | None = None,
    n_jobs: int | None = None,
    scheduler: str | None = None,
    verbose: bool | ProgressCallback = False,
) -> pd.DataFrame:
    """Run every trial that has not succeeded in `store`, and return the results table of all trials.

    The parameters are those of `compare`. Progress is reported before the first trial and after each one.
    """
    by_name = {experiment.dataset.name: experiment for experiment in experiments}
    descriptions = {name: describe_experiment(experiment) for name, experiment in by_name.items()}
    keys = _list_trial_keys(experiments)
    with contextlib.ExitStack() as stack:
        report_progress = stack.enter_context(open_progress("Comparing", verbose))
        if scheduler is not None:
            from boundnet.study.cluster import use_cluster

            stack.enter_context(use_cluster(scheduler))
            n_jobs = -1
        records: dict[TrialKey, TrialRecord] = {}
        append_record = None
        if store is not None:
            stored_records, append_record = stack.enter_context(open_store(Path(store), descriptions))
            # A failed trial has no pooled scores. It is retried, since the cause may have been transient.
            records = {key: record for key, record in stored_records.items() if record["pooled"]}
        pending_keys = [key for key in keys if key not in records]
        trials = (by_name[name].make_trial(method, repeat) for name, method, repeat in pending_keys)
        timer = _RemainingTime(pending_keys)
        message = f"{len(records):,} of {len(keys):,} trials were stored already" if records else ""
        report_progress(len(records) / len(keys), message)
        for record in stack.enter_context(contextlib.closing(_run_trials(trials, n_jobs))):
            records[get_trial_key(record)] = record
            if append_record is not None:
                append_record(record)
            remaining = format_duration(timer.update_estimate(record))
            message = f"{len(records):,} of {len(keys):,} trials, about {remaining} left"
            report_progress(len(records) / len(keys), message)
    return tabulate_records(records.values(), descriptions)


def _list_trial_keys(experiments: Sequence[Experiment]) -> list[TrialKey]:
    """Return the keys of all trials in repeat order, so that a partial store is a balanced smaller study."""
    keys = [
        (experiment.dataset.name, method, repeat)
        for experiment in experiments
        for method, repeat_count in experiment.repeat_counts.items()
        for repeat in range(repeat_count)
    ]
    return sorted(keys, key=lambda key: key[2])


class _RemainingTime:
    """Estimates the remaining time from the mean duration of each (dataset, method) pair's trials."""

    def __init__(self, pending_keys: Iterable[TrialKey]) -> None:
        self._trial_counts = Counter(key[:2] for key in pending_keys)
        self._finished_counts: Counter[tuple[str, str]] = Counter()
        self._fit_seconds: dict[tuple[str, str], float] = defaultdict(float)
        self._start_time = time.monotonic()

    def update_estimate(self, record: TrialRecord) -> float:
        """Count a finished trial, and return the estimated remaining wall time in seconds."""
        pair = get_trial_key(record)[:2]
        self._finished_counts[pair] += 1
        self._fit_seconds[pair] += max(sum(fit.get("seconds", 0.0) for fit in record["fits"]), 1e-6)
        total_seconds = sum(self._fit_seconds.values())
        means = {pair: self._fit_seconds[pair] / count for pair, count in self._finished_counts.items()}
        overall_mean = total_seconds / self._finished_counts.total()
        pending_counts = self._trial_counts - self._finished_counts
        pending_seconds = sum(count * means.get(pair, overall_mean) for pair, count in pending_counts.items())
        return (time.monotonic() - self._start_time) * pending_seconds / total_seconds


def format_duration(seconds: float) -> str:
    """Format a duration in seconds, minutes or hours."""
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def _run_trials(trials: Iterator[Trial], n_jobs: int | None) -> Generator[TrialRecord]:
    """Yield each trial's record. If a worker dies, rerun unfinished trials singly to isolate the cause."""
    unfinished: dict[TrialKey, Trial] = {}
    while True:
        with contextlib.suppress(TerminatedWorkerError):
            tracked_trials = (unfinished.setdefault(trial.key, trial) for trial in trials)
            for record in _dispatch_trials(tracked_trials, n_jobs):
                del unfinished[get_trial_key(record)]
                yield record
            return
        while unfinished:
            _, trial = unfinished.popitem()
            try:
                yield from _dispatch_trials([trial], n_jobs)
            except TerminatedWorkerError:
                yield make_failed_record(trial)


def _dispatch_trials(trials: Iterable[Trial], n_jobs: int | None) -> Iterator[TrialRecord]:
    # joblib's own Dask backend would scatter an argument, and scattered data is lost with its worker.
    calls = (delayed(functools.partial(run_trial, trial))() for trial in trials)
    return Parallel(n_jobs, return_as="generator_unordered", batch_size=1)(calls)
