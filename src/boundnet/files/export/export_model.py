"""The intermediate representation of a model, from which both the ONNX graph and the C source are built."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from boundnet.files.export.quantization import ExportLayer, make_export_layers
from boundnet.files.export.tracing import trace_features
from boundnet.files.model_file.record import index_encoders, index_transforms
from boundnet.losses.links import LINKS, MAX_EXPONENT
from boundnet.model.record import Member, Model
from boundnet.preprocessing.encoder import CLIP_LIMIT, Encoder, TransformType
from boundnet.preprocessing.schema import Schema

# The range to which t = (x - center) * scale is clipped. SOFT_CLIP saturates long before 1e15, whose square
# is finite in float32.
CLIP_RANGES = {
    TransformType.LINEAR: (-CLIP_LIMIT, CLIP_LIMIT),
    TransformType.SOFT_CLIP: (-1e15, 1e15),
    TransformType.PIECEWISE_LINEAR: (0.0, 1.0),
}


class ExportNetwork(NamedTuple):
    """An ensemble member. The outputs of all members sum to the model's raw predictions."""

    encoder_index: int  # Into `ExportModel.encoders`.
    activation: str
    layers: list[ExportLayer]


class ExportModel:
    """A `Model` with its ensemble weights and target scaling folded into the last layers.

    Parameters
    ----------
    model : Model
    dtype : numpy.dtype
        The floating-point type of the arithmetic.
    bits : {8, 16, None}
        The width of quantized weights.

    Attributes
    ----------
    features : list of Expression
        The derived features of all encoders.
    encoders : list of Encoder
        The distinct encoders, whose column indices beyond the schema's refer to `features`. In these,
        t = (x - center) * scale is NaN if and only if x counts as missing.
    is_binary : bool
        Whether one raw prediction z gives two probabilities, by the inverse link of (-z, z).
    """

    def __init__(self, model: Model, dtype: np.dtype, bits: int | None) -> None:
        self.model = model
        self.dtype = dtype
        self.bits = bits
        self.link = LINKS[model.link]
        self.max_exponent = MAX_EXPONENT if dtype == np.float64 else 87.0
        self.raw_count = model.members[0].layer_sizes[-1]
        self.output_count = self.raw_count if model.classes is None else len(model.classes)
        self.is_binary = self.link.gives_probabilities and self.raw_count == 1
        self.features = trace_features(list(index_transforms(model)), model.schema, dtype)
        model = flatten_derived_features(model)
        indices = index_encoders(model)
        self.encoders = [_reset_unused_scales(encoder) for encoder in indices]
        self.networks = [
            ExportNetwork(indices[member.encoder], member.activation, self._make_layers(member, weight))
            for member, weight in zip(model.members, model.ensemble_weights, strict=True)
        ]

    def cast_floats(self, values: ArrayLike) -> NDArray[Any]:
        """Return `values` as an array of `dtype`, or raise ValueError if one of them overflows."""
        with np.errstate(over="ignore"):
            result = np.asarray(values, np.float64).astype(self.dtype)
        if not np.isfinite(result).all():
            raise ValueError(
                f"This model has constants beyond the range of {self.dtype}. Export it in float64, or train "
                "it on columns and targets in other units."
            )
        return result

    def _make_layers(self, member: Member, ensemble_weight: float) -> list[ExportLayer]:
        """Return the member's layers, with its target scaling and `ensemble_weight` applied to the last."""
        *hidden_layers, last = make_export_layers(member, self.bits)
        factors = ensemble_weight * member.target_scale
        last = last._replace(biases=last.biases * factors + ensemble_weight * member.target_center)
        if last.scales is None:
            return [*hidden_layers, last._replace(weights=last.weights * factors)]
        return [*hidden_layers, last._replace(scales=last.scales * factors)]


def flatten_derived_features(model: Model) -> Model:
    """Return the model without transforms that reads the outputs of `index_transforms` as further columns."""
    column_count = len(model.schema.categories)
    output_columns = {}
    end = column_count
    for transform in index_transforms(model):
        output_columns[transform] = np.arange(end, end + transform.output_count)
        end += transform.output_count
    encoders = {}
    for encoder in index_encoders(model):
        columns = np.concatenate([np.arange(column_count), *(output_columns[key] for key in encoder.derived)])
        encoders[encoder] = dataclasses.replace(encoder, column=columns[encoder.column], derived=())
    members = tuple(dataclasses.replace(member, encoder=encoders[member.encoder]) for member in model.members)
    schema = Schema(model.schema.categories + (None,) * (end - column_count))
    return dataclasses.replace(model, schema=schema, members=members, monotonic=None)


def _reset_unused_scales(encoder: Encoder) -> Encoder:
    """Return a copy with a `scale` of 1 for the transform types that ignore it, so that t = x - center."""
    uses_scale = np.isin(encoder.transform_type, list(CLIP_RANGES))
    return dataclasses.replace(encoder, scale=np.where(uses_scale, encoder.scale, 1.0))
