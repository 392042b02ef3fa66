"""An `ExportModel` as a C99 source file and its header: the data that fills the templates."""

import dataclasses
from collections.abc import Iterable
from typing import Any, NamedTuple

import jinja2
import numpy as np
from numpy.typing import NDArray

from boundnet import __version__
from boundnet._common.arrays import FloatArray
from boundnet.files.export import c_syntax
from boundnet.files.export.c_features import C_TYPES, FeatureWriter
from boundnet.files.export.export_model import CLIP_RANGES, ExportModel, ExportNetwork
from boundnet.preprocessing.encoder import Encoder, TransformType

BANNER = "/* Written by boundnet"

# The expression for h, in terms of the clipped t.
TRANSFORMS = {
    TransformType.LINEAR: "t",
    TransformType.SOFT_CLIP: "t / SQRT(1 + t * t)",
    TransformType.PIECEWISE_LINEAR: "t",
    TransformType.ONE_HOT: "t == 0 ? 1 : 0",
    TransformType.MISSING_INDICATOR: "0",
}
ACTIVATIONS = {
    "identity": "z",
    "logistic": "1 / (1 + clipped_exp(-z))",
    "tanh": "TANH(z)",
    "relu": "z > 0 ? z : 0",
}
# The expression for an output, before normalization, in terms of its raw prediction z.
INVERSE_LINKS = {
    "linear": "z",
    "exp": "clipped_exp(z)",
    "softmax": "clipped_exp(z - raw[class_index])",
    "logistic": ACTIVATIONS["logistic"],
}
_WEIGHT_TYPES = {None: "real", 8: "signed char", 16: "short"}
_WORD_BYTES = 4  # The size of a pointer or an int on a 32-bit processor.


class CSource(NamedTuple):
    code: str
    header: str
    constant_bytes: int
    stack_bytes: int


class _ConstantArrays:
    """The definitions of a model's constant arrays, and their total size in bytes."""

    def __init__(self, export: ExportModel) -> None:
        self.export = export
        self.byte_count = 0
        self.definitions: list[str] = []

    def define_array(self, c_type: str, name: str, body: str, byte_count: int) -> str:
        """Add the array `name` with the initializer list `body`, and return `name`."""
        self.definitions.append(f"static const {c_type} {name}[] = {{\n{body}\n}};")
        self.byte_count += byte_count
        return name

    def define_numbers(self, name: str, values: NDArray[Any], dtype: np.dtype | None = None) -> str:
        """Add a vector or a row-major matrix, and return `name`. `dtype` defaults to the export's."""
        if values.dtype.kind == "i":
            c_type = "weight"
        elif dtype is None:
            c_type = "real"
            values = self.export.cast_floats(values)
        else:
            c_type = C_TYPES[dtype]
            values = values.astype(dtype)
        rows = map(c_syntax.format_numbers, np.atleast_2d(values.squeeze()))
        body = "\n".join(map(c_syntax.wrap_initializers, rows))
        return self.define_array(c_type, name, body, values.nbytes)

    def format_strings(self, strings: Iterable[str | bytes]) -> str:
        """Return the initializer list for `strings`. A string too long for a literal gets an array."""
        initializers = []
        for data in map(c_syntax.encode_utf8, strings):
            self.byte_count += len(data) + 1 + _WORD_BYTES
            if len(data) <= c_syntax.MAX_LITERAL_BYTES:
                initializers.append(c_syntax.format_string(data))
            else:
                body = c_syntax.wrap_initializers(c_syntax.format_characters(data))
                initializers.append(self.define_array("char", f"string_{len(self.definitions)}", body, 0))
        return c_syntax.wrap_initializers(initializers)

    def define_encoder(self, index: int, encoder: Encoder) -> None:
        """Add the arrays of the encoder at `index`."""
        comments = list(map(c_syntax.format_comment, self.export.model.schema.feature_names))
        comments += [f"derived[{derived_index}]" for derived_index in range(len(self.export.features))]
        fields = [encoder.center, encoder.scale, encoder.gain, encoder.offset, encoder.imputed_value]
        parameters = self.export.cast_floats(np.column_stack(fields))
        rows = [
            f"    {{{', '.join(c_syntax.format_numbers(row))}, {column}, "
            f"TRANSFORM_{TransformType(code).name}}}, /* {comments[column]} */"
            for row, column, code in zip(parameters, encoder.column, encoder.transform_type, strict=True)
        ]
        row_bytes = 6 * self.export.dtype.itemsize + (_WORD_BYTES if len(comments) > 2**16 else 0)
        self.define_array("struct input", f"inputs_{index}", "\n".join(rows), len(rows) * row_bytes)

    def define_structs(self, struct: str, name: str, rows: list[list[Any]]) -> str:
        """Add an array of `struct layer` or `struct network`, whose fields are words, and return `name`."""
        body = "\n".join(f"    {{{', '.join(map(str, fields))}}}," for fields in rows)
        return self.define_array(f"struct {struct}", name, body, sum(map(len, rows)) * _WORD_BYTES)

    def define_network(self, index: int, network: ExportNetwork) -> list[Any]:
        """Add the arrays of the network at `index`, and return the fields of its `struct network`."""
        rows = []
        for layer_index, layer in enumerate(network.layers):
            arrays = {"weights": layer.weights, "scales": layer.scales, "biases": layer.biases}
            names = [
                self.define_numbers(f"{field}_{index}_{layer_index}", values)
                for field, values in arrays.items()
                if values is not None
            ]
            rows.append([*names, *layer.weights.shape])
        layers = self.define_structs("layer", f"layers_{index}", rows)
        activation = f"ACTIVATION_{network.activation.upper()}"
        fields = [f"inputs_{network.encoder_index}", layers, len(rows), activation]
        if (input_scales := network.layers[0].input_scales) is not None:
            fields.append(self.define_numbers(f"input_scales_{index}", input_scales))
        return fields


def _choose_baselines(encoder: Encoder) -> FloatArray:
    """Return a value that each input often has exactly. The code subtracts it, and skips inputs that are 0.

    That is the value of an inactive one-hot input or indicator. A bin is at one of its two limits unless the
    value lies inside it; since inputs are centered, the limit nearer to 0 is the more frequent.
    """
    is_bin = encoder.transform_type == TransformType.PIECEWISE_LINEAR
    is_usually_full = is_bin & (encoder.offset < -encoder.gain / 2)
    is_piecewise = encoder.transform_type >= TransformType.PIECEWISE_LINEAR
    return is_piecewise * (encoder.offset + is_usually_full * encoder.gain)


def _subtract_baselines(encoder: Encoder, baselines: FloatArray) -> Encoder:
    """Return the encoder of the inputs minus `baselines`, which are exactly 0 at the baseline."""
    is_full = (baselines != encoder.offset) & (encoder.transform_type == TransformType.PIECEWISE_LINEAR)
    offset = np.where(is_full, -encoder.gain, encoder.offset - baselines)
    return dataclasses.replace(encoder, offset=offset, imputed_value=encoder.imputed_value - baselines)


def _add_baselines_to_biases(network: ExportNetwork, baselines: FloatArray) -> ExportNetwork:
    first, *others = network.layers
    biases = first.biases + baselines @ first.dequantize_weights()
    return network._replace(layers=[first._replace(biases=biases), *others])


def _define_networks(arrays: _ConstantArrays) -> None:
    """Add the arrays of all encoders and networks."""
    export = arrays.export
    baselines = list(map(_choose_baselines, export.encoders))
    for index, encoder in enumerate(export.encoders):
        arrays.define_encoder(index, _subtract_baselines(encoder, baselines[index]))
    networks = [
        arrays.define_network(index, _add_baselines_to_biases(network, baselines[network.encoder_index]))
        for index, network in enumerate(export.networks)
    ]
    arrays.define_structs("network", "networks", networks)


def _format_label(label: Any) -> str | bytes:
    """Return a class label as a string, independent of NumPy's print options."""
    if isinstance(label, np.floating):
        return repr(float(label))
    return label if isinstance(label, bytes) else str(label)


def _make_environment(export: ExportModel) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["comment"] = c_syntax.format_comment
    environment.filters["literal"] = lambda value: c_syntax.format_numbers(export.cast_floats(value))[0]
    return environment


def build_c_source(export: ExportModel, header_name: str) -> CSource:
    """Return the source of `export`. `header_name` is the header's file name, which prefixes the symbols."""
    arrays = _ConstantArrays(export)
    _define_networks(arrays)
    features = FeatureWriter(arrays.define_numbers)
    for index, feature in enumerate(export.features):
        features.write_feature(index, feature)

    model = export.model
    categories = [column_categories or () for column_categories in model.schema.categories]
    labels = [] if model.classes is None else list(map(_format_label, model.classes))
    transform_codes = np.unique(np.concatenate([encoder.transform_type for encoder in export.encoders]))
    max_layer_size = max(max(member.layer_sizes[1:]) for member in model.members)
    stack_bytes = (2 * max_layer_size + export.raw_count + len(export.features)) * export.dtype.itemsize
    stem = header_name.removesuffix(".h")
    context = {
        "export": export,
        "schema": model.schema,
        "banner": f"{BANNER} {__version__}",
        "name": c_syntax.make_identifier(stem),
        "symbol_prefix": c_syntax.make_symbol_prefix(stem),
        "header_name": header_name if c_syntax.INCLUDE_NAME_PATTERN.fullmatch(header_name) else None,
        "float_type": C_TYPES[export.dtype],
        "features": features,
        "weight_type": _WEIGHT_TYPES[export.bits],
        "labels": labels,
        "has_categories": any(categories),
        "transforms": {TransformType(code): TRANSFORMS[code] for code in transform_codes},
        "clip_ranges": CLIP_RANGES,
        "activations": {network.activation: ACTIVATIONS[network.activation] for network in export.networks},
        "inverse_link": INVERSE_LINKS[export.link.name],
        "max_layer_size": max_layer_size,
        "stack_bytes": stack_bytes,
        "column_strings": arrays.format_strings(model.schema.feature_names),
        "label_strings": arrays.format_strings(labels),
        "category_strings": arrays.format_strings(category for column in categories for category in column),
        "category_offsets": c_syntax.wrap_initializers(map(str, np.cumsum([0, *map(len, categories)]))),
        "definitions": arrays.definitions,
    }
    environment = _make_environment(export)
    code = environment.get_template("model.c.jinja").render(context)
    header = environment.get_template("model.h.jinja").render(context)
    return CSource(code, header, arrays.byte_count, stack_bytes)
