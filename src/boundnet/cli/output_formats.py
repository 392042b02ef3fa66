"""Recognize models, reports, exports and study files by their content, from every release."""

import json
import os
import re
from pathlib import Path

from boundnet.cli.outputs import OutputFormat

_SIGNATURE_BYTES = 256
_REPORT_FOOTER = re.compile(rb"<footer>Made by boundnet [^<]*</footer>\s*</body>\s*</html>\s*\Z")
# The fields ir_version and producer_name, which open a serialized ModelProto.
_ONNX_PREFIX = re.compile(rb"\x08.\x12\x08boundnet", re.DOTALL)


def _read_prefix(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_SIGNATURE_BYTES)


def _is_trained_model(path: Path) -> bool:
    """Return whether `path` is a model from `train`, as opposed to one from `boundnet.save`."""
    from boundnet.files.model_file import read_about

    try:
        return {"layout", "training"} <= read_about(path).keys()
    except ValueError:
        return False


def _is_report(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(-min(_SIGNATURE_BYTES, path.stat().st_size), os.SEEK_END)
        return _REPORT_FOOTER.search(file.read()) is not None


def _is_c_export(path: Path) -> bool:
    from boundnet.files.export.c_source import BANNER

    return _read_prefix(path).startswith(BANNER.encode())


def _is_onnx_export(path: Path) -> bool:
    return _ONNX_PREFIX.match(_read_prefix(path)) is not None


def _is_study_file(path: Path) -> bool:
    """Return whether `path` is the results table, the report or a figure of the study in its directory."""
    from boundnet.study.store import FORMAT_NAME, HEADER_FILE

    try:
        if json.loads(path.with_name(HEADER_FILE).read_bytes())["format"] != FORMAT_NAME:
            return False
    except OSError, ValueError, LookupError, TypeError:
        return False
    prefix = _read_prefix(path)
    if path.suffix == ".csv":
        return prefix.removeprefix(b"\xef\xbb\xbf").replace(b'"', b"").startswith(b"table,method,")
    if path.suffix == ".png":  # Matplotlib names itself in a Software chunk, which a study's figures omit.
        return prefix.startswith(b"\x89PNG") and b"Software" not in prefix
    return _is_report(path)


MODEL = OutputFormat("model", _is_trained_model, is_editable=False)
REPORT = OutputFormat("report", _is_report)
C_SOURCE = OutputFormat("C file", _is_c_export)
ONNX_GRAPH = OutputFormat("graph", _is_onnx_export)
STUDY_FILE = OutputFormat("study file", _is_study_file)
