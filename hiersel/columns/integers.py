"""Columns rounded to one byte a cell, and their matrix product by the quickest route on this processor.

The right side's codes run from 0 to 2·LEVELS, so that no sum of two products saturates 16 bits. The left
side's are signed, and small enough that no sum over a *lane* leaves 16 bits either: a lane is two adjacent
cells of every 32. Every route then gives the exact product of the codes, and so the same shortlist.

A value is rounded up with a chance equal to its fraction. The errors of different rows are then independent
and have no bias, even in a column of three values.
"""

import os
from collections.abc import Callable
from functools import cache

import numpy as np
from numba.core.registry import cpu_target

from hiersel.arrays import Floats, Ints
from hiersel.compiling import kernel

LEVELS = 31
MAX_ROWS = 63 * 32
"""The longest stretch of rows. A lane of more would need coarser codes."""


def blank_codes(count: int, rows: int, dtype: type[np.integer]) -> Ints:
    """Zeros for so many columns, each padded to a multiple of 32 bytes and starting on one."""
    size = count * (width := -(-rows // 32) * 32)
    memory = np.zeros(size + 32, dtype)
    return memory[-memory.ctypes.data % 32 :][:size].reshape(count, width)


@kernel("void(f4[:, ::1], f4, f4[::1], u1[:, ::1])")
def round_right(values: Floats, clip: float, dither: Floats, codes: Ints) -> None:
    """A value, clipped, is about (code − LEVELS) · clip / LEVELS."""
    scale = np.float32(LEVELS / clip)
    for j in range(len(values)):
        for i in range(len(dither)):
            codes[j, i] = np.int32((min(max(values[j, i], -clip), clip) + clip) * scale + dither[i])


@kernel("void(f4[:, ::1], f4, f4[::1], f4[::1], i1[:, ::1], f4[::1], i4[::1])")
def round_left(
    values: Floats, clip: float, g: Floats, dither: Floats, codes: Ints, steps: Floats, totals: Ints
) -> None:
    """A value, clipped and times g, is about its code times its column's step. `totals` sum the codes."""
    weighted = np.zeros(codes.shape[1], np.float32)
    by_lane = weighted.reshape(-1, 32)
    room = (2**15 - 1) // (2 * LEVELS) - 2 * len(by_lane)  # rounding adds under one for each cell
    lanes = np.empty((3, 32), np.float32)
    for j in range(len(values)):
        for i in range(len(g)):
            weighted[i] = min(max(values[j, i], -clip), clip) * g[i]
        lanes[:] = 0
        for r in range(len(by_lane)):
            for i in range(lanes.shape[1]):
                size = abs(by_lane[r, i])
                lanes[0, i] += by_lane[r, i]
                lanes[1, i] += size
                lanes[2, i] = max(lanes[2, i], size)
        step = max(lanes[2].max() / 126, 1e-30)
        for i in range(0, 32, 2):  # the larger of a lane's positive and negative sums
            step = max(step, (abs(lanes[0, i] + lanes[0, i + 1]) + lanes[1, i] + lanes[1, i + 1]) / 2 / room)
        scale, total = np.float32(1 / step), np.int32(0)
        for i in range(len(g)):
            code = np.int32(np.floor(weighted[i] * scale + dither[i]))
            codes[j, i] = code
            total = np.int32(total + code)
        steps[j], totals[j] = step * clip / LEVELS, total


@kernel("void(i4[:, ::1], f4[::1], i4[::1], b1, f4[:, ::1])")
def add_products(products: Ints, steps: Floats, totals: Ints, is_first: bool, sums: Floats) -> None:
    """From products of codes to products of values, which are added to `sums` unless they are its first."""
    for j in range(len(sums)):
        step, offset = steps[j], np.int32(LEVELS * totals[j])
        for k in range(sums.shape[1]):
            value = np.float32(np.int32(products[j, k] - offset)) * step
            sums[j, k] = value if is_first else sums[j, k] + value


@kernel("i8[::1](f4[::1], f4)")
def cells_above(values: Floats, floor: float) -> Ints:
    """The few places where a value's size is above a floor, in one pass where numpy takes three."""
    found, count = np.empty(len(values), np.int64), 0
    for start in range(0, len(values), 64):
        above = np.int32(start + 64 > len(values))
        if not above:
            for i in range(64):
                above |= np.int32(abs(values[np.uintp(start + i)]) > floor)
        if above:
            for i in range(start, min(start + 64, len(values))):
                if abs(values[np.uintp(i)]) > floor:
                    found[count] = i
                    count += 1
    return found[:count]


@kernel("void(f4[:, ::1], f4[:, ::1], f4, f4[::1], f8[::1])")
def add_clipped_products(left: Floats, right: Floats, clip: float, g: Floats, sums: Floats) -> None:
    """What the codes stand for, without their rounding, for each row of `left` with that row of `right`."""
    for j in range(len(sums)):
        total = np.float32(0)
        for i in range(len(g)):
            total += min(max(left[j, i], -clip), clip) * min(max(right[j, i], -clip), clip) * g[i]
        sums[j] += total


@cache
def multiplier() -> Callable[[Ints, Ints], Ints]:
    """What gives `left @ right.T` in 32 bits, perhaps with spare rows and columns."""
    features = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
    if "+avx2" in features and not {"+avxvnni", "+avx512vnni"}.intersection(features):
        from hiersel.columns.avx2 import multiply

        return multiply
    return onnx_multiplier()


def onnx_multiplier() -> Callable[[Ints, Ints], Ints]:
    """ONNX Runtime's integer product, which has kernels for VNNI, AMX and ARM, on the calling thread."""
    # Its builds report their use to Microsoft, unless they are told otherwise before they load.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.enable_cpu_mem_arena = 1, False
    session = onnxruntime.InferenceSession(_model(), options, ["CPUExecutionProvider"])
    zero = np.array(128, np.uint8)

    def multiply(left: Ints, right: Ints) -> Ints:
        # Its quick kernels have the unsigned matrix on the left.
        return session.run(None, {"a": left.view(np.uint8) ^ zero, "b": right.view(np.int8), "zero": zero})[0]

    return multiply


def _model() -> bytes:
    """The ONNX file of (a − zero) @ bᵀ. The numbers are those of the fields in onnx.proto."""

    def field(number: int, *parts: bytes) -> bytes:
        size = len(content := b"".join(parts))
        return bytes([number << 3 | 2, *([size] if size < 128 else [size & 127 | 128, size >> 7])]) + content

    def node(operator: bytes, inputs: list[bytes], output: bytes) -> bytes:
        return field(1, *(field(1, name) for name in inputs), field(2, output), field(4, operator))

    def tensor(number: int, name: bytes, element: int) -> bytes:
        return field(number, field(1, name), field(2, field(1, bytes([1 << 3, element]))))

    uint8, int8, int32 = 2, 3, 6
    graph = field(
        7,
        node(b"Transpose", [b"b"], b"t"),
        node(b"MatMulInteger", [b"a", b"t", b"zero"], b"product"),
        field(2, b"scan"),
        *(tensor(11, *each) for each in ((b"a", uint8), (b"b", int8), (b"zero", uint8))),
        tensor(12, b"product", int32),
    )
    return bytes([1 << 3, 8]) + graph + field(8, bytes([2 << 3, 13]))  # format 8, operators of version 13
