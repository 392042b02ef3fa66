"""Evaluations to a projected gradient norm of 1e-5, beside SciPy's L-BFGS-B.

Usage: python benchmarks/minimize_evaluations.py [known] [other]

"known" is the 32 problems of the tests, on which `lbfgs` was tuned; "other" is other CUTEst problems.
"""

import sys
from pathlib import Path
from statistics import geometric_mean

from common import print_header, print_row  # isort: skip

import scipy.optimize

import boundnet

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.optimize.problems import KNOWN_MINIMA, load_problem

TOLERANCE = 1e-5
MAX_EVALUATIONS = 1000
# Box-constrained problems that S2MPJ evaluates within a few milliseconds, at their default sizes.
OTHER_PROBLEMS = """
AIRCRFTB BIGGS3 BOX2 BQP1VAR BRANIN BRATU1D CYCLOOCTLS DEGDIAG DEGTRID2 DEGTRID DEVGLA2B DGOSPEC DIAGIQB
DIAGIQE DIAGIQT DIAGPQB DIAGPQE DIAGPQT EG1 EGGCRATEB ELATVIDUB EXP2B EXPLIN2 EXPQUAD HIMMELP1 HS3MOD
JNLBRNG1 JNLBRNG2 JNLBRNGB LEVYMONT5 LEVYMONT6 LEVYMONT7 LEVYMONT8 LEVYMONT LMINSURF NCVXBQP2 NCVXBQP3
NOBNDTOR OBSTCLAL OBSTCLBM OBSTCLBU PALMER5A PALMER5B PALMER5E PALMER6A PALMER6E PALMER8A PALMER8E PFIT1LS
PFIT2LS PFIT3LS PFIT4LS POWELLBC PRICE3B PRICE4B QINGB QUDLIN RAYBENDL SCOND1LS SIM2BQP SIMBQP SINEALI
TORSION2 TORSION3 TORSION4 TORSION5 TORSION6 TORSIONB TORSIONC TORSIOND TORSIONE TORSIONF WAYSEA1B WAYSEA2B
WEEDS YFIT
"""


def count_evaluations(problem, method):
    """Return the evaluations until one first meets the tolerance (or None), and those of the whole run."""
    gradient_norms = []

    def evaluate_objective(x):
        value, gradient = problem.function(x)
        gradient_norms.append(problem.compute_projected_gradient_norm(x, gradient))
        return value, gradient

    arguments = {"jac": True, "bounds": problem.bounds, "method": method}
    options = {"maxfun": MAX_EVALUATIONS, "gtol": TOLERANCE}
    if method == "L-BFGS-B":  # Without ftol=0 it would often stop short of the tolerance.
        scipy.optimize.minimize(evaluate_objective, problem.x0, **arguments, options=options | {"ftol": 0})
    else:
        boundnet.minimize(evaluate_objective, problem.x0, **arguments, options=options)
    return next(
        (k for k, norm in enumerate(gradient_norms[:MAX_EVALUATIONS], 1) if norm <= TOLERANCE), None
    ), len(gradient_norms)


def print_comparison(names):
    baseline = {name: count_evaluations(load_problem(name), "L-BFGS-B") for name in names}
    print_header("Method", f"Solved of {len(baseline)}", "To the tolerance", "Whole run", "Not solved")
    for method in ("L-BFGS-B", "lbfgs", "aann"):
        counts = (
            baseline
            if method == "L-BFGS-B"
            else {name: count_evaluations(load_problem(name), method) for name in names}
        )
        solved_by_both = [name for name in names if counts[name][0] and baseline[name][0]]
        ratios = (
            geometric_mean(counts[name][k] / baseline[name][k] for name in solved_by_both) for k in (0, 1)
        )
        unsolved = [name for name in names if not counts[name][0]]
        print_row(method, len(counts) - len(unsolved), *ratios, ", ".join(unsolved))


if __name__ == "__main__":
    for problem_set in sys.argv[1:] or ["known", "other"]:
        print_comparison({"known": list(KNOWN_MINIMA), "other": OTHER_PROBLEMS.split()}[problem_set])
