"""The arithmetics that a kernel can run in, as LLVM vector code.

An array's dtype selects one. A value is a list of fields, each a vector with one lane per number.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir

from pcfgkit.simd.instructions import Code, Fields, constant

PLAIN = np.dtype(np.float64)
SINGLE = np.dtype(np.float32)
WIDE = np.dtype([("mantissa", np.float64), ("exponent", np.float64)])
BEST = np.dtype([("log", np.float64)])


class Plain:
    """Sums and products of float64."""

    dtype: np.dtype[Any] = PLAIN
    field: Any = ir.DoubleType()
    zero: tuple[float, ...] = (0.0,)
    one: tuple[float, ...] = (1.0,)

    def add(self, code: Code, a: Fields, b: Fields) -> Fields:
        return [code.fadd(a[0], b[0], flags=("contract",))]

    def multiply(self, code: Code, a: Fields, b: Fields) -> Fields:
        return [code.fmul(a[0], b[0], flags=("contract",))]

    def divide(self, code: Code, a: Fields, b: Fields) -> Fields:
        return [code.fdiv(a[0], b[0])]

    def after_load(self, code: Code, a: Fields) -> Fields:
        return a

    def before_store(self, code: Code, a: Fields) -> Fields:
        return a


class Single(Plain):
    """Sums and products of float32."""

    dtype = SINGLE
    field = ir.FloatType()


class Wide(Plain):
    """Sums and products of mantissa·2^exponent, which neither underflow nor overflow.

    The exponent is a whole number held as a float. In memory the mantissa is 0 or in [0.5, 1), as
    `np.frexp` gives it; in registers it may drift, and zero has the lowest exponent.
    """

    dtype = WIDE
    zero = (0.0, -1e300)
    one = (0.5, 1.0)

    def add(self, code: Code, a: Fields, b: Fields) -> Fields:
        exponent = code.larger(a[1], b[1])
        terms = [
            [code.fmul(term[0], self._power_of_two(code, code.fsub(term[1], exponent)))]
            for term in (a, b)
        ]
        return [*super().add(code, *terms), exponent]

    def multiply(self, code: Code, a: Fields, b: Fields) -> Fields:
        return [code.fmul(a[0], b[0]), code.fadd(a[1], b[1])]

    def divide(self, code: Code, a: Fields, b: Fields) -> Fields:
        return [code.fdiv(a[0], b[0]), code.fsub(a[1], b[1])]

    def after_load(self, code: Code, a: Fields) -> Fields:
        is_zero = code.fcmp_ordered("==", a[0], constant(a[0], 0.0))
        return [a[0], code.select(is_zero, constant(a[1], self.zero[1]), a[1])]

    def before_store(self, code: Code, a: Fields) -> Fields:
        bits = code.bits(a[0])
        biased = code.sitofp(code.lshr(bits, constant(bits, 52)), a[1].type)
        exponent = code.fadd(a[1], code.fsub(biased, constant(biased, 1022.0)))
        fraction = code.and_(bits, constant(bits, (1 << 52) - 1))
        mantissa = code.bitcast(code.or_(fraction, constant(bits, 1022 << 52)), a[0].type)
        is_zero = code.fcmp_ordered("==", a[0], constant(a[0], 0.0))
        return [code.select(is_zero, a[0], field) for field in (mantissa, exponent)]

    def _power_of_two(self, code: Code, power: Any) -> Any:
        """2^power for power ≤ 0, and 0 below the normal range."""
        # Adding 2^52 leaves the biased exponent in the low bits.
        clamped = code.larger(power, constant(power, -1023.0))
        bits = code.bits(code.fadd(clamped, constant(power, 2.0**52 + 1023)))
        return code.bitcast(code.shl(bits, constant(bits, 52)), power.type)


class Best(Plain):
    """Maxima and products of weights that are held as logs, for the best tree."""

    dtype = BEST
    zero = (-math.inf,)
    one = (0.0,)

    def add(self, code: Code, a: Fields, b: Fields) -> Fields:
        return [code.larger(a[0], b[0])]

    def multiply(self, code: Code, a: Fields, b: Fields) -> Fields:
        return [code.fadd(a[0], b[0])]

    def divide(self, code: Code, a: Fields, b: Fields) -> Fields:
        return [code.fsub(a[0], b[0])]


ARITHMETICS = (Plain(), Single(), Wide(), Best())
