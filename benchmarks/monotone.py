"""Monotone models compared with HistGradientBoosting with the same constraints.

python benchmarks/monotone.py DATA
"""

import sys
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import common
import accuracy
import tables
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

# By dataset, the columns in which the target is increasing, and those in which it is decreasing.
CONSTRAINED_COLUMNS = {
    "tune/concrete": ("cement slag fly_ash age", "water"),
    "tune/energy": ("overall_height glazing_area", ""),
    "tune/abalone": ("shell_weight diameter height", ""),
    "tune/wine_quality_red": ("alcohol sulphates", "volatile_acidity"),
    "tune/mixed/auto_mpg": ("model_year", "weight displacement horsepower"),
    "paper/pima": ("glucose bmi diabetes_pedigree", ""),
    "paper/wdbc": ("worst_radius worst_texture worst_area worst_concave_points", ""),
}


def make_gradient_boosting(dataset, seed, **parameters):
    is_classifier = dataset.is_classification
    model_class = HistGradientBoostingClassifier if is_classifier else HistGradientBoostingRegressor
    return model_class(random_state=seed, **parameters)


def main(data_directory):
    common.print_header("Dataset", "Monotone", "HistGradientBoosting", "Ratio", "Without constraints")
    ratios = []
    for name, (increasing, decreasing) in CONSTRAINED_COLUMNS.items():
        dataset = tables.read_dataset(data_directory / f"{name}.csv")
        dtypes = dict.fromkeys(dataset.X.select_dtypes(exclude="number"), "category")
        dataset = dataset._replace(X=dataset.X.astype(dtypes))
        constraints = dict.fromkeys(increasing.split(), 1) | dict.fromkeys(decreasing.split(), -1)
        factories = (
            partial(accuracy.make_ensemble, monotonic_cst=constraints),
            partial(make_gradient_boosting, monotonic_cst=constraints),
            accuracy.make_ensemble,
        )
        error, baseline_error, unconstrained_error = (
            accuracy.cross_validate_model(make_model, dataset, 0)["error"] for make_model in factories
        )
        ratios.append(error / baseline_error)
        common.print_row(dataset.name, error, baseline_error, ratios[-1], unconstrained_error)
    print(f"\nGeometric mean of the ratios: {geometric_mean(ratios):.2f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
