"""One train and validation split, with the scaling and encoders that are fitted on its training rows."""

import copy
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from boundnet._common.arrays import FloatArray, IndexArray
from boundnet.model.record import Member
from boundnet.network.lookup_layout import LookupInputs, LookupRows
from boundnet.network.rows import PackedRows, write_panels
from boundnet.preprocessing.derived import Transform, derive_features
from boundnet.preprocessing.derived_fitter import DerivedFeatureFitter
from boundnet.preprocessing.encoder import Encoder
from boundnet.preprocessing.encoder_fitter import EncoderFitter
from boundnet.preprocessing.encoder_kernel import EncoderKernel, find_lookups
from boundnet.preprocessing.statistics import WeightedColumnStatistics
from boundnet.training.data import TrainingData


class FoldFeatures:
    """The derived features and the encoders of one split. A warm start passes its `transforms`."""

    def __init__(
        self,
        data: TrainingData,
        train: IndexArray,
        validation: IndexArray,
        screens_interactions: bool,
        transforms: tuple[Transform, ...] | None = None,
    ) -> None:
        self._data = data
        self._train = train
        self._encoders: dict[tuple[str | None, int], Encoder] = {}
        self._lookups: dict[Encoder, LookupInputs] = {}
        fitter = DerivedFeatureFitter(
            data.matrix,
            data.schema,
            train,
            lambda: data.get_output_targets(train),
            data.get_sample_weight(train),
            lambda: data.duplicate_ids[train],
        )
        self._ignored_columns: set[int] = set()
        if transforms is None:
            # A derived feature would break its column's monotonic constraint.
            constrained = set(np.flatnonzero(data.monotonic or ()).tolist())
            fitted, self._ignored_columns = fitter.fit_transforms(constrained, screens_interactions)
            transforms = tuple(item.transform for item in fitted)
            training_features = [item.training_features for item in fitted]
        else:
            training_features = [fitter.cross_fit(transform) for transform in transforms]
        self._transforms = transforms
        self._derived = np.zeros((len(data.matrix), sum(transform.output_count for transform in transforms)))
        self.column_count = data.matrix.shape[1] + self._derived.shape[1]
        if transforms:
            self._derived[train] = np.hstack(training_features)
            self._derived[validation] = derive_features(transforms, data.matrix[validation])

    @cached_property
    def _encoder_fitter(self) -> EncoderFitter:
        data = self._data
        derived = (self._transforms, self._derived, self._ignored_columns)
        return EncoderFitter(data.matrix, data.schema, self._train, data.sample_weight, *derived)

    def get_encoder(self, scaling: str | None, bin_count: int) -> Encoder:
        """Return the encoder with `bin_count` bins for a numeric column, fitted once."""
        if (scaling, bin_count) not in self._encoders:
            self._encoders[scaling, bin_count] = self._encoder_fitter.fit_encoder(scaling, bin_count)
        return self._encoders[scaling, bin_count]

    def get_lookups(self, encoder: Encoder) -> LookupInputs:
        if encoder not in self._lookups:
            self._lookups[encoder] = find_lookups(encoder)
        return self._lookups[encoder]

    def read_rows(self, row_indices: IndexArray) -> NDArray[Any]:
        """Return the original and the derived columns of some training or validation rows."""
        rows = np.asarray(self._data.matrix)[row_indices]
        return np.hstack([rows, self._derived[row_indices]]) if self._transforms else rows


class FoldData:
    """Training and validation rows of `data`.

    Parameters
    ----------
    scaling : str or None
        With None, the targets are not scaled.
    previous : Member, optional
        A warm start, whose target scaling and derived features are kept.
    has_common_scale : bool
        Several targets share one scale, so that the loss stays proportional to that in their own units.
    screens_interactions : bool
        Pairs of categories and repeated numbers are candidates for target encoding.
    """

    def __init__(
        self,
        data: TrainingData,
        train: IndexArray,
        validation: IndexArray,
        scaling: str | None,
        previous: Member | None = None,
        has_common_scale: bool = False,
        screens_interactions: bool = False,
    ) -> None:
        self.data = data
        self.train = data.select_weighted_rows(train)
        self.validation = validation
        self.scaling = scaling
        self._packed_rows: dict[tuple[Any, ...], PackedRows] = {}
        if not self.train.size:
            raise ValueError("A split has no training rows with a positive sample_weight.")
        transforms = previous.encoder.derived if previous else None
        self.features = FoldFeatures(data, self.train, validation, screens_interactions, transforms)
        if previous is not None:
            self.target_scale = previous.target_scale
            self.target_center = previous.target_center
            return
        self.target_scale, self.target_center = self._fit_target_scaling()
        if has_common_scale:
            self.target_scale = np.full_like(self.target_scale, self.target_scale.max())

    def _fit_target_scaling(self) -> tuple[FloatArray, FloatArray]:
        """Return the scale and center that take a network's outputs to raw predictions."""
        data = self.data
        if data.classes is not None or self.scaling is None:
            return np.ones(data.output_count), np.zeros(data.output_count)
        statistics = WeightedColumnStatistics(
            data.get_output_targets(self.train).T, data.get_sample_weight(self.train)
        )
        if data.loss.is_robust:
            return data.loss.link.choose_scaling(*statistics.compute_median_and_scale())
        return data.loss.link.choose_scaling(*statistics.compute_mean_and_deviation())

    @property
    def loss_units(self) -> FloatArray:
        """For each output, the factor from a loss on scaled targets to one in the targets' units."""
        return self.data.loss.link.compute_loss_unit(self.target_scale, self.target_center)

    def scale_targets(self, row_indices: IndexArray) -> FloatArray:
        """Return the targets in the units of a network's outputs, of shape (rows, outputs)."""
        targets = self.data.get_output_targets(row_indices)
        return self.data.loss.link.scale_targets(targets, self.target_scale, self.target_center)

    def unscale_outputs(self, outputs: FloatArray) -> FloatArray:
        """Return the raw predictions for a network's `outputs`. Both have the shape (outputs, rows)."""
        return outputs * self.target_scale[:, None] + self.target_center[:, None]

    def estimate_intercepts(self) -> FloatArray:
        """Return the outputs of the best constant model, in the network's units."""
        link = self.data.loss.link
        mean = np.average(
            self.scale_targets(self.train), axis=0, weights=self.data.get_sample_weight(self.train)
        )
        return link.apply(mean)

    def make_variant(self, data: TrainingData, max_row_count: float = np.inf) -> Self:
        """Return this fold with the loss of `data`, on a sample of the training rows.

        It shares the features.
        """
        variant = copy.copy(self)
        variant.data = data
        variant._packed_rows = {}
        if data.loss != self.data.loss:
            variant.target_scale, variant.target_center = variant._fit_target_scaling()
        if self.train.size > max_row_count:
            variant.train = np.sort(
                np.random.default_rng(0).choice(self.train, int(max_row_count), replace=False)
            )
        return variant

    def get_packed_rows(
        self, encoder: Encoder, dtype: np.dtype, is_training: bool, uses_lookups: bool
    ) -> PackedRows:
        """Return the training or the validation rows, encoded once for the dense or the lookup kernel."""
        key = (encoder, dtype, is_training, uses_lookups)
        if key in self._packed_rows:
            return self._packed_rows[key]
        row_indices = self.train if is_training else self.validation
        lookups = self.features.get_lookups(encoder) if uses_lookups else None
        if lookups is None:
            packed = PackedRows(len(row_indices), len(encoder.column), self.data.output_count, dtype)
        else:
            packed = LookupRows(len(row_indices), lookups, self.data.output_count, dtype)
        height = packed.panel_row_count
        kernel = EncoderKernel(encoder, self.features.column_count, height, lookups)
        for chunk, panels in kernel.iterate_chunks(self.features.read_rows, row_indices):
            packed.inputs[chunk] = panels
            if is_training:
                chunk_indices = row_indices[chunk.start * height : chunk.stop * height]
                write_panels(packed.targets[chunk], self.scale_targets(chunk_indices))
        if is_training:
            packed.set_sample_weight(self.data.get_sample_weight(row_indices))
        self._packed_rows[key] = packed
        return packed

    def release_packed_rows(self) -> None:
        self._packed_rows = {}
