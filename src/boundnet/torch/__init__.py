"""AANN and L-BFGS with bounds, as PyTorch optimizers."""

try:
    import torch as _torch  # noqa: F401
except ModuleNotFoundError as error:
    if error.name != "torch":
        raise
    raise ModuleNotFoundError(
        "boundnet.torch requires PyTorch. Install it with: pip install torch", name="torch"
    ) from None

from boundnet.torch.optimizers import AANN, LBFGS
from boundnet.torch.status import StepStatus

__all__ = ["AANN", "LBFGS", "StepStatus"]
