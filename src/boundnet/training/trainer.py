"""The protocol by which a path drives a network, and the architecture that every trainer starts from."""

from dataclasses import dataclass
from typing import Protocol, Self

from boundnet._common.arrays import FloatArray
from boundnet.model.record import Member
from boundnet.network.checks import check_network
from boundnet.network.objective import PackedObjective
from boundnet.network.rows import PackedRows
from boundnet.optimize import Status
from boundnet.preprocessing.encoder import Encoder
from boundnet.training.bounds import Bounds, expand_bounds
from boundnet.training.config import ADAM, NetworkConfig
from boundnet.training.fold import FoldData
from boundnet.training.monotone import add_sign_bounds


class Trainer(Protocol):
    """One network on one fold, trained in steps of decreasing regularization."""

    @property
    def work(self) -> tuple[int, int]:
        """The iterations and the evaluations so far."""

    def train_step(self, index: int) -> Status:
        """Train step `index`. Steps are taken in order from 0."""

    def get_regularization(self, index: int) -> tuple[float, float]:
        """Return the bound and the L2 penalty of step `index`."""

    def predict_validation(self) -> FloatArray:
        """Return the raw predictions for the fold's validation rows, of shape (outputs, rows)."""

    def export_member(self) -> Member:
        """Return a snapshot of the network."""


@dataclass(frozen=True, eq=False)
class Architecture:
    """A `NetworkConfig` resolved on one fold."""

    fold: FoldData
    config: NetworkConfig
    encoder: Encoder
    layer_sizes: tuple[int, ...]
    fixed_bounds: Bounds  # The user's bounds and those of monotonic constraints.

    @classmethod
    def resolve(cls, fold: FoldData, config: NetworkConfig, encoder: Encoder | None = None) -> Self:
        """Validate `config` on `fold`. A warm start passes its `encoder`."""
        encoder = encoder or fold.features.get_encoder(config.scaling, config.bin_count)
        layer_sizes = (len(encoder.column), *config.hidden_sizes, fold.data.output_count)
        check_network(layer_sizes, config.activation)
        bounds = expand_bounds(config.bounds, config.bias_bounds, layer_sizes)
        if fold.data.monotonic is not None:
            bounds = add_sign_bounds(fold.data.monotonic, encoder, layer_sizes, bounds)
        return cls(fold, config, encoder, layer_sizes, bounds)

    def pack_rows(self, is_training: bool) -> PackedRows:
        """Return the training or validation rows, packed for the faster kernel that the solver can use."""
        config = self.config
        lookups = self.fold.features.get_lookups(self.encoder)
        is_faster = (
            config.solver != "lm"
            and config.init == "fan-in"
            and lookups.is_faster_than_dense(self.layer_sizes, config.dtype)
        )
        return self.fold.get_packed_rows(
            self.encoder, config.dtype, is_training, is_faster or config.solver == ADAM
        )

    def make_objective(self, rows: PackedRows, thread_count: int = 1) -> PackedObjective:
        return PackedObjective(
            rows, self.config.hidden_sizes, self.config.activation, self.fold.data.loss, thread_count
        )

    def make_member(self, weights: FloatArray, bounds: Bounds) -> Member:
        scaling = (self.fold.target_scale, self.fold.target_center)
        return Member(self.encoder, self.config.activation, self.layer_sizes, weights, *bounds, *scaling)
