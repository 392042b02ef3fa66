from sklearn.utils.estimator_checks import parametrize_with_checks

from boundnet import BoundedMLPClassifier, BoundedMLPClassifierCV, BoundedMLPRegressor, BoundedMLPRegressorCV


def get_expected_failures(estimator):
    if estimator.bounds != "auto":
        return {}
    reason = "repeating a row changes the validation split; with fixed bounds the check passes"
    return {
        f"check_sample_weight_equivalence_on_{data_format}_data": reason
        for data_format in ("dense", "sparse")
    }


FIXED_BOUNDS_PARAMETERS = {
    "bounds": 1,
    "alpha": 1.0,
    "dtype": "float64",
    "tol": 1e-11,
    "hidden_layer_sizes": (4,),
}


@parametrize_with_checks(
    [
        BoundedMLPClassifier(),
        BoundedMLPRegressor(),
        BoundedMLPClassifier(**FIXED_BOUNDS_PARAMETERS),
        BoundedMLPRegressor(**FIXED_BOUNDS_PARAMETERS),
        BoundedMLPClassifierCV(cv=3, hidden_layer_sizes=(8,)),
        BoundedMLPRegressorCV(cv=3, hidden_layer_sizes=(8,)),
    ],
    expected_failed_checks=get_expected_failures,
)
def test_estimator_checks(estimator, check):
    check(estimator)
