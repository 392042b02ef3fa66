"""The score that `train`, `evaluate` and `compare` print holds for new data."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

import boundnet
from boundnet.files.model_file import read_about

# An unregularized network, which memorizes whatever leaks.
MEMORIZING = ("--hidden", "16", "--bounds", "none", "--max-iter", "150")
LINEAR = ("--hidden", "none", "--bounds", "none")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def train_model(run_command):
    def train_model(frame, *options, **keywords):
        frame.to_csv("data.csv", index=False)
        return run_command("train", "data.csv", "--target", "y", "--out", "model", *options, **keywords)

    return train_model


def make_noise(rng, row_count, column_count=3):
    return pd.DataFrame(rng.normal(size=(row_count, column_count))).add_prefix("x")


def make_visits(rng, format_id="P{}".format):
    patients = rng.permutation(np.repeat(np.arange(60), 5))
    frame = make_noise(rng, 60, 6).iloc[patients] + 0.4 * rng.normal(size=(300, 6))
    return frame.assign(patient_id=list(map(format_id, patients)), y=rng.normal(size=60)[patients])


def test_patients_are_scored_as_new_unless_declared_known(rng, train_model, run_command):
    frame = make_visits(rng)
    result = train_model(frame, *LINEAR, "--report", "page.html")
    assert result["score"] < 0.1
    assert result["split"]["group_columns"] == ["patient_id"]
    assert result["left_out"] == {"patient_id": "an entity identifier"}
    random_score = f"{result['random_split']['score']:.3f}"
    for text in (result["text"], run_command("inspect", "model")["text"], Path("page.html").read_text()):
        assert "60 entities" in text
        assert random_score in text
    known = train_model(frame, *LINEAR, "--known-entities")
    assert known["score"] > 0.9
    assert known["random_split"] is None


@pytest.mark.parametrize("options", [(), ("--drop", "patient_id")])
def test_an_integer_entity_column_constrains_the_final_fit(rng, train_model, monkeypatch, options):
    frame = make_visits(rng, int)
    fit_groups = []
    original_fit = boundnet.BoundedMLPRegressor.fit

    def record_fit(self, *arguments, groups=None):
        fit_groups.append(groups)
        return original_fit(self, *arguments, groups=groups)

    monkeypatch.setattr(boundnet.BoundedMLPRegressor, "fit", record_fit)
    train_model(frame, *LINEAR, "--folds", "0", *options)
    assert pd.factorize(fit_groups[0])[0].tolist() == pd.factorize(frame.patient_id)[0].tolist()


def test_near_duplicates_with_random_labels_score_at_chance(rng, train_model):
    frame = make_noise(rng, 120, 8).assign(y=rng.choice(["a", "b"], 120))
    copies = frame.assign(**(frame.drop(columns="y") + 0.05 * rng.normal(size=(120, 8))))
    result = train_model(pd.concat([frame, copies]), *MEMORIZING)
    assert result["split"]["name"] == "near_duplicates"
    assert result["score"] < 0.63
    assert result["random_split"]["score"] > 0.8


@pytest.mark.parametrize("is_serial", [False, True])
@pytest.mark.parametrize("is_sorted", [False, True])
def test_a_random_walk_is_scored_on_later_rows(rng, train_model, is_serial, is_sorted):
    dates = (
        43831 + np.arange(200) if is_serial else pd.date_range("2020-01-01", periods=200).strftime("%d/%m/%Y")
    )
    frame = make_noise(rng, 200, 4).cumsum().assign(recorded=dates, y=rng.normal(size=200).cumsum())
    result = train_model(
        frame if is_sorted else frame.sample(frac=1, random_state=0), *MEMORIZING, "--folds", "1"
    )
    assert result["split"]["time_column"] == "recorded"
    assert "holds only for new rows from the same period." in " ".join(result["text"].split())
    assert result["score"] < 0
    assert result["random_split"]["score"] > 0.7


def test_a_single_network_trains_on_the_latest_rows(rng, train_model):
    frame = make_noise(rng, 200, 1).assign(day=np.arange(200), shop=[*["A", "B"] * 85, *["new"] * 30])
    frame["y"] = frame.x0 + 20 * (frame.shop == "new")
    train_model(frame, "--time", "day", "--single", "--folds", "0")
    latest = frame[frame.shop == "new"]
    # The other shops' mean is 0. Regularization shrinks the new shop's effect of 20.
    assert 12 < boundnet.load("model").predict(latest).mean() < 22


def test_two_targets_are_trained_scored_and_predicted(rng, train_model, run_command):
    frame = make_noise(rng, 100).eval("y = x0 + 0.3 * x2\nz = 100 * x1 + 50 * x2")
    frame[["y", "z"]] += [0.3, 50] * rng.normal(size=(100, 2))
    result = train_model(frame, "--target", "z", *LINEAR, "--report", "page.html")
    assert result["features"] == ["x0", "x1", "x2"]
    assert result["target"] == list(result["targets"]) == ["y", "z"]
    assert result["score"] == pytest.approx(np.mean([entry["score"] for entry in result["targets"].values()]))
    assert "Predictive performance: z" in Path("page.html").read_text()
    assert 'Scores for "z"' in run_command("inspect", "model")["text"]
    expected = r2_score(frame[["y", "z"]], boundnet.load("model").predict(frame), multioutput="raw_values")
    scores = run_command("evaluate", "model", "data.csv")["targets"]
    assert [scores[name]["score"] for name in "yz"] == pytest.approx(expected)
    assert expected.min() > 0.7
    assert run_command("predict", "model", "data.csv", "--out", "p.csv")["columns"] == [
        "prediction_y",
        "prediction_z",
    ]


def test_several_targets_cannot_hold_class_labels(rng, train_model):
    frame = make_noise(rng, 40).assign(y=rng.normal(size=40), z=rng.choice(["a", "b"], 40))
    assert '"z" holds class labels' in train_model(frame, "--target", "z", expected_status=1)["text"]


def test_evaluate_counts_the_training_rows(rng, train_model, run_command):
    frame = make_noise(rng, 150).assign(color=rng.choice(["red", "blue"], 150), y=rng.normal(size=150))
    train_model(frame[:100], *LINEAR, "--folds", "0")
    for start, stop, expected_count in [(100, 150, 0), (1, 100, 99), (70, 150, 30)]:
        frame[start:stop].iloc[::-1, ::-1].to_csv("later.csv", index=False, sep=";", decimal=",")
        result = run_command("evaluate", "model", "later.csv")
        assert result["rows_trained_on"] == expected_count
        assert (f"{expected_count} of these {stop - start} rows" in result["text"]) == bool(expected_count)
    expected_score = r2_score(frame.y[100:], boundnet.load("model").predict(frame[100:]))
    assert result["score_on_new_rows"] == pytest.approx(expected_score)


def test_a_model_with_no_sketch_recognizes_its_whole_training_file(rng, train_model, run_command):
    train_model(make_noise(rng, 50).assign(y=rng.normal(size=50)), *LINEAR, "--folds", "0")
    about = read_about("model")
    del about["row_sketch"]
    boundnet.save(boundnet.load("model"), "model", about=about)
    assert run_command("evaluate", "model", "data.csv")["rows_trained_on"] == 50


def test_compare_scores_new_patients(rng, run_command):
    make_visits(rng).to_csv("data.csv", index=False)
    options = ("--target", "y", "--methods", "linear,trivial", "--repeats", "1", "--jobs", "1")
    result = run_command("compare", "data.csv", *options)
    linear, trivial = (row["rmse"] for row in result["summary"])
    assert result["split"]["name"] == "group"
    assert linear > 0.9 * trivial
    assert 'each "patient_id" in one fold' in result["text"]
