"""Run exported models as their users would: in ONNX Runtime, and as a compiled program."""

import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

from boundnet.preprocessing.categories import format_category
from boundnet.preprocessing.matrix import convert_table
from tests.files.synthetic import predict_outputs

WARNING_FLAGS = ["-Wall", "-Wextra", "-Werror", "-pedantic", "-Wshadow", "-Wvla", "-Wdouble-promotion"]
SANITIZER_FLAGS = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]

# The driver reads one value per line: "n" and a number, "t" and a hexadecimal string, or "m" if missing.
DRIVER_SOURCE = r"""
#include <stdio.h>
#include <stdlib.h>
#include "driven.h"

int main(void)
{
    static char line[40000], text[20000];
    PREFIX_real row[UPPER_N_COLUMNS], out[UPPER_N_OUTPUTS];
    for (int column = 0; fgets(line, sizeof line, stdin);) {
        int length = 0;
        for (unsigned byte; line[0] == 't' && sscanf(line + 1 + 2 * length, "%2x", &byte) == 1;)
            text[length++] = (char)byte;
        text[length] = 0;
        row[column] = line[0] == 'n' ? (PREFIX_real)strtod(line + 1, NULL) : LEVEL;
        if (++column == UPPER_N_COLUMNS) {
            column = 0;
            CALL;
            for (int j = 0; j < UPPER_N_OUTPUTS; j++)
                printf(" %.17g", (double)out[j]);
            puts("");
        }
    }
    return text[0] * 0;
}
"""


def run_command(*command, **options):
    if shutil.which(command[0]) is None:
        pytest.skip(f"{command[0]} is not installed")
    process = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert process.returncode == 0, process.stderr[:3000]
    return process.stdout


def make_export_input(estimator, X):
    """Return `X` as the exports take it: categories as their text, and other columns as numbers."""
    schema = estimator.model_.schema
    values = np.array(convert_table(X, schema)[0], object)
    for index, categories in enumerate(schema.categories):
        if categories is not None:
            values[:, index] = list(map(format_category, X.iloc[:, index]))
    return values


def run_c(exported, estimator, X, prefix="model", flags=(), caller=("gcc", "-std=c99")):
    """Return the compiled C code's predictions and outputs for `X`."""
    code, header = exported.paths
    categories = estimator.model_.schema.categories
    directory = code.parent
    is_classifier = hasattr(estimator, "classes_")
    shutil.copy(header, directory / "driven.h")
    driver = DRIVER_SOURCE.replace(
        "LEVEL", "PREFIX_level(column, line[0] == 'm' ? NULL : text)" if any(categories) else "0"
    )
    call = (
        'printf("%d", PREFIX_predict(row, out))' if is_classifier else "PREFIX_predict(row, out); putchar(48)"
    )
    driver = driver.replace("CALL", call).replace("PREFIX", prefix).replace("UPPER", prefix.upper())
    (directory / "driver.c").write_text(driver)
    run_command("gcc", "-std=c99", *WARNING_FLAGS, *flags, "-c", str(code), "-o", "driven.o", cwd=directory)
    run_command(*caller, *WARNING_FLAGS, *flags, "driver.c", "driven.o", "-o", "driver", "-lm", cwd=directory)

    def format_value(value, column_categories):
        if column_categories is None:
            return f"n{float(value)!r}\n"
        return "m\n" if pd.isna(value) else f"t{value.encode().hex()}\n"

    rows = "".join(
        format_value(*pair) for row in np.asarray(X, object) for pair in zip(row, categories, strict=True)
    )
    printed = np.loadtxt(run_command(str(directory / "driver"), input=rows).splitlines(), ndmin=2)
    if is_classifier:
        return estimator.classes_[printed[:, 0].astype(int)], printed[:, 1:]
    values = printed[:, 1] if estimator.model_.is_target_1d else printed[:, 1:]
    return values, values


def open_onnx(path):
    runtime = pytest.importorskip("onnxruntime")
    pytest.importorskip("onnx").checker.check_model(str(path), full_check=True)
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    return runtime.InferenceSession(str(path), options)


def run_onnx(exported, estimator, X):
    """Return the graph's first and last outputs, with `X` cast to the declared input types."""
    session = open_onnx(exported.paths[0])
    types = {"tensor(float)": np.float32, "tensor(double)": np.float64, "tensor(string)": object}
    inputs = session.get_inputs()
    values = np.asarray(X, object)
    blocks = np.hsplit(values, len(inputs))
    with np.errstate(over="ignore"):
        feed = {
            graph_input.name: block.astype(types[graph_input.type])
            for graph_input, block in zip(inputs, blocks, strict=True)
        }
    results = session.run(None, feed)
    return results[0], results[-1]


def assert_agrees(results, estimator, X, tolerance=1e-5):
    """Compare with `estimator`. Regression errors are relative to the IQR, or to an outlier's magnitude."""
    predicted, values = results
    expected = predict_outputs(estimator, X)
    assert values.shape == expected.shape
    if hasattr(estimator, "classes_"):
        assert predicted.tolist() == estimator.predict(X).tolist()
        scale = 1.0
    else:
        lower_quartile, median, upper_quartile = np.percentile(expected, [25, 50, 75], axis=0)
        scale = np.maximum(upper_quartile - lower_quartile, np.abs(expected - median))
    assert np.max(np.abs(values - expected) / scale) <= tolerance
