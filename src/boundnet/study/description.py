"""Describe an experiment as JSON, and find the changes that forbid resuming a stored study.

Every key and hash here is part of stored format 1. An estimator is stored under its public class and
parameter names, and a private class under its entry in `STORED_CLASS_NAMES`.
"""

import hashlib
import inspect
import json
import pickle
from collections.abc import Iterator, Mapping
from types import FunctionType
from typing import Any

import joblib
import numpy as np
from numpy.typing import NDArray

from boundnet.evaluation.row_sketch import hash_text_columns
from boundnet.study.experiment import Experiment
from boundnet.study.methods import STORED_CLASS_NAMES

# The study sets `random_state` itself, and the other parameters do not change a result.
_IGNORED_NAMES = ("random_state", "n_jobs", "verbose")
_HASH_LABELS = {"data": "the data", "splits": "the folds"}


class _Parameters(dict[str, Any]):
    """An estimator's described parameters. `defaults`, which is not stored, is from its signature."""

    def __init__(self, estimator: Any) -> None:
        values = estimator.get_params(deep=False)
        super().__init__({key: _describe_value(values[key]) for key in values if key not in _IGNORED_NAMES})
        signature = inspect.signature(type(estimator))
        self.defaults = {name: _describe_value(item.default) for name, item in signature.parameters.items()}


def describe_experiment(experiment: Experiment) -> dict[str, Any]:
    """Return everything that the experiment's results depend on, as JSON data."""
    dataset = experiment.dataset
    splits = experiment.get_splits(0)
    labels = repr((dataset.schema.categories, None if dataset.classes is None else dataset.classes.tolist()))
    labels += "".join(map(repr, dataset.schema.names or ()))
    # The test sets determine the splits unless some rows are in neither set.
    index_arrays = [test for _, test in splits]
    if any(train.size + test.size != len(dataset.y) for train, test in splits):
        index_arrays += [train for train, _ in splits]
    return {
        "rows": len(dataset.y),
        "data": hash_arrays(
            np.frombuffer(labels.encode(), np.uint8), dataset.targets, *hash_text_columns(dataset.matrix).T
        ),
        "folds": int(experiment.fold_count),
        "seed": int(experiment.seed),
        "splits": hash_arrays(*index_arrays),
        "repeats": {name: int(count) for name, count in experiment.repeat_counts.items()},
        "methods": {name: _describe_estimator(method) for name, method in experiment.estimators.items()},
    }


def hash_arrays(*arrays: NDArray[Any]) -> str:
    """Return 16 hexadecimal digits that depend on the values, but not on the dtypes or the byte order."""
    digest = hashlib.sha256()
    for array in arrays:
        values = np.asarray(array, np.float64)
        digest.update(np.where(np.isnan(values), np.nan, values + 0.0).astype("<f8").tobytes())
    return digest.hexdigest()[:16]


def _describe_estimator(estimator: Any) -> dict[str, Any]:
    class_name = STORED_CLASS_NAMES.get(type(estimator), type(estimator).__name__)
    return {"class": class_name, "parameters": _Parameters(estimator)}


def _describe_value(value: Any) -> Any:
    """Return a parameter's value as JSON data that is the same in every process."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, float):
        return value if np.isfinite(value) else str(value)
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Mapping):
        return {str(key): _describe_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):  # The parameter `bounds` interprets the two differently.
        return [type(value).__name__, *map(_describe_value, value)]
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    if inspect.isfunction(value):
        return f"{value.__qualname__} {_hash_function(value)}"
    if isinstance(value, type):
        return value.__qualname__
    if hasattr(value, "get_params"):
        return _describe_estimator(value)
    try:
        return f"{type(value).__name__} {joblib.hash(value)}"
    except pickle.PicklingError, TypeError:  # For example, it holds a lambda or an open file.
        return type(value).__name__


def _hash_function(function: FunctionType) -> str:
    """Return a hash of the function's bytecode, constants, defaults and captured data."""
    code = function.__code__
    closure = inspect.getclosurevars(function)
    captured = [*(function.__defaults__ or ()), *closure.nonlocals.values(), *closure.globals.values()]
    values = [constant for constant in code.co_consts if not inspect.iscode(constant)]
    values += [item for item in captured if not (callable(item) or inspect.ismodule(item))]
    # The round trip converts `_Parameters` to dict, so that no private class name enters the hash.
    descriptions = json.loads(json.dumps(list(map(_describe_value, values))))
    return str(joblib.hash((code.co_code, code.co_names, descriptions)))


def find_changes(stored: Any, requested: Any, path: tuple[str, ...] = ()) -> Iterator[str]:
    """Yield a phrase for each difference between two descriptions. `path` holds the keys that lead to them.

    A parameter that a later release removes is ignored. So is one that it adds, if left at its default.
    """
    if stored == requested:
        return
    location = " / ".join(key for key in path if key != "parameters")
    if isinstance(stored, dict) and isinstance(requested, dict):
        if isinstance(requested, _Parameters):
            for name, value in requested.items():
                if name not in stored and value != requested.defaults.get(name):
                    yield f"{location} / {name}: was not set, is now {value!r}"
        elif stored.keys() != requested.keys():
            yield f"{location or 'the datasets'}: was {list(stored)}, is now {list(requested)}"
        for key in filter(requested.__contains__, stored):
            yield from find_changes(stored[key], requested[key], (*path, key))
    elif isinstance(stored, list) and isinstance(requested, list) and len(stored) == len(requested):
        for stored_item, requested_item in zip(stored, requested, strict=True):
            yield from find_changes(stored_item, requested_item, path)
    elif len(path) == 2 and path[1] in _HASH_LABELS:
        yield f"{path[0]}: {_HASH_LABELS[path[1]]} changed"
    else:
        yield f"{location}: was {stored!r}, is now {requested!r}"
