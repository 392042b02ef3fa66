"""Put true targets and a model's predictions in one encoding: values, or indices into named classes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boundnet._common.arrays import FloatArray
from boundnet.model.predict import predict_probabilities, predict_targets
from boundnet.model.record import Model
from boundnet.preprocessing.categories import CategoryMatcher, format_category
from boundnet.preprocessing.labels import encode_labels

type ClassNames = tuple[str, ...] | None  # None for regression.


def get_class_names(model: Model) -> ClassNames:
    """Return the classes of `model` as strings."""
    return None if model.classes is None else tuple(map(str, map(format_category, model.classes.tolist())))


def encode_target(
    y: Any, row_count: int, trained_classes: ClassNames, output: int = 0
) -> tuple[NDArray[Any], ClassNames]:
    """Return one target as floats or as class indices, of shape (rows,), and the class names.

    Parameters
    ----------
    y : array-like of shape (rows,) or (rows, targets)
    row_count : int
        The expected length of `y`.
    trained_classes : tuple of str or None
        They come first in the class names, and labels are matched to them as categories. None selects
        regression; an empty tuple takes all the classes from `y`.
    output : int, default=0
        The column of a `y` with several targets.
    """
    targets = np.asarray(y)
    if targets.shape[:1] != (row_count,):
        raise ValueError(f"X has {row_count} rows, but y has the shape {targets.shape}.")
    targets = targets.reshape(row_count, -1)
    column = targets[:, output if targets.shape[1] > 1 else 0]
    if trained_classes is None:
        if not np.isfinite(values := column.astype(np.float64)).all():
            raise ValueError("y contains NaN or infinity. Drop those rows.")
        return values, None
    if trained_classes and column.dtype.kind == "f":  # The class "1.5" may have been read as a number.
        column = np.array(list(map(format_category, column.tolist())), object)
    labels, label_indices = encode_labels(column)
    matcher = CategoryMatcher(trained_classes)
    names = [
        str(format_category(label))
        if (index := matcher.find_index(label)) is None
        else trained_classes[index]
        for label in labels.tolist()
    ]
    classes = tuple(dict.fromkeys([*trained_classes, *names]))
    return _find_class_indices(classes, names)[label_indices], classes


def predict_output(model: Model, matrix: NDArray[Any], classes: ClassNames, output: int = 0) -> FloatArray:
    """Predict target `output`, of shape (rows,), or the probabilities of `classes`, of shape (rows, classes).

    A class that `model` was not trained on has probability 0.
    """
    if classes is None:
        return predict_targets(model, matrix).reshape(len(matrix), -1)[:, output]
    probabilities = np.zeros((len(matrix), len(classes)))
    class_indices = _find_class_indices(classes, get_class_names(model) or ())
    probabilities[:, class_indices] = predict_probabilities(model, matrix)
    return probabilities


def _find_class_indices(classes: tuple[str, ...], names: Sequence[str]) -> NDArray[np.intp]:
    index_by_name = {name: index for index, name in enumerate(classes)}
    return np.array([index_by_name[name] for name in names], np.intp)
