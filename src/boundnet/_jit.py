"""Compiler options, the cache policy, and calling an address.

Every compiled function is declared through this module. "Compiled code" in docs/architecture.md
gives the rules that it enforces and the failure behind each.
"""

import contextlib
import functools
import hashlib
import io
import signal
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FrameType, FunctionType
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import caching, ccallback, codegen, event, types
from numba.core.runtime import rtsys
from numba.extending import register_jitable

intrinsic: Any = numba.extending.intrinsic  # Its stubs count the typing context as an argument.
config: Any = numba.core.config  # Its settings appear at import.

_HOST = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
CPU_FEATURES = _HOST.split(",")

_EXACT: dict[str, Any] = {"error_model": "numpy", "fastmath": False}
# Lets sums vectorise. Unlike fastmath=True it keeps the tests for NaN and infinity.
_REORDERED: dict[str, Any] = {"error_model": "numpy", "fastmath": {"reassoc", "contract"}}


_INLINED_PACKAGES = {"network": ("losses",)}  # The kernel compiles the formulas of the losses.
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def _has_valid_checksum(path: str) -> bool:
    """Return whether the file at `path` is readable and ends in the SHA-256 digest of its other bytes."""
    try:
        content = Path(path).read_bytes()
    except OSError:
        return False
    return hashlib.sha256(content[:-_CHECKSUM_BYTES]).digest() == content[-_CHECKSUM_BYTES:]


class _ChecksummedFiles(caching.IndexDataCacheFile):
    """Numba's index and data files, each with a checksum appended. A file that fails it is a cache miss.

    Corrupt bytes must not reach `pickle` or the linker: they raise any exception, or load as wrong code.
    """

    @contextlib.contextmanager
    def _open_for_write(self, filepath: str) -> Iterator[io.BytesIO]:
        buffer = io.BytesIO()
        yield buffer
        content = buffer.getvalue()
        with super()._open_for_write(filepath) as file:
            file.write(content + hashlib.sha256(content).digest())  # `pickle` ignores trailing bytes.

    def _load_index(self) -> Any:
        return super()._load_index() if _has_valid_checksum(self._index_path) else {}

    def _load_data(self, name: str) -> Any:
        return super()._load_data(name) if _has_valid_checksum(self._data_path(name)) else None


class _Cache(caching.FunctionCache):
    """Numba's cache, changed so that a full disk or a corrupt file costs only a compilation."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        source_stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _ChecksummedFiles(self.cache_path, self._impl.filename_base, source_stamp)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba first imports all its code generators, which finished code does not need.
        rtsys.initialize(target_context)
        try:
            return self._load_overload(sig, target_context)
        except OSError:
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(OSError):
            super().save_overload(sig, data)


@functools.cache
def _hash_sources(package: str) -> str:
    """Hash a package's sources, and what they are compiled for.

    Compiled code calls other packages only by address. Machines that share a disk get separate files, because
    racing writers can pair one processor's entry with another's code.
    """
    here = Path(__file__)
    packages = (package, *_INLINED_PACKAGES.get(package, ()))
    sources = [here, *sorted(path for name in packages for path in (here.parent / name).rglob("*.py"))]
    target = repr((CPU_FEATURES, config.BOUNDSCHECK)).encode()
    return hashlib.sha256(target + b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]


def _copy_with_cache_name(function: Any, variant: str) -> Any:
    """Copy `function` under a name that carries its variant and its package's digest.

    The name keys the cache. Numba checks only the defining file, so without the digest a caller
    would outlive an edit or an upgrade of its helpers.
    """
    copy = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    package = function.__module__.split(".")[1]
    copy.__qualname__ = "_".join(filter(None, [function.__name__, variant, _hash_sources(package)]))
    copy.__doc__ = function.__doc__
    return copy


def _make_cache(function: Any) -> Any:
    try:
        return _Cache(function)
    except RuntimeError:  # No cache directory is writable.
        return caching.NullCache()


@contextlib.contextmanager
def _defer_interrupts() -> Iterator[None]:
    """Delay the exception from a SIGINT until the next compiler pass, or the end of the block.

    LLVM calls back into Python through ctypes, and llvmlite frees objects in finalizers. Both discard
    an exception, and a callback that was aborted leaves the compiled library without its object code.
    """
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return
    pending: list[BaseException] = []

    def store_exception(signal_number: int, frame: FrameType | None) -> None:
        try:
            handler(signal_number, frame)
        except BaseException as exception:
            pending.append(exception)

    def raise_pending() -> None:
        if pending and threading.current_thread() is threading.main_thread():
            raise pending[0]

    signal.signal(signal.SIGINT, store_exception)
    try:
        with on_compiler_pass(raise_pending):
            yield
    finally:
        signal.signal(signal.SIGINT, handler)
        raise_pending()


def jit_entry_point[F: Callable[..., Any]](function: F) -> F:
    """Compile, on first call, a function that Python calls. It runs without the GIL.

    It must return only numbers, and be called with one signature.
    """
    function = _copy_with_cache_name(function, "")
    options: dict[str, Any] = {"nogil": True, "no_cfunc_wrapper": True, **_EXACT}
    dispatcher: Any = numba.njit(**options)(function)
    dispatcher._cache = _make_cache(function)
    dispatcher.compile = _defer_interrupts()(dispatcher.compile)
    return dispatcher


def jit_inline[F: Callable[..., Any]](function: F) -> F:
    """Compile a function into the compiled code that calls it. From Python it stays plain Python."""
    return register_jitable(**_EXACT)(function)


def jit_reduction[F: Callable[..., Any]](function: F) -> F:
    """Like `jit_inline`, and let the compiler reorder its sums so that they vectorise."""
    return register_jitable(**_REORDERED)(function)


@intrinsic
def call_address(typing_context: Any, address: Any, argument: Any) -> Any:
    """From compiled code, call the C function `void f(void *argument)` at an integer address."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointer = ir.IntType(8).as_pointer()
        function = builder.inttoptr(values[0], ir.FunctionType(ir.VoidType(), [pointer]).as_pointer())
        builder.call(function, [builder.inttoptr(values[1], pointer)])

    return types.void(types.intp, types.intp), emit


def make_address_view(target: Any) -> Any:
    """Make a function that, in compiled code, reads an address as the NumPy record type `target`.

    For a type of number it gives a bare pointer, which is indexed like an array but never checked.
    """
    element = numba.from_dtype(np.dtype(target))
    result = element if isinstance(element, types.Record) else types.CPointer(element)

    @intrinsic
    def view(typing_context: Any, address: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            convert = builder.bitcast if isinstance(address, types.CPointer) else builder.inttoptr
            return convert(values[0], context.get_value_type(result))

        return result(address), emit

    return view


@intrinsic
def get_magnitude_bits(typing_context: Any, number: Any) -> Any:
    """Return the bits of |number|. They sort as it does with NaN on top, and their maximum vectorises."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        integer = ir.IntType(64)
        return builder.and_(builder.bitcast(values[0], integer), integer(2**63 - 1))

    return types.int64(types.float64), emit


@intrinsic
def convert_bits_to_float(typing_context: Any, bits: Any) -> Any:
    """Return the float64 that has these bits."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], ir.DoubleType())

    return types.float64(types.int64), emit


def compile_c_function(function: Callable[..., None], variant: str = "") -> ccallback.CFunc:
    """Compile `function` now as `void f(int64 *argument)`. Its address lives as long as the result."""
    function = _copy_with_cache_name(function, variant)
    signature: Any = (types.CPointer(types.int64),), types.void
    compiled: Any = ccallback.CFunc(function, signature, {}, dict(_EXACT))
    compiled._cache = _make_cache(function)
    with _defer_interrupts():
        compiled.compile()
    return compiled


@contextlib.contextmanager
def on_compiler_pass(callback: Callable[[], None]) -> Iterator[None]:
    """Call `callback` before each compiler pass, in the compiling thread. It may raise to abort."""

    class PassListener(event.Listener):
        def on_start(self, _: Any) -> None:
            callback()

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:run_pass", PassListener()):
        yield


def notify_on_compile(notify: Callable[[], None]) -> contextlib.AbstractContextManager[None]:
    """Call `notify` once if anything is compiled, rather than loaded from the cache, in this block."""
    return on_compiler_pass(functools.cache(notify))
