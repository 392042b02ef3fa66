"""Vector arithmetic for the kernels, as Python expressions that Numba turns into instructions.

Numba's own vectoriser neither keeps a tile of sums in registers nor has a vector `exp`. A function
decorated with `simd_function` runs once, while compiling: its operators emit instructions, a loop
over `code.range` becomes a machine loop, and an ordinary Python loop is unrolled.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types

from boundnet._jit import CPU_FEATURES, intrinsic

REGISTER_BYTES = 64 if "+avx512f" in CPU_FEATURES else 32 if "+avx" in CPU_FEATURES else 16
REGISTER_COUNT = 32 if "+avx512f" in CPU_FEATURES or "+neon" in CPU_FEATURES else 16
# A panel column is one unit's values on a panel of consecutive rows. It fills an eighth of the registers.
PANEL_COLUMN_BYTES = REGISTER_BYTES * REGISTER_COUNT // 8

# The x86 control word that flushes subnormal numbers, which saturated units produce, and which cost some
# processors a hundred cycles each.
FLUSH_TO_ZERO = 0x9FC0

_MEAN_MANTISSA_ERROR = 0.045  # Of m as an approximation to log2(1 + m).
_INT32 = ir.IntType(32)
_INT64 = ir.IntType(64)


def get_panel_row_count(dtype: np.dtype) -> int:
    """Return the number of rows in a panel."""
    return PANEL_COLUMN_BYTES // dtype.itemsize


def _make_operator(instruction: str, *condition: str, swap: bool = False) -> Callable[[Any, Any], Any]:
    def apply(self: Any, other: Any) -> Any:
        operands = (self.value, self.coerce(other).value)
        emit = getattr(self.builder, instruction)
        return type(self)(self.builder, emit(*condition, *(operands[::-1] if swap else operands)))

    return apply


@dataclass(frozen=True)
class IntegerValue:
    """A 64-bit integer: a count, an offset or an address."""

    builder: Any
    value: Any

    def coerce(self, other: IntegerValue | int) -> IntegerValue:
        return other if isinstance(other, IntegerValue) else IntegerValue(self.builder, _INT64(other))

    __add__ = __radd__ = _make_operator("add")
    __mul__ = __rmul__ = _make_operator("mul")
    __sub__ = _make_operator("sub")
    __floordiv__ = _make_operator("udiv")

    def minimum(self, limit: int) -> IntegerValue:
        builder = self.builder
        other = _INT64(limit)
        return IntegerValue(
            builder, builder.select(builder.icmp_signed("<", self.value, other), self.value, other)
        )


@dataclass(frozen=True)
class SimdVector:
    """A vector of floats, or the result of comparing two."""

    builder: Any
    value: Any

    def coerce(self, other: SimdVector | float) -> SimdVector:
        if isinstance(other, SimdVector):
            return other
        return SimdVector(self.builder, self.value.type([float(other)] * self.value.type.count))

    __add__ = __radd__ = _make_operator("fadd")
    __mul__ = __rmul__ = _make_operator("fmul")
    __sub__ = _make_operator("fsub")
    __rsub__ = _make_operator("fsub", swap=True)
    __truediv__ = _make_operator("fdiv")
    __rtruediv__ = _make_operator("fdiv", swap=True)
    __gt__ = _make_operator("fcmp_ordered", ">")
    __lt__ = _make_operator("fcmp_ordered", "<")

    def __neg__(self) -> SimdVector:
        return SimdVector(self.builder, self.builder.fneg(self.value))

    @property
    def float_info(self) -> np.finfo:
        return np.finfo(np.float32 if isinstance(self.value.type.element, ir.FloatType) else np.float64)

    def multiply_add(self, factor: SimdVector | float, term: SimdVector | float) -> SimdVector:
        """Return self * factor + term, with one rounding where the processor can."""
        llvm_type = self.value.type
        name = f"llvm.fmuladd.v{llvm_type.count}f{self.float_info.bits}"
        fused = cgutils.get_or_insert_function(
            self.builder.module, ir.FunctionType(llvm_type, [llvm_type] * 3), name
        )
        operands = [self.value, self.coerce(factor).value, self.coerce(term).value]
        return SimdVector(self.builder, self.builder.call(fused, operands))

    def select(self, condition: SimdVector, other: SimdVector | float) -> SimdVector:
        """Return `other` where the condition holds, and self elsewhere."""
        return SimdVector(
            self.builder, self.builder.select(condition.value, self.coerce(other).value, self.value)
        )

    # A NaN fails both comparisons, and so is kept.
    def maximum(self, lower: SimdVector | float) -> SimdVector:
        return self.select(self < lower, lower)

    def minimum(self, upper: SimdVector | float) -> SimdVector:
        return self.select(self > upper, upper)

    def shift_bits(self, bit_count: int) -> SimdVector:
        """Shift each number's bit pattern left, or right if `bit_count` is negative."""
        builder = self.builder
        llvm_type = self.value.type
        integers = ir.VectorType(ir.IntType(self.float_info.bits), llvm_type.count)
        shift = builder.shl if bit_count > 0 else builder.lshr
        bits = shift(builder.bitcast(self.value, integers), integers([abs(bit_count)] * llvm_type.count))
        return SimdVector(builder, builder.bitcast(bits, llvm_type))

    def approximate_rsqrt(self) -> SimdVector:
        """Return 1 / sqrt(self) within 0.2%: halve the exponent bits, then take a Newton step."""
        builder = self.builder
        llvm_type = self.value.type
        integers = ir.VectorType(ir.IntType(self.float_info.bits), llvm_type.count)
        bias = int(1.5 * (self.float_info.maxexp - 1 - _MEAN_MANTISSA_ERROR) * 2**self.float_info.nmant)
        halved = builder.bitcast(self.shift_bits(-1).value, integers)
        estimate = SimdVector(
            builder, builder.bitcast(builder.sub(integers([bias] * llvm_type.count), halved), llvm_type)
        )
        return estimate * (self * estimate).multiply_add(estimate * -0.5, 1.5)

    def convert_bits_to_number(self) -> SimdVector:
        """Read each bit pattern as an integer below 2^31, and return that as a real number."""
        builder = self.builder
        llvm_type = self.value.type
        bits = builder.bitcast(self.value, ir.VectorType(ir.IntType(self.float_info.bits), llvm_type.count))
        return SimdVector(
            builder, builder.sitofp(builder.trunc(bits, ir.VectorType(_INT32, llvm_type.count)), llvm_type)
        )

    def shuffle(self, indices: Sequence[int], following: SimdVector | None = None) -> SimdVector:
        """Gather lanes by index from this vector and the one following it."""
        mask = ir.VectorType(_INT32, len(indices))(list(indices))
        return SimdVector(
            self.builder, self.builder.shuffle_vector(self.value, (following or self).value, mask)
        )

    def extend_to_float64(self) -> SimdVector:
        """Return the same numbers in float64."""
        llvm_type = ir.VectorType(ir.DoubleType(), self.value.type.count)
        return SimdVector(self.builder, self.builder.fpext(self.value, llvm_type))

    def store(self, address: IntegerValue) -> None:
        self.builder.store(
            self.value, _make_pointer(address, self.value.type), align=self.float_info.bits // 8
        )

    def add_to(self, address: IntegerValue) -> None:
        (self + _load(address, self.value.type)).store(address)


def _make_pointer(address: IntegerValue, llvm_type: Any) -> Any:
    return address.builder.inttoptr(address.value, llvm_type.as_pointer())


def _load(address: IntegerValue, llvm_type: Any) -> SimdVector:
    return SimdVector(address.builder, address.builder.load(_make_pointer(address, llvm_type), align=4))


class Accumulator:
    """A vector that changes from one iteration of a machine loop to the next."""

    def __init__(self, start: SimdVector) -> None:
        self._builder = start.builder
        self._slot = cgutils.alloca_once(self._builder, start.value.type)
        self.set(start)

    def get(self) -> SimdVector:
        return SimdVector(self._builder, self._builder.load(self._slot))

    def set(self, lanes: SimdVector) -> None:
        self._builder.store(lanes.value, self._slot)

    def add_product(self, left: SimdVector, right: SimdVector) -> None:
        self.set(left.multiply_add(right, self.get()))


class KernelBuilder:
    """The function being compiled, in one precision. Vectors are one panel column wide by default."""

    def __init__(self, builder: Any, dtype: np.dtype) -> None:
        self.builder = builder
        self.itemsize = dtype.itemsize
        self._real = ir.FloatType() if dtype == np.float32 else ir.DoubleType()

    def _get_vector_type(self, size: int) -> Any:
        return ir.VectorType(self._real, size // self.itemsize)

    def zeros(self, size: int = PANEL_COLUMN_BYTES) -> SimdVector:
        return SimdVector(self.builder, self._get_vector_type(size)(None))

    def load(self, address: IntegerValue, size: int = PANEL_COLUMN_BYTES) -> SimdVector:
        return _load(address, self._get_vector_type(size))

    def load_rounded(self, address: IntegerValue, count: int) -> SimdVector:
        """Load `count` float64 numbers, and round them to the working precision."""
        wide = _load(address, ir.VectorType(ir.DoubleType(), count))
        return SimdVector(
            self.builder, self.builder.fptrunc(wide.value, self._get_vector_type(count * self.itemsize))
        )

    def load_index(self, address: IntegerValue) -> IntegerValue:
        """Load one float that holds an integer."""
        number = self.builder.load(_make_pointer(address, self._real))
        return IntegerValue(self.builder, self.builder.fptosi(number, _INT64))

    def prefetch(self, address: IntegerValue) -> None:
        """Start to read the cache line at `address`, which need not be valid, into the L2 cache."""
        signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(self.builder.module, signature, "llvm.prefetch.p0")
        self.builder.call(function, [_make_pointer(address, ir.IntType(8)), *map(_INT32, (0, 2, 1))])

    def broadcast(self, address: IntegerValue, size: int = PANEL_COLUMN_BYTES) -> SimdVector:
        """Load one number into every lane."""
        return self.load(address, self.itemsize).shuffle([0] * (size // self.itemsize))

    def range(self, stop: IntegerValue | int, step: int = 1) -> Iterator[IntegerValue]:
        """Make the body of a Python `for` the body of a machine loop."""
        start = IntegerValue(self.builder, _INT64(0))
        with cgutils.for_range_slice(
            self.builder, start.value, start.coerce(stop).value, _INT64(step)
        ) as loop:
            yield IntegerValue(self.builder, loop[0])
            last_block = self.builder.block
        # The bodies are wide already: unrolling them only costs compilation time.
        module = self.builder.module
        hint = module.add_metadata([module.get_unique_name("loop")])
        hint.operands = (hint, module.add_metadata(["llvm.loop.unroll.disable"]))
        last_block.terminator.set_metadata("llvm.loop", hint)

    def switch(self, selector: IntegerValue, values: Sequence[int]) -> Iterator[int]:
        """Make the body of a Python `for` a branch for each value, of which `selector` selects one."""
        builder = self.builder
        after = builder.append_basic_block()
        switch = builder.switch(selector.value, after)
        for value in values:
            block = builder.append_basic_block()
            switch.add_case(_INT64(value), block)
            builder.position_at_end(block)
            yield value
            builder.branch(after)
        builder.position_at_end(after)

    def iterate_tiles(self, count: IntegerValue, size: int) -> Iterator[tuple[IntegerValue, int]]:
        """Cover `count` items with tiles of `size` and one smaller; yield each start and width."""
        for start in self.range(count, size):
            for case in self.switch((count - start).minimum(size), range(size, 0, -1)):
                yield start, case


def simd_function(function: Callable[..., None]) -> Any:
    """Let compiled code call `function(code, *indices)` as `function(real, (integers...))`.

    `real` is `np.float32` or `np.float64`.
    """

    @intrinsic
    def inline(typing_context: Any, real: Any, integers: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
            unpacked = zip(cgutils.unpack_tuple(builder, values[1]), integers, strict=True)
            indices = [IntegerValue(builder, context.cast(builder, *pair, types.int64)) for pair in unpacked]
            function(KernelBuilder(builder, np.dtype(real.instance_type.name)), *indices)

        return types.void(real, integers), emit

    return inline


@intrinsic
def swap_float_mode(typing_context: Any, mode: Any) -> Any:
    """Set the x86 floating-point control word and return the old one; elsewhere do nothing."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        slot = cgutils.alloca_once_value(builder, values[0])
        if "+sse2" not in CPU_FEATURES:
            return values[0]

        def apply(name: str) -> None:
            llvm_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t])
            function = cgutils.get_or_insert_function(builder.module, llvm_type, f"llvm.x86.sse.{name}")
            builder.call(function, [builder.bitcast(slot, cgutils.voidptr_t)])

        apply("stmxcsr")
        old = builder.load(slot)
        builder.store(values[0], slot)
        apply("ldmxcsr")
        return old

    return types.uint32(types.uint32), emit


@intrinsic
def as_pointer(typing_context: Any, address: Any) -> Any:
    """Turn an integer address into the pointer that `numba.carray` takes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], cgutils.voidptr_t)

    return types.voidptr(types.int64), emit
