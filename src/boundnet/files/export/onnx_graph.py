"""An `ExportModel` as an ONNX graph. Only this module and `onnx_builder` import the `onnx` package."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import ModelProto, TensorProto, helper

from boundnet import __version__
from boundnet.files.export.export_model import CLIP_RANGES, ExportModel, ExportNetwork
from boundnet.files.export.onnx_builder import GraphBuilder, encode_utf8, get_onnx_type
from boundnet.files.export.onnx_features import add_derived_features
from boundnet.preprocessing.encoder import Encoder, TransformType
from boundnet.preprocessing.schema import UNSEEN

# ONNX Runtime 1.13 supports these versions, and every operator and type that the graph uses.
_OPSETS = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 2)]
_IR_VERSION = 8
# A string tensor has no null value. These are the strings that Python and pandas write for one.
_MISSING_STRINGS = ("", "nan", "None", "<NA>")


def _add_soft_clip(graph: GraphBuilder, t: str) -> str:
    norm = graph.add_node("Sqrt", graph.add_node("Add", graph.add_node("Mul", t, t), 1.0))
    return graph.add_node("Div", t, norm)


def _add_one_hot(graph: GraphBuilder, t: str) -> str:
    return graph.add_cast(graph.add_node("Equal", t, 0.0), graph.export.dtype)


def _add_exp(graph: GraphBuilder, z: str) -> str:
    return graph.add_node("Exp", graph.add_node("Min", z, graph.export.max_exponent))


def _add_logistic(graph: GraphBuilder, z: str) -> str:
    # Runtimes approximate Sigmoid with a large relative error near 0, which normalization would amplify.
    return graph.add_node("Div", 1.0, graph.add_node("Add", _add_exp(graph, graph.add_node("Neg", z)), 1.0))


# Each returns h, given the clipped t.
TRANSFORMS: dict[TransformType, Callable[[GraphBuilder, str], Any]] = {
    TransformType.LINEAR: lambda graph, t: t,
    TransformType.SOFT_CLIP: _add_soft_clip,
    TransformType.PIECEWISE_LINEAR: lambda graph, t: t,
    TransformType.ONE_HOT: _add_one_hot,
    TransformType.MISSING_INDICATOR: lambda graph, t: 0.0,
}
ACTIVATIONS = {"identity": "Identity", "logistic": "Sigmoid", "tanh": "Tanh", "relu": "Relu"}
INVERSE_LINKS: dict[str, Callable[[GraphBuilder, str], str]] = {
    "linear": lambda graph, z: z,
    "exp": _add_exp,
    "softmax": lambda graph, z: graph.add_node("Softmax", z, axis=1),
    "logistic": _add_logistic,
}


def _add_inputs(graph: GraphBuilder, names: list[str], dtype: np.dtype) -> tuple[str, list[Any]]:
    """Return the input matrix, of shape (rows, columns), and the declarations of the graph inputs `names`."""
    schema = graph.export.model.schema
    shape: list[str | int] = ["rows", len(schema.categories) // len(names)]
    declarations = []
    blocks = []
    for column, (name, categories) in enumerate(zip(names, schema.categories, strict=False)):
        is_string = bool(categories) or column in schema.text_columns
        onnx_type = TensorProto.STRING if is_string else get_onnx_type(dtype)
        declarations.append(helper.make_tensor_value_info(name, onnx_type, shape))
        values = _add_category_codes(graph, name, categories or ()) if is_string else name
        blocks.append(graph.add_cast(values, graph.export.dtype))
    return _add_concat(graph, blocks), declarations


def _add_concat(graph: GraphBuilder, blocks: list[str]) -> str:
    return blocks[0] if len(blocks) == 1 else graph.add_node("Concat", *blocks, axis=1)


def _add_category_codes(graph: GraphBuilder, strings: str, categories: tuple[str, ...]) -> str:
    """Return each string's index in `categories` as a float: NaN if it is missing, `UNSEEN` if unknown."""
    codes = dict.fromkeys(map(encode_utf8, _MISSING_STRINGS), np.nan)
    codes |= {encode_utf8(category): float(code) for code, category in enumerate(categories)}
    mapping: dict[str, Any] = {"keys_strings": list(codes), "values_floats": list(codes.values())}
    return graph.add_node("LabelEncoder", strings, domain="ai.onnx.ml", default_float=UNSEEN, **mapping)


def _add_encoder(graph: GraphBuilder, matrix: str, encoder: Encoder) -> str:
    """Return the network inputs for `matrix`, of shape (rows, inputs), sorted by transform type."""
    all_columns = np.arange(len(graph.export.model.schema.categories) + len(graph.export.features))
    blocks = []
    for transform_type in map(TransformType, np.unique(encoder.transform_type)):
        mask = encoder.transform_type == transform_type
        reads_all_columns = np.array_equal(encoder.column[mask], all_columns)
        x = matrix if reads_all_columns else graph.add_node("Gather", matrix, encoder.column[mask], axis=1)
        t = graph.add_node("Mul", graph.add_node("Sub", x, encoder.center[mask]), encoder.scale[mask])
        is_missing = graph.add_is_nan(t)
        if transform_type in CLIP_RANGES:
            t = graph.add_node("Clip", t, *CLIP_RANGES[transform_type])
        h = TRANSFORMS[transform_type](graph, t)
        values = graph.add_node("Add", graph.add_node("Mul", h, encoder.gain[mask]), encoder.offset[mask])
        blocks.append(graph.add_node("Where", is_missing, encoder.imputed_value[mask], values))
    return _add_concat(graph, blocks)


def _add_network(graph: GraphBuilder, values: str, network: ExportNetwork) -> str:
    """Return the network's outputs, of shape (rows, outputs), given the `values` from `_add_encoder`."""
    input_order = np.argsort(graph.export.encoders[network.encoder_index].transform_type, kind="stable")
    for index, layer in enumerate(network.layers):
        weights: Any = layer.weights if index else layer.weights[input_order]
        if layer.scales is not None:
            weights = graph.add_node("Mul", graph.add_cast(weights, graph.export.dtype), layer.scales)
        if layer.input_scales is not None:
            weights = graph.add_node("Mul", weights, layer.input_scales[input_order, None])
        if index == len(network.layers) - 1:
            break
        # Without a separate Add, ONNX Runtime 1.13 fuses Gemm with the activation, which fails in float64.
        z = graph.add_node("Add", graph.add_node("Gemm", values, weights), layer.biases)
        values = graph.add_node(ACTIVATIONS[network.activation], z)
    return graph.add_node("Gemm", values, weights, layer.biases)


def _add_ensemble(graph: GraphBuilder, matrix: str) -> str:
    """Return the raw predictions for `matrix`, of shape (rows, outputs): (-z, z) for a binary classifier."""
    raw = ""
    # Each encoder's networks follow it, so that a runtime can free its inputs before the next encoder.
    for encoder_index, encoder in enumerate(graph.export.encoders):
        inputs = _add_encoder(graph, matrix, encoder)
        for network in graph.export.networks:
            if network.encoder_index == encoder_index:
                outputs = _add_network(graph, inputs, network)
                raw = graph.add_node("Add", raw, outputs) if raw else outputs
    return graph.add_node("Mul", raw, [-1.0, 1.0]) if graph.export.is_binary else raw


def _add_outputs(graph: GraphBuilder, raw: str, dtype: np.dtype) -> list[Any]:
    """Add the graph outputs for the raw predictions `raw`, and return their declarations."""
    export = graph.export
    classes = export.model.classes
    values = INVERSE_LINKS[export.link.name](graph, raw)
    shape: list[str | int] = ["rows", export.output_count]
    name = graph.reserve_name("prediction")
    declarations = []
    if classes is not None:
        if classes.dtype.kind not in "biuf":
            strings = [label if isinstance(label, bytes) else str(label) for label in classes]
            classes = np.array(list(map(encode_utf8, strings)), object)
        class_indices = graph.add_node("ArgMax", raw, axis=1, keepdims=0)
        graph.add_node("Gather", graph.add_constant(classes), class_indices, output=name)
        declarations.append(helper.make_tensor_value_info(name, get_onnx_type(classes.dtype), ["rows"]))
        name = graph.reserve_name("probabilities")
        if not (export.is_binary or export.link.couples_outputs):
            values = graph.add_node("Div", values, graph.add_node("ReduceSum", values, [1]))
    elif export.model.is_target_1d:
        values = graph.add_node("Squeeze", values, [1])
        shape = ["rows"]
    graph.add_cast(values, dtype, name)
    return [*declarations, helper.make_tensor_value_info(name, get_onnx_type(dtype), shape)]


def build_onnx_model(export: ExportModel, dtype: np.dtype) -> ModelProto:
    """Return the ONNX model of `export`, whose numeric inputs and outputs have the type `dtype`."""
    graph = GraphBuilder(export)
    schema = export.model.schema
    has_strings = any(schema.categories) or bool(schema.text_columns)
    # Input names are reserved first, so that each keeps its column's name.
    input_names = list(map(graph.reserve_name, schema.feature_names if has_strings else ["X"]))
    matrix, inputs = _add_inputs(graph, input_names, dtype)
    matrix = _add_concat(graph, [matrix, *add_derived_features(graph, matrix)])
    outputs = _add_outputs(graph, _add_ensemble(graph, matrix), dtype)
    proto = helper.make_model(
        helper.make_graph(graph.nodes, "boundnet", inputs, outputs, graph.constants),
        opset_imports=_OPSETS if has_strings else _OPSETS[:1],
        ir_version=_IR_VERSION,
        producer_name="boundnet",
        producer_version=__version__,
    )
    metadata = {"columns": json.dumps(schema.feature_names)}
    if export.model.classes is not None:
        metadata["classes"] = json.dumps(export.model.classes.tolist(), default=str)
    helper.set_model_props(proto, metadata)
    return proto
