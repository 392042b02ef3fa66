import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.model_selection import KFold

from boundnet import BoundedMLPClassifier, BoundedMLPRegressor, BoundedMLPRegressorCV, report
from boundnet.evaluation.leakage import find_leaking_columns, has_serial_dependence


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_assess_agrees_with_scikit_learn(rng):
    X = rng.normal(size=(60, 2))
    y = rng.choice(["no", "yes"], 60)
    model = BoundedMLPClassifier((), bounds=5, random_state=0).fit(X, y)
    probabilities = model.predict_proba(X)
    assert report.assess(model, X, y).scores["model"] == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(y, model.predict(X)),
            "balanced_accuracy": metrics.balanced_accuracy_score(y, model.predict(X)),
            "log_loss": metrics.log_loss(y, probabilities),
            "auc": metrics.roc_auc_score(y, probabilities[:, 1]),
        }
    )


@pytest.mark.parametrize("noise", [0, 0.1])
def test_a_low_cardinality_dataset_trains_on_every_distinct_row(rng, noise):
    X = rng.integers(0, 2, (300, 2))
    y = X[:, 0] ^ X[:, 1] ^ (rng.random(300) < noise)
    assessment = report.cross_validate(
        BoundedMLPClassifier((6,), bounds=5, random_state=0), X, y, linear=False
    )
    assert assessment.scores["model"]["accuracy"] == pytest.approx(1 - noise, abs=0.05)


@pytest.fixture
def fit_calls(monkeypatch):
    """Record the `cv`, the first feature and the keyword arguments of each ensemble fit."""
    calls = []
    original_fit = BoundedMLPRegressorCV.fit

    def record_fit(self, X, y, sample_weight=None, **parameters):
        calls.append((self.cv, np.asarray(X)[:, 0], parameters))
        return original_fit(self, X, y, sample_weight, **parameters)

    monkeypatch.setattr(BoundedMLPRegressorCV, "fit", record_fit)
    return calls


def test_cross_validate_keeps_the_estimators_cv(rng, fit_calls):
    X = np.column_stack([rng.permutation(60), rng.normal(size=60)])
    estimator = BoundedMLPRegressorCV(hidden_layer_sizes=(2,), cv=KFold(2), random_state=0)
    assessment = report.cross_validate(estimator, X, X[:, 1], times=X[:, 0], folds=1, linear=False)
    assert [repr(cv) for cv, _, _ in fit_calls] == [repr(KFold(2))] * 2
    _, training_times, parameters = fit_calls[0]
    np.testing.assert_array_equal(parameters["times"], training_times)
    assert training_times.max() < X[assessment.row_indices, 0].min()


def test_cross_validate_detects_entities_in_a_frame(rng):
    patients = rng.permutation(np.repeat(np.arange(40), 4))
    X = pd.DataFrame({"patient": [f"P{index}" for index in patients], "dose": rng.normal(size=160)})
    y = rng.normal(size=40)[patients]
    estimator = BoundedMLPRegressor((), bounds=None, random_state=0)
    assessment = report.cross_validate(estimator, X, y, linear=False)
    assert assessment.split["group_columns"] == ["patient"]
    assert assessment.scores["model"]["r2"] < 0.1
    assert assessment.random_split.scores["model"]["r2"] > 0.8
    known = report.cross_validate(estimator, X, y, known_entities=True, linear=False)
    assert known.scores["model"] == assessment.random_split.scores["model"]
    assert known.random_split is None


@pytest.mark.parametrize(("classes", "labels"), [(("01", "02"), (1, 2)), (("0.5", "1.5"), (0.5, 1.5))])
def test_assess_matches_class_labels_by_category_identity(rng, classes, labels):
    X = rng.normal(size=(40, 1))
    model = BoundedMLPClassifier((), bounds=5, random_state=0).fit(X, np.where(X[:, 0] > 0, *classes))
    assessment = report.assess(model, X, np.where(X[:, 0] > 0, *labels))
    assert assessment.classes == classes
    assert assessment.scores["model"]["accuracy"] > 0.9


def test_permutation_importance_equals_the_expected_decrease_in_r2(rng):
    X = rng.normal(size=(300, 3))
    assessment = report.cross_validate(
        BoundedMLPRegressor((), bounds=5, random_state=0), X, X[:, 1], linear=False
    )
    # Permuting x in y = x leaves errors of twice its variance.
    assert report.importance(assessment) == pytest.approx({"x1": 2, "x0": 0, "x2": 0}, abs=0.25)


def test_only_a_column_that_determines_the_target_is_target_leakage(rng):
    y = pd.Series(rng.integers(0, 3, 300))
    frame = pd.DataFrame({"code": y.map("cab".__getitem__), "hint": y + rng.normal(0, 0.4, 300)})
    frame["noise"] = rng.normal(size=300)
    assert find_leaking_columns(pd.concat([frame] * 3), pd.concat([y] * 3), True) == ["code"]


def test_a_random_walk_is_serially_dependent_but_a_sorted_target_is_not(rng):
    features = pd.DataFrame(rng.normal(size=(200, 2)))
    steps = pd.Series(rng.normal(size=200))
    assert has_serial_dependence(features, steps.cumsum(), False)
    assert not has_serial_dependence(features, steps, False)
    assert not has_serial_dependence(features, steps.sort_values(), False)


def test_cross_validation_honors_categorical_features():
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 6, 120)
    X = np.column_stack([codes, rng.normal(size=120)])
    y = codes % 2 + rng.normal(0, 0.05, 120)
    estimator = BoundedMLPRegressor((), bounds=5, categorical_features=[0], random_state=0)
    scores = report.cross_validate(estimator, X, y, folds=2).scores
    assert min(scores["model"]["r2"], scores["linear"]["r2"]) > 0.9
