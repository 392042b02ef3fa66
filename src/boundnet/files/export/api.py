"""The public export functions, which validate arguments, select the precision and write the files."""

import copy
import importlib.util
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from boundnet._common.validation import check_float_dtype
from boundnet.files.atomic import StrPath, atomic_write, check_output
from boundnet.files.export.c_source import BANNER, build_c_source
from boundnet.files.export.export_model import ExportModel
from boundnet.files.export.precision import TOLERANCE, estimate_float32_error, is_float32_sufficient
from boundnet.files.export.quantization import INTEGER_DTYPES, quantize_model
from boundnet.files.model_file import get_fitted_model
from boundnet.training.bounds import is_auto

_REMEDY = "Export it in float64, or train it on values without large offsets or extreme units."


@dataclass(frozen=True)
class Exported:
    """The result of an export.

    Attributes
    ----------
    paths : tuple of Path
        The ONNX file, or the C file and its header.
    dtype : str
        The type of the numeric inputs and outputs.
    networks, weights : int
        The numbers of networks and of weights, including biases.
    size : int
        In bytes: the size of the ONNX file, or an estimate of the C constants' size on a 32-bit processor.
    stack : int or None
        In bytes: the size of the C functions' local arrays.
    """

    paths: tuple[Path, ...]
    dtype: str
    networks: int
    weights: int
    size: int
    stack: int | None = None


def export_onnx(
    estimator: Any, path: StrPath, *, bits: int | None = None, dtype: DTypeLike = "auto"
) -> Exported:
    """Write a fitted estimator as an ONNX graph, with its scaling, categories, dates and missing values.

    A model of numeric columns takes one matrix, "X". Any other takes one input of shape (rows, 1) for each
    column, under the column's name. The first output is the prediction; a classifier's second is its
    probabilities.

    Parameters
    ----------
    estimator : one of the four estimators, fitted
    path : str or path-like
    bits : {8, 16}, optional
        Quantize the weights to integers. `quantized` gives the estimator that the file then agrees with.
    dtype : {"auto", "float32", "float64"}, default="auto"
        "auto" computes in float64. It takes and returns float32, unless that would change the output by about
        1e-5 of its scale, as it does for a date or a column with a large offset. The other values set both
        types; "float32" is for runtimes that lack float64.

    Returns
    -------
    Exported

    Raises
    ------
    ValueError
        If the model reads free text, or `dtype` is too imprecise for one of its columns.
    """
    if importlib.util.find_spec("onnx") is None:
        raise ImportError("Export to ONNX needs the onnx package. Install it: pip install onnx")
    from boundnet.files.export.onnx_graph import build_onnx_model

    export = _make_export_model(estimator, "float64" if is_auto(dtype) else dtype, bits)
    io_dtype = np.dtype("float32") if is_auto(dtype) and is_float32_sufficient(export.model) else export.dtype
    data = build_onnx_model(export, io_dtype).SerializeToString()
    with atomic_write(path) as file:
        file.write(data)
    return _make_result(export, (Path(path),), io_dtype, len(data))


def export_c(
    estimator: Any, path: StrPath, *, bits: int | None = None, dtype: DTypeLike = "float64"
) -> Exported:
    """Write a fitted estimator as a C99 file and its header, which need only `math.h` and allocate nothing.

    Parameters
    ----------
    estimator : one of the four estimators, fitted
    path : str or path-like
        Such as "pump.c", which gives "pump.h" beside it and the function `pump_predict`.
    bits : {8, 16}, optional
        Quantize the weights to integers. `quantized` gives the estimator that the code then agrees with.
    dtype : {"float64", "float32"}, default="float64"
        Whether the code uses `double` or `float`. Most microcontrollers are much faster with `float`.

    Returns
    -------
    Exported

    Raises
    ------
    ValueError
        If the model reads free text, or `dtype` is too imprecise for one of its columns.
    """
    export = _make_export_model(estimator, dtype, bits)
    header_path = _check_header_path(path)
    source = build_c_source(export, header_path.name)
    # Both files are written in full before either replaces an existing one.
    with atomic_write(path) as code_file, atomic_write(header_path) as header_file:
        code_file.write(source.code.encode("ascii"))
        code_file.flush()
        header_file.write(source.header.encode("ascii"))
    paths = (Path(path), header_path)
    return _make_result(export, paths, export.dtype, source.constant_bytes, source.stack_bytes)


def _check_header_path(path: StrPath) -> Path:
    """Return the header path for the C file `path`. Raises if a header that is not generated exists there."""
    check_output(path)
    header_path = Path(path).with_suffix(".h")
    if Path(path).suffix.lower() == ".h":
        raise ValueError(f"path must be the C file, {header_path.with_suffix('.c')}, not its header.")
    check_output(header_path, path)
    if header_path.exists():
        with open(header_path, "rb") as file:
            if file.read(len(BANNER)) not in (BANNER.encode(), b""):
                raise FileExistsError(f"boundnet did not write {header_path}. Choose another path.")
    return header_path


def quantized(estimator: Any, bits: int) -> Any:
    """Return a copy of a fitted estimator whose weights are quantized as in an export.

    Parameters
    ----------
    estimator : one of the four estimators, fitted
    bits : {8, 16}

    Returns
    -------
    estimator
        Score it to measure the effect of quantization.
    """
    _check_bits(bits)
    result = copy.copy(estimator)
    result.model_ = quantize_model(get_fitted_model(estimator), bits)
    return result


def _check_bits(bits: Any) -> None:
    if bits not in tuple(INTEGER_DTYPES):
        raise ValueError(f"bits must be 8 or 16, not {bits!r}.")


def _make_export_model(estimator: Any, dtype: DTypeLike, bits: int | None) -> ExportModel:
    """Validate the arguments of an export, and warn or raise if `dtype` is too imprecise for the model."""
    model = get_fitted_model(estimator)
    float_dtype = check_float_dtype(dtype)
    if bits is not None:
        _check_bits(bits)
    export = ExportModel(model, float_dtype, bits)
    if float_dtype == np.float32 and (error := estimate_float32_error(model)) > TOLERANCE:
        if error > 0.1:
            raise ValueError(f"float32 cannot represent this model's columns or targets. {_REMEDY}")
        warnings.warn(f"float32 changes the output by {error:.0e} of its scale. {_REMEDY}", stacklevel=3)
    return export


def _make_result(
    export: ExportModel, paths: tuple[Path, ...], dtype: np.dtype, size: int, stack: int | None = None
) -> Exported:
    weight_count = sum(member.weights.size for member in export.model.members)
    return Exported(paths, dtype.name, len(export.networks), weight_count, size, stack)
