import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import metrics
from sklearn.datasets import load_diabetes
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from boundnet import BoundedMLPClassifier
from boundnet.study import compare, performance_profile, summarize
from tests.study.estimators import NaiveBayes

RECORDED_FITS = []


class RecordingClassifier(NaiveBayes):
    """Records each fit's seed, its training and test row indices (column 0) and its predictions."""

    def __init__(self, random_state=None):
        self.random_state = random_state

    def before_fit(self, X, y):
        self.train_ = X[:, 0].astype(int)

    def predict(self, X):
        predicted = super().predict(X)
        RECORDED_FITS.append((self.random_state, self.train_, X[:, 0].astype(int), predicted))
        return predicted


def make_indexed_dataset(class_counts):
    """Return `X`, whose first column is the row index, and `y`. Clear the recorded fits."""
    rng = np.random.default_rng(0)
    y = rng.permutation(np.repeat(np.arange(len(class_counts)), class_counts))
    RECORDED_FITS.clear()
    return np.column_stack([np.arange(y.size), y + rng.normal(size=y.size)]), y


def test_every_method_gets_the_same_folds_and_seeds_and_repeats_differ():
    X, y = make_indexed_dataset([30, 20])
    compare(
        {"plain": RecordingClassifier(1), "nested": make_pipeline(RecordingClassifier(2))},
        X,
        y,
        folds=3,
        repeats=2,
    )
    trials = [[(seed, tuple(test)) for seed, _, test, _ in RECORDED_FITS[i : i + 3]] for i in range(0, 12, 3)]
    assert trials[0] == trials[1] != trials[2] == trials[3]
    assert len({seed for trial in trials for seed, _ in trial}) == 6


def test_folds_are_stratified_with_classes_smaller_than_their_number():
    X, y = make_indexed_dataset([43, 21, 3, 2])
    results = compare([RecordingClassifier()], X, y, folds=5, repeats=1)
    counts = np.array([np.bincount(y[test], minlength=4) for _, _, test, _ in RECORDED_FITS])
    assert np.ptp(counts, axis=0).max() == 1
    assert sorted(np.concatenate([test for _, _, test, _ in RECORDED_FITS])) == list(range(y.size))
    assert all(
        set(y[train]) == {0, 1, 2, 3} and not set(train) & set(test) for _, train, test, _ in RECORDED_FITS
    )
    assert results["test_rows"].tolist() == counts.sum(axis=1).tolist()


def test_fold_and_pooled_scores_equal_scikit_learn():
    X, y = make_indexed_dataset([40, 25, 3])
    results = compare([RecordingClassifier()], X, y, folds=4, repeats=1)
    pairs = [(y[test], predicted) for _, _, test, predicted in RECORDED_FITS]
    pooled = [np.concatenate(arrays) for arrays in zip(*pairs, strict=True)]
    for name, score in (
        ("accuracy", metrics.accuracy_score),
        ("f1", lambda *pair: metrics.f1_score(*pair, average="macro", zero_division=0)),
    ):
        assert results[name].tolist() == pytest.approx([score(*pair) for pair in pairs])
        assert results[f"pooled_{name}"].tolist() == pytest.approx([score(*pooled)] * 4)


def test_regression_errors_match_leave_one_out_formula():
    X, y = (part[:25] for part in load_diabetes(return_X_y=True))
    results = compare([LinearRegression()], X, y, folds=25, repeats=1)
    design = np.column_stack([X, np.ones(25)])
    hat = design @ np.linalg.pinv(design)
    errors = (y - hat @ y) / (1 - hat.diagonal())
    assert results["pooled_rmse"][0] == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert results["pooled_mae"][0] == pytest.approx(np.abs(errors).mean())


def test_solvers_share_initial_weights(iris):
    # The initial weights already meet this error goal, so the loss is the initial loss.
    methods = {name: BoundedMLPClassifier(solver=name, bounds=9, error_goal=99) for name in ("aann", "lbfgs")}
    results = compare(methods, *iris, folds=2, repeats=2)
    first, second = (part["loss"].tolist() for _, part in results.groupby("method"))
    assert first == second
    assert len(set(first)) == 4
    assert set(results["stop"]) == {"target_reached"}


def test_training_costs_and_termination_reasons_are_recorded(iris):
    methods = {
        "network": BoundedMLPClassifier(solver="aann", bounds=1, max_iter=7, error_goal=0),
        "pipeline": make_pipeline(StandardScaler(), LogisticRegression(max_iter=2)),
        "search": GridSearchCV(LogisticRegression(max_iter=3), {"alpha": [1]}, cv=2),
        "neighbors": KNeighborsClassifier(),
    }
    results = compare(methods, *iris, folds=2, repeats=1)
    first = results[results["fold"] == 0].set_index("method")
    assert first["epochs"].tolist() == [7, 2, 3, pd.NA]
    assert first["stop"].tolist() == ["max_iterations"] * 3 + ["finished"]
    assert first["reached_goal"].tolist() == [False, pd.NA, pd.NA, pd.NA]
    assert first.loc["network", "evaluations"] > 7
    assert first.loc["network", "largest_weight"] <= 1
    assert (results["seconds"] > 0).all()


def test_failed_fit_is_recorded_without_aborting(iris):
    results = compare({"bad": KNeighborsClassifier(1000), "good": NaiveBayes()}, *iris, folds=2, repeats=2)
    bad = results[results["method"] == "bad"]
    assert set(bad["stop"]) == {"failed"}
    assert bad["error"].str.contains("ValueError: Expected n_neighbors").all()
    assert bad["pooled_accuracy"].isna().all()
    summary = summarize(results).droplevel("table")
    assert summary["failed"].tolist() == [4, 0]
    assert summary.loc["good", "accuracy"] > 0.9


def test_duplicate_rows_do_not_leak_between_folds():
    rng = np.random.default_rng(0)
    X = np.tile(rng.normal(size=(100, 3)), (3, 1))
    y = np.tile(rng.integers(2, size=100), 3)
    assert compare([KNeighborsClassifier(1)], X, y, repeats=1)["pooled_accuracy"][0] < 0.65


def test_duplicates_in_different_groups_are_not_trained_on():
    rng = np.random.default_rng(0)
    X = np.tile(np.column_stack([np.arange(100), rng.normal(size=100)]), (2, 1))
    y = np.tile(rng.integers(2, size=100), 2)
    RECORDED_FITS.clear()
    compare([RecordingClassifier()], X, y, repeats=1, groups=rng.integers(20, size=200))
    assert sum(test.size for _, _, test, _ in RECORDED_FITS) == 200
    assert not any(set(train) & set(test) for _, train, test, _ in RECORDED_FITS)


def test_entities_and_near_duplicates_are_detected():
    rng = np.random.default_rng(0)
    originals = np.tile(np.arange(150), 2)
    X = pd.DataFrame(rng.normal(size=(150, 6))[originals] + 0.05 * rng.normal(size=(300, 6))).add_prefix("x")
    y = rng.integers(2, size=150)[originals]
    for columns, options, expected_name in [
        (X, {}, "near_duplicates"),
        (X.assign(subject=originals / 1), {}, "group"),
        (X, {"split": "random"}, "random"),
    ]:
        results = compare([KNeighborsClassifier(1)], columns, y, repeats=1, **options)
        assert results.attrs["split"]["name"] == expected_name
        assert (results["pooled_accuracy"][0] > 0.8) == (expected_name == "random")


def test_times_order_training_before_testing():
    X, y = make_indexed_dataset([30, 30])
    compare([RecordingClassifier()], X, y, folds=3, repeats=1, times=X[:, 0])
    assert len(RECORDED_FITS) == 3
    assert all(train.max() < test.min() for _, train, test, _ in RECORDED_FITS)


def test_groups_stay_in_one_fold():
    X, y = make_indexed_dataset([30, 30])
    groups = np.array([f"site {row % 7}" for row in range(60)])
    compare([RecordingClassifier()], X, y, folds=3, repeats=1, groups=groups)
    assert len(RECORDED_FITS) == 3
    assert not any(set(groups[train]) & set(groups[test]) for _, train, test, _ in RECORDED_FITS)


@pytest.mark.parametrize(
    "convert", [pd.DataFrame, pl.DataFrame, lambda columns: pd.DataFrame(columns).to_numpy()]
)
def test_named_methods_accept_strings_and_missing_values(convert):
    rng = np.random.default_rng(0)
    color = rng.choice(["red", "blue"], 80)
    size = rng.normal(size=80)
    y = 5.0 * (color == "red") + 0.1 * size
    columns = {"color": [None, *color[1:].tolist()], "size": [*size[:-1].tolist(), None]}
    results = compare(["lbfgs:2", "linear", "trivial"], convert(columns), y, folds=2, repeats=1)
    errors = summarize(results)["rmse"].tolist()
    assert max(errors[:2]) < 0.3 * errors[2]


@pytest.mark.parametrize(
    ("methods", "overrides", "message"),
    [
        ([], {}, "no methods"),
        (NaiveBayes(), {}, "dict or a list"),
        ([NaiveBayes(), NaiveBayes()], {}, "Two methods are named 'NaiveBayes'"),
        ([NaiveBayes], {}, "instance"),
        (["forrest"], {}, "no method 'forrest'.*forest"),
        (["aann:wide"], {}, "positive number"),
        (["nmcg:2"], {}, "takes no bounds"),
        ([DummyClassifier(), LinearRegression()], {}, "one task"),
        ([NaiveBayes()], {"folds": 1}, "folds must be"),
        ([NaiveBayes()], {"folds": 10**9}, "too few distinct rows"),
        ([NaiveBayes()], {"groups": np.arange(150) % 3}, "too few distinct rows"),
        ([NaiveBayes()], {"repeats": 0}, "repeats must be"),
        ([NaiveBayes()], {"y": np.zeros(150)}, "only the class"),
        ([NaiveBayes()], {"y": np.zeros(149)}, "150 rows"),
        ([NaiveBayes()], {"y": np.linspace(0, 1, 150)}, "Use a regressor"),
        ([NaiveBayes()], {"y": ["a", "b", None] * 50}, "missing values"),
        ([LinearRegression()], {"y": ["a", "b"] * 75}, "compare classifiers"),
    ],
)
def test_invalid_input_raises(iris, methods, overrides, message):
    with pytest.raises(ValueError, match=message):
        compare(methods, **({"X": iris[0], "y": iris[1]} | overrides))


def test_baselines_convert_dates_to_numbers():
    days = np.random.default_rng(0).permutation(90)
    X = pd.DataFrame({"when": pd.to_datetime(days, unit="D"), "shop": ["a", "b", None] * 30})
    assert compare(["linear"], X, days + 0.5, folds=3, repeats=1)["rmse"].max() < 0.1 * days.std()


def test_nested_splitter_is_seeded(iris):
    search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 9, 25]}, cv=KFold(2, shuffle=True))
    noise = np.random.default_rng(0).normal(size=(150, 2))
    first, second = (compare([search], noise, iris[1], repeats=2)["accuracy"].tolist() for _ in range(2))
    assert first == second
    assert search.cv.random_state is None


def test_profile_rejects_incompatible_datasets(iris):
    def run_comparison(name, y, *methods):
        return compare(methods, iris[0], y, name=name, folds=2, repeats=1)

    classes = run_comparison("classes", iris[1], "linear", "trivial")
    with pytest.raises(ValueError, match="'sizes' has no accuracy"):
        performance_profile(pd.concat([classes, run_comparison("sizes", iris[0][:, 0], "linear", "trivial")]))
    with pytest.raises(ValueError, match="'fewer' was not run with every method"):
        performance_profile(pd.concat([classes, run_comparison("fewer", iris[1], "linear")]))
