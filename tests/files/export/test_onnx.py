import json
import sys

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError

from boundnet import BoundedMLPClassifier, BoundedMLPRegressor, export_onnx
from tests.files.export.runners import open_onnx
from tests.files.synthetic import get_fitted_estimator, make_dataset, make_test_rows

pytestmark = pytest.mark.filterwarnings("ignore::boundnet.UnseenCategoryWarning")
pytest.importorskip("onnx")


def test_numeric_model_takes_one_float32_matrix_with_any_row_count(tmp_path):
    estimator = get_fitted_estimator("monotone")
    assert export_onnx(estimator, tmp_path / "m.onnx").dtype == "float32"
    session = open_onnx(tmp_path / "m.onnx")
    X = make_test_rows(estimator).astype(np.float32)
    assert [output.name for output in session.get_outputs()] == ["prediction", "probabilities"]
    for row_count in (1, 7):
        assert (
            session.run(None, {"X": X[:row_count].to_numpy()})[0].tolist()
            == estimator.predict(X[:row_count]).tolist()
        )
    metadata = {key: json.loads(text) for key, text in session.get_modelmeta().custom_metadata_map.items()}
    assert metadata == {"columns": ["size", "age"], "classes": [False, True]}


def test_timestamp_column_selects_float64_input(tmp_path):
    X, signal = make_dataset()
    estimator = BoundedMLPRegressor(3, bounds=1, max_iter=20).fit(X[["size"]] * 3600 + 1.7e9, signal)
    assert export_onnx(estimator, tmp_path / "m.onnx").dtype == "float64"
    assert open_onnx(tmp_path / "m.onnx").get_inputs()[0].type == "tensor(double)"


@pytest.mark.parametrize("missing", ["", None, np.nan])
def test_inputs_have_column_names_and_accept_missing_strings(tmp_path, missing):
    estimator = get_fitted_estimator("average")
    exported = export_onnx(estimator, tmp_path / "m.onnx")
    X = make_test_rows(estimator)
    feed = {name: X[[name]].to_numpy(exported.dtype) for name in ("size", "age")}
    feed |= {name: np.where(X[[name]].isna(), missing, X[[name]]) for name in ("colour", "shop")}
    (predicted,) = open_onnx(tmp_path / "m.onnx").run(None, feed)
    np.testing.assert_allclose(predicted, estimator.predict(X), rtol=1e-5)


@pytest.mark.parametrize("labels", [np.array([1, 2**63], np.uint64), np.array([-1.0, 3.0]), np.int8([0, 5])])
def test_labels_keep_their_dtype(tmp_path, labels):
    X, signal = make_dataset()
    estimator = BoundedMLPClassifier(3, bounds=1, max_iter=20).fit(X[["size"]], labels.take(signal > 0))
    export_onnx(estimator, tmp_path / "m.onnx", dtype="float64")
    predicted = open_onnx(tmp_path / "m.onnx").run(None, {"X": X[["size"]].to_numpy()})[0]
    np.testing.assert_array_equal(predicted, estimator.predict(X), strict=True)


def test_graph_avoids_float64_kernels_that_onnx_runtime_1_13_lacks(tmp_path):
    import onnx

    export_onnx(get_fitted_estimator("average"), tmp_path / "m.onnx", dtype="float64")
    graph = onnx.shape_inference.infer_shapes(onnx.load(tmp_path / "m.onnx")).graph
    types = {value.name: value.type.tensor_type.elem_type for value in graph.value_info}
    assert {types[node.input[0]] for node in graph.node if node.op_type == "IsNaN"} == {
        onnx.TensorProto.FLOAT
    }
    gemm_outputs = {node.output[0] for node in graph.node if node.op_type == "Gemm"}
    activation_inputs = {node.input[0] for node in graph.node if node.op_type in ("Relu", "Tanh", "Sigmoid")}
    assert activation_inputs
    assert activation_inputs.isdisjoint(gemm_outputs)


def test_quantization_reduces_the_file_size(tmp_path):
    X = np.random.default_rng(0).normal(size=(30, 100))
    estimator = BoundedMLPRegressor(100, bounds=1, max_iter=1).fit(X, X[:, 0])
    sizes = [export_onnx(estimator, tmp_path / "m.onnx", bits=bits).size for bits in (None, 16, 8)]
    assert sizes[-1] == (tmp_path / "m.onnx").stat().st_size
    np.testing.assert_allclose(-np.diff(sizes), [6 * 10_100, 10_100], rtol=0.05)


def test_missing_onnx_package_raises_with_the_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ImportError, match="pip install onnx"):
        export_onnx(get_fitted_estimator("linear"), tmp_path / "m.onnx")


def test_invalid_arguments_write_no_file(tmp_path):
    with pytest.raises(NotFittedError):
        export_onnx(BoundedMLPRegressor(), tmp_path / "m.onnx")
    with pytest.raises(ValueError, match="bits must be 8 or 16"):
        export_onnx(get_fitted_estimator("linear"), tmp_path / "m.onnx", bits=4)
    with pytest.raises(ValueError, match="dtype must be"):
        export_onnx(get_fitted_estimator("linear"), tmp_path / "m.onnx", dtype="float16")
    assert not list(tmp_path.iterdir())
