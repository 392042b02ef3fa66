import re

import numpy as np
import pytest

from boundnet import BoundedMLPRegressor, export_c
from boundnet.files.export import c_syntax
from tests.files.export.runners import SANITIZER_FLAGS, WARNING_FLAGS, assert_agrees, run_c, run_command
from tests.files.synthetic import get_fitted_estimator, make_dataset, make_test_rows

pytestmark = pytest.mark.filterwarnings("ignore::boundnet.UnseenCategoryWarning")


@pytest.mark.parametrize(
    ("stem", "prefix"),
    [
        ("my pump-v1.2", "my_pump_v1_2"),
        ("2027", "model_2027"),
        ("int", "int"),
        ("模型", "model"),
        ('a"b??=\n#error', "a_b_error"),
    ],
)
def test_any_file_name_gives_valid_identifiers(tmp_path, stem, prefix):
    estimator = get_fitted_estimator("counts")
    X = make_test_rows(estimator)
    exported = export_c(estimator, tmp_path / f"{stem}.c")
    assert_agrees(run_c(exported, estimator, X, prefix), estimator, X)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_source_is_independent_of_numpy_print_options(tmp_path, dtype):
    paths = export_c(get_fitted_estimator("softmax"), tmp_path / "model.c", dtype=dtype).paths
    expected = [path.read_text() for path in paths]
    with np.printoptions(legacy="1.13", precision=3):
        export_c(get_fitted_estimator("softmax"), tmp_path / "model.c", dtype=dtype)
    assert [path.read_text() for path in paths] == expected


def test_float32_literals_parse_to_the_same_bits():
    values = np.random.default_rng(0).integers(2**32, size=2000, dtype=np.uint32).view(np.float32)
    values = values[np.isfinite(values)]
    with np.printoptions(legacy="1.13"):
        literals = c_syntax.format_numbers(values)
    np.testing.assert_array_equal(np.float32([literal.removesuffix("f") for literal in literals]), values)


def test_long_prefixes_give_distinct_symbols_of_at_most_31_characters(tmp_path):
    estimator = get_fitted_estimator("softmax")
    X = make_test_rows(estimator)
    symbols = []
    for stem in ("pump_" * 7 + "north", "pump_" * 7 + "south"):
        exported = export_c(estimator, tmp_path / f"{stem}.c")
        assert_agrees(run_c(exported, estimator, X, stem), estimator, X)
        symbols += run_command("nm", "-g", "--defined-only", "-j", "driven.o", cwd=tmp_path).split()
    assert len(set(symbols)) == 8
    assert max(map(len, symbols)) <= 31


def test_source_compiles_and_links_as_cpp(tmp_path):
    estimator = get_fitted_estimator("softmax")
    X = make_test_rows(estimator)
    exported = export_c(estimator, tmp_path / "model.c", dtype="float32")
    assert_agrees(run_c(exported, estimator, X, caller=("g++", "-std=c++11")), estimator, X)
    run_command("g++", "-std=c++11", *WARNING_FLAGS, "-fsyntax-only", "model.c", cwd=tmp_path)


def test_two_models_link_together_and_need_only_libm(tmp_path):
    for name in ("average", "softmax"):
        export_c(get_fitted_estimator(name), tmp_path / f"{name}.c", bits=8)
    run_command(
        "gcc",
        "-std=c99",
        *WARNING_FLAGS,
        "-O2",
        "-fno-stack-protector",
        "-r",
        "average.c",
        "softmax.c",
        cwd=tmp_path,
    )
    undefined_symbols = set(run_command("nm", "-u", "a.out", cwd=tmp_path).split()) - {
        "U",
        "_GLOBAL_OFFSET_TABLE_",
    }
    assert undefined_symbols <= {"exp", "sqrt", "tanh", "memset"}  # A compiler may always call memset.
    assert not re.search(r" [bB] ", run_command("nm", "a.out", cwd=tmp_path))
    assert re.findall(r"#include (\S+)", (tmp_path / "average.c").read_text()) == ['"average.h"', "<math.h>"]


def test_reported_stack_and_constant_sizes_match_the_compiler(tmp_path):
    X = np.random.default_rng(0).normal(size=(30, 500))
    estimator = BoundedMLPRegressor(40, bounds=1, max_iter=1).fit(X, X[:, 0])
    exported = export_c(estimator, tmp_path / "model.c", bits=8, dtype="float32")
    run_command("gcc", "-Os", "-fno-pie", "-fstack-usage", "-c", "model.c", cwd=tmp_path)
    frames = [line.split() for line in (tmp_path / "model.su").read_text().splitlines()]
    assert {frame[-1] for frame in frames} == {"static"}
    assert sum(int(frame[-2]) for frame in frames) < exported.stack + 300 < 700
    sections = [line.split() for line in run_command("size", "-A", "model.o", cwd=tmp_path).splitlines()]
    constant_bytes = sum(int(fields[1]) for fields in sections if fields and fields[0].startswith(".rodata"))
    assert exported.size == pytest.approx(constant_bytes, rel=0.1)


def test_invalid_codes_and_columns_cause_no_out_of_bounds_read(tmp_path):
    export_c(get_fitted_estimator("average"), tmp_path / "model.c")
    (tmp_path / "main.c").write_text(
        """#include <math.h>
        #include "model.h"
        int main(void) {
            double codes[] = {40, 1e300, -1e300, INFINITY}, out[1], unseen[1], row[] = {9, -1, 2, -1};
            model_predict(row, unseen);
            for (int i = 0; i < 4; i++) {
                row[1] = row[3] = codes[i];
                model_predict(row, out);
                if (out[0] != unseen[0]) return 1;
            }
            return model_level(-1, "red") + model_level(4, "red") + model_level(0, "red") != -3;
        }"""
    )
    run_command("gcc", *SANITIZER_FLAGS, "main.c", "model.c", "-lm", cwd=tmp_path)
    run_command(str(tmp_path / "a.out"))


def test_fast_math_is_a_compile_error(tmp_path):
    export_c(get_fitted_estimator("linear"), tmp_path / "model.c")
    with pytest.raises(AssertionError, match="fno-finite-math-only"):
        run_command("gcc", "-ffast-math", "-c", "model.c", cwd=tmp_path)
    run_command("gcc", "-ffast-math", "-fno-finite-math-only", "-c", "model.c", cwd=tmp_path)


def test_only_a_generated_header_is_overwritten(tmp_path):
    export_c(get_fitted_estimator("linear"), tmp_path / "model.c")
    export_c(get_fitted_estimator("paper"), tmp_path / "model.c")
    (tmp_path / "pump.h").write_text("void start_pump(void);")
    with pytest.raises(FileExistsError, match="did not write"):
        export_c(get_fitted_estimator("linear"), tmp_path / "pump.c")
    with pytest.raises(ValueError, match="path must be the C file"):
        export_c(get_fitted_estimator("linear"), tmp_path / "other.h")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.c", "model.h", "pump.h"]
    assert (tmp_path / "pump.h").read_text() == "void start_pump(void);"


def test_float32_warns_or_raises_if_its_precision_is_insufficient(tmp_path):
    X, signal = make_dataset()
    estimator = BoundedMLPRegressor(3, bounds=1, max_iter=20, random_state=0)
    with pytest.warns(UserWarning, match="float32 changes the output"):
        export_c(estimator.fit(X[["size"]] + 1e5, signal), tmp_path / "model.c", dtype="float32")
    for column in (X[["size"]] + 1e9, X[["size"]] * 1e100, X[["size"]] * 1e-100):
        with pytest.raises(ValueError, match="in float64"):
            export_c(estimator.fit(column, signal), tmp_path / "model.c", dtype="float32")
