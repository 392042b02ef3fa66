"""A network's training loss as a function of its weights."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from boundnet._common.arrays import FloatArray
from boundnet._common.threads import resolve_thread_count
from boundnet._common.validation import check_float_dtype, check_matrix, check_sample_weight
from boundnet.losses.base import Loss
from boundnet.losses.registry import LOSSES, find_loss
from boundnet.network.checks import check_hidden_sizes, check_network
from boundnet.network.kernel import Kernel, LossParameters
from boundnet.network.layout import count_weights, make_bias_mask, split_layers
from boundnet.network.lookup_kernel import make_kernel
from boundnet.network.rows import PackedRows, write_panels
from boundnet.network.shards import make_shards, open_sharded_callback
from boundnet.optimize.objective import CompiledCallback, LeastSquares, Objective, PythonCallback

_SATURATION_MARGIN = 0.01  # An output within this distance of 0 or 1 is saturated.
_MAX_SATURATED_ERROR_RATIO = 0.1  # Relative to the squared error of the best constant prediction.


class PackedObjective(Objective):
    """The loss of a network on rows that are already validated and packed."""

    # A longer step can saturate sigmoid units, where training stalls.
    natural_step = 1.0

    def __init__(
        self,
        rows: PackedRows,
        hidden_sizes: Sequence[int],
        activation: str,
        loss: Loss,
        thread_count: int = 1,
    ) -> None:
        self.rows = rows
        self.activation = activation
        self.loss = loss
        self.layer_sizes = (rows.input_count, *hidden_sizes, rows.target_count)
        self.size = count_weights(self.layer_sizes)
        self.epsilon = float(np.finfo(rows.panels.dtype).eps)
        self._is_bias = make_bias_mask(self.layer_sizes)
        self._shards = make_shards(rows, self.layer_sizes)
        self._thread_count = min(thread_count, len(self._shards))
        self._kernels: list[Kernel] = []
        self._idle_kernels: list[Kernel] = []
        factor = 1 / (rows.row_count * loss.get_normalizer(rows.target_count))
        constants = loss.compute_constant(rows.targets.astype(np.float64))
        constant = float(np.sum(rows.weights * constants)) if np.ndim(constants) else 0.0
        self._loss_parameters = LossParameters(LOSSES.index(loss), factor, constant)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_kernels": [], "_idle_kernels": []}

    def set_penalty(self, alpha: float | FloatArray, huber_threshold: float = 1.0) -> None:
        """Change the L2 penalty and Huber's threshold, also for the callbacks that are open."""
        penalty = None
        if np.count_nonzero(alpha):
            penalty = np.where(self._is_bias, 0.0, alpha / self.rows.mean_weight)
        self._loss_parameters = self._loss_parameters._replace(penalty=penalty, threshold=huber_threshold)
        for kernel in self._kernels:
            kernel.set_loss_parameters(self._loss_parameters)

    def acquire_kernel(self) -> Kernel:
        """Return a kernel that no other thread is using, and that follows `set_penalty`."""
        try:
            return self._idle_kernels.pop()
        except IndexError:
            kernel = make_kernel(self.rows, self.layer_sizes, self.activation, self._loss_parameters)
            self._kernels.append(kernel)
            return kernel

    @contextlib.contextmanager
    def open(self) -> Iterator[CompiledCallback | PythonCallback]:
        """Yield the compiled pass or, for a large network, a callback that distributes its shards."""
        kernels = [self.acquire_kernel() for _ in range(self._thread_count)]
        try:
            if len(self._shards) == 1:
                yield kernels[0].get_callback()
            else:
                with open_sharded_callback(kernels, self._shards, self.size) as callback:
                    yield callback
        finally:
            self._idle_kernels += kernels

    def __call__(self, w: ArrayLike) -> tuple[float, FloatArray]:
        """Return the loss at the weights `w`, and its gradient."""
        point = self._check_point(w)
        if len(self._shards) > 1:
            gradient = np.empty(self.size)
            with self.open() as callback:
                assert callable(callback)
                return callback(point, gradient), gradient
        kernel = self.acquire_kernel()
        result = kernel.evaluate(point)
        self._idle_kernels.append(kernel)
        return result

    def _check_point(self, w: ArrayLike) -> FloatArray:
        point = np.asarray(w, np.float64)
        if point.shape != (self.size,):
            raise ValueError(f"w must be a vector of {self.size} weights, but its shape is {point.shape}.")
        return point

    def compute_outputs(self, point: FloatArray) -> FloatArray:
        """Return the last layer before the inverse link, of shape (outputs, rows)."""
        kernel = self.acquire_kernel()
        parts = [kernel.compute_outputs(point, *shard) for shard in self._shards]
        self._idle_kernels.append(kernel)
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def compute_residuals(self, point: FloatArray | None) -> tuple[FloatArray, FloatArray]:
        """Return targets minus outputs, of shape (outputs, rows), and the sample weights. None outputs 0."""
        outputs = 0.0 if point is None else self.compute_outputs(point)
        return self.rows.read_targets() - outputs, self.rows.read_weights()

    def is_saturated(self, x: FloatArray) -> bool:
        """Return whether outputs saturated at the wrong value cause a substantial loss at the weights `x`.

        Only the squared error of logistic or softmax outputs has a gradient that vanishes there. The errors
        are summed with their signs, so that the small calibrated probabilities of a rare class cancel.
        """
        if not (self.loss.is_least_squares and self.loss.link.gives_probabilities):
            return False
        outputs = self.loss.link.apply_inverse(self.compute_outputs(x))
        targets = self.rows.read_targets()
        row_weights = self.rows.read_weights()
        errors = outputs - np.clip(targets, 0.0, 1.0)
        too_high = errors * (outputs > 1.0 - _SATURATION_MARGIN)
        too_low = -errors * (outputs < _SATURATION_MARGIN)
        saturated_error = ((too_high + too_low) @ row_weights).sum()
        target_means = np.average(targets, axis=1, weights=row_weights)
        baseline_error = ((targets - target_means[:, None]) ** 2 @ row_weights).sum()
        return bool(saturated_error > _MAX_SATURATED_ERROR_RATIO * baseline_error)

    def get_least_squares(self) -> LeastSquares | None:
        """Return the Gauss-Newton terms of a squared error."""
        if not self.loss.is_least_squares:
            return None
        from boundnet.network.jacobian import NetworkJacobian

        kernel = Kernel(self.rows, self.layer_sizes, self.activation)
        residual_count = self.rows.row_count * self.rows.target_count
        penalty = self._loss_parameters.penalty
        return LeastSquares(
            residual_count,
            float(residual_count),
            np.zeros(self.size) if penalty is None else penalty,
            lambda point: NetworkJacobian(
                kernel, self.rows, self.layer_sizes, self.activation, self.loss.link, point
            ),
        )


class NetworkObjective(PackedObjective):
    """The training loss of a fully connected network, and its gradient, as compiled code.

    Call it with a vector of weights, or give it to `boundnet.minimize`, where it stays compiled.
    It keeps its own copy of the data, and may be used from several threads at once.

    Parameters
    ----------
    X : array of shape (rows, inputs)
        The inputs, used as they are.
    Y : array of shape (rows, outputs) or (rows,)
        The targets, one column for each output.
    hidden_layer_sizes : sequence of int
        The units in each hidden layer; empty for a linear model.
    activation : {"logistic", "tanh", "relu", "identity"}
    loss : {"squared_error", "log_loss", "huber", "poisson"}
        Log loss is summed over the outputs and averaged over the rows. The others are averaged over
        both: Huber's equals the squared error up to `huber_threshold`, and Poisson's is the deviance.
    output : {"logistic", "softmax", "linear", "exp"}
        Log loss takes the first two, Huber's loss "linear", and Poisson's "exp".
    dtype : {"float32", "float64"}
        The precision of the products. Sums over blocks of rows are in float64.
    sample_weight : array of shape (rows,), optional
    alpha : float
        The L2 penalty, scaled as in scikit-learn's networks. It excludes the biases.
    huber_threshold : float
    n_jobs : int, optional
        Threads for a large network. The result does not depend on it.

    Attributes
    ----------
    n_weights : int
        The length of the vector: for each layer the fan-in x fan-out matrix by rows, then the biases.
    """

    def __init__(
        self,
        X: ArrayLike,
        Y: ArrayLike,
        hidden_layer_sizes: int | Sequence[int] = (16,),
        activation: str = "logistic",
        loss: str = "squared_error",
        output: str = "logistic",
        dtype: DTypeLike = "float32",
        *,
        sample_weight: ArrayLike | None = None,
        alpha: float = 0.0,
        huber_threshold: float = 1.0,
        n_jobs: int | None = None,
    ) -> None:
        dtype = check_float_dtype(dtype)
        hidden_sizes = check_hidden_sizes(hidden_layer_sizes)
        inputs = check_matrix(X, "X", dtype)
        targets = check_matrix(Y, "Y", dtype, allow_1d=True)
        if len(inputs) != len(targets):
            raise ValueError(f"X has {len(inputs)} rows but Y has {len(targets)}.")
        check_network((inputs.shape[1], *hidden_sizes, targets.shape[1]), activation)
        loss_function = find_loss(loss, output)
        loss_function.check_targets(targets, "Y")
        if loss_function.link.couples_outputs and targets.shape[1] < 2:
            raise ValueError("output='softmax' needs a column of Y for each class. For one, use 'logistic'.")
        if not 0 <= alpha < np.inf:
            raise ValueError(f"alpha must be finite and non-negative, not {alpha!r}.")
        if not huber_threshold > 0:
            raise ValueError(f"huber_threshold must be positive, not {huber_threshold!r}.")
        rows = PackedRows(len(inputs), inputs.shape[1], targets.shape[1], dtype)
        write_panels(rows.inputs, inputs)
        write_panels(rows.targets, targets)
        rows.set_sample_weight(check_sample_weight(sample_weight, len(inputs)))
        super().__init__(rows, hidden_sizes, activation, loss_function, resolve_thread_count(n_jobs))
        self.set_penalty(alpha, huber_threshold)
        self.n_weights = self.size

    def unpack(self, w: ArrayLike) -> tuple[list[FloatArray], list[FloatArray]]:
        """Split a vector of weights into each layer's fan-in x fan-out matrix and its biases."""
        layers = split_layers(self._check_point(w), self.layer_sizes)
        return [layer[:-1] for layer in layers], [layer[-1] for layer in layers]
