"""Fuzz the model loader under limits on CPU time and memory. POSIX only.

    python benchmarks/fuzz_model_file.py [SECONDS] [FIRST_SEED]

A file with corrupted bytes must be rejected. A file that was mutated and then given a valid checksum must be
rejected too, or else predict, save and export.
"""

import common  # noqa: F401

# isort: split
import resource
import sys
import tempfile
import time
import traceback
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from boundnet import load
from boundnet.model.predict import predict_targets
from tests.files.model_file.fuzzing import check_corrupted_file, check_mutated_file
from tests.files.synthetic import VERSION1_PATHS

MAX_MEMORY_BYTES = 2 * 2**30
MAX_SECONDS_PER_FILE = 5


def run_check(check, seed, path):
    """Return whether `check(seed, path)` passes within the time limit. A failure is printed."""
    start = time.process_time()
    try:
        check(seed, path)
        assert time.process_time() - start < MAX_SECONDS_PER_FILE, f"exceeded {MAX_SECONDS_PER_FILE} s"
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        print(f"{check.__name__}({seed}): {frame.name}:{frame.lineno} {error!r:.200}")
        return False
    return True


def main(seconds=60, seed=0):
    predict_targets(load(VERSION1_PATHS[0]).model_, np.zeros((1, 4)))  # Compile before timing starts.
    deadline = time.process_time() + seconds
    resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (int(deadline) + 60, int(deadline) + 60))
    results = []
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "fuzzed.model"
        while time.process_time() < deadline:
            results += [run_check(check, seed, path) for check in (check_corrupted_file, check_mutated_file)]
            seed += 1
    print(f"{len(results):,} files, {results.count(False)} failures")
    return not all(results)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
