"""Ensemble selection and pruning, on constructed paths with hand-computed results."""

from types import SimpleNamespace

import numpy as np
import pytest

from boundnet.training.config import IterationSchedule
from boundnet.training.path import Path, PathStep
from boundnet.training.selection import (
    Candidate,
    allocate_refits,
    cannot_reach_best_loss,
    prefers_linear_model,
    select_ensemble,
    should_prune,
)


def make_scorer(row_count=1800, z_score=0.0):
    """Return the squared error of a prediction whose target is 0. 1,800 rows give 6 rounds of selection."""
    return SimpleNamespace(
        weights=np.full(row_count, 1 / row_count),
        compute_loss=lambda raw: float(np.sum(raw**2)),
        compute_row_losses=lambda raw: raw**2,
        compute_z_score=lambda losses, reference: z_score * float(np.any(losses != reference)),
    )


SCORER = make_scorer()
LARGE_DATASET_SCHEDULE = IterationSchedule(first_row_count=1000)
SMALL_DATASET_SCHEDULE = IterationSchedule()


def make_path(predictions, schedule=SMALL_DATASET_SCHEDULE):
    """Return a path with one step for each prediction of the validation row."""
    steps = [
        PathStep(index, 1.0, 0.0, [], np.array([[prediction]], float), prediction**2)
        for index, prediction in enumerate(predictions)
    ]
    return Path(SimpleNamespace(schedule=schedule, is_full_batch=True), steps)


def make_path_with_losses(losses, schedule=SMALL_DATASET_SCHEDULE):
    return make_path(np.sqrt(losses), schedule)


@pytest.mark.parametrize(
    ("predictions", "max_network_count", "expected_indices"),
    [([3, 1, 2, 4], 10, [1, 2]), ([3, 1, 2, 4], 1, [1]), ([3, 2, 1], 10, [2])],
)
def test_path_contributes_its_best_step_and_the_next(predictions, max_network_count, expected_indices):
    (candidate,) = select_ensemble([make_path(predictions)], SCORER, max_network_count)
    assert [step.index for step in candidate.steps] == expected_indices
    assert candidate.weight == 1


def test_greedy_selection_balances_opposite_errors():
    # The sum of predictions starts at -0.1. The rounds add 1 and -1.1 in turn: 0.9, -0.2, 0.8, -0.3, ...
    paths = [make_path([-1.1]), make_path([1.0])]
    candidates = select_ensemble(paths, SCORER, 10)
    assert [candidate.path for candidate in candidates] == paths[::-1]
    assert [candidate.weight for candidate in candidates] == [4 / 8, 4 / 8]


def test_greedy_selection_gives_every_round_to_the_best_of_correlated_candidates():
    candidates = select_ensemble([make_path([1.0]), make_path([1.1]), make_path([1.2])], SCORER, 10)
    assert [candidate.weight for candidate in candidates] == [7 / 9, 1 / 9, 1 / 9]


def test_greedy_selection_scores_the_mean_of_a_candidates_steps():
    # The first path has the best step, but its two steps average 2, against 1.1.
    candidates = select_ensemble([make_path([1.0, 3.0]), make_path([1.1])], SCORER, 10)
    assert [candidate.weight for candidate in candidates] == [1 / 8, 7 / 8]


def test_few_validation_rows_get_two_rounds():
    candidates = select_ensemble([make_path([1.0]), make_path([1.1])], make_scorer(100), 10)
    assert [candidate.weight for candidate in candidates] == [3 / 4, 1 / 4]


def test_significantly_worse_candidate_gets_no_initial_count():
    paths = [make_path([1.0]), make_path([1.1])]
    assert [item.path for item in select_ensemble(paths, make_scorer(z_score=3), 10)] == paths[:1]


@pytest.mark.parametrize(("refit_count", "expected"), [(0, [0, 0, 0]), (2, [1, 1, 0]), (10, [6, 3, 1])])
def test_refits_are_proportional_to_the_weights(refit_count, expected):
    candidates = [Candidate(None, [], weight) for weight in (0.6, 0.3, 0.1)]
    assert allocate_refits(candidates, refit_count) == expected


@pytest.mark.parametrize(
    ("loss_ratio", "z_score", "is_regression", "expected"),
    [
        (1.02, 2, True, True),
        (1.02, 3, True, False),
        (1.03, 2, True, False),
        (0.99, -1, False, False),
        (0.9, -3, False, True),
    ],
)
def test_linear_model_wins_ties_only_in_regression(loss_ratio, z_score, is_regression, expected):
    scorer = make_scorer(4, z_score)
    assert prefers_linear_model(scorer, np.full(4, loss_ratio), np.ones(4), is_regression) == expected


@pytest.mark.parametrize(
    ("losses", "expected"),
    [([9, 8], False), ([9, 8, 7.5], True), ([9, 8, 6], False), ([9, 5, 3], False), ([2, 1, 1.1], True)],
)
def test_path_is_pruned_once_its_improvements_cannot_close_the_gap(losses, expected):
    assert cannot_reach_best_loss(make_path_with_losses(losses), [make_path_with_losses([1])]) == expected


def test_path_with_over_one_and_a_half_times_the_best_loss_is_excluded():
    paths = [make_path_with_losses([loss]) for loss in (1.51, 1.0, 1.49)]
    assert [candidate.path for candidate in select_ensemble(paths, SCORER, 10)] == paths[1:]


@pytest.mark.parametrize(
    ("max_network_count", "expected_step_counts"), [(1, [1]), (2, [1, 1]), (5, [1, 1, 1]), (6, [2, 2, 2])]
)
def test_max_network_count_limits_steps_and_then_paths(max_network_count, expected_step_counts):
    paths = [make_path([best_prediction, 2.0]) for best_prediction in (1.0, 1.1, 1.2)]
    candidates = select_ensemble(paths[::-1], SCORER, max_network_count)
    assert [len(candidate.steps) for candidate in candidates] == expected_step_counts
    assert [candidate.path for candidate in candidates] == paths[: len(expected_step_counts)]


@pytest.mark.parametrize("schedule", [SMALL_DATASET_SCHEDULE, LARGE_DATASET_SCHEDULE])
def test_first_path_is_never_pruned(schedule):
    assert not should_prune(make_path_with_losses([1, 2, 3, 4, 5, 6], schedule), [])


@pytest.mark.parametrize(
    ("losses", "expected"),
    [([1, 1, 5], False), ([1, 1, 1, 1.009], False), ([1, 1, 1, 1.011], True), ([1, 5, 5, 0.9], False)],
)
def test_loss_increase_prunes_only_after_the_latest_best_step_of_other_paths(losses, expected):
    finished_paths = [make_path_with_losses([1, 2, 3]), make_path_with_losses([3, 2, 1, 2])]
    assert should_prune(make_path_with_losses(losses), finished_paths) == expected


@pytest.mark.parametrize(
    ("losses", "schedule", "expected"),
    [
        ([9, 8, 7, 6, 1.03], LARGE_DATASET_SCHEDULE, True),
        ([9, 8, 7, 6, 1.01], LARGE_DATASET_SCHEDULE, False),  # The other path's step 5 is not compared.
        ([9, 8, 7, 6], LARGE_DATASET_SCHEDULE, False),
        ([9, 8, 7, 6, 5], SMALL_DATASET_SCHEDULE, False),
    ],
)
def test_higher_loss_than_another_path_prunes_from_step_4_on_a_large_dataset(losses, schedule, expected):
    finished_paths = [make_path_with_losses([5, 4, 3, 2, 1, 0.1], schedule)]
    assert should_prune(make_path_with_losses(losses, schedule), finished_paths) == expected
