"""Free text is a feature, and none of it is stored."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import boundnet
from boundnet import report
from boundnet.files.model_file import read_about

FILLER_WORDS = ["zebra", "quartz", "violin", "meadow", "copper", "lantern", "harbor", "walnut"]


def make_reviews(row_count=200, seed=0):
    rng = np.random.default_rng(seed)
    is_positive = rng.random(row_count) < 0.5
    texts = [
        " ".join(rng.permutation([*rng.choice(FILLER_WORDS, 6), "superb" if value else "dreadful"]))
        for value in is_positive
    ]
    codes = [f"K{seed}-{index}" for index in range(row_count)]
    columns = {"code": codes, "review": texts, "x": rng.normal(size=row_count).round(3)}
    return pd.DataFrame(columns | {"y": np.where(is_positive, "good", "bad")})


def test_text_is_learned_and_not_stored(run_command):
    frame = make_reviews()
    frame.loc[1, ["review", "y"]] = frame.review[0].upper(), frame.y[0]  # The reader notes such categories.
    frame.to_csv("train.csv", index=False)
    result = run_command("train train.csv --target y --preset fast --folds 2 --out m --report page.html")
    assert result["left_out"] == {"code": "an identifier"}
    assert "Using 2 features: 1 numeric and 1 text." in result["notes"]
    assert result["score"] > 0.95
    assert "Warning" not in result["text"]
    stored = f"{read_about('m')} {boundnet.load('m').model_.schema} {Path('m').read_bytes()}"
    assert not any(word in stored.lower() for word in FILLER_WORDS)
    description = run_command("inspect m")
    assert (description["features"][0]["type"], description["features"][0]["slope_limits"]) == ("text", None)
    assert 'TF-IDF scores of "review"' in description["text"]

    pd.concat([frame[:30], make_reviews(50, seed=1)]).to_csv("later.csv", index=False)
    result = run_command("evaluate m later.csv")
    assert result["rows_trained_on"] == 30
    assert result["score_on_new_rows"] > 0.95


def test_text_has_an_importance_but_no_partial_dependence():
    frame = make_reviews()
    X = frame[["review", "x"]]
    model = boundnet.BoundedMLPClassifier((), bounds=1, random_state=0).fit(X, frame.y)
    importances = report.importance(report.assess(model, X, frame.y))
    assert importances["review"] > 10 * abs(importances["x"])
    assert [axes.get_xlabel() for axes in report.plot_effects(model, X).axes] == ["x"]
    with pytest.raises(ValueError, match="free text"):
        report.plot_effects(model, X, ["review"])


def test_the_baselines_of_compare_use_text(run_command):
    make_reviews().to_csv("train.csv", index=False)
    options = "--methods boundnet,adam,linear --preset fast --folds 2 --repeats 1 --jobs 1"
    result = run_command(f"compare train.csv --target y {options}")
    assert "Warning" not in result["text"], result["text"]
    assert [row["accuracy"] > 0.8 for row in result["summary"]] == [True] * 3
