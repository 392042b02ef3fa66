"""The two public optimizers."""

from collections.abc import Mapping
from typing import Any

from torch.optim.optimizer import ParamsT

from boundnet.torch.base import BoundedOptimizer
from boundnet.torch.groups import reject_arguments


class LBFGS(BoundedOptimizer):
    """Projected L-BFGS: ``boundnet.minimize(method="lbfgs")`` as a PyTorch optimizer.

    Parameters
    ----------
    params : iterable
        Tensors, named tensors or parameter groups. Each group may have its own ``"bounds"``. The dtype must
        be float32 or float64, or complex64 or complex128 for an unbounded parameter.
    bounds : float or pair, optional
        A number b means [-b, b]. In a pair (lower, upper), each bound is a number, None, or a tensor that
        broadcasts to every parameter of the group. Each step first clamps the parameters to the bounds.
    max_iter : int, default=20
        The maximum number of iterations per `step`.
    history_size : int, default=100
        The number of correction pairs stored. Each takes 8 bytes per variable.
    tolerance_grad : float, optional
        The tolerance on the infinity norm of the projected gradient: by default 1e-6, or 1e-5 in float32.
    options : dict, optional
        ``max_step``, ``target``, ``patience`` and the method's hyperparameters, as for `boundnet.minimize`.

    Attributes
    ----------
    status : StepStatus
        The outcome of the latest step, and the loss after it.

    Examples
    --------
    >>> import torch
    >>> x = torch.zeros(2, requires_grad=True)
    >>> optimizer = LBFGS([x], bounds=1)
    >>> def closure():
    ...     loss = (x - torch.tensor([0.5, 3.0])).square().sum()
    ...     loss.backward()
    ...     return loss
    >>> optimizer.step(closure).item(), optimizer.status.loss, optimizer.status.converged
    (9.25, 4.0, True)
    """

    _method = "lbfgs"

    def __init__(
        self,
        params: ParamsT,
        *,
        bounds: Any = None,
        max_iter: int = 20,
        history_size: int = 100,
        tolerance_grad: float | None = None,
        options: Mapping[str, Any] | None = None,
        **unsupported: Any,
    ) -> None:
        reject_arguments(unsupported)
        shared = {"max_iter": max_iter, "tolerance_grad": tolerance_grad, "options": options}
        super().__init__(params, {"bounds": bounds, "history_size": history_size, **shared})


class AANN(BoundedOptimizer):
    """The adaptive nonmonotone active-set method of Livieris and Pintelas (2019), as a PyTorch optimizer.

    It is ``boundnet.minimize(method="aann")``. It stores no correction pairs, so it needs less memory than
    `LBFGS`, and usually more evaluations. It is nonmonotone, so a step may increase the loss.

    Parameters
    ----------
    params : iterable
        Tensors, named tensors or parameter groups. Each group may have its own ``"bounds"``. The dtype must
        be float32 or float64, or complex64 or complex128 for an unbounded parameter.
    bounds : float or pair, optional
        As for `LBFGS`.
    max_iter : int, default=20
        The maximum number of iterations per `step`.
    tolerance_grad : float, optional
        The tolerance on the infinity norm of the projected gradient: by default 1e-6, or 1e-5 in float32.
    options : dict, optional
        ``max_step``, ``target``, ``patience`` and the method's hyperparameters, as for `boundnet.minimize`.

    Attributes
    ----------
    status : StepStatus
        The outcome of the latest step, and the loss after it.
    """

    _method = "aann"

    def __init__(
        self,
        params: ParamsT,
        *,
        bounds: Any = None,
        max_iter: int = 20,
        tolerance_grad: float | None = None,
        options: Mapping[str, Any] | None = None,
        **unsupported: Any,
    ) -> None:
        reject_arguments(unsupported)
        shared = {"max_iter": max_iter, "tolerance_grad": tolerance_grad, "options": options}
        super().__init__(params, {"bounds": bounds, **shared})
