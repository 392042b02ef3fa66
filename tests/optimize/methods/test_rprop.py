import numpy as np
import pytest

from boundnet import minimize


@pytest.mark.parametrize(
    ("variant", "start", "expected"),
    [
        # Sizes 0.084, 0.1008, 0.12096; a sign change halves to 0.06048; 0.072576; a sign change, 0.036288.
        ("trainrp", 0.2, [0.116, 0.0152, -0.10576, -0.04528, 0.027296, -0.008992]),
        # Sizes 0.07, 0.084, 0.1008. The sign changes and f increases, so the step is undone; then 0.0504.
        ("irprop+", 0.2, [0.13, 0.046, -0.0548, 0.046, -0.0044, -0.0044, 0.0208]),
    ],
)
def test_hand_worked_steps(variant, start, expected):
    points = []
    options = {"variant": variant, "maxiter": len(expected)}
    minimize(
        lambda x: (x @ x, 2 * x), [start], jac=True, method="rprop", callback=points.append, options=options
    )
    np.testing.assert_allclose(np.ravel(points), expected)


def test_step_size_is_limited_and_steps_are_projected():
    points = []
    options = {"initial_size": 40}
    minimize(
        lambda x: (x[0], [1]),
        [0],
        jac=True,
        bounds=(-120, 0),
        method="rprop",
        callback=points.append,
        options=options,
    )
    assert np.ravel(points).tolist() == [-48, -98, -120]
