"""Plots and the HTML report. The public functions of `boundnet.evaluation` are exported here too.

Names resolve on first use, so that scoring does not load Matplotlib and the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from boundnet.evaluation.assessment import Assessment as Assessment
    from boundnet.evaluation.assessment import assess as assess
    from boundnet.evaluation.cross_validation import cross_validate as cross_validate
    from boundnet.evaluation.inspection import importance as importance
    from boundnet.report.description import describe as describe
    from boundnet.report.feature_plots import plot_effects as plot_effects
    from boundnet.report.feature_plots import plot_importance as plot_importance
    from boundnet.report.page import write_report as write_report
    from boundnet.report.prediction_plots import plot_calibration as plot_calibration
    from boundnet.report.prediction_plots import plot_confusion as plot_confusion
    from boundnet.report.prediction_plots import plot_predictions as plot_predictions
    from boundnet.report.prediction_plots import plot_residuals as plot_residuals
    from boundnet.report.training_plots import plot_path as plot_path
    from boundnet.report.training_plots import plot_training as plot_training
    from boundnet.report.training_plots import plot_weights as plot_weights

_NAMES_BY_MODULE = {
    "evaluation.assessment": ("Assessment", "assess"),
    "evaluation.cross_validation": ("cross_validate",),
    "report.description": ("describe",),
    "report.feature_plots": ("plot_effects", "plot_importance"),
    "evaluation.inspection": ("importance",),
    "report.page": ("write_report",),
    "report.prediction_plots": ("plot_calibration", "plot_confusion", "plot_predictions", "plot_residuals"),
    "report.training_plots": ("plot_path", "plot_training", "plot_weights"),
}
_EXPORT_MODULES = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}

__all__ = list(_EXPORT_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _EXPORT_MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"boundnet.{_EXPORT_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return list(_EXPORT_MODULES)
