"""What all four estimators share: their common parameters, and the view of a fitted `Model`."""

import contextlib
import numbers
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from threadpoolctl import threadpool_limits

from boundnet._common.progress import ProgressCallback, open_progress
from boundnet._common.threads import resolve_thread_count
from boundnet._common.validation import check_choice, check_float_dtype, check_number
from boundnet.model.record import Model
from boundnet.network.activations import ACTIVATIONS
from boundnet.optimize import METHODS, find_method
from boundnet.preprocessing.encoder_fitter import SCALINGS
from boundnet.preprocessing.labels import encode_groups, rank_times
from boundnet.preprocessing.matrix import Matrix, to_matrix
from boundnet.preprocessing.schema import Schema
from boundnet.training.bounds import is_auto
from boundnet.training.config import ADAM, NetworkConfig
from boundnet.training.context import Deadline, FitContext
from boundnet.training.data import TrainingData
from boundnet.training.trainers import compile_trainer


def split_seed(seed: int) -> tuple[np.random.Generator, np.random.SeedSequence]:
    """Return independent streams for the splits and the weights, so that neither affects the other."""
    splits, weights = np.random.SeedSequence(seed).spawn(2)
    return np.random.default_rng(splits), weights


def add_split_constraints(data: TrainingData, groups: Any, times: Any) -> TrainingData:
    """Return `data` with the `groups` and `times` that were given to `fit`."""
    row_count = len(data.matrix)
    return replace(data, group_ids=encode_groups(groups, row_count), time_ranks=rank_times(times, row_count))


@dataclass(repr=False, eq=False, kw_only=True)
class BoundedEstimator(BaseEstimator):
    """A scikit-learn estimator over one `Model` record, which is its attribute `model_`."""

    loss: str = "auto"
    solver: str = "lbfgs"
    solver_options: Mapping[str, Any] | None = None
    bounds: Any = "auto"
    bias_bounds: Any = "auto"
    monotonic_cst: Any = None
    categorical_features: Any = "from_dtype"
    scaling: str | None = "robust"
    dtype: Any = "float32"
    time_limit: float | None = None
    n_jobs: int | None = None
    random_state: Any = None
    verbose: bool | int | ProgressCallback = False

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    def _make_training_data(
        self, schema: Schema, matrix: Matrix, y: Any, sample_weight: Any, training: TrainingData | None = None
    ) -> TrainingData:
        """Validate the targets. Validation rows take their classes and target order from `training`."""
        raise NotImplementedError

    def _make_config(
        self, hidden_sizes: tuple[int, ...], activation: str, alpha: Any, **fields: Any
    ) -> NetworkConfig:
        uses_adam = self.solver == ADAM
        # An ensemble's full-batch and linear members use L-BFGS unless another solver is named.
        method = find_method("lbfgs" if uses_adam or is_auto(self.solver) else self.solver)
        if uses_adam and self.solver_options:
            raise ValueError(f"solver='adam' takes no solver_options, but got {self.solver_options!r}.")
        check_choice("activation", activation, ACTIVATIONS)
        check_choice("scaling", self.scaling, SCALINGS)
        if not is_auto(alpha):
            check_number("alpha", alpha, "'auto' or a finite non-negative number", 0)
        if self.time_limit is not None:
            check_number("time_limit", self.time_limit, "None or a positive number of seconds", 1e-300)
        has_bounds = not all(bounds is None or is_auto(bounds) for bounds in (self.bounds, self.bias_bounds))
        if not method.takes_bounds and (has_bounds or self.monotonic_cst is not None):
            others = ", ".join(repr(name) for name, other in METHODS.items() if other.takes_bounds)
            raise ValueError(
                f"solver={method.name!r} takes no bounds, and so no monotonic_cst. Omit those, "
                f"or use one of {others}."
            )
        solver = (
            ADAM if uses_adam else method.name,
            method.parse_options(self.solver_options),
            check_float_dtype(self.dtype),
        )
        bounds = (self.bounds if method.takes_bounds else None, self.bias_bounds)
        return NetworkConfig(hidden_sizes, activation, *solver, self.scaling, *bounds, alpha, **fields)

    def _draw_seed(self) -> int:
        state = self.random_state
        if isinstance(state, np.random.Generator):
            return int(state.integers(2**63))
        if isinstance(state, numbers.Integral) and int(state) >= 0:
            return int(state)
        return int(check_random_state(state).randint(2**31 - 1))

    @contextlib.contextmanager
    def _open_context(self, configs: Sequence[NetworkConfig]) -> Iterator[FitContext]:
        """Start the time limit and the progress reports."""
        by_solver = {config.solver: config for config in configs}
        for config in by_solver.values() if self.time_limit is not None else ():
            compile_trainer(config)
        with contextlib.ExitStack() as stack:
            if by_solver.keys() & {"lm", "wcnn"}:
                stack.enter_context(threadpool_limits(1, "blas"))  # The result would vary with the threads.
            report_progress = stack.enter_context(open_progress(type(self).__name__, self.verbose))
            yield FitContext(resolve_thread_count(self.n_jobs), Deadline(self.time_limit), report_progress)

    @property
    def _model(self) -> Model:
        try:
            return self.model_
        except AttributeError:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.") from None

    def _convert_input(self, X: Any) -> Matrix:
        return to_matrix(X, self._model.schema, type(self).__name__)

    @property
    def n_features_in_(self) -> int:
        """The number of columns seen in `fit`."""
        return len(self._model.schema.categories)

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        """The names of the columns seen in `fit`, if they had any."""
        names = self._model.schema.feature_names_in
        if names is None:
            raise AttributeError("This estimator was fitted on X without feature names.")
        return np.array(names, object)

    @feature_names_in_.setter
    def feature_names_in_(self, names: Sequence[str] | None) -> None:
        """Rename the features. SHAP assigns None, so that it can pass arrays."""
        if names is not None and len(names) != self.n_features_in_:
            raise ValueError(f"feature_names_in_ needs {self.n_features_in_} names, not {len(names)}.")
        strings = None if names is None else tuple(map(str, names))
        schema = replace(self._model.schema, names=strings, has_string_names=True)
        self.model_ = replace(self._model, schema=schema)
