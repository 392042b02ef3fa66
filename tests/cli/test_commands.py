"""End-to-end tests of `train`, `predict`, `evaluate` and `inspect`."""

import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, r2_score

import boundnet


def make_sales(row_count=150, seed=0):
    rng = np.random.default_rng(seed)
    area = rng.uniform(20, 90, row_count)
    age = rng.uniform(0, 50, row_count)
    town = rng.choice(["N", "S"], row_count)
    price = 3 * area - age + 30 * (town == "N") + rng.normal(0, 15, row_count)
    columns = {"id": np.arange(row_count) + 1, "area": area, "age": age, "town": town, "price": price}
    return pd.DataFrame(columns).round(2)


def make_price_classes(names=("cheap", "dear")):
    frame = make_sales()
    return frame.assign(price=np.where(frame.price < 150, *names))


@pytest.fixture(autouse=True)
def sales_file(tmp_path):
    make_sales().to_csv(tmp_path / "sales.csv", index=False)


@pytest.fixture
def train_model(run_command):
    """Return a function that trains a small network, "m", on sales.csv or on a frame that replaces it."""

    def train_small_network(options, frame=None):
        if frame is not None:
            frame.to_csv("sales.csv", index=False)
        return run_command(f"train sales.csv --target price --out m --hidden 4 --max-iter 160 {options}")

    return train_small_network


def test_the_example_trains_the_papers_network(run_command):
    result = run_command("train --example breast-cancer")
    assert result["score"] > 0.95
    assert result["scores"]["trivial"]["accuracy"] == pytest.approx(357 / 569)
    assert result["model"]["networks"] == [{"widths": [30, 568, 2], "activation": "logistic", "count": 1}]
    assert (result["model"]["solver"], result["model"]["box"]) == ("aann", [-2, 2])
    assert "on a bound" in result["text"]


def test_options_override_the_example(run_command):
    model = run_command("train --example breast-cancer --hidden 3 --bounds -1,0.5 --folds 0")["model"]
    assert (model["networks"][0]["widths"], model["box"], model["solver"]) == ([30, 3, 2], [-1, 0.5], "aann")
    assert model["share_on_bound"] > 0
    model = run_command("train --example breast-cancer --average --hidden 3 --folds 0")["model"]
    assert model["estimator"] == "BoundedMLPClassifierCV"


def test_train_defaults_to_an_ensemble_and_reports_exclusions(run_command):
    frame = make_sales(60)
    frame.loc[[3, 7], "price"] = np.nan
    frame.to_csv("sales.csv", index=False)
    result = run_command("train sales.csv --target Price --folds 1")
    assert result["model"]["estimator"] == "BoundedMLPRegressorCV"
    assert (result["rows"], result["left_out"], result["warnings"]) == (58, {"id": "a row number"}, [])
    assert 'Excluded 2 rows with no "price": lines 5 and 9.' in result["text"]


@pytest.mark.parametrize(
    ("options", "estimator", "solver"),
    [
        ("--preset fast", "BoundedMLPRegressorCV", "auto"),
        ("--solver adam", "BoundedMLPRegressor", "adam"),
        ("--preset fast --solver adam", "BoundedMLPRegressorCV", "adam"),
        ("--average --solver aann --preset fast", "BoundedMLPRegressorCV", "aann"),
    ],
)
def test_preset_and_solver_select_the_estimator(run_command, options, estimator, solver):
    model = run_command(f"train sales.csv --target price --folds 0 --out m {options}")["model"]
    assert (model["estimator"], model["solver"]) == (estimator, solver)
    assert getattr(boundnet.load("m"), "preset", "fast") == "fast"
    assert run_command("evaluate m sales.csv")["score"] > 0.9


def test_a_target_outlier_is_noted_once_with_its_line_number(train_model):
    frame = make_sales()
    frame.loc[2, "price"] = np.nan
    frame.loc[10, "price"] = 43_210
    result = train_model("--folds 2", frame)
    [line] = [line for line in result["text"].splitlines() if "squared_error" in line]
    assert "43210, on line 12" in line
    assert "scores include all rows" in line
    assert line in result["notes"]
    assert result["rows_scored"] == 149
    assert r2_score(make_sales().price, boundnet.load("m").predict(frame)) > 0.9
    assert "outlier" not in train_model("--folds 0 --loss squared_error")["text"]


def test_options_override_the_inferred_column_roles(run_command, train_model):
    frame = make_sales().assign(zone=np.arange(150) % 3, price=lambda frame: frame.price // 100)
    result = train_model("--task regression --keep id --drop age --categorical zone --folds 0", frame)
    assert (result["task"], result["features"]) == ("regression", ["id", "area", "town", "zone"])
    assert result["left_out"] == {"age": "named by --drop"}
    assert result["model"]["features"][-1]["levels"] == ["0", "1", "2"]
    assert "not seen" not in run_command("evaluate m sales.csv")["text"]


def test_the_model_depends_on_the_seed_and_not_on_the_thread_count(train_model):
    contents = []
    for options in ("--jobs 1", "--jobs 2", "--seed 1"):
        train_model(f"--folds 1 {options}")
        contents.append(Path("m").read_bytes())
    assert contents[0] == contents[1] != contents[2]


def test_arff_instance_weights_give_the_weighted_least_squares_fit(run_command):
    rng = np.random.default_rng(0)
    x = rng.normal(size=60).round(3)
    weights = np.tile([9, 1], 30)
    y = (np.where(weights == 9, 2 * x, 5 - x) + rng.normal(0, 0.1, 60)).round(3)
    rows = "".join(f"{row[0]},{row[1]},{{{row[2]}}}\n" for row in zip(x, y, weights, strict=True))
    header = "@relation r\n@attribute x numeric\n@attribute y numeric\n@data\n"
    Path("rows.arff").write_text(f"{header}0.5,?,{{100}}\n{rows}")  # The unlabeled row's weight is dropped.
    options = "--hidden none --bounds none --alpha 0 --scaling standard --loss squared_error"
    result = run_command(f"train rows.arff --target y --out m --folds 2 {options}")
    expected = np.polyval(np.polyfit(x, y, 1, w=np.sqrt(weights)), x)
    np.testing.assert_allclose(boundnet.load("m").predict(pd.DataFrame({"x": x})), expected, atol=0.01)
    assert result["score"] < 0  # Each fold fits the heavy rows, and is scored on all rows equally.


def test_duplicate_rows_with_random_labels_score_at_chance(run_command):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(100, 8))).add_prefix("x").assign(price=rng.choice(["a", "b"], 100))
    pd.concat([frame] * 3).to_csv("sales.csv", index=False)
    assert run_command("train sales.csv --target price --out m --hidden 16 --bounds none")["score"] < 0.63
    result = run_command("evaluate m sales.csv")
    assert result["score"] > 0.95  # The network memorized the rows.
    assert "rows that the model was trained on" in result["text"]


def test_target_leakage_is_reported_and_dates_order_the_split(train_model):
    frame = make_sales().eval("tax = 0.2 * price").assign(sold=pd.date_range("2020-01-01", periods=150))
    result = train_model("--folds 0", frame)
    [warning] = result["warnings"]
    assert '"tax" alone predicts "price". Use --drop' in warning
    assert result["split"]["time_column"] == "sold"
    result = train_model("--time sold --drop tax")
    assert (result["warnings"], result["rows_scored"]) == ([], 75)


@pytest.mark.filterwarnings("ignore::boundnet.UnseenCategoryWarning")
def test_predictions_are_independent_of_column_order_and_separators(run_command, train_model):
    train_model("--folds 0")
    later = make_sales(40, seed=1).drop(columns="price").assign(prediction="old")
    later.loc[0, "town"] = "W"
    later.loc[1, "age"] = np.nan
    later.iloc[:, ::-1].to_csv("later.csv", sep=";", decimal=",", index=False)
    result = run_command("predict m later.csv --out p.csv --copy id --copy prediction")
    assert 'not seen in training, in 1 row: "W"' in result["text"]
    written = pd.read_csv("p.csv")
    model = boundnet.load("m")
    assert list(written) == ["prediction", "lower_90", "upper_90", "id", "prediction (input)"]
    np.testing.assert_allclose(written.prediction, model.predict(later), rtol=1e-12)
    np.testing.assert_allclose(written[["lower_90", "upper_90"]], model.predict_interval(later), rtol=1e-12)
    assert written.id.tolist() == later.id.tolist()


def test_intervals_may_be_unbounded_or_absent(run_command, train_model):
    train_model("--folds 0")
    run_command("predict m sales.csv --out p.csv --coverage 0.9999")
    assert pd.read_csv("p.csv")["upper_99.99"].isna().all()
    train_model("--folds 0 --bounds none")
    assert run_command("predict m sales.csv --out p.csv")["columns"] == ["prediction"]
    assert run_command("inspect m")["box"] == [None, None]


def test_names_and_labels_are_escaped(run_command, train_model):
    names = {"area": "\x1b[2Jarea", "age": "[bold]age :smile:"}
    train_model("--folds 0", make_price_classes(("=1+1", "[red]dear")).rename(columns=names))
    text = run_command("inspect m")["text"]
    assert "\x1b" not in text
    assert all(expected in text for expected in ("\\x1b[2Jarea", "[bold]age :smile:", "[red]dear"))
    run_command("predict m sales.csv --out p.csv")
    written = pd.read_csv("p.csv")
    assert list(written) == ["prediction", "probability_=1+1", "probability_[red]dear"]
    assert set(written.prediction) == {"'=1+1", "[red]dear"}


def test_evaluate_counts_an_unseen_class_as_misclassified(run_command, train_model):
    train_model("--folds 0", make_price_classes())
    later = make_price_classes()[:100].rename(columns={"price": "grade"})
    later.loc[:9, "grade"] = "free"
    later.to_csv("later.csv", index=False)
    assert "--target" in run_command("evaluate m later.csv", expected_status=1)["text"]
    result = run_command("evaluate m later.csv --target grade --report r.html")
    assert result["score"] == accuracy_score(later.grade, boundnet.load("m").predict(later))
    assert 'class of 10 rows ("free")' in result["text"]
    assert '<td class="left">free</td><td>10</td><td>0.0%</td><td>n/a</td>' in Path("r.html").read_text()


@pytest.mark.parametrize("has_names", [True, False])
def test_the_commands_take_a_model_saved_from_python(run_command, has_names):
    frame = make_sales()[["area", "age", "price"]]
    X = frame[["area", "age"]] if has_names else frame[["area", "age"]].to_numpy()
    model = boundnet.BoundedMLPRegressor((3,), bounds=1, max_iter=50).fit(X, frame.price)
    boundnet.save(model, "m")
    frame.to_csv("later.csv", index=False)
    score = run_command("evaluate m later.csv --target price")["score"]
    assert score == pytest.approx(r2_score(frame.price, model.predict(X)))
    result = run_command("inspect m")
    assert [feature["name"] for feature in result["features"]] == (list(X) if has_names else ["x0", "x1"])
    assert (result["weights"], result["box"], result["training"]) == (3 * 3 + 4, [-1, 1], None)


def test_constraints_hold_and_are_shown_with_their_lipschitz_bounds(run_command, train_model):
    train_model("--increasing age --decreasing area --folds 0")  # Both contradict the data.
    area, age, town = run_command("inspect m --report r.html")["features"]
    assert [feature["constraint"] for feature in (area, age, town)] == ["decreasing", "increasing", None]
    assert town["slope_limits"] is None
    assert "never decreases as &#34;age&#34; increases" in Path("r.html").read_text()
    model = boundnet.load("m")
    frame = make_sales()
    change = model.predict(frame.assign(age=frame.age + 1)) - model.predict(frame)
    assert 0 <= change.min() <= change.max() <= age["slope_limits"][0]


def test_a_tiny_dataset_trains_without_a_score(train_model):
    result = train_model("--report r.html", make_sales(7))
    assert "score" not in result
    assert "too few" in result["text"]


@pytest.mark.parametrize(
    ("options", "expected_status", "message"),
    [
        ("--target prise", 1, 'Did you mean "price"?'),
        ("", 1, "--target"),
        ("--target price --out sales.csv", 1, "would replace sales.csv"),
        ("--target price --out m --report ./m", 1, "would replace m"),
        ("--target price --out absent/m", 1, "does not exist"),
        ("--target town --task regression", 1, "needs numbers"),
        ("--target price --hidden 3x", 1, "--hidden takes"),
        ("--target price --bounds 1,-1", 1, "bound"),
        ("--target price --solver sgd", 1, "sgd"),
        ("--target price --single --preset fast", 1, "--preset applies to an ensemble"),
        ("--target price --preset quick", 2, "--preset"),
        ("--target price --time price", 1, "is the target"),
        ("--target price --average --max-iter 5", 1, "--max-iter applies to one network"),
        ("--target price --increasing id", 1, "it is a row number"),
        ("--target price --increasing town", 1, "categorical"),
        ("--target price --group town", 1, "at least 3"),
        ("--target price --time age --in-order", 1, "Choose one of --time and --in-order"),
        ("--target price --split stratified", 2, "--split"),
        ("--target price --colour", 2, "No such option"),
    ],
)
def test_invalid_input_prints_one_line_and_changes_no_file(
    run_command, tmp_path, options, expected_status, message
):
    content = (tmp_path / "sales.csv").read_bytes()
    error = run_command(f"train sales.csv {options}", expected_status=expected_status)["text"].splitlines()[
        -1
    ]
    assert error.startswith("Error: ")
    assert message in error
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [content]


def test_help_imports_nothing_heavy():
    code = "import sys; from boundnet.cli import main; main(['train', '--help']); print(*sys.modules)"
    words = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.split()
    assert "--target" in words
    assert not {"numpy", "pandas", "numba", "matplotlib", "rich"}.intersection(words)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_sigint_during_training_exits_with_130_and_writes_no_model(tmp_path):
    command = [sys.executable, "-m", "boundnet", "train", "--example", "breast-cancer", "--error-goal", "0"]
    with subprocess.Popen(
        [*command, "--out", tmp_path / "m"],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert "Scoring" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert process.stderr.read().endswith("Interrupted.\n")
    assert process.returncode == 130
    assert list(tmp_path.iterdir()) == [tmp_path / "sales.csv"]


@pytest.mark.parametrize(
    ("loss", "expected_task"),
    [("poisson", "regression"), ("huber", "regression"), ("squared_error", "classification")],
)
def test_a_loss_of_one_task_implies_that_task(run_command, loss, expected_task):
    rng = np.random.default_rng(0)
    pd.DataFrame({"x": rng.normal(size=60), "claims": rng.integers(0, 5, 60)}).to_csv(
        "claims.csv", index=False
    )
    result = run_command(f"train claims.csv --target claims --loss {loss} --hidden none --bounds 2 --folds 0")
    assert result["task"] == expected_task
