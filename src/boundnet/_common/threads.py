"""Thread counts."""

import numbers

import joblib


def resolve_thread_count(n_jobs: int | None) -> int:
    """Return the number of threads for `n_jobs`. None is 1, except inside `joblib.parallel_config`."""
    if n_jobs is None:
        return joblib.effective_n_jobs(None)
    if not isinstance(n_jobs, numbers.Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or a nonzero integer, not {n_jobs!r}.")
    return int(n_jobs) if n_jobs > 0 else max(joblib.cpu_count() + 1 + n_jobs, 1)
