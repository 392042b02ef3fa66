"""Seconds to a first result from `minimize` in a new process, with an empty cache and with a full one.

Usage: python benchmarks/minimize_compile.py [METHOD ...]
"""

import os
import subprocess
import sys
import tempfile

from common import print_header, print_row

SCRIPT = """
import sys, time, scipy.optimize
from boundnet import minimize
start = time.perf_counter()
minimize(lambda x: (x @ x, 2 * x), [1.0], jac=True, method=sys.argv[1])
print(time.perf_counter() - start)
"""

if __name__ == "__main__":
    print_header("Method", "First process, s", "Second process, s")
    for method in sys.argv[1:] or ["lbfgs", "aann"]:
        with tempfile.TemporaryDirectory() as cache:
            command = [sys.executable, "-c", SCRIPT, method]
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            print_row(method, *(float(subprocess.check_output(command, env=environment)) for _ in range(2)))
