"""Estimates of the error from rounding a model's inputs and outputs to float32."""

import numpy as np

from boundnet._common.arrays import FloatArray
from boundnet.files.export.export_model import flatten_derived_features
from boundnet.files.export.tracing import reads_only_categories
from boundnet.files.model_file.record import index_encoders, index_transforms
from boundnet.losses.links import LINKS
from boundnet.model.predict import predict_probabilities, predict_targets
from boundnet.model.record import Model
from boundnet.preprocessing.derived import derive_features
from boundnet.preprocessing.encoder import TransformType

TOLERANCE = 1e-5
_MAX_SAMPLE_ROW_COUNT = 512
_MAX_SAMPLE_VALUE_COUNT = 2**21


def is_float32_sufficient(model: Model) -> bool:
    """Return whether float32 inputs and outputs are known to keep the error well below `TOLERANCE`."""
    if not all(reads_only_categories(transform, model.schema) for transform in index_transforms(model)):
        return False  # Such a feature is discontinuous in the number that it reads.
    for encoder in index_encoders(model):
        is_original = encoder.column < len(model.schema.categories)
        is_linear = is_original & (encoder.transform_type == TransformType.LINEAR)
        is_unscaled = (encoder.center == 0) & (encoder.scale == 1)
        # An unscaled column has an unknown magnitude, and an outlier can overflow a log link's exponential.
        if np.any(is_linear & (is_unscaled | _has_positive_predictions(model))):
            return False
    return estimate_float32_error(model) <= TOLERANCE / 4  # Real rows can give larger errors than samples.


def estimate_float32_error(model: Model) -> float:
    """Return the largest output error from float32 inputs and outputs, on rows like the training rows.

    The error is relative to the output's scale: the target scale, the prediction itself for a log link, or 1
    for a probability. The Lipschitz bounds would overestimate it many times over. Derived features are
    computed before rounding, since `trace_features` rejects those that an export cannot compute exactly.
    """
    predict = predict_targets if model.classes is None else predict_probabilities
    with np.errstate(all="ignore"):
        flat_model = flatten_derived_features(model)
        rows = _sample_rows(flat_model)
        column_count = len(model.schema.categories)
        rows[:, column_count:] = derive_features(list(index_transforms(model)), rows)
        exact = predict(flat_model, rows)
        rounded = predict(flat_model, rows.astype(np.float32)).astype(np.float32)
        target_scale = np.min([member.target_scale for member in model.members], axis=0)
        errors = np.abs(rounded - exact) / (exact if _has_positive_predictions(model) else target_scale)
        return float(np.nan_to_num(errors.max(), nan=np.inf, posinf=np.inf))


def _has_positive_predictions(model: Model) -> bool:
    return LINKS[model.link].min_prediction == 0


def _sample_rows(model: Model) -> FloatArray:
    """Return random rows, of shape (rows, columns), from the encoders' centers, scales and bin edges."""
    rng = np.random.default_rng(0)
    category_counts = np.array([len(categories or ()) for categories in model.schema.categories])
    row_count = int(np.clip(_MAX_SAMPLE_VALUE_COUNT // category_counts.size, 16, _MAX_SAMPLE_ROW_COUNT))
    rows = np.floor(rng.random((row_count, category_counts.size)) * category_counts)
    encoders = index_encoders(model)
    for encoder, block in zip(encoders, np.array_split(rows, len(encoders)), strict=True):
        is_smooth = encoder.transform_type < TransformType.PIECEWISE_LINEAR
        slopes = (encoder.scale * encoder.gain)[is_smooth]
        deviations = np.where(slopes > 0, 1 / slopes, 0.0) * rng.normal(size=(len(block), slopes.size))
        block[:, encoder.column[is_smooth]] = encoder.center[is_smooth] + deviations
        # Real values often equal a bin edge, and a narrow bin amplifies their rounding error.
        bins = np.flatnonzero(encoder.transform_type == TransformType.PIECEWISE_LINEAR)
        if len(block):
            block[rng.integers(len(block), size=bins.size), encoder.column[bins]] = encoder.center[bins]
    return rows
