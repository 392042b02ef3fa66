"""Neural networks for tables with every weight inside bounds, and a box-constrained minimiser.

Public names resolve on first use, so that importing the package loads nothing heavy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from boundnet import report as report
    from boundnet import study as study
    from boundnet import torch as torch
    from boundnet.estimators import BoundedMLPClassifier as BoundedMLPClassifier
    from boundnet.estimators import BoundedMLPClassifierCV as BoundedMLPClassifierCV
    from boundnet.estimators import BoundedMLPRegressor as BoundedMLPRegressor
    from boundnet.estimators import BoundedMLPRegressorCV as BoundedMLPRegressorCV
    from boundnet.files.export import export_c as export_c
    from boundnet.files.export import export_onnx as export_onnx
    from boundnet.files.model_file import load as load
    from boundnet.files.model_file import save as save
    from boundnet.files.tables import read_table as read_table
    from boundnet.network import NetworkObjective as NetworkObjective
    from boundnet.optimize import Status as Status
    from boundnet.optimize import minimize as minimize
    from boundnet.optimize import scipy_method as scipy_method
    from boundnet.preprocessing.categories import UnseenCategoryWarning as UnseenCategoryWarning
    from boundnet.training.targets import TargetOutlierWarning as TargetOutlierWarning

__version__ = "0.1.0"

_EXPORT_MODULES = {
    "BoundedMLPClassifier": "estimators",
    "BoundedMLPClassifierCV": "estimators",
    "BoundedMLPRegressor": "estimators",
    "BoundedMLPRegressorCV": "estimators",
    "NetworkObjective": "network",
    "Status": "optimize",
    "UnseenCategoryWarning": "preprocessing.categories",
    "TargetOutlierWarning": "training.targets",
    "export_c": "files.export",
    "export_onnx": "files.export",
    "load": "files.model_file",
    "minimize": "optimize",
    "read_table": "files.tables",
    "save": "files.model_file",
    "scipy_method": "optimize",
}
_PACKAGES = ("report", "study", "torch")

__all__ = list(_EXPORT_MODULES)


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"{__name__}.{name}")
    if name not in _EXPORT_MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"{__name__}.{_EXPORT_MODULES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*_EXPORT_MODULES, "__version__"]
