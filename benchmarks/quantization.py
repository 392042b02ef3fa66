"""The effect of quantization on cross-validated accuracy, and the ONNX export's error against `predict`.

python benchmarks/quantization.py DATA/paper
python benchmarks/quantization.py DATA/realistic/ames.parquet DATA/realistic/churn.parquet

A directory holds classification datasets as CSV files. A Parquet file is split and scored as in realistic.py.
"""

import common

# isort: split
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
from realistic import compute_error, load_split
from tables import read_datasets

from boundnet import (
    BoundedMLPClassifier,
    BoundedMLPClassifierCV,
    BoundedMLPRegressorCV,
    export_c,
    export_onnx,
    save,
)
from boundnet.files.export import quantized

MODELS = {
    "ensemble": lambda: BoundedMLPClassifierCV(random_state=0),
    "16 units": lambda: BoundedMLPClassifier((16,), random_state=0),
}


def measure_exports(dataset, make_model, directory):
    """Return the values of one row of the results table. Exports are written to `directory`."""
    correct_counts = dict.fromkeys((None, 16, 8), 0)
    changed_count = 0
    max_error = 0.0
    for train, test in dataset.make_splits():
        X = dataset.X.iloc[test]
        estimator = make_model().fit(dataset.X.iloc[train], dataset.y[train])
        labels = {
            bits: (quantized(estimator, bits) if bits else estimator).predict(X) for bits in correct_counts
        }
        for bits, y_pred in labels.items():
            correct_counts[bits] += np.sum(y_pred == dataset.y[test])
        changed_count += np.sum(labels[8] != labels[None])
        dtype = export_onnx(estimator, directory / "model.onnx").dtype
        outputs = onnxruntime.InferenceSession(directory / "model.onnx").run(None, {"X": X.to_numpy(dtype)})
        max_error = max(max_error, np.abs(outputs[1] - estimator.predict_proba(X)).max())
    accuracies = {bits: 100 * count / len(dataset.y) for bits, count in correct_counts.items()}
    return (
        f"{accuracies[None]:.2f}",
        *(f"{accuracies[None] - accuracies[bits]:.2f}" for bits in (16, 8)),
        f"{changed_count} of {len(dataset.y)}",
        *(export_c(estimator, directory / "model.c", bits=bits, dtype="float32").size for bits in (None, 8)),
        f"{max_error:.0e} ({dtype})",
    )


def measure_realistic_dataset(path, directory):
    """Return the default ensemble's weight count, file size, test error, and its relative change by bits."""
    X_train, X_test, y_train, y_test, is_classification = load_split(path)
    estimator_class = BoundedMLPClassifierCV if is_classification else BoundedMLPRegressorCV
    estimator = estimator_class(random_state=0).fit(X_train, y_train)
    error, *quantized_errors = (
        compute_error(y_test, model.predict_proba(X_test) if is_classification else model.predict(X_test))
        for model in (estimator, quantized(estimator, 16), quantized(estimator, 8))
    )
    save(estimator, directory / "saved.model")
    return (
        sum(member.weights.size for member in estimator.model_.members),
        f"{(directory / 'saved.model').stat().st_size / 1e6:.1f}",
        f"{error:.4g}",
        *(f"{quantized_error / error - 1:+.2%}" for quantized_error in quantized_errors),
    )


def print_realistic_table(paths, directory):
    common.print_header("Dataset", "Weights", "Model file, MB", "Error", "Change at 16 bits", "At 8 bits")
    for path in paths:
        common.print_row(Path(path).stem, *measure_realistic_dataset(path, directory))


def print_classification_table(paths, directory):
    common.print_header(
        "Dataset", "Model", "Accuracy, %", "Points lost at 16 bits", "At 8 bits", "Labels changed at 8 bits",
        "C bytes in float32", "At 8 bits", "ONNX error (input type)",
    )  # fmt: skip
    for dataset in read_datasets(*paths):
        for name, make_model in MODELS.items():
            common.print_row(dataset.name, name, *measure_exports(dataset, make_model, directory))


if __name__ == "__main__":
    print_table = print_realistic_table if sys.argv[1].endswith(".parquet") else print_classification_table
    with tempfile.TemporaryDirectory() as output_directory:
        print_table(sys.argv[1:], Path(output_directory))
