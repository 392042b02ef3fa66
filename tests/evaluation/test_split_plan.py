"""Which split is chosen for a table, and that its splits meet their constraints."""

import json

import numpy as np
import pandas as pd
import pytest

from boundnet.evaluation.split_plan import plan_split
from boundnet.files.tables import find_excluded_columns, infer_task, read_table
from boundnet.preprocessing.matrix import infer_schema


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def make_plan(columns, targets, **options):
    return plan_split(*infer_schema(columns), np.asarray(targets), columns, **options)


def make_splits(plan, fold_count=5):
    return plan.constraints.make_splits(None, fold_count, np.random.default_rng(0))


def make_noise(rng, row_count, column_count=3):
    return pd.DataFrame(rng.normal(size=(row_count, column_count))).add_prefix("x")


def count_shared(values, splits):
    return sum(np.isin(values[test], values[train]).sum() for train, test in splits)


@pytest.mark.parametrize(
    ("name", "format_id"),
    [
        ("patient_id", int),
        ("SubjectNo", float),
        ("who", "P{}".format),
        ("7", int),
        ("tag", lambda i: "x" * (i + 1)),
    ],
)
@pytest.mark.parametrize("is_classification", [False, True])
def test_entities_stay_in_one_fold(rng, name, format_id, is_classification):
    entities = rng.permutation(np.repeat(np.arange(60), 5))
    targets = rng.integers(2, size=60) if is_classification else rng.normal(size=60)
    plan = make_plan(make_noise(rng, 300).assign(**{name: list(map(format_id, entities))}), targets[entities])
    assert plan.group_columns == (name,)
    assert count_shared(entities, make_splits(plan)) == 0


@pytest.mark.parametrize(
    ("name", "category_count"), [("city", 60), ("product_type", 40), ("zip_code", 60), ("dish", 25), ("c", 8)]
)
def test_categories_are_not_entities(rng, name, category_count):
    codes = rng.integers(category_count, size=900)
    columns = make_noise(rng, 900).assign(**{name: ["x" * (code + 1) for code in codes]})
    assert make_plan(columns, 2 * rng.normal(size=category_count)[codes] + columns.x0).name == "random"


def test_stores_with_long_histories_are_not_entities(rng):
    stores, days = np.divmod(np.arange(1200), 30)
    columns = make_noise(rng, 1200).assign(store_id=stores, date=DATES[days])
    assert make_plan(columns, rng.normal(size=40)[stores]).name == "time"


def test_an_integer_measurement_is_not_an_entity(rng):
    values = rng.permutation(np.repeat(np.arange(60), 5))
    assert make_plan(make_noise(rng, 300).assign(speed=values), np.sin(values / 6)).name == "random"


def test_nested_entities_are_split_by_the_outer_one(rng):
    people = np.repeat(np.arange(80), 3)
    targets = rng.normal(size=40)[people // 2] + rng.normal(size=80)[people]
    plan = make_plan(make_noise(rng, 240).assign(person=people, household=people // 2), targets)
    assert count_shared(people // 2, make_splits(plan)) == 0


@pytest.mark.parametrize(("column_count", "copy_count"), [(4, 2), (8, 2), (8, 6), (100, 2)])
def test_near_duplicates_stay_in_one_fold(rng, column_count, copy_count):
    originals = np.tile(np.arange(150), copy_count)
    matrix = rng.normal(size=(150, column_count))[originals]
    plan = make_plan(matrix + 0.05 * rng.normal(size=matrix.shape), rng.integers(2, size=150)[originals])
    assert plan.name == "near_duplicates"
    assert count_shared(originals, make_splits(plan)) <= 0.01 * originals.size


@pytest.mark.parametrize("column_count", [1, 2, 3])
@pytest.mark.parametrize("row_count", [60, 2000])
def test_close_rows_of_a_dense_table_are_not_near_duplicates(rng, row_count, column_count):
    matrix = rng.random((row_count, column_count))
    assert make_plan(matrix, np.sin(12 * matrix).sum(axis=1)).name == "random"


@pytest.mark.parametrize(
    ("distinct_count", "copy_count", "agree"), [(100, 2, True), (100, 2, False), (12, 30, True)]
)
def test_duplicate_rows_stay_in_one_fold(rng, distinct_count, copy_count, agree):
    originals = np.tile(np.arange(distinct_count), copy_count)
    labels = rng.integers(0, 2, originals.size)
    matrix = rng.normal(size=(distinct_count, 3))[originals]
    splits = make_splits(make_plan(matrix, labels[originals] if agree else labels))
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(originals.size))
    assert count_shared(originals, splits) == 0


DATES = pd.date_range("2020-01-01", periods=200)
TIME_COLUMNS = {
    "datetime": DATES,
    "periods": DATES.to_period("D"),
    "iso": DATES.strftime("%Y-%m-%d"),
    "day_first": DATES.strftime("%d/%m/%Y"),
    "monthly": pd.date_range("2000-01-01", periods=200, freq="MS").strftime("%d/%m/%Y"),
    "serial": 43831 + np.arange(200),
    "irregular_serial": 43831 + np.cumsum(np.arange(200) * 7 % 5 + 1),
    "unix": 1.6e9 + 3600 * np.arange(200),
    "week": np.arange(200),
}


@pytest.mark.parametrize("name", TIME_COLUMNS)
def test_a_shuffled_random_walk_is_scored_on_later_rows(rng, name):
    order = rng.permutation(200)
    columns = make_noise(rng, 200).assign(**{name: TIME_COLUMNS[name]}).iloc[order]
    plan = make_plan(columns, rng.normal(size=200).cumsum()[order])
    splits = make_splits(plan)
    assert plan.time_column == name
    assert len(splits) == 5
    assert all(order[train].max() < order[test].min() for train, test in splits)


def test_undated_rows_are_only_trained_on_and_birth_dates_are_ignored(rng):
    dates = [None, "unknown", *TIME_COLUMNS["iso"][2:]]
    plan = make_plan(make_noise(rng, 200).assign(born=DATES[::-1], sold=dates), rng.normal(size=200))
    assert plan.time_column == "sold"
    assert all({0, 1} <= set(train) for train, _ in make_splits(plan))


def test_ordered_categories_define_the_time_order(rng):
    months = pd.Series(pd.Categorical(["Jan", "Feb", "Mar"] * 10, ["Jan", "Feb", "Mar"], ordered=True))
    plan = make_plan(make_noise(rng, 30), rng.normal(size=30), times=months)
    assert plan.constraints.time_ranks.tolist() == [0, 1, 2] * 10


def test_row_order_is_a_time_only_for_a_time_series(rng):
    walks = rng.normal(size=(300, 4)).cumsum(axis=0)
    assert make_plan(walks[:, 1:], walks[:, 0]).name == "time"
    sweep = np.linspace(0, 10, 300)
    assert make_plan(sweep[:, None], np.sin(sweep)).name == "random"
    matrix = rng.normal(size=(300, 2))
    matrix = matrix[np.argsort(matrix.sum(axis=1))]
    assert make_plan(matrix, matrix.sum(axis=1)).name == "random"


def test_panel_data_is_scored_on_later_rows_of_new_entities(rng):
    entities, days = np.divmod(np.arange(360), 9)
    columns = make_noise(rng, 360).assign(customer=entities, date=DATES[days])
    targets = rng.normal(size=40)[entities]
    splits = make_splits(make_plan(columns, targets))
    assert len(splits) == 5
    assert count_shared(entities, splits) == 0
    assert all(days[train].max() < days[test].min() for train, test in splits)
    options = [{"known_entities": True}, {"split": "time"}, {"split": "group"}, {"split": "random"}]
    assert [make_plan(columns, targets, **option).name for option in options] == [
        "time",
        "time",
        "group",
        "random",
    ]


@pytest.mark.parametrize("noise", [0, 0.03])
def test_earlier_copies_of_a_later_row_are_not_trained_on(rng, noise):
    originals = np.tile(np.arange(100), 2)
    columns = make_noise(rng, 100, 6).iloc[originals] + noise * rng.normal(size=(200, 6))
    splits = make_splits(make_plan(columns.assign(date=DATES), rng.normal(size=100)[originals]))
    assert len(splits) == 5
    assert count_shared(originals, splits) == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split": "time"}, "needs a time column"),
        ({"split": "group"}, "needs a group column"),
        ({"split": "stratified"}, "split"),
        ({"split": "random", "groups": np.arange(50)}, "would ignore the groups"),
        ({"known_entities": True, "groups": np.arange(50)}, "contradicts known_entities"),
        ({"times": np.arange(49)}, "50 rows"),
        ({"times": np.r_[np.nan, np.arange(49)]}, "missing"),
    ],
)
def test_invalid_options_are_rejected(rng, options, message):
    with pytest.raises(ValueError, match=message):
        make_plan(make_noise(rng, 50), rng.normal(size=50), **options)


def test_no_shared_table_has_entities(shared_data):
    expected = json.loads((shared_data / "as-saved" / "expected.json").read_text())
    paths = [path for name in ("realistic", "tune", "paper") for path in (shared_data / name).glob("**/*.*")]
    targets = {
        path: None for path in paths if path.suffix in (".csv", ".parquet") and "results" not in path.name
    }
    targets |= {shared_data / "as-saved" / name: str(entry["target"]) for name, entry in expected.items()}
    assert len(targets) > 50
    for path, target in targets.items():
        frame = pd.read_parquet(path) if path.suffix == ".parquet" else read_table(path)
        target = target or frame.columns[-1]
        frame = frame.dropna(subset=target)
        is_classification = infer_task(frame[target])[0] == "classification"
        y = pd.factorize(frame[target])[0] if is_classification else frame[target].to_numpy(float)
        features = frame.drop(columns=[target, *find_excluded_columns(frame, target)])
        plan = plan_split(*infer_schema(features), y, frame.drop(columns=target))
        assert plan.group_columns == (), path.name
        assert plan.constraints.has_near_duplicates == (path.stem in ("concrete", "phoneme")), path.name
