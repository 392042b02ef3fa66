"""What scikit-learn, joblib and SHAP expect of an estimator."""

import copy
import warnings

import joblib
import numpy as np
import pytest
from sklearn.datasets import load_diabetes, load_iris
from sklearn.ensemble import BaggingClassifier
from sklearn.exceptions import ConvergenceWarning

from boundnet import BoundedMLPClassifier, BoundedMLPClassifierCV, BoundedMLPRegressor, Status
from boundnet._common.threads import resolve_thread_count


@pytest.mark.parametrize("estimator", [BoundedMLPClassifier((4,)), BoundedMLPClassifierCV(cv=2)])
def test_bagging_accepts_a_class_with_zero_weight(estimator):
    X = np.random.default_rng(0).normal(size=(40, 2))
    y = (np.arange(40) == 0).astype(int)
    bagging = BaggingClassifier(estimator, n_estimators=6, random_state=1).fit(X, y)
    without_class = [
        member
        for member, row_indices in zip(bagging, bagging.estimators_samples_, strict=True)
        if 0 not in row_indices
    ]
    assert without_class
    assert all(member.predict_proba(X)[:, 1].max() < 0.01 for member in without_class)


def test_n_jobs_none_follows_parallel_config():
    assert resolve_thread_count(None) == 1
    with joblib.parallel_config(n_jobs=3):
        assert resolve_thread_count(None) == 3
        assert resolve_thread_count(2) == 2


@pytest.mark.parametrize("parameters", [{"max_iter": 3}, {"max_iter": 3, "bounds": 1}])
def test_max_iter_raises_convergence_warning(parameters):
    model = BoundedMLPRegressor(random_state=0, **parameters)
    with pytest.warns(ConvergenceWarning, match="max_iter=3"):
        model.fit(*load_diabetes(return_X_y=True))
    assert model.status_ == Status.MAX_ITERATIONS


def test_default_fit_raises_no_convergence_warning():
    with warnings.catch_warnings(action="error"):
        model = BoundedMLPRegressor(random_state=0).fit(*load_diabetes(return_X_y=True))
    assert model.status_ != Status.MAX_ITERATIONS


def test_feature_names_can_be_cleared_as_shap_does():
    X, y = load_iris(return_X_y=True, as_frame=True)
    model = BoundedMLPClassifier((4,), random_state=0).fit(X, y)
    cleared = copy.deepcopy(model)
    cleared.feature_names_in_ = None
    with warnings.catch_warnings(action="error"):
        np.testing.assert_array_equal(cleared.predict_proba(X.to_numpy()), model.predict_proba(X))
    assert not hasattr(cleared, "feature_names_in_")
    assert model.feature_names_in_.tolist() == list(X)
