"""Serialization of an estimator: its class, parameters, fitted attributes and model."""

import numbers
import os
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from boundnet import estimators
from boundnet.estimators.single import BaseSingleNetwork
from boundnet.files.atomic import StrPath
from boundnet.files.model_file import container
from boundnet.files.model_file.container import ModelFormatError, Tensors, require_valid
from boundnet.files.model_file.migration import migrate_version1
from boundnet.files.model_file.record import decode_model, encode_model
from boundnet.files.model_file.values import UnsavedParameter, ValueDecoder, encode_value, is_column_dict
from boundnet.model.record import Model
from boundnet.optimize import Status

_ESTIMATOR_CLASSES = {name: getattr(estimators, name) for name in estimators.__all__}


def _is_number(value: Any) -> bool:
    return isinstance(value, float) or (type(value) is int and abs(value) < 2**63)


def _is_number_list(value: Any) -> bool:
    return isinstance(value, list) and all(map(_is_number, value))


# The validator of each fitted attribute that is saved. None of them has an entry for each training row.
SAVED_ATTRIBUTES: dict[str, Callable[[Any], bool]] = {
    "alpha_": lambda value: _is_number(value) and 0 <= value < np.inf,
    "history_": lambda value: isinstance(value, np.ndarray) and value.dtype.names is not None,
    "loss_": _is_number,
    "loss_curve_": _is_number_list,
    "n_evals_": _is_number,
    "n_iter_": _is_number,
    "oof_score_": _is_number,
    "path_": lambda value: value is None or is_column_dict(value),
    "scaling_": lambda value: isinstance(value, str | None),
    "seed_": lambda value: value is None or (type(value) is int and value >= 0),
    "status_": lambda value: isinstance(value, Status),
    "validation_curve_": lambda value: value is None or _is_number_list(value),
}


def get_fitted_model(estimator: Any) -> Model:
    """Return the estimator's `Model`. Raises TypeError for other classes, whose code it may not represent."""
    if type(estimator) not in _ESTIMATOR_CLASSES.values():
        raise TypeError(
            f"Expected one of boundnet's four estimators, not a {type(estimator).__name__}. From a search, "
            "pass best_estimator_; a pipeline or a subclass may hold code, which cannot be serialized."
        )
    return estimator._model


def save(estimator: Any, path: StrPath, about: Mapping[str, Any] | None = None) -> None:
    """Write a fitted estimator to a file that holds only data.

    The write is atomic, and the same estimator always gives the same bytes.

    Parameters
    ----------
    estimator : one of the four estimators, fitted
    path : str or path-like
    about : dict, optional
        JSON-serializable metadata to store with the model. `read_about` returns it.

    Notes
    -----
    Two parameters may be objects, which are not saved. Such a `random_state` is loaded as None. A `cv`
    that is a splitter or a list of splits is loaded as a placeholder, and `fit` raises until it is set again.
    `oof_prediction_` is omitted, since it has an entry for each training row.
    """
    model = get_fitted_model(estimator)
    if not isinstance(about, Mapping | None):
        raise TypeError(f"about must be a dict, not a {type(about).__name__}.")
    parameters = estimator.get_params(deep=False)
    sections = {
        "estimator": type(estimator).__name__,
        "settings": {name: _convert_parameter(name, value) for name, value in parameters.items()},
        "fitted": {name: getattr(estimator, name) for name in SAVED_ATTRIBUTES if hasattr(estimator, name)},
        "model": encode_model(model),
        "about": about or {},
    }
    tensors: Tensors = {}
    try:
        description = {key: encode_value(value, key, tensors) for key, value in sections.items()}
        _decode_estimator(description, tensors)  # A file that cannot be loaded must not replace one that can.
        container.write_container(path, description, tensors)
    except ModelFormatError as error:
        raise ValueError(f"Cannot save this model to {os.fspath(path)}: {error}.") from None


def _convert_parameter(name: str, value: Any) -> Any:
    """Return the value of the parameter `name` in a form that `encode_value` accepts."""
    if isinstance(value, np.random.RandomState | np.random.Generator) or value is np.random:
        return None
    if name == "cv" and not isinstance(value, numbers.Real | UnsavedParameter | None):
        return UnsavedParameter(type(value).__name__)
    try:
        if isinstance(value, type | np.dtype):
            return np.dtype(value).name
        if hasattr(value, "__array__") and not isinstance(value, np.generic):
            value = np.asarray(value)
        encode_value(value, name, {})
    except TypeError:
        return UnsavedParameter(type(value).__name__)
    return value


def load(path: StrPath) -> Any:
    """Read an estimator that `save` or `boundnet train` wrote. Nothing in the file is executed.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    estimator
        Fitted, and of the class that was saved. Its predictions are bitwise identical to the original's.

    Raises
    ------
    ValueError
        If the file is not a model file, or is truncated, damaged, inconsistent or of a newer format.
    """
    with container.read_container(path) as (description, tensors):
        return _decode_estimator(description, tensors)


def read_about(path: StrPath) -> dict[str, Any]:
    """Return the metadata that `save` received as `about`, or an empty dict if there was none."""
    with container.read_container(path) as (description, tensors):
        return _decode_section(description, "about", ValueDecoder(tensors))


def _decode_section(description: dict[str, Any], key: str, decoder: ValueDecoder) -> dict[str, Any]:
    section = decoder.decode_value(description.get(key))
    require_valid(isinstance(section, dict), f'its section "{key}" is missing')
    return section


def _decode_estimator(description: dict[str, Any], tensors: Tensors) -> Any:
    class_name = description.get("estimator", "")
    require_valid(type(class_name) is str and class_name in _ESTIMATOR_CLASSES, "it names no known estimator")
    estimator = _ESTIMATOR_CLASSES[class_name]()
    decoder = ValueDecoder(tensors)
    parameters = _decode_section(description, "settings", decoder)
    attributes = _decode_section(description, "fitted", decoder)
    stored_model = _decode_section(description, "model", decoder)
    model = decode_model(migrate_version1(stored_model) if description.get("version") == 1 else stored_model)
    has_classes = model.classes is not None
    require_valid(is_classifier(estimator) == has_classes, f"its task is not that of a {class_name}")
    # `fit` validates the parameters. One that this release lacks cannot affect a prediction.
    for name in estimator.get_params(deep=False).keys() & parameters.keys():
        setattr(estimator, name, parameters[name])
    if isinstance(estimator, BaseSingleNetwork):
        require_valid(len(model.members) == 1, f"a {class_name} has only one network")
        attributes.setdefault("scaling_", estimator.scaling if isinstance(estimator.scaling, str) else None)
        attributes.setdefault("seed_", None)
    for name, is_valid in SAVED_ATTRIBUTES.items():
        if name in attributes:
            require_valid(is_valid(attributes[name]), f"its attribute {name} has an invalid type or value")
            setattr(estimator, name, attributes[name])
    estimator.model_ = model
    return estimator
