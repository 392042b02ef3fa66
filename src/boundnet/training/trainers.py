"""The table of trainers."""

from dataclasses import replace

import numpy as np

from boundnet.losses.regression import SquaredError
from boundnet.preprocessing.schema import Schema
from boundnet.training.bound_path import BoundPathTrainer
from boundnet.training.config import ADAM, LASSO, NetworkConfig
from boundnet.training.context import FitContext
from boundnet.training.data import TrainingData
from boundnet.training.fold import FoldData
from boundnet.training.lasso import LassoTrainer
from boundnet.training.minibatch import MinibatchTrainer
from boundnet.training.path import TrainerFactory
from boundnet.training.trainer import Architecture, Trainer

_TRAINERS: dict[str, TrainerFactory[Trainer]] = {ADAM: MinibatchTrainer, LASSO: LassoTrainer}


def make_trainer(architecture: Architecture, context: FitContext, seed: np.random.SeedSequence) -> Trainer:
    """Return the trainer for the architecture's solver. Every solver of `boundnet.optimize` shares one."""
    return _TRAINERS.get(architecture.config.solver, BoundPathTrainer)(architecture, context, seed)


def compile_trainer(config: NetworkConfig) -> None:
    """Take one step of a tiny network, so that nothing is left to compile once a time limit has started."""
    rows = np.arange(2)
    data = TrainingData(Schema((None,)), np.eye(2)[:, :1], np.eye(2)[:, :1], SquaredError())
    tiny = replace(config, hidden_sizes=(), bounds=None, bias_bounds=None)
    architecture = Architecture.resolve(FoldData(data, rows, rows[:0], None), tiny)
    make_trainer(architecture, FitContext(), np.random.SeedSequence(0)).train_step(0)
