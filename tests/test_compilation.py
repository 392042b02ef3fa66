"""The cache policy, tested on a small package that uses a copy of the real `_jit.py`."""

import os
import shutil
import subprocess
import sys

import pytest

from boundnet import _jit

MAIN_SCRIPT = """
from boundnet import _jit
from boundnet.example.caller import compute_result
with _jit.notify_on_compile(lambda: print("compiled")):
    print(compute_result(20))
"""
CALLER = """
from boundnet._jit import jit_entry_point
from boundnet.example.callee import scale_value
@jit_entry_point
def compute_result(n):
    return scale_value(n) + 1
"""
CALLEE = "from boundnet._jit import jit_inline\n@jit_inline\ndef scale_value(n):\n    return {} * n\n"


@pytest.fixture
def package_directory(tmp_path):
    directory = tmp_path / "boundnet" / "example"
    directory.mkdir(parents=True)
    shutil.copy(_jit.__file__, directory.parent)
    (directory.parent / "__init__.py").touch()
    (directory / "caller.py").write_text(CALLER)
    (directory / "callee.py").write_text(CALLEE.format(2))
    return directory


def start_process(package_directory, prelude="", **environment_overrides):
    environment = {
        name: value for name, value in os.environ.items() if "CACHE" not in name
    } | environment_overrides
    command = [sys.executable, "-B", "-c", prelude + MAIN_SCRIPT]
    return subprocess.Popen(
        command, cwd=package_directory.parents[1], env=environment, stdout=subprocess.PIPE, text=True
    )


def read_output(process):
    return process.communicate()[0].split()


def test_concurrent_runs_write_a_cache_that_an_edited_callee_invalidates(package_directory):
    assert [
        read_output(process)[-1]
        for process in [start_process(package_directory), start_process(package_directory)]
    ] == ["41", "41"]
    assert read_output(start_process(package_directory)) == ["41"]
    (package_directory / "callee.py").write_text(CALLEE.format(3))
    assert read_output(start_process(package_directory)) == ["compiled", "61"]


def test_truncated_cache_causes_one_compilation(package_directory):
    read_output(start_process(package_directory))
    for path in package_directory.glob("__pycache__/*.nb?"):
        path.write_bytes(path.read_bytes()[:50])
    assert read_output(start_process(package_directory)) == ["compiled", "41"]
    assert read_output(start_process(package_directory)) == ["41"]


def test_one_changed_byte_in_a_cache_file_causes_one_compilation(package_directory):
    assert read_output(start_process(package_directory)) == ["compiled", "41"]
    for pattern in ("*.nbi", "*.nbc"):
        (path,) = (package_directory / "__pycache__").glob(pattern)
        content = bytearray(path.read_bytes())
        content[len(content) // 2] ^= 1
        path.write_bytes(content)
        assert read_output(start_process(package_directory)) == ["compiled", "41"]
    assert read_output(start_process(package_directory)) == ["41"]


def test_a_changed_byte_at_any_offset_is_a_cache_miss(tmp_path):
    cache_files = _jit._ChecksummedFiles(str(tmp_path), "function", source_stamp=1)
    cache_files.save("signature", b"machine code")
    for path in tmp_path.iterdir():
        original = path.read_bytes()
        for offset, byte in enumerate(original):
            path.write_bytes(original[:offset] + bytes([byte ^ 1]) + original[offset + 1 :])
            assert cache_files.load("signature") is None
        path.write_bytes(original)
    assert cache_files.load("signature") == b"machine code"


@pytest.mark.parametrize("callback_name", ["_raw_object_cache_notify", "_raw_object_cache_getbuffer"])
def test_sigint_inside_an_llvm_callback_raises_keyboard_interrupt(package_directory, callback_name):
    prelude = f"""
import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.excepthook = lambda error_type, *_: print(error_type.__name__)
from boundnet.example.caller import compute_result
def send_sigint(frame, event, argument):
    if frame.f_code.co_name == "{callback_name}":
        sys.settrace(None)
        signal.raise_signal(signal.SIGINT)
sys.settrace(send_sigint)
"""
    assert read_output(start_process(package_directory, prelude))[-1] == "KeyboardInterrupt"
    assert read_output(start_process(package_directory))[-1] == "41"


def test_a_read_only_install_caches_in_the_home_directory_or_not_at_all(package_directory, tmp_path):
    (package_directory / "__pycache__").touch()  # Unlike permissions, this also blocks root.
    assert read_output(start_process(package_directory, HOME=str(package_directory / "__pycache__"))) == [
        "compiled",
        "41",
    ]
    assert [read_output(start_process(package_directory, HOME=str(tmp_path))) for _ in range(2)] == [
        ["compiled", "41"],
        ["41"],
    ]


@pytest.mark.skipif(sys.platform == "win32", reason="sets a POSIX limit")
def test_a_full_disk_does_not_stop_a_run(package_directory):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))"
    assert read_output(start_process(package_directory, limit)) == ["compiled", "41"]


def test_a_second_process_compiles_nothing_and_the_import_loads_nothing_heavy():
    script = """
import sys, boundnet
assert not {"numpy", "numba", "sklearn", "pandas"} & set(sys.modules)
from boundnet._jit import notify_on_compile
with notify_on_compile(lambda: print("compiled")):
    for solver in ("lbfgs", "aann"):
        boundnet.BoundedMLPRegressor(solver=solver, bounds=1).fit([[0], [1]], [0, 1]).predict([[2]])
"""
    runs = [subprocess.run([sys.executable, "-c", script], capture_output=True, check=True) for _ in range(2)]
    assert runs[1].stdout == b""
