"""The time of a new process that fits 150 rows, compared with scikit-learn's network.

python benchmarks/start_up.py
"""

import subprocess
import sys
import time
from functools import partial

import common

LOAD_DATA = "from sklearn.datasets import load_iris; X, y = load_iris(return_X_y=True)"
FIT_AND_PREDICT = "M().fit(X, y).predict(X)"
SCRIPTS = {
    "import boundnet": "import boundnet",
    "scikit-learn": f"{LOAD_DATA}; from sklearn.neural_network import MLPClassifier as M; {FIT_AND_PREDICT}",
    "boundnet": f"{LOAD_DATA}; from boundnet import BoundedMLPClassifier as M; {FIT_AND_PREDICT}",
}


def time_script(script):
    """Return the wall-clock seconds of a new Python process that runs `script`."""
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
    return time.perf_counter() - start


def main():
    common.print_header("Process", "Seconds")
    timers = [partial(time_script, script) for script in SCRIPTS.values()]
    seconds = dict(zip(SCRIPTS, common.best_in_turns(*timers), strict=True))
    for row in seconds.items():
        common.print_row(*row)
    print(f"\nboundnet over scikit-learn: {seconds['boundnet'] / seconds['scikit-learn']:.2f}")


if __name__ == "__main__":
    main()
