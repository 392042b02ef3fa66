"""Dates and times are features, and later files are read as the training file was."""

import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import boundnet

LINEAR = "--hidden none --bounds none --folds 0 --out m"
DAYS = pd.date_range("2023-01-01", periods=90)
SERIAL_DAYS = (DAYS - pd.Timestamp("1899-12-30")).days


@pytest.fixture
def train_model(run_command):
    def train_on_dates(dates, options="", name="date", **keywords):
        rng = np.random.default_rng(0)
        x = rng.normal(size=len(dates))
        y = x + np.arange(x.size) / 10 + rng.normal(size=x.size)
        pd.DataFrame({name: dates, "x": x, "y": y}).to_csv("train.csv", index=False)
        return run_command(f"train train.csv --target y {LINEAR} {options}", **keywords)

    return train_on_dates


@pytest.fixture
def check_predictions(run_command):
    """Return a function that asserts that a file's `values` are predicted as the Python values `expected`."""

    def check_values(values, expected, options=""):
        pd.DataFrame({"date": values, "x": 0.5}).to_csv("later.csv", index=False)
        run_command(f"predict m later.csv --out p.csv {options}")
        predictions = boundnet.load("m").predict(pd.DataFrame({"date": expected, "x": 0.5}))
        np.testing.assert_allclose(pd.read_csv("p.csv").prediction, predictions, rtol=1e-12)

    return check_values


@pytest.mark.parametrize("date_format", ["%Y-%m-%d %H:%M", "%d/%m/%Y %H:%M"])
def test_hourly_counts_are_learned_from_a_timestamp(run_command, date_format):
    rng = np.random.default_rng(0)
    times = pd.date_range("2024-01-01", periods=24 * 70, freq="h")
    peaks = np.exp(-((times.hour - 8.0) ** 2) / 4) + np.exp(-((times.hour - 17.5) ** 2) / 5)
    temperature = rng.normal(15, 5, times.size)
    rate = (8 + 90 * np.where(times.day_of_week < 5, peaks, 0.3)) * np.exp(0.03 * (temperature - 15))
    frame = pd.DataFrame({"when": times.strftime(date_format), "temperature": temperature})
    frame.assign(rides=rng.poisson(rate)).to_csv("rides.csv", index=False)
    result = run_command("train rides.csv --target rides --preset fast --folds 1")
    assert (result["split"]["time_column"], result["left_out"], result["warnings"]) == ("when", {}, [])
    assert result["score"] > 0.93
    assert "Using 2 features: 1 numeric and 1 date or time." in result["notes"]
    assert 'weekday and hour of "when"' in result["text"]


@pytest.mark.parametrize(
    "dates",
    [
        DAYS.strftime("%Y-%m-%d"),
        DAYS.strftime("%d/%m/%Y"),
        DAYS.strftime("%m/%d/%y"),
        DAYS.strftime("%d.%m.%Y"),
        DAYS.strftime("%b %d, %Y"),
        DAYS.strftime("%Y%m%d"),
        SERIAL_DAYS,
        DAYS.as_unit("s").asi8,
        DAYS.as_unit("ms").asi8,
    ],
    ids=lambda dates: str(dates[32]),
)
def test_each_notation_is_replayed(run_command, train_model, check_predictions, dates):
    result = train_model(dates)
    assert [feature["type"] for feature in result["model"]["features"]] == ["datetime", "number"]
    check_predictions(dates[32:36], DAYS[32:36])  # Each of these days could also be a month.
    check_predictions(["2023-03-04", None], pd.to_datetime(["2023-03-04", None]))
    assert run_command("evaluate m train.csv")["rows_trained_on"] == 90


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet"])
def test_typed_dates_and_times_equal_their_text(run_command, suffix):
    times = pd.date_range("2023-01-01", periods=60, freq="31h")
    frame = pd.DataFrame({"date": times, "start": times.time, "y": np.random.default_rng(0).normal(size=60)})
    {".xlsx": frame.to_excel, ".parquet": frame.to_parquet}[suffix](f"train{suffix}", index=False)
    result = run_command(f"train train{suffix} --target y {LINEAR}")
    assert [feature["type"] for feature in result["model"]["features"]] == ["datetime", "time"]
    frame.to_csv("later.csv", index=False, date_format="%d.%m.%Y %H:%M")
    assert run_command("evaluate m later.csv")["rows_trained_on"] == 60
    scores = run_command("export m --out m.c --data later.csv")["scores"]["before"]
    assert scores["r2"] == pytest.approx(boundnet.load("m").score(frame, frame.y))


def test_a_later_file_with_another_day_order_needs_an_option(run_command, train_model, check_predictions):
    train_model(DAYS.strftime("%d/%m/%Y"))
    check_predictions(SERIAL_DAYS[:3], DAYS[:3])
    check_predictions(DAYS.strftime("%m/%d/%Y"), DAYS, "--month-first")
    error = run_command("predict m later.csv --out p.csv", expected_status=1)["text"]
    assert "had the day first; if this file differs, give --month-first" in error
    train_model(DAYS)
    check_predictions(["01/02/2023"], pd.to_datetime(["2023-02-01"]), "--day-first")
    error = run_command("predict m later.csv --out p.csv", expected_status=1)["text"]
    assert "--day-first or --month-first" in error


def test_an_ambiguous_column_is_excluded_until_an_option_resolves_it(train_model, check_predictions):
    months = pd.date_range("2015-01-01", periods=90, freq="MS")
    result = train_model(months.strftime("%d/%m/%Y"))
    assert list(result["left_out"]) == ["date"]
    assert result["text"].count("--day-first or --month-first") == 1
    assert train_model(months.strftime("%d/%m/%Y"), "--day-first")["left_out"] == {}
    check_predictions(["01/02/2020"], pd.to_datetime(["2020-02-01"]))


def test_only_the_training_tokens_are_missing_dates(run_command, train_model, check_predictions):
    result = train_model(["pending", *DAYS.strftime("%d/%m/%Y")])
    assert "no date or time on line 2" in result["text"]
    check_predictions(["pending"], pd.to_datetime([None]))
    for value in ("soon", "18:30", "31/02/2023", "7"):
        pd.DataFrame({"date": [value], "x": 0.5}).to_csv("later.csv", index=False)
        assert f'has "{value}"' in run_command("predict m later.csv --out p.csv", expected_status=1)["text"]


@pytest.mark.parametrize("time_format", ["%H:%M", "%I:%M %p", "%H.%M.%S"])
def test_times_of_day_are_replayed(train_model, check_predictions, time_format):
    result = train_model(pd.date_range("2023-01-01", periods=90, freq="15min").strftime(time_format))
    assert result["model"]["features"][0]["type"] == "time"
    time = datetime.time(10, 5)
    check_predictions([time.strftime(time_format), None], [time, None])


def test_a_date_and_a_time_column_are_both_features(run_command):
    times = pd.date_range("2024-01-01", periods=24 * 15, freq="h")
    y = np.sin(times.hour / 4) + np.random.default_rng(0).normal(0, 0.1, times.size)
    frame = pd.DataFrame({"day": times.strftime("%d/%m/%Y"), "slot": times.strftime("%H:%M"), "y": y})
    frame.to_csv("train.csv", index=False)
    result = run_command(f"train train.csv --target y {LINEAR} --report page.html")
    assert [feature["type"] for feature in result["model"]["features"]] == ["datetime", "time"]
    assert result["split"]["name"] == "time"


@pytest.mark.parametrize(
    ("dates", "options", "expected_types"),
    [
        (SERIAL_DAYS[0] + np.arange(90) ** 2 // 3, "--time t", ["datetime", "number"]),
        (np.arange(90), "--time t", ["number", "number"]),
        (DAYS, "--time t --drop t", ["number"]),
        (DAYS.repeat(30)[:90], "--categorical t", ["category", "number"]),
    ],
)
def test_options_set_the_role_of_a_time_column(train_model, dates, options, expected_types):
    result = train_model(dates, options, name="t")
    assert [feature["type"] for feature in result["model"]["features"]] == expected_types
    assert result["split"]["time_column"] == "t"


@pytest.mark.parametrize("dates", [DAYS, DAYS.strftime("%d.%m.%Y"), SERIAL_DAYS])
@pytest.mark.parametrize("is_saved_from_python", [False, True])
def test_total_label_in_a_date_column_is_missing(run_command, train_model, dates, is_saved_from_python):
    train_model(dates)
    model = boundnet.load("m")
    if is_saved_from_python:
        boundnet.save(model, "m")
    lines = ["date,x", "2023-02-01,1.5", "2023-02-02,2", "2023-02-03,4", "February Total,7.5"]
    lines += ["2023-03-01,1", "2023-03-02,2", "Total,10.5"]
    Path("later.csv").write_text("\n".join(lines))
    run_command("predict m later.csv --out p.csv")
    frame = pd.read_csv("later.csv")
    expected = model.predict(frame.assign(date=pd.to_datetime(frame.date, errors="coerce")))
    np.testing.assert_allclose(pd.read_csv("p.csv").prediction, expected, rtol=1e-12)
