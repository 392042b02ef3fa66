"""Predictions of a `Model`, in float64, for a matrix under its schema."""

import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boundnet._common.arrays import FloatArray
from boundnet.losses.links import LINKS, apply_inverse_link
from boundnet.model.record import Model
from boundnet.network.lookup_kernel import LookupKernel, make_kernel
from boundnet.network.lookup_layout import LookupRows
from boundnet.network.rows import PackedRows
from boundnet.network.simd import get_panel_row_count
from boundnet.preprocessing.derived import Transform, derive_features, list_source_columns
from boundnet.preprocessing.encoder import Encoder
from boundnet.preprocessing.encoder_kernel import EncoderKernel, find_lookups

_PANEL_ROW_COUNT = get_panel_row_count(np.dtype(np.float64))
_CHUNK_ELEMENT_COUNT = 2**15
_MIN_CHUNK_ROW_COUNT = 256
_MAX_CHUNK_ROW_COUNT = 1024


class _Stage:
    """One thread's memory for the members that share an encoder, and so their encoded rows."""

    def __init__(self, model: Model, encoder: Encoder, row_count: int) -> None:
        members = [
            pair
            for pair in zip(model.ensemble_weights, model.members, strict=True)
            if pair[1].encoder is encoder
        ]
        lookups = find_lookups(encoder)
        # A single network's `coefs_` may be changed in place, which tables that are built once would miss.
        is_constant = len(model.members) > 1 or lookups.binned_count > 0
        self._uses_lookups = is_constant and lookups.is_faster_than_dense(
            members[0][1].layer_sizes, np.float64
        )
        self.derived = encoder.derived
        column_count = len(list_source_columns(encoder.derived, len(model.schema.categories)))
        self._encoder_kernel = EncoderKernel(
            encoder, column_count, _PANEL_ROW_COUNT, lookups if self._uses_lookups else None
        )
        self._rows = (
            PackedRows(row_count, len(encoder.column), 0, np.float64)
            if not self._uses_lookups
            else LookupRows(row_count, lookups, 0, np.float64)
        )
        self._buffer = np.zeros(self._rows.inputs.shape) if self._uses_lookups else self._rows.panels
        self._networks = []
        for weight, member in members:
            kernel = make_kernel(self._rows, member.layer_sizes, member.activation)
            if isinstance(kernel, LookupKernel):
                kernel.freeze_weights(member.weights)
            self._networks.append((kernel, member.weights, weight * member.target_scale[:, None]))

    def add_predictions(self, chunk: NDArray[Any], total: FloatArray) -> FloatArray:
        """Return `total` plus the members' weighted outputs for `chunk`, which has the derived columns."""
        panel_count = -(-len(chunk) // _PANEL_ROW_COUNT)
        self._encoder_kernel.encode_rows(chunk, self._buffer)
        if self._uses_lookups:
            self._rows.inputs[:panel_count] = self._buffer[:panel_count]
        for kernel, weights, scale in self._networks:
            total = total + scale * kernel.compute_outputs(weights, 0, panel_count)[:, : len(chunk)]
        return total


class _Workspace:
    """One thread's memory for a model."""

    def __init__(self, model: Model) -> None:
        encoders = dict.fromkeys(member.encoder for member in model.members)
        panel_count = _CHUNK_ELEMENT_COUNT // (_PANEL_ROW_COUNT * len(model.schema.categories))
        self.chunk_row_count = min(
            max(panel_count * _PANEL_ROW_COUNT, _MIN_CHUNK_ROW_COUNT), _MAX_CHUNK_ROW_COUNT
        )
        centers = np.array([member.target_center for member in model.members])
        self._center = (model.ensemble_weights @ centers)[:, None]
        self._stages = [_Stage(model, encoder, self.chunk_row_count) for encoder in encoders]

    def predict_chunk(self, chunk: NDArray[Any]) -> FloatArray:
        total = self._center
        extended: dict[tuple[Transform, ...], NDArray[Any]] = {(): chunk}
        for stage in self._stages:
            if stage.derived not in extended:
                extended[stage.derived] = np.hstack(
                    [np.asarray(chunk), derive_features(stage.derived, chunk)]
                )
            total = stage.add_predictions(extended[stage.derived], total)
        return total


_IDLE_WORKSPACES: weakref.WeakKeyDictionary[Model, list[_Workspace]] = weakref.WeakKeyDictionary()


def predict_raw(model: Model, matrix: NDArray[Any]) -> FloatArray:
    """Return the ensemble's raw predictions, before the inverse link, of shape (outputs, rows)."""
    idle = _IDLE_WORKSPACES.setdefault(model, [])
    try:
        workspace = idle.pop()
    except IndexError:
        workspace = _Workspace(model)
    step = workspace.chunk_row_count
    if len(matrix) <= step:
        raw = workspace.predict_chunk(matrix)
    else:
        raw = np.empty((model.members[0].layer_sizes[-1], len(matrix)))
        for start in range(0, len(matrix), step):
            raw[:, start : start + step] = workspace.predict_chunk(matrix[start : start + step])
    idle.append(workspace)
    return raw


def compute_probabilities(link: str, raw: FloatArray) -> FloatArray:
    """Return probabilities of shape (rows, classes) from a classifier's raw predictions, (outputs, rows)."""
    if len(raw) == 1:
        return apply_inverse_link(link, raw.T * (-1.0, 1.0))
    outputs = apply_inverse_link(link, raw)
    return (outputs if LINKS[link].couples_outputs else outputs / outputs.sum(axis=0)).T


def predict_probabilities(model: Model, matrix: NDArray[Any]) -> FloatArray:
    """Return a classifier's probabilities, of shape (rows, classes)."""
    return np.ascontiguousarray(compute_probabilities(model.link, predict_raw(model, matrix)))


def predict_targets(model: Model, matrix: NDArray[Any]) -> NDArray[Any]:
    """Return a classifier's labels, or a regression's values in the shape of its training targets."""
    raw = predict_raw(model, matrix)
    if model.classes is not None:
        return model.classes.take(raw[0] > 0 if len(raw) == 1 else raw.argmax(axis=0))
    values = apply_inverse_link(model.link, raw)
    return values[0] if model.is_target_1d else np.ascontiguousarray(values.T)


def predict_interval(model: Model, matrix: NDArray[Any], coverage: float) -> FloatArray:
    """Return a regression's conformal intervals, with the lower and upper bound along a new last axis."""
    values = predict_targets(model, matrix)
    if model.is_target_1d:
        return compute_intervals(model, values[:, None], coverage)[:, 0]
    return compute_intervals(model, values, coverage)


def compute_intervals(model: Model, values: FloatArray, coverage: float) -> FloatArray:
    """Return intervals of shape (rows, targets, 2) around `values`, of shape (rows, targets) or (rows, 1).

    The bounds come from ranks of the conformity scores, and are infinite if there are too few of those.
    """
    if not 0 < coverage < 1:
        raise ValueError(f"coverage must lie between 0 and 1, as 0.9 does, not {coverage!r}.")
    if model.conformity_scores is None:
        raise ValueError(
            "Conformal intervals need validation rows, and this model held out none. Fit "
            "BoundedMLPRegressorCV, or use bounds='auto' or early_stopping=True."
        )
    score_count, target_count = model.conformity_scores.shape
    uncovered_count = int((score_count + 1) * (1 - coverage) + 1e-9)  # Of the gaps between ranks.
    infinity = np.full((1, target_count), np.inf)
    ranks = np.vstack([-infinity, model.conformity_scores, infinity])
    bounds = ranks[[uncovered_count // 2, score_count + 1 - (uncovered_count + 1) // 2]].T
    link = LINKS[model.link]
    predicted = values[:, :, None]
    return np.maximum(predicted + link.compute_residual_scale(predicted) * bounds, link.min_prediction)
