"""Load and validate the paper's four datasets."""

import http.client
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.datasets import fetch_openml, get_data_home, load_breast_cancer

from boundnet._common.arrays import FloatArray, IndexArray
from boundnet._common.formatting import format_option
from boundnet.files.atomic import StrPath
from boundnet.files.tables import read_table
from boundnet.study.description import hash_arrays


class PaperProblem(NamedTuple):
    """A dataset's sources and expected shape, with the network, error goal and folds of section 3.1.

    `openml_id` is None for the dataset that scikit-learn bundles. `class_counts` is in decreasing order.
    """

    name: str
    file_name: str
    openml_id: int | None
    feature_count: int
    class_counts: tuple[int, ...]
    reference_hash: str
    hidden_layer_sizes: tuple[int, ...]
    error_goal: float
    fold_count: int


_ECOLI_CLASS_COUNTS = (143, 77, 52, 35, 20, 5, 2, 2)
_YEAST_CLASS_COUNTS = (463, 429, 244, 163, 51, 44, 35, 30, 20, 5)
PROBLEMS = (
    PaperProblem("Breast cancer", "wdbc.csv", None, 30, (357, 212), "8b101f129f57fd86", (568,), 0.02, 10),
    PaperProblem("E. coli", "ecoli.csv", 39, 7, _ECOLI_CLASS_COUNTS, "5aa443c0eeaa0b89", (16,), 0.02, 4),
    PaperProblem("Pima", "pima.csv", 37, 8, (500, 268), "b42e33471cfb0ba2", (4, 4), 0.14, 10),
    PaperProblem("Yeast", "yeast.csv", 181, 8, _YEAST_CLASS_COUNTS, "7cc2a4c400cfbdff", (16,), 0.05, 10),
)


class PaperDataset(NamedTuple):
    """A problem's features and class indices, in a canonical order that does not depend on the source."""

    problem: PaperProblem
    X: FloatArray
    y: IndexArray

    @property
    def is_reference(self) -> bool:
        """Whether every value equals that of UCI's copy."""
        return hash_arrays(self.X, self.y) == self.problem.reference_hash


def load_data(problem: PaperProblem, data_dir: StrPath | None = None) -> PaperDataset:
    """Read a problem's dataset from `data_dir` if that is given, or else from scikit-learn or OpenML."""
    path = None if data_dir is None else Path(data_dir, problem.file_name)
    if path is not None and path.exists():
        frame = read_table(path)
        return _validate_dataset(problem, frame.iloc[:, :-1], frame.iloc[:, -1], str(path))
    if problem.openml_id is None:
        features, labels = load_breast_cancer(as_frame=True, return_X_y=True)
        return _validate_dataset(problem, features, labels, "scikit-learn's copy")
    if path is not None:
        raise FileNotFoundError(
            f"{path} does not exist. Omit {format_option('data_dir')} to download it. {_describe_files()}"
        )
    return _validate_dataset(problem, *_download_dataset(problem), f"OpenML's dataset {problem.openml_id}")


def _describe_files() -> str:
    return (
        f"To use local files, set {format_option('data_dir')} to a directory with ecoli.csv, pima.csv and "
        "yeast.csv, each with a header row, no identifier column, and the class last."
    )


def _download_dataset(problem: PaperProblem) -> tuple[pd.DataFrame, pd.Series]:
    """Return the features and labels. scikit-learn verifies their MD5 checksum and caches them."""
    try:
        with warnings.catch_warnings(action="ignore"):  # scikit-learn warns before each retry.
            return fetch_openml(data_id=problem.openml_id, as_frame=True, return_X_y=True)
    except (OSError, ValueError, EOFError, http.client.HTTPException) as error:
        raise ConnectionError(
            f"Could not fetch {problem.name} from OpenML into {get_data_home()} ({error}). "
            f"Check the network and retry. {_describe_files()}"
        ) from error


def _validate_dataset(
    problem: PaperProblem, features: pd.DataFrame, labels: pd.Series, source: str
) -> PaperDataset:
    """Check the shape and the class counts, and sort the rows. `source` names the origin in messages."""
    X = features.apply(pd.to_numeric, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    class_counts = tuple(count for count in labels.value_counts().tolist() if count)
    row_count = sum(problem.class_counts)
    if X.shape != (row_count, problem.feature_count):
        reason = f"it has {len(X)} rows of {X.shape[1]} features, not {row_count} of {problem.feature_count}"
    elif not np.isfinite(X).all():
        reason = f'its column "{features.columns[np.isfinite(X).all(axis=0).argmin()]}" is not all numbers'
    elif class_counts != problem.class_counts:
        reason = f"its classes have {class_counts[:12]} rows, not {problem.class_counts}"
    else:
        # Classes are numbered by first appearance in the sorted rows, so the labels' spelling has no effect.
        codes = pd.factorize(labels)[0]
        order = np.lexsort((np.bincount(codes)[codes], *X.T))
        return PaperDataset(problem, X[order], pd.factorize(codes[order])[0])
    raise ValueError(f"{source} is not the paper's {problem.name} dataset: {reason}. {_describe_files()}")
