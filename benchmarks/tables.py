"""The datasets of the accuracy benchmarks, with their splits and error metrics."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import root_mean_squared_error, zero_one_loss
from sklearn.model_selection import KFold, StratifiedKFold

# Every fourth dataset in alphabetical order. The defaults were tuned on the others, but the results on these
# were seen during tuning, so they are not a blind test.
SET_ASIDE_NAMES = ("concrete", "german_credit", "kin8nm", "pendigits", "sonar", "yeast")
MAX_CROSS_VALIDATED_ROW_COUNT = 4000
FOLD_COUNT = 5


class Dataset(NamedTuple):
    name: str
    X: pd.DataFrame
    y: np.ndarray  # Class indices or numeric targets, of shape (rows,).
    is_classification: bool

    def make_splits(self):
        """Return (train, test) row indices for every fold or, for a large dataset, for the first only."""
        splitter_class = StratifiedKFold if self.is_classification else KFold
        splits = list(splitter_class(FOLD_COUNT, shuffle=True, random_state=1).split(self.X, self.y))
        return splits[:1] if len(self.y) > MAX_CROSS_VALIDATED_ROW_COUNT else splits

    def compute_error(self, row_indices, y_pred):
        """Return the misclassification rate, or the RMSE divided by the target's standard deviation."""
        if self.is_classification:
            return zero_one_loss(self.y[row_indices], y_pred)
        return root_mean_squared_error(self.y[row_indices], y_pred) / self.y.std()


def read_dataset(path):
    """Read a CSV file with a column "target" or "class". Classes with fewer rows than folds are dropped."""
    frame = pd.read_csv(path)
    name = Path(path).stem
    if "target" in frame:
        return Dataset(name, frame.drop(columns="target"), frame["target"].to_numpy(float), False)
    frame = frame[frame["class"].map(frame["class"].value_counts()) >= FOLD_COUNT].reset_index(drop=True)
    class_indices = np.unique(frame["class"], return_inverse=True)[1]
    return Dataset(name, frame.drop(columns="class"), class_indices, True)


def read_datasets(*directories):
    """Return the datasets of all CSV files in `directories`, sorted by name."""
    paths = [path for directory in directories for path in Path(directory).glob("*.csv")]
    return [read_dataset(path) for path in sorted(paths, key=lambda path: path.stem)]
