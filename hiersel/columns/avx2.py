"""The product of one-byte matrices on processors that have AVX2 but not VNNI.

Libraries widen each step to 32 bits there, which takes three instructions. The scan's codes are small enough
to be summed in 16 bits, which takes two.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from hiersel.arrays import Ints
from hiersel.compiling import kernel

_STRIP = 128
"""So many rows of the left matrix stay in the second-level cache."""
_BYTES, _SHORTS, _INTS = (ir.VectorType(ir.IntType(bits), 256 // bits) for bits in (8, 16, 32))


@intrinsic
def _two_by_four(_: Any, left: Any, right: Any, steps: Any, out: Any) -> Any:
    """From the addresses of two signed rows and four unsigned ones, their eight products, put at `out`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def call(name: str, result: Any, first: Any, second: Any) -> Any:
            kind = ir.FunctionType(result, [first.type, second.type])
            function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.x86.avx2.{name}")
            return builder.call(function, [first, second])

        def load(addresses: Any, step: Any) -> Any:
            for address in cgutils.unpack_tuple(builder, addresses):
                row = builder.inttoptr(address, _BYTES.as_pointer())
                yield builder.load(builder.gep(row, [step]), align=1)

        sums = [[cgutils.alloca_once_value(builder, _SHORTS(None)) for _ in range(4)] for _ in range(2)]
        with cgutils.for_range(builder, arguments[2]) as loop:
            signed = list(load(arguments[0], loop.index))
            for k, unsigned in enumerate(load(arguments[1], loop.index)):
                for j in range(2):
                    products = call("pmadd.ub.sw", _SHORTS, unsigned, signed[j])
                    builder.store(builder.add(builder.load(sums[j][k]), products), sums[j][k])

        # Three rounds of pairwise sums turn eight vectors into one, which has the total of each.
        vectors = [call("pmadd.wd", _INTS, builder.load(s), _SHORTS([1] * 16)) for s in sums[0] + sums[1]]
        for lanes, shift in (
            ([0, 8, 1, 9, 4, 12, 5, 13], 2),
            ([0, 1, 8, 9, 4, 5, 12, 13], 2),
            ([0, 1, 2, 3, 8, 9, 10, 11], 4),
        ):
            masks = _INTS(lanes), _INTS([lane + shift for lane in lanes])
            vectors = [
                builder.add(*(builder.shuffle_vector(a, b, mask) for mask in masks))
                for a, b in zip(vectors[::2], vectors[1::2])
            ]
        half = ir.VectorType(ir.IntType(32), 4)
        for j, address in enumerate(cgutils.unpack_tuple(builder, arguments[3])):
            totals = builder.shuffle_vector(vectors[0], vectors[0], half(list(range(4 * j, 4 * j + 4))))
            builder.store(totals, builder.inttoptr(address, half.as_pointer()), align=1)

    return types.void(left, right, steps, out), generate


@kernel(None)  # compiled when called, since other processors could not
def multiply(left: Ints, right: Ints) -> Ints:
    """`left @ right.T`, in some spare rows and columns, for codes as `integers.py` describes them."""
    (height, n), width = left.shape, len(right)
    out = np.empty(((height + 1) // 2 * 2, (width + 3) // 4 * 4), np.int32)
    a, b, c = np.intp(left.ctypes.data), np.intp(right.ctypes.data), np.intp(out.ctypes.data)
    last, stride = b + (width - 1) * n, out.strides[0]
    for top in range(0, height, _STRIP):
        for k in range(0, width, 4):
            first = b + k * n
            four = (first, min(first + n, last), min(first + 2 * n, last), min(first + 3 * n, last))
            for j in range(top, min(top + _STRIP, height), 2):
                two, at = (a + j * n, a + min(j + 1, height - 1) * n), c + j * stride + 4 * k
                _two_by_four(two, four, n // 32, (at, at + stride))  # type: ignore[call-arg]
    return out
