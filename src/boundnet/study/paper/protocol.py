"""The methods of Livieris and Pintelas (2019), section 3, and the variants that are run beside them.

The paper leaves these choices open. Targets are 0 or 1 for each class; the loss is the mean squared error
over rows and outputs; biases are bounded too; and initial weights outside the bounds are clipped. The paper
does not state its input scaling either, so its methods run under each of `SCALINGS`.

On each dataset all methods use the same precision. All stop at a projected gradient norm of `TOLERANCE`,
except RPROP, whose steps depend only on the gradient's signs.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from boundnet.estimators import BoundedMLPClassifier
from boundnet.splitting.constraints import SplitConstraints
from boundnet.study.dataset import encode_dataset
from boundnet.study.experiment import Experiment
from boundnet.study.paper.data import PaperDataset, PaperProblem

type MethodParameters = dict[str, dict[str, Any]]  # Estimator parameters by stored method name.

SIMULATION_COUNT = 100
VARIANT_SIMULATION_COUNT = 20
MAX_EPOCHS = 2000
TOLERANCE = 1e-5
RPROP_TOLERANCE = 1e-10  # That of MATLAB's trainrp.
_BOUNDS = {"1": 1, "2": 2, "3": 5}  # AANN3 is the paper's name for AANN with the bounds [-5, 5].
_L2_PENALTIES = (0.01, 0.1)
BETAS = ("HS", "PR", "FR")
# From the label in a method's name to nmcg's option `form`.
FORMS = {"nonmonotone": "nonmonotone", "Wolfe": "classical", "Armijo": "classical-armijo"}
# From the estimator's `scaling` to its label. MATLAB's toolbox defaults to the first.
SCALINGS = {"minmax": "Inputs in [-1, 1]", "standard": "Standardised inputs"}

# The 568 hidden units of this dataset's network saturate its outputs. float32 then rounds their derivatives
# to zero, which costs RPROP several points of accuracy. The small networks are unaffected, and run faster.
_WIDE_NETWORK_DATASET = "Breast cancer"

_STANDARDIZED_SUFFIX = " standardised"
_NO_STEP_LIMIT = {"max_step": None}
_PAPER_OPTIONS = {"rules": "paper", **_NO_STEP_LIMIT}
_FIXED_MEMORY_OPTIONS = _PAPER_OPTIONS | {"horizon_min": 8, "horizon_max": 8}


def get_method_name(method: str, scaling: str) -> str:
    """Return the name under which the results of `method` with one of `SCALINGS` are stored."""
    return method if scaling == "minmax" else method + _STANDARDIZED_SUFFIX


def select_scaling(results: pd.DataFrame, scaling: str) -> pd.DataFrame:
    """Return the fits under one of `SCALINGS`, with the scaling removed from the methods' names."""
    is_standardized = results["method"].str.endswith(_STANDARDIZED_SUFFIX)
    selected = results[is_standardized == (scaling == "standard")]
    return selected.assign(method=selected["method"].str.removesuffix(_STANDARDIZED_SUFFIX))


def _make_bounded_methods(name: str, solver: str, options: dict[str, Any]) -> MethodParameters:
    parameters = {"solver": solver, "solver_options": options}
    return {name.format(suffix): {"bounds": bound, **parameters} for suffix, bound in _BOUNDS.items()}


def _apply_scalings(methods: MethodParameters) -> MethodParameters:
    return {
        get_method_name(method, scaling): parameters | {"scaling": scaling}
        for scaling in SCALINGS
        for method, parameters in methods.items()
    }


AANN = _make_bounded_methods("AANN{}", "aann", _PAPER_OPTIONS)
WCNN = _make_bounded_methods("WCNN{}", "wcnn", {})
CLASSICAL: MethodParameters = {
    "CGHZ": {"solver": "cg-descent", "solver_options": _PAPER_OPTIONS},
    "RPROP": {"solver": "rprop", "solver_options": _NO_STEP_LIMIT, "tol": RPROP_TOLERANCE},
    "LM": {"solver": "lm"},
}
PAPER = AANN | WCNN | CLASSICAL
PAPER_SCALED = _apply_scalings(PAPER)

AANN_DEFAULTS = _make_bounded_methods("AANN{} default", "aann", {})
UNBOUNDED: MethodParameters = {"No box": {"solver": "aann"}}
WEIGHT_DECAY = {f"Decay {alpha:g}": {"solver": "aann", "alpha": alpha} for alpha in _L2_PENALTIES}
FIXED_MEMORY = _apply_scalings({"AANN1 fixed": AANN["AANN1"] | {"solver_options": _FIXED_MEMORY_OPTIONS}})
CONJUGATE: MethodParameters = {
    f"{beta} {label}": {
        "solver": "nmcg",
        "solver_options": {"form": form, "beta": beta.lower(), **_NO_STEP_LIMIT},
    }
    for beta in BETAS
    for label, form in FORMS.items()
}
CONJUGATE_SCALED = _apply_scalings(CONJUGATE)
VARIANTS = AANN_DEFAULTS | UNBOUNDED | WEIGHT_DECAY | FIXED_MEMORY | CONJUGATE_SCALED
METHODS = PAPER_SCALED | VARIANTS


def make_network(problem: PaperProblem, method: str, **overrides: Any) -> BoundedMLPClassifier:
    """Return the paper's network for `problem` and one of `METHODS`. `overrides` replace its parameters."""
    parameters: dict[str, Any] = {
        "loss": "squared_error",
        "bounds": None,
        "init": "nguyen-widrow",
        "scaling": "minmax",
        "dtype": "float64" if problem.name == _WIDE_NETWORK_DATASET else "float32",
        "tol": TOLERANCE,
        "error_goal": problem.error_goal,
        "max_iter": MAX_EPOCHS,
    }
    parameters |= METHODS[method] | overrides
    return BoundedMLPClassifier(problem.hidden_layer_sizes, "logistic", **parameters)


def get_simulation_counts(paper_count: int, variant_count: int) -> dict[str, int]:
    """Return the number of simulations by method. If `variant_count` is 0, the variants are omitted."""
    variants = VARIANTS if variant_count else {}
    return dict.fromkeys(PAPER_SCALED, paper_count) | dict.fromkeys(variants, variant_count)


def make_experiments(
    datasets: Iterable[PaperDataset], simulation_counts: Mapping[str, int], seed: int = 0, **overrides: Any
) -> list[Experiment]:
    """Return an experiment for each dataset, with the methods in `simulation_counts`.

    `overrides` replace the networks' parameters. The `CONJUGATE` methods are omitted on the wide network,
    where they would dominate the variants' cost.
    """
    created = []
    for problem, X, y in datasets:
        omitted = CONJUGATE_SCALED if problem.name == _WIDE_NETWORK_DATASET else {}
        counts = {method: count for method, count in simulation_counts.items() if method not in omitted}
        estimators = {method: make_network(problem, method, **overrides) for method in counts}
        dataset = encode_dataset(problem.name, X, y, is_classification=True)
        # The paper uses plain k-fold cross-validation, which may separate Yeast's duplicate rows.
        constraints = SplitConstraints(duplicate_ids=np.arange(len(y)))
        created.append(Experiment(dataset, constraints, estimators, counts, problem.fold_count, seed))
    return created
