"""The HTML report on one model."""

from collections.abc import Sequence
from typing import Any

from boundnet._common.formatting import format_count, format_list
from boundnet._common.text import escape_control_characters, format_percent
from boundnet.evaluation.assessment import Assessment
from boundnet.evaluation.inspection import importance
from boundnet.evaluation.metrics import METRICS
from boundnet.files.atomic import StrPath, check_output
from boundnet.report import feature_plots, prediction_plots, scores, training_plots
from boundnet.report.description import describe, describe_lipschitz_bound, describe_model, make_feature_table
from boundnet.report.html import write_page

_MAX_NAME_LENGTH = 80


def write_report(
    path: StrPath,
    estimator: Any,
    assessment: Assessment | Sequence[Assessment] | None = None,
    X: Any = None,
    *,
    title: str | None = None,
    notes: Sequence[str] = (),
    warnings: Sequence[str] = (),
) -> None:
    """Write a self-contained HTML report on a fitted estimator.

    Parameters
    ----------
    path : path
    estimator : a fitted boundnet estimator
    assessment : Assessment or sequence of Assessment, optional
        From `cross_validate` or `assess`; for several targets, one for each. It adds the scores, the errors
        and the permutation importance.
    X : array or frame, optional
        The rows over which to average the partial dependence.
    title : str, optional
    notes, warnings : sequence of str
        Plain text for the end of the page, and for its top.
    """
    check_output(path)
    description = describe(estimator)
    target_names = [
        escape_control_characters(name, _MAX_NAME_LENGTH) for name in description["targets"] or ()
    ]
    assessments = [assessment] if isinstance(assessment, Assessment) else list(assessment or ())
    sections = [_make_section(estimator, target_names, item, X) for item in assessments]
    sections = sections or [_make_section(estimator, target_names, None, X)]
    weights = format_count(description["weights"], "weight")
    tiles = [tile for section in sections for tile in section["tiles"]]
    tiles.append((format_percent(description["share_on_bound"]), f"of {weights} on a bound"))
    plots = {"weights": training_plots.plot_weights(estimator)}
    if getattr(estimator, "path_", None) is not None:
        plots["path"] = training_plots.plot_path(estimator)
    elif getattr(estimator, "loss_curve_", None):
        plots["training"] = training_plots.plot_training(estimator)
    write_page(
        path,
        "model.html",
        title=title
        or (f"Predicting {format_list(target_names)}" if target_names else description["estimator"]),
        description=description,
        tiles=tiles,
        plots=plots,
        sections=sections,
        summary=describe_model(description),
        features=make_feature_table(description),
        lipschitz_note=describe_lipschitz_bound(description),
        notes=notes,
        warnings=warnings,
    )


def _make_section(
    estimator: Any, target_names: list[str], assessment: Assessment | None, X: Any
) -> dict[str, Any]:
    """Return the template's values for one target: its heading suffix, tiles, scores and plots."""
    output = 0 if assessment is None else assessment.output
    suffix = f": {target_names[output]}" if len(target_names) > 1 else ""
    plots: dict[str, Any] = {}
    section: dict[str, Any] = {"suffix": suffix, "tiles": [], "scores": None, "plots": plots}
    schema = estimator.model_.schema
    text_names = {schema.feature_names[index] for index in schema.text_columns}
    top_features = None
    if assessment is not None:
        importances = importance(assessment)
        top_features = [name for name in importances if name not in text_names][
            : feature_plots.MAX_PANEL_COUNT
        ]
        scores_by_title = scores.get_scores_by_title(assessment.to_dict())
        metric = METRICS[assessment.primary_metric]
        section["tiles"] = [
            (
                scores.format_score(metric.name, values[metric.name]),
                f"{metric.title}, {title.lower()}{suffix}",
            )
            for title, values in scores_by_title.items()
            if not suffix or title.startswith(scores.PREDICTOR_TITLES["model"])
        ]
        section["scores"] = {
            "method": assessment.method,
            "table": scores.tabulate_scores(scores_by_title),
            "summary": scores.describe_assessment(assessment),
            "classes": assessment.classes and _make_class_table(assessment, assessment.classes),
            "is_sampled": len(assessment.y_true) > prediction_plots.MAX_POINT_COUNT,
            "is_pooled": len(assessment.classes or ()) > prediction_plots.MAX_CLASS_COUNT,
            "permuted_count": len(importances),
        }
        plots["importance"] = feature_plots.plot_importance_bars(importances, assessment.classes is not None)
        if assessment.classes is None:
            plots["predictions"] = prediction_plots.plot_predictions(assessment)
            plots["residuals"] = prediction_plots.plot_residuals(assessment)
        else:
            plots["confusion"] = prediction_plots.plot_confusion(assessment)
            plots["calibration"] = prediction_plots.plot_calibration(assessment)
    if X is not None and len(text_names) < len(schema.feature_names):
        plots["dependence"] = feature_plots.plot_effects(estimator, X, top_features, output=output)
    return section


def _make_class_table(assessment: Assessment, classes: tuple[str, ...]) -> tuple[list[str], list[list[str]]]:
    precisions, recalls, _, supports = assessment.compute_class_metrics()
    rows = [
        [name, f"{support:,.0f}", format_percent(recall), format_percent(precision)]
        for name, support, recall, precision in zip(classes, supports, recalls, precisions, strict=True)
    ]
    return ["Class", "Rows", "Recall", "Precision"], rows
