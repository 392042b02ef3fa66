"""Describe a fitted estimator and its guarantees, as data and in sentences."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from boundnet._common.arrays import FloatArray
from boundnet._common.formatting import format_count, format_list, quote_value, quote_values
from boundnet._common.text import format_number, format_percent
from boundnet.model.lipschitz import compute_lipschitz_bounds
from boundnet.model.record import Model
from boundnet.network.layout import make_bias_mask
from boundnet.optimize import Status
from boundnet.preprocessing.derived import CalendarFeatures, TargetEncoding, TextScores
from boundnet.training.config import ADAM

_AVERAGED_BOUND_TOLERANCE = 0.01
_FEATURE_TYPE_NAMES = {"number": "numeric", "category": "categorical", "time": "time of day"}
_DERIVED_TYPE_NAMES: dict[type, str] = {
    CalendarFeatures: "calendar",
    TargetEncoding: "target encoding",
    TextScores: "TF-IDF scores",
}
_CONSTRAINT_NAMES = {1: "increasing", -1: "decreasing", 0: None}
_TERMINATION_REASONS = {
    Status.SATURATED: "its outputs saturated at a high loss",
    Status.CONVERGED: "it converged",
    Status.MAX_ITERATIONS: "it reached the iteration limit",
    Status.MAX_TIME: "it reached the time limit",
    Status.STALLED: "no step decreased the loss",
    Status.STOPPED: "the validation loss stopped decreasing",
    Status.TARGET_REACHED: "it reached the error goal",
}


def is_on_bound(weights: FloatArray, lower: FloatArray, upper: FloatArray, solver: str) -> NDArray[np.bool_]:
    """Return a mask of the weights that equal a bound, to the precision of float32 training.

    Adam's weights are a moving average, which only approaches a bound. Under a `solver` that may use it, the
    tolerance is therefore 1% of the larger finite bound's magnitude.
    """
    tolerance: Any = 0.0
    if solver in (ADAM, "auto"):
        magnitudes = np.nan_to_num(np.abs([lower, upper]), posinf=0.0)
        tolerance = _AVERAGED_BOUND_TOLERANCE * magnitudes.max(axis=0)
    return np.isclose(weights, lower, 1e-6, tolerance) | np.isclose(weights, upper, 1e-6, tolerance)


def _list_derived_features(model: Model) -> list[dict[str, Any]]:
    """Return each derived feature that some member reads, with the calendar fields of all the members."""
    fields: dict[tuple[str, tuple[int, ...]], dict[str, None]] = {}
    for member in model.members:
        for transform in member.encoder.derived:
            key = (_DERIVED_TYPE_NAMES[type(transform)], tuple(sorted(transform.columns)))
            fields.setdefault(key, {}).update(dict.fromkeys(getattr(transform, "fields", ())))
    names = model.schema.feature_names
    return [
        {
            "type": name,
            "columns": [names[column] for column in columns],
            "fields": list(fields[name, columns]),
        }
        for name, columns in sorted(fields, key=lambda key: (len(key[1]), key[1]))
    ]


def _describe_output(model: Model) -> str:
    if model.classes is None:
        return "the logarithm of the prediction" if model.link == "exp" else "the prediction"
    if len(model.classes) > 2:
        return "any class's probability"
    return f"the probability of {quote_value(model.classes[1])}"


def describe(estimator: Any) -> dict[str, Any]:
    """Return a summary of a fitted estimator, as `boundnet inspect --json` prints it.

    Parameters
    ----------
    estimator : a fitted boundnet estimator

    Returns
    -------
    dict
        "estimator", "task", "targets", "classes", "has_log_link", "solver", "iterations" and "ending" (the
        termination reason); "networks", with the "widths" (layer sizes), "activation" and "count" of each
        architecture; the number of "weights", and "share_on_bound", the fraction on a bound; "box", the
        bounds that hold all but the biases; "features"; and "derived_features", each with its "type", source
        "columns" and calendar "fields". Each feature has a "name", a "type", "levels" (its categories) if it
        is categorical, its "constraint", and its "slope_limits": for each target, the Lipschitz bound on the
        change of the "output" for one unit of the feature, or None if there is no finite bound.
    """
    check_is_fitted(estimator)
    model: Model = estimator.model_
    weights, lower, upper = (
        np.concatenate([getattr(member, part) for member in model.members])
        for part in ("weights", "lower", "upper")
    )
    is_connection = ~np.concatenate([make_bias_mask(member.layer_sizes) for member in model.members])
    architectures = Counter((member.layer_sizes, member.activation) for member in model.members)
    status: Any = getattr(estimator, "status_", None)
    schema = model.schema
    directions = model.monotonic or [0] * len(schema.categories)
    column_types = schema.column_types or [
        "number" if names is None else "category" for names in schema.categories
    ]
    columns = zip(
        schema.feature_names,
        column_types,
        schema.categories,
        directions,
        compute_lipschitz_bounds(model),
        strict=True,
    )
    return {
        "estimator": type(estimator).__name__,
        "task": "regression" if model.classes is None else "classification",
        "targets": None if model.target_names is None else list(model.target_names),
        "classes": None if model.classes is None else model.classes.tolist(),
        "has_log_link": model.link == "exp",
        "solver": estimator.solver,
        "iterations": getattr(estimator, "n_iter_", None),
        "ending": None
        if status is None
        else _TERMINATION_REASONS.get(status, status.name.lower().replace("_", " ")),
        "networks": [
            {"widths": list(layer_sizes), "activation": activation, "count": count}
            for (layer_sizes, activation), count in architectures.items()
        ],
        "weights": weights.size,
        "share_on_bound": float(is_on_bound(weights, lower, upper, estimator.solver).mean()),
        "box": [float(lower[is_connection].min()), float(upper[is_connection].max())],
        "output": _describe_output(model),
        "features": [
            {
                "name": name,
                "type": column_type,
                "levels": None if categories is None else list(categories),
                "constraint": _CONSTRAINT_NAMES[direction],
                "slope_limits": lipschitz_bounds.tolist() if np.isfinite(lipschitz_bounds).all() else None,
            }
            for name, column_type, categories, direction, lipschitz_bounds in columns
        ],
        "derived_features": _list_derived_features(model),
    }


def describe_model(description: Mapping[str, Any]) -> list[str]:
    """Return sentences on the networks, the bounds and the constraints in `description`, from `describe`."""
    solver = description["solver"]
    training = "" if solver == "auto" else f", trained by {solver}"
    if description["ending"] is not None and description["iterations"] is not None:
        iterations = format_count(description["iterations"], "checkpoint" if solver == ADAM else "iteration")
        training += f" for {iterations}, until {description['ending']}"
    networks = _describe_networks(description["networks"])
    lines = [f"The model is {networks}{training}.", _describe_weights(description)]
    if description["has_log_link"]:
        lines.append("It has a log link: the networks give the logarithm of the prediction.")
    if description["derived_features"]:
        lines.append(_describe_derived_features(description["derived_features"]))
    for constraint, verb in (("increasing", "decreases"), ("decreasing", "increases")):
        if names := [item["name"] for item in description["features"] if item["constraint"] == constraint]:
            subject = quote_values(names) if len(names) == 1 else f"any of {quote_values(names)}"
            lines.append(f"For every input, {description['output']} never {verb} as {subject} increases.")
    return lines


def _describe_derived_features(features: list[dict[str, Any]]) -> str:
    sources: dict[str, list[str]] = {}
    for feature in features:
        title = format_list(feature["fields"]) or feature["type"]
        sources.setdefault(title, []).append(" x ".join(map(quote_value, feature["columns"])))
    parts = [f"{title} of {format_list(names)}" for title, names in sources.items()]
    return f"Derived features: {'; '.join(parts)}."


def _describe_networks(networks: list[dict[str, Any]]) -> str:
    total_count = sum(network["count"] for network in networks)
    counts: Counter[str] = Counter()
    for network in networks:
        is_linear = len(network["widths"]) == 2
        if total_count == 1:
            name = f"{'-'.join(map(str, network['widths']))} {network['activation']}"
            return f"one {'linear' if is_linear else name} network"
        # The input size is omitted, since the folds of an ensemble may see different categories.
        name = f"{'-'.join(map(str, network['widths'][1:-1]))} {network['activation']}"
        counts["linear" if is_linear else f"with {name} units"] += network["count"]
    architectures = ", ".join(f"{count} {name}" for name, count in counts.items())
    return f"an ensemble of {total_count} networks ({architectures})"


def _describe_weights(description: Mapping[str, Any]) -> str:
    fraction = description["share_on_bound"]
    is_unbounded = np.isinf(description["box"]).all()
    text = f"It has {format_count(description['weights'], 'weight')}, with "
    if is_unbounded and not fraction:
        return f"{text}no bounds common to them all."
    text += f"{round(fraction * description['weights']):,} ({format_percent(fraction)}) on a bound"
    bounds = ", ".join(format_number(bound, 3) for bound in description["box"])
    return f"{text}." if is_unbounded else f"{text}; the bounds are within [{bounds}]."


def make_feature_table(description: Mapping[str, Any]) -> tuple[list[str], list[list[str]]]:
    """Return the header and the rows that give each feature's type, constraint and Lipschitz bound."""
    rows = [
        [
            feature["name"],
            _FEATURE_TYPE_NAMES.get(feature["type"], feature["type"])
            + (f" ({len(feature['levels']):,})" if feature["type"] == "category" else ""),
            feature["constraint"] or "none",
            ", ".join(format_number(_round_up(bound), 3) for bound in feature["slope_limits"] or ()),
        ]
        for feature in description["features"]
    ]
    return ["Feature", "Type", "Constraint", "Lipschitz bound"], rows


def describe_lipschitz_bound(description: Mapping[str, Any]) -> str:
    """Return a sentence on what the Lipschitz bound guarantees."""
    return (
        f"The Lipschitz bound is guaranteed: for no input does {description['output']} change by more for "
        "one unit of the feature (one second of a time). Actual slopes are usually far smaller. Categories, "
        "text and the sources of derived features have none."
    )


def _round_up(bound: float) -> float:
    """Round `bound` up to three significant digits, so that the printed value is still an upper bound."""
    if not 1e-300 < bound < np.inf:
        return bound
    unit = 10.0 ** (np.floor(np.log10(bound)) - 2)
    return float(np.ceil(bound / unit) * unit)
