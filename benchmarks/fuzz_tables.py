"""Fuzz the table reader for a given CPU time, with limits on memory and on the time for one file.

    python benchmarks/fuzz_tables.py [SECONDS] [FIRST_SEED]

The checks are those of `tests/files/tables/test_properties.py`. The resource limits need POSIX.
"""

import resource
import runpy
import sys
import tempfile
import time
import traceback
from pathlib import Path

MAX_MEMORY_BYTES = 6 * 2**30
MAX_SECONDS_PER_FILE = 5
CHECKS_PATH = Path(__file__).parents[1] / "tests" / "files" / "tables" / "test_properties.py"


def run_check(check, seed, path):
    """Run `check` with `seed` on the scratch file `path`. Return whether it passed, and print any failure."""
    start_time = time.process_time()
    try:
        check(seed, path)
        assert time.process_time() - start_time < MAX_SECONDS_PER_FILE, "timeout"
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        print(f"{check.__name__}({seed}): {Path(frame.filename).name}:{frame.lineno} {error!r:.200}")
        return False
    return True


def main(seconds=60, seed=0):
    resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (seconds + 60, seconds + 60))
    namespace = runpy.run_path(str(CHECKS_PATH))
    checks = [namespace["check_round_trip"], namespace["check_corrupt_file"]]
    results = []
    with tempfile.TemporaryDirectory() as directory:
        while time.process_time() < seconds:
            results += [run_check(check, seed, Path(directory) / "table") for check in checks]
            seed += 1
    print(f"{len(results):,} files, {results.count(False)} failures")
    return not all(results)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
