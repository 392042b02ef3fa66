import numpy as np
import pytest

from boundnet.splitting.duplicates import factorize_rows, find_duplicate_rows
from boundnet.splitting.folds import make_stratified_group_splits, make_time_series_splits


def make_splits(labels, group_ids, test_fraction=0.2, split_count=5, seed=0, **options):
    rng = np.random.default_rng(seed)
    return make_stratified_group_splits(
        labels, group_ids, test_fraction=test_fraction, split_count=split_count, rng=rng, **options
    )


@pytest.mark.parametrize("fold_count", [2, 3, 5, 7])
def test_folds_are_a_stratified_partition_that_trains_on_singleton_classes(fold_count):
    y = np.repeat([0, 1, 2, 3], [700, 70, 2, 1])
    splits = make_splits(y, np.arange(y.size), 1 / fold_count, fold_count)
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(y.size - 1))
    for train, test in splits:
        assert set(y[train]) == {0, 1, 2, 3}
        assert np.abs(np.bincount(y[test])[:2] - np.array([700, 70]) / fold_count).max() < 1


@pytest.mark.parametrize("test_fraction", [0.05, 0.3, 0.85])
def test_single_split_has_the_requested_test_fraction(test_fraction):
    ((_, test),) = make_splits(np.arange(1000) % 2, np.arange(1000), test_fraction, 1)
    assert test.size == pytest.approx(1000 * test_fraction, abs=2)


def test_duplicates_and_groups_stay_in_one_fold():
    rng = np.random.default_rng(0)
    source = rng.permutation(300) % 100
    X = rng.normal(size=(100, 3))[source]
    y = rng.integers(0, 2, 100)[source]
    for train, test in make_splits(y, find_duplicate_rows(X, y)) + make_splits(y, source.astype(str)):
        assert not set(source[train]) & set(source[test])


def test_low_cardinality_rows_are_not_duplicates():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 6, (3000, 2))
    assert np.unique(find_duplicate_rows(X, rng.integers(0, 2, 3000))).size == 3000


def test_factorize_rows_agrees_with_numpy():
    X = np.random.default_rng(0).integers(-2, 3, (5000, 5)) * 1.0
    X[::2] *= -1  # Makes negative zeros.
    actual = factorize_rows(X)
    expected = np.unique(X + 0.0, axis=0, return_inverse=True)[1].ravel()
    assert len(set(zip(actual, expected, strict=True))) == actual.max() + 1 == expected.max() + 1


@pytest.mark.parametrize("seed", range(5))
def test_folds_of_unequal_groups_are_balanced_by_row_count(seed):
    groups = np.repeat(np.arange(42), [60, 50] + [1] * 40)
    assert sorted(test.size for _, test in make_splits(None, groups, 1 / 3, 3, seed)) == [40, 50, 60]


def test_single_class_groups_are_stratified():
    groups = np.arange(400) // 10
    for _, test in make_splits((groups < 10).astype(int), groups):
        assert np.bincount(groups[test] < 10).tolist() == [60, 20]


def test_outer_splits_test_the_group_of_a_singleton_class():
    y = np.r_[2, np.arange(59) % 2]
    groups = np.arange(60) // 10
    assert sum(test.size for _, test in make_splits(y, groups, is_outer_split=True)) == 60
    assert all(0 in train for train, _ in make_splits(y, groups))


def test_time_series_splits_train_on_all_earlier_rows_and_keep_ties_together():
    times = np.random.default_rng(0).permutation(120) // 7
    splits = make_time_series_splits(times, test_fraction=0.2, split_count=3)
    assert len(splits) == 3
    for train, test in splits:
        assert train.tolist() == np.flatnonzero(times < times[test].min()).tolist()
    assert times[splits[-1][1]].max() == times.max()
