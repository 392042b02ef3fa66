import pytest

from boundnet import export_c, export_onnx
from tests.files.export.runners import run_c, run_onnx


@pytest.fixture(params=["onnx", "c"])
def run_export(request, tmp_path):
    """Return a function that exports an estimator and evaluates the export on `X`."""

    def export_and_predict(estimator, X, **options):
        if request.param == "c":
            return run_c(export_c(estimator, tmp_path / "model.c", **options), estimator, X)
        pytest.importorskip("onnx")
        return run_onnx(export_onnx(estimator, tmp_path / "model.onnx", **options), estimator, X)

    return export_and_predict
