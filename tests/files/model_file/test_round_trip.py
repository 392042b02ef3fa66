import copy
import dataclasses
import datetime
import signal
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline

from boundnet import BoundedMLPClassifier, BoundedMLPRegressor, BoundedMLPRegressorCV, load, save
from boundnet.files.model_file import read_about
from boundnet.files.model_file.record import index_transforms
from tests.files.synthetic import (
    ESTIMATOR_NAMES,
    fit_on_orders,
    get_fitted_estimator,
    make_dataset,
    make_orders,
    make_test_orders,
    make_test_rows,
    predict_outputs,
)

pytestmark = pytest.mark.filterwarnings("ignore::boundnet.UnseenCategoryWarning")
SMALL_NETWORK = {"hidden_layer_sizes": (3,), "max_iter": 10, "random_state": 0}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "saved.model"


def save_and_load(estimator, path):
    save(estimator, path)
    return load(path)


@pytest.mark.parametrize("name", ESTIMATOR_NAMES)
def test_round_trip_preserves_predictions_parameters_and_attributes(name, path):
    estimator = get_fitted_estimator(name)
    loaded = save_and_load(estimator, path)
    X = make_test_rows(estimator)
    assert type(loaded) is type(estimator)
    assert predict_outputs(loaded, X).tobytes() == predict_outputs(estimator, X).tobytes()
    np.testing.assert_array_equal(loaded.predict(X), estimator.predict(X), strict=True)
    assert vars(estimator).keys() - vars(loaded).keys() <= {"oof_prediction_", "_first_fit"}
    assert not hasattr(loaded, "oof_prediction_")
    for attribute in vars(loaded).keys() - {"model_"}:
        np.testing.assert_equal(getattr(loaded, attribute), getattr(estimator, attribute))
        if not isinstance(getattr(estimator, attribute), np.generic):
            assert type(getattr(loaded, attribute)) is type(getattr(estimator, attribute))


@pytest.mark.parametrize("name", ESTIMATOR_NAMES)
def test_resaving_gives_identical_bytes(name, path):
    loaded = save_and_load(get_fitted_estimator(name), path)
    first = path.read_bytes()
    save(loaded, path)
    assert path.read_bytes() == first


def test_round_trip_preserves_intervals_and_shared_encoders(path):
    estimator = save_and_load(get_fitted_estimator("average"), path)
    first, second = estimator.model_.members[:2]
    second.__dict__.update(vars(first))
    loaded = save_and_load(estimator, path)
    X = make_test_rows(estimator)
    assert loaded.model_.members[0].encoder is loaded.model_.members[1].encoder
    np.testing.assert_array_equal(loaded.predict_interval(X), estimator.predict_interval(X))


def test_round_trip_preserves_derived_features_and_their_sharing(path):
    estimator = copy.copy(fit_on_orders(*make_orders(1)[0]))
    model = estimator.model_
    member = model.members[0]
    other_member = dataclasses.replace(member, encoder=dataclasses.replace(member.encoder))
    estimator.model_ = dataclasses.replace(
        model, members=(member, other_member), ensemble_weights=np.full(2, 0.5)
    )
    loaded = save_and_load(estimator, path)
    first, second = (member.encoder for member in loaded.model_.members)
    assert first is not second
    assert first.derived is second.derived
    assert len(index_transforms(loaded.model_)) == len(member.encoder.derived) == 5
    X = make_test_orders(estimator)
    assert loaded.predict(X).tobytes() == estimator.predict(X).tobytes()


def test_bounds_add_little_to_the_file_size(path):
    X = np.random.default_rng(0).normal(size=(100, 200))
    estimator = BoundedMLPRegressor(64, solver="adam", max_iter=1, random_state=0).fit(X, X[:, 0])
    (member,) = estimator.model_.members
    (loaded_member,) = save_and_load(estimator, path).model_.members
    for field in ("weights", "lower", "upper"):
        assert getattr(loaded_member, field).tobytes() == getattr(member, field).tobytes()
    assert path.stat().st_size < 1.3 * member.weights.nbytes


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["$tuple", "日本\n\x00.\ud800"]),
        np.array(["1", "nan"], object),
        np.array([b"a", b"\xff"]),
        np.array([False, True]),
        np.array([-1, 7], np.int8),
        np.array([0, 2**64 - 1], np.uint64),
        np.array([0, 1], np.float32),
        np.array([1, 2**70], object),
        np.array(["2026-01-01", "2026-02-01"], "M8[D]"),
        np.array([datetime.date(2026, 1, 1), datetime.date(2026, 2, 1)]),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_round_trip_preserves_label_dtype(labels, path):
    X, target = make_dataset()
    estimator = BoundedMLPClassifier(**SMALL_NETWORK, bounds=1).fit(X, labels.take(target > 0))
    loaded = save_and_load(estimator, path)
    np.testing.assert_array_equal(loaded.predict(X), estimator.predict(X), strict=True)
    assert list(map(type, loaded.classes_)) == list(map(type, estimator.classes_))


@pytest.mark.parametrize(
    "labels",
    [
        pd.cut([1, 7], [0, 5, 10]).tolist(),
        pd.cut([1, 7], [-np.inf, 2.5, np.inf], right=False).tolist(),
        pd.period_range("2026-01", periods=2, freq="M").tolist(),
        pd.date_range("2026-01-01", periods=2, freq="180D", tz="Europe/Paris").tolist(),
        [pd.Timedelta(1), pd.Timedelta("1h")],
        [datetime.datetime(2026, 1, 1), datetime.datetime(2026, 1, 1, 6)],
        [datetime.timedelta(-1), datetime.timedelta(1, 2, 3)],
        [datetime.time(6), datetime.time(18, 30)],
        [Decimal("1.0"), Decimal("2.50")],
    ],
    ids=lambda labels: type(labels[0]).__name__,
)
def test_object_labels_round_trip(labels, path):
    X, target = make_dataset(40)
    y = np.array(labels, object).take(target > 0)
    estimator = BoundedMLPClassifier(**SMALL_NETWORK, bounds=1).fit(X, y)
    assert repr(save_and_load(estimator, path).classes_.tolist()) == repr(labels)


def test_round_trip_preserves_parameters_of_every_type(path):
    X, target = make_dataset()
    estimator = BoundedMLPClassifier(
        range(2, 4),
        bounds=[(-np.ones((1, 2), np.float32), np.inf), (0, None), np.float64(2)],
        class_weight={np.int64(0): 2, 1: 0.5},
        monotonic_cst=pd.Series([1]),
        solver_options={},
        dtype=np.float64,
        max_iter=5,
        random_state=np.random.RandomState(0),
    ).fit(X[["size"]], (target > 0) * 1)
    loaded = save_and_load(estimator, path)
    assert repr(loaded.bounds) == "[(array([[-1., -1.]], dtype=float32), inf), (0, None), 2.0]"
    assert (loaded.hidden_layer_sizes, loaded.dtype, loaded.random_state) == ((2, 3), "float64", None)
    assert loaded.class_weight == {0: 2, 1: 0.5}
    assert clone(loaded).fit(X[["size"]], (target > 0) * 1).model_.monotonic == (1,)


@pytest.mark.parametrize(
    "cv", [TimeSeriesSplit(2), list(KFold(2).split(range(240)))], ids=["splitter", "splits"]
)
def test_refit_raises_if_the_cv_splitter_was_not_saved(cv, path):
    loaded = save_and_load(
        save_and_load(BoundedMLPRegressorCV(hidden_layer_sizes=2, cv=cv).fit(*make_dataset()), path), path
    )
    assert "not saved" in repr(loaded)
    with pytest.raises(ValueError, match=r"set_params\(cv="):
        clone(loaded).fit(*make_dataset())


def test_warm_start_after_loading_matches_the_original(path):
    estimator = BoundedMLPRegressor(**SMALL_NETWORK, alpha="auto", warm_start=True).fit(*make_dataset())
    loaded = save_and_load(estimator, path)
    X, y = make_dataset(seed=1)
    np.testing.assert_array_equal(loaded.fit(X, y).predict(X), estimator.fit(X, y).predict(X))


def test_round_trip_preserves_metadata(path):
    about = {"layout": {"sep": ";", "$tensor": ["é", None, 1.5, True]}, "score": np.inf, "a.b": {}, "": []}
    save(get_fitted_estimator("linear"), path, about)
    assert read_about(path) == about
    save(get_fitted_estimator("linear"), path)
    assert read_about(path) == {}


def test_failed_save_preserves_the_existing_file(path):
    invalid_estimator = save_and_load(get_fitted_estimator("linear"), path)
    original_bytes = path.read_bytes()
    invalid_estimator.coefs_[0][0, 0] = np.nan
    with pytest.raises(ValueError, match=r'Cannot save .* "weights" is not finite'):
        save(invalid_estimator, path)
    with pytest.raises(NotFittedError):
        save(BoundedMLPRegressor(), path)
    with pytest.raises(TypeError, match="not a Pipeline"):
        save(make_pipeline(get_fitted_estimator("linear")), path)
    with pytest.raises(TypeError, match=r"about\.when holds a set"):
        save(get_fitted_estimator("linear"), path, {"when": set()})
    assert path.read_bytes() == original_bytes


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_process_killed_during_save_preserves_the_existing_file(path):
    save(get_fitted_estimator("average"), path)
    original_bytes = path.read_bytes()
    # The kernel sends SIGXFSZ when the new file reaches 4,000 bytes.
    script = """if True:
        import resource, signal, sys, boundnet
        model = boundnet.load(sys.argv[1])
        save = boundnet.save
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))
        save(model, sys.argv[1], {"new": True})
    """
    assert subprocess.run([sys.executable, "-B", "-c", script, path]).returncode == -signal.SIGXFSZ
    assert sorted(file.stat().st_size for file in path.parent.iterdir()) == [4000, len(original_bytes)]
    assert path.read_bytes() == original_bytes
