"""Write a fitted model as an ONNX graph or as C source."""

from boundnet.files.export.api import Exported, export_c, export_onnx, quantized

__all__ = ["Exported", "export_c", "export_onnx", "quantized"]
