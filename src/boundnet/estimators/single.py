"""The estimators of one network."""

import warnings
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from boundnet._common.arrays import FloatArray
from boundnet._common.validation import check_choice, check_number, check_sample_weight
from boundnet.estimators.base import BoundedEstimator, add_split_constraints, split_seed
from boundnet.estimators.targets import BoundedClassifierMixin, BoundedRegressorMixin
from boundnet.model.record import Member, Model
from boundnet.network.checks import check_hidden_sizes
from boundnet.network.layout import split_layers
from boundnet.optimize import Status
from boundnet.preprocessing.matrix import convert_table, infer_schema
from boundnet.splitting.folds import Split
from boundnet.training.bounds import Bounds, is_auto, summarize_bounds
from boundnet.training.config import (
    ADAM,
    CHECKPOINT_COUNT,
    INIT_METHODS,
    MAX_PATH_STEPS,
    AdamConfig,
    IterationSchedule,
    NetworkConfig,
)
from boundnet.training.data import TrainingData
from boundnet.training.single import FitResult, SingleNetworkSearch
from boundnet.training.targets import exclude_target_outliers
from boundnet.training.validation import (
    expand_aggregated_rows,
    make_chronological_splits,
    make_validation_splits,
)

_ADAM_EPOCHS = 30
_MIN_VALIDATION_ROW_COUNT = 1000  # The path adds validation splits until it has this many rows.

_PARAMETERS = """
    Parameters
    ----------
    hidden_layer_sizes : sequence of int, default=(32,)
        The units in each hidden layer; empty for a linear model.
    activation : {"tanh", "logistic", "relu", "identity"}, default="tanh"
    loss : str, default="auto"
        A classifier takes "log_loss" or "squared_error", the paper's, with a logistic unit for each class.
        A regressor takes "squared_error", "huber" or "poisson". "auto" is the first of each, but
        "squared_error" for "lm".
    solver : {"lbfgs", "adam", "aann", "lm", "rprop", "wcnn", "cg-descent", "nmcg"}, default="lbfgs"
        "adam" is projected minibatch Adam, whose learning rate and epochs follow from the data; `max_iter`
        only limits its epochs. The last two take no bounds; for them `bounds="auto"` means early stopping.
    solver_options : dict, optional
        The solver's options, as for `boundnet.minimize`.
    bounds : "auto", float, tuple, list or None, default="auto"
        A number b means [-b, b], a tuple is (lower, upper), and a list has one such entry for each layer.
        A bound may be None, or an array shaped like the layer's `coefs_`. None is unbounded. "auto" widens
        the bounds until the validation loss stops decreasing, and then refits on all the rows.
    bias_bounds : as `bounds`, default="auto"
        "auto" follows the numbers and tuples in `bounds`, and otherwise leaves the biases free.
    alpha : float or "auto", default=0
        The L2 penalty, scaled as in scikit-learn's networks. "auto" reduces it along the path.
    monotonic_cst : array of {1, -1, 0} or dict by column name, optional
        Makes the prediction increase or decrease with a numeric column, for every input.
    categorical_features : "from_dtype", or a list of names, indices or booleans, default="from_dtype"
        Columns that are categorical whatever their dtype, beside those whose dtype says so.
    init : {"fan-in", "nguyen-widrow", "nguyen-widrow-shrink"}, default="fan-in"
        The first does not saturate. The second is clipped into the bounds, as in the paper; the others are
        shrunk into them unit by unit.
    scaling : {"robust", "standard", "minmax"} or None, default="robust"
        Of the inputs; "robust" also soft-clips outliers. Targets are standardised unless it is None.
    dtype : {"float32", "float64"}, default="float32"
        The precision of training. Prediction is in float64.
    max_iter : int, default=1000
        For one call of `fit`. The path gives each of its steps a sixteenth.
    tol : float, optional
        The largest entry of the projected gradient at convergence: 1e-5 in float32 and 1e-6 in float64.
    error_goal : float, optional
        Stop once `loss_` is this low.
    time_limit : float, optional
        Seconds of training, without compilation.
    early_stopping : bool, default=False
        In fixed bounds, keep the weights with the lowest validation loss. `X_val` turns it on.
    validation_fraction : float, default=0.2
        The fraction of rows held out, for early stopping and for the path.
    n_iter_no_change : int, default=30
        The iterations without improvement after which early stopping stops.
    warm_start : bool, default=False
        Resume from the last fit, with its scaling and, under "auto", its bounds and penalty.
    n_jobs : int, optional
        Threads. The result does not depend on it.
    random_state : int, RandomState or Generator, optional
    verbose : bool or callable, default=False
        Show a progress bar, or call this with the fraction completed and a message.{class_weight}

    Attributes
    ----------
    coefs_, intercepts_ : list of arrays
        Each layer's weights and biases, which act on the scaled inputs and give the scaled targets.
    activation_ : str
        `activation`; or "identity", if automatic bounds found that a linear regression validates best.
    bounds_ : tuple, list or None
        The bounds of the weights, in a form that `bounds` takes.
    alpha_ : float
    loss_ : float
        The mean training loss in the targets' units, with the penalty of `alpha`.
    loss_curve_ : list of float
    validation_curve_ : list of float or None
        The validation loss at each iteration of early stopping. Here and in `path_`, targets are scaled.
    history_ : record array
        For each iteration: value, residual, phase, horizon, on_bound and evaluations.
    path_ : dict of arrays or None
        For each step of the path: network, step, bound, alpha, loss and share (1 for the chosen step).
    n_iter_, n_evals_ : int
        The iterations and evaluations that this network took in the last call of `fit`.
    status_ : boundnet.Status
        Why training ended. `STOPPED` means that the validation loss stopped decreasing.
        `MAX_ITERATIONS` and `SATURATED` come with a `ConvergenceWarning`.
    scaling_, seed_
        The scaling and the random seed of the first fit, which a warm start keeps.
    model_ : Model
"""
CLASS_WEIGHT = """
    class_weight : dict or "balanced", optional
        Multiplies the rows' weights."""


@dataclass(repr=False, eq=False)
class BaseSingleNetwork(BoundedEstimator):
    hidden_layer_sizes: Sequence[int] | int = (32,)
    activation: str = "tanh"
    _: KW_ONLY
    alpha: float | str = 0.0
    init: str = "fan-in"
    max_iter: int = 1000
    tol: float | None = None
    error_goal: float | None = None
    early_stopping: bool = False
    validation_fraction: float = 0.2
    n_iter_no_change: int = 30
    warm_start: bool = False

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        times: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Train the network.

        Parameters
        ----------
        X : array or frame of shape (rows, columns)
            It may hold text, categories and missing values.
        y : array of shape (rows,), or (rows, targets) for a regressor
        sample_weight : array of shape (rows,), optional
        groups : array of shape (rows,), optional
            Rows with the same label are held out together. Without it, duplicate rows are.
        times : array of shape (rows,), optional
            Anything that sorts. Validation is then on the latest rows, and a refit uses all the rows.
        X_val, y_val, sample_weight_val : optional
            Validation rows, in place of a fraction of `X`.
        """
        config = self._check_parameters()
        if (X_val is None) != (y_val is None):
            raise ValueError("Pass both X_val and y_val, or neither.")
        earlier = getattr(self, "model_", None) if self.warm_start else None
        schema, matrix = (
            infer_schema(X, self.categorical_features)
            if earlier is None
            else (earlier.schema, self._convert_input(X))
        )
        data = add_split_constraints(
            self._make_training_data(schema, matrix, y, sample_weight), groups, times
        )
        if is_auto(self.loss) and is_auto(self.bounds):
            data = exclude_target_outliers(data)
        # A warm start keeps its first seed, so that it never validates on rows that it has trained on.
        root_seed = self._draw_seed() if earlier is None or self.seed_ is None else self.seed_
        previous = None if earlier is None else _check_warm_start(earlier, self.scaling_, data, config)
        rng, seed = split_seed(root_seed)
        uses_path = previous is None and (is_auto(config.bounds) or is_auto(config.alpha))
        rows = np.arange(len(matrix))
        splits: list[Split] = []
        is_chronological = False
        if X_val is not None:
            validation_matrix = convert_table(X_val, schema)[0]
            data = data.append_rows(
                self._make_training_data(schema, validation_matrix, y_val, sample_weight_val, data)
            )
            splits = [(rows, np.arange(rows.size, len(data.matrix)))]
        elif uses_path or self.early_stopping or (is_auto(self.bounds) and config.bounds is None):
            data = expand_aggregated_rows(data, check_sample_weight(sample_weight, rows.size))[0]
            rows = np.arange(len(data.matrix))
            splits, is_chronological = self._make_splits(data, uses_path, rng)

        with self._open_context([config]) as context:
            search = SingleNetworkSearch(data, config, self.max_iter, seed, context)
            if config.solver == ADAM:
                refits = uses_path or is_chronological
                final_rows = rows if refits or not splits else None
                result = search.fit_minibatch(splits, final_rows, previous, tries_linear=not self.warm_start)
            elif uses_path:
                result = search.fit_auto_bounds(splits, rows, tries_linear=not self.warm_start)
            else:
                alpha = getattr(self, "alpha_", 0.0) if is_auto(self.alpha) else config.alpha
                split = splits[0] if splits else (rows, rows[:0])
                result = search.fit_fixed_bounds(split, self.n_iter_no_change, alpha, previous)
                if is_chronological:
                    result = search.refit_early_stopped(result, rows, previous)
        if earlier is not None and result.model.conformity_scores is None and is_auto(config.bounds):
            # The bounds are the earlier ones, so the validation residuals that selected them still apply.
            result = replace(result, model=replace(result.model, conformity_scores=earlier.conformity_scores))
        self._store_result(result, root_seed)
        return self

    def _check_parameters(self) -> NetworkConfig:
        check_choice("init", self.init, INIT_METHODS)
        check_number("max_iter", self.max_iter, "a positive integer", 1, is_integer=True)
        check_number("n_iter_no_change", self.n_iter_no_change, "a positive integer", 1, is_integer=True)
        check_number("validation_fraction", self.validation_fraction, "between 0 and 1", 1e-300, 1)
        if self.error_goal is not None:
            check_number("error_goal", self.error_goal, "None or a finite non-negative number", 0)
        schedule = IterationSchedule(
            max(self.max_iter // MAX_PATH_STEPS, 1), 0, min(self.max_iter, MAX_PATH_STEPS)
        )
        if self.solver == ADAM:
            if self.error_goal is not None or self.tol is not None or self.init != "fan-in":
                raise ValueError(
                    "solver='adam' takes no error_goal, tol or init. Omit them, or use another solver."
                )
            schedule = IterationSchedule(step_count=CHECKPOINT_COUNT)
        fields: dict[str, Any] = {"adam": AdamConfig(epochs=_ADAM_EPOCHS, max_epochs=self.max_iter)}
        fields |= {"init": self.init, "tol": self.tol, "error_goal": self.error_goal, "schedule": schedule}
        return self._make_config(
            check_hidden_sizes(self.hidden_layer_sizes), self.activation, self.alpha, **fields
        )

    def _make_splits(
        self, data: TrainingData, uses_path: bool, rng: np.random.Generator
    ) -> tuple[list[Split], bool]:
        """Return the validation splits, and whether they are by time."""
        fraction = self.validation_fraction
        if splits := make_chronological_splits(data, fraction, 1, rng):
            return splits, True
        split_count = (
            int(np.ceil(_MIN_VALIDATION_ROW_COUNT / (fraction * data.row_count))) if uses_path else 1
        )
        return make_validation_splits(data, fraction, min(split_count, 5), rng), False

    def _store_result(self, result: FitResult, seed: int) -> None:
        self.model_ = result.model
        self.status_ = result.status
        self.loss_ = result.loss
        self.alpha_ = result.alpha
        self.history_ = result.history
        self.loss_curve_ = result.history["value"].tolist()
        self.n_iter_ = result.iteration_count
        self.n_evals_ = result.evaluation_count
        self.validation_curve_ = result.validation_curve
        self.path_ = result.path
        self.scaling_: str | None = self.scaling
        self.seed_: int | None = seed
        if result.status == Status.MAX_ITERATIONS:
            message = f"Training reached max_iter={self.max_iter} before it converged. Increase max_iter."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        elif result.status == Status.SATURATED:
            warnings.warn(result.status.message, ConvergenceWarning, stacklevel=3)

    def _get_layers(self) -> list[FloatArray]:
        (member,) = self._model.members
        return split_layers(member.weights, member.layer_sizes)

    @property
    def coefs_(self) -> list[FloatArray]:
        return [layer[:-1] for layer in self._get_layers()]

    @coefs_.setter
    def coefs_(self, matrices: Sequence[FloatArray]) -> None:
        for own, given in zip(self.coefs_, matrices, strict=True):
            own[...] = given

    @property
    def intercepts_(self) -> list[FloatArray]:
        return [layer[-1] for layer in self._get_layers()]

    @intercepts_.setter
    def intercepts_(self, biases: Sequence[FloatArray]) -> None:
        for own, given in zip(self.intercepts_, biases, strict=True):
            own[...] = given

    @property
    def activation_(self) -> str:
        return self._model.members[0].activation

    @property
    def bounds_(self) -> Any:
        (member,) = self._model.members
        return summarize_bounds(Bounds(member.lower, member.upper), member.layer_sizes)


def _check_warm_start(
    earlier: Model, scaling: str | None, data: TrainingData, config: NetworkConfig
) -> Member:
    """Return the network of an earlier fit, or raise ValueError if an incompatible parameter changed."""
    (member,) = earlier.members
    changes = {
        "the classes": [None if part.classes is None else part.classes.tolist() for part in (earlier, data)],
        "hidden_layer_sizes": (member.layer_sizes[1:-1], config.hidden_sizes),
        "the activation": (member.activation, config.activation),
        "scaling": (scaling, config.scaling),
        "monotonic_cst": (earlier.monotonic, data.monotonic),
        "the outputs": ((member.layer_sizes[-1], earlier.link), (data.output_count, data.loss.link.name)),
    }
    for name, (before, after) in changes.items():
        if before != after:
            raise ValueError(
                f"warm_start cannot resume: {name} changed from {before} to {after}. Set warm_start=False."
            )
    return member


@dataclass(repr=False, eq=False)
class BoundedMLPClassifier(BaseSingleNetwork, BoundedClassifierMixin):
    __doc__ = f"""One neural network that classifies, with every weight inside bounds.
    {_PARAMETERS.replace("{class_weight}", CLASS_WEIGHT)}"""


@dataclass(repr=False, eq=False)
class BoundedMLPRegressor(BaseSingleNetwork, BoundedRegressorMixin):
    __doc__ = f"""One neural network for regression, with every weight inside bounds.
    {_PARAMETERS.replace("{class_weight}", "")}"""
