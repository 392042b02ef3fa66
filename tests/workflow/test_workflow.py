"""The steps of the commands, called from Python."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

from boundnet._common.formatting import use_flag_syntax
from boundnet.files.tables import read_with_notes
from boundnet.workflow.loaded_model import load_model
from boundnet.workflow.preparation import prepare_dataset
from boundnet.workflow.scoring import score_file
from boundnet.workflow.training import TrainingRun, make_estimator


@pytest.fixture
def frame(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    x = rng.normal(size=200)
    return pd.DataFrame({"x": x, "y": 20 + 2 * x + rng.normal(size=200)}).round(2)


def train_linear_model(frame):
    frame.to_csv("train.csv", index=False)
    data = prepare_dataset(read_with_notes("train.csv"), ["y"])
    run = TrainingRun(make_estimator("regression", {"hidden_layer_sizes": (), "bounds": None}), data)
    run.fit_estimator()
    run.save_model("model")
    return load_model("model")


@pytest.mark.parametrize("target", ["y", "renamed"])
@pytest.mark.parametrize("is_in_training", [False, True])
def test_target_sentinels_are_excluded_from_the_score(frame, target, is_in_training):
    is_sentinel = frame.index % 10 == 0
    coded = frame.assign(y=frame.y.mask(is_sentinel, -999))
    loaded = train_linear_model(coded if is_in_training else frame)
    row_count = 9 if is_in_training else 200  # Nine rows are too few to detect the code anew.
    coded[:row_count].rename(columns={"y": target}).to_csv("test.csv", index=False)
    labeled = frame[:row_count][~is_sentinel[:row_count]]
    result = score_file(loaded, "test.csv", target).to_dict()
    assert result["rows"] == len(labeled)
    assert result["score"] == pytest.approx(r2_score(labeled.y, loaded.estimator.predict(labeled[["x"]])))


def test_a_renamed_target_in_another_unit_is_rejected(frame):
    loaded = train_linear_model(frame.assign(y=frame.y.map("{} kg".format)))
    frame.assign(mass=(1000 * frame.y).map("{:.0f} g".format)).drop(columns="y").to_csv(
        "test.csv", index=False
    )
    with pytest.raises(ValueError, match='"kg" in training'):
        score_file(loaded, "test.csv", "mass")


def test_errors_name_python_parameters_except_in_a_command(frame):
    frame.to_csv("train.csv", index=False)
    table = read_with_notes("train.csv")
    with pytest.raises(ValueError, match=r'^split="time" needs'):
        prepare_dataset(table, ["y"], split="time")
    with use_flag_syntax(), pytest.raises(ValueError, match=r"^--split time needs"):
        prepare_dataset(table, ["y"], split="time")
