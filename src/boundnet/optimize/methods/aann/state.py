"""The options and the state of AANN (Livieris and Pintelas 2019)."""

import dataclasses

from boundnet.optimize.conjugate import ConjugateOptions, ConjugateState
from boundnet.optimize.nonmonotone import NonmonotoneState
from boundnet.optimize.options import declare_float, declare_integer
from boundnet.optimize.records import get_record_size

PROJECTION = 1  # Phase I
CONJUGATE = 2  # Phase II


@dataclasses.dataclass(frozen=True)
class AannOptions(ConjugateOptions):
    """The constants of Tables 4 and 6, then those that the paper omits. Table 5 is inherited."""

    eta_min: float = declare_float(1e-20)
    eta_max: float = declare_float(1e20)
    lipschitz_min: float = declare_float(1e-3)
    lipschitz_max: float = declare_float(1e8)
    horizon_min: int = declare_integer(3, 1, 10_000)
    horizon_max: int = declare_integer(15, 1, 10_000)
    sigma: float = declare_float(1e-4, 0, 1)
    cycle: int = declare_integer(4)
    mu: float = declare_float(0.1, 0, 1)
    rho: float = declare_float(0.5, 0, 1)
    n1: int = declare_integer(2)
    n2: int = declare_integer(1, 0)
    alpha: float = declare_float(0.5, 0, 1)
    beta: float = declare_float(1.5, 1, 2)
    horizon_start: int = declare_integer(8, 1, 10_000)
    reset_after: int = declare_integer(3)
    tighten_after: int = declare_integer(40)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("eta", "lipschitz", "horizon"):
            self._check_order(f"{name}_min", f"{name}_max")


class AannState(NonmonotoneState, ConjugateState, AannOptions):
    """The state of both phases. The ring buffer of `horizon_max` recent values follows it in memory."""

    phase: int
    is_phase_start: bool
    ss: float  # s and y are the changes in x and g over the latest step.
    sy: float
    yy: float

    # Phase I
    memory_length: int  # M
    estimate_count: int  # The number of Lipschitz estimates so far.
    memory_length_change: int  # -1, 0 or 1: what the next Phase I step adds to M.
    steps_since_best: int
    full_step_count: int  # Consecutive steps without backtracking.
    cycle_step_count: int
    ends_cycle: bool
    eta: float
    reference_value: float
    best_value: float
    max_value_since_best: float
    lipschitz: float
    previous_lipschitz: float

    # Switching rules
    active_set_change_count: int  # Variables that entered or left the active set in the latest step.
    unchanged_step_count: int  # Consecutive steps with the same active set.
    tests_undecided_set: bool
    current_mu: float
    undecided_threshold: float  # The projected gradient norm below which the undecided set is tested.
    free_gradient_norm: float  # |g_I|
    projected_gradient_norm: float  # |P(x - g) - x|


AANN_STATE_BYTES = get_record_size(AannState)
