"""Sixteen float32 values as one Numba value, which LLVM maps to any CPU's vectors.

Image rows are too short for the automatic vectoriser, whose set-up and remainder
loops cost more than the row itself. Vectors add, subtract, multiply and divide with
each other and with numbers. `load` and `store` take an index into the flattened
array and check no bounds: callers pad their arrays, or use the ``_within`` forms.

Numba's disk cache does not notice changes here; delete ``__pycache__`` after one.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import (
    intrinsic,
    lower_builtin,
    models,
    register_model,
    type_callable,
)

from napari_spect.support.threads import kernel

WIDTH = 16

_intrinsic: Any = intrinsic  # callers leave out the first, compile-time argument
_INT = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTS = ir.VectorType(_INT, WIDTH)


class Vector(types.Type):
    """The Numba type of `WIDTH` float32 values."""


vector = Vector(f"float32x{WIDTH}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, _FLOATS)


class _Code:
    """Writes the instructions of one operation."""

    def __init__(self, context: Any, builder: Any, kinds: Any, values: Any) -> None:
        self.context, self.ir = context, builder
        self.kinds, self.values = kinds, values

    def scalar(self, n: int, kind: Any = types.intp) -> Any:
        return self.context.cast(self.ir, self.values[n], self.kinds[n], kind)

    def vector(self, n: int) -> Any:
        if self.kinds[n] == vector:
            return self.values[n]
        return self.repeat(self.scalar(n, types.float32), _FLOATS)

    def repeat(self, value: Any, kind: Any) -> Any:
        first = self.ir.insert_element(kind(ir.Undefined), value, _INT(0))
        return self.shuffle(first, first, [0] * WIDTH)

    def shuffle(self, a: Any, b: Any, picks: Any) -> Any:
        return self.ir.shuffle_vector(a, b, _INTS(list(picks)))

    def address(self, n: int, index: Any) -> Any:
        if self.kinds[n].dtype != types.float32 or self.kinds[n].layout != "C":
            raise TypeError(f"Vectors need contiguous float32, not {self.kinds[n]}.")
        make = self.context.make_array(self.kinds[n])
        data = make(self.context, self.ir, self.values[n]).data
        return self.ir.bitcast(self.ir.gep(data, [index]), _FLOATS.as_pointer())

    def call(self, name: str, returns: Any, *args: Any) -> Any:
        kind = ir.FunctionType(returns, [arg.type for arg in args])
        name = f"llvm.{name}.v{WIDTH}f32"
        function = cgutils.get_or_insert_function(self.ir.module, kind, name)
        return self.ir.call(function, args)

    def maximum(self, a: Any, b: Any) -> Any:
        return self.ir.select(self.ir.fcmp_ordered(">", a, b), a, b)


def _emit(returns: Any, kinds: tuple[Any, ...], write: Callable[[_Code], Any]) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = write(_Code(context, builder, kinds, values))
        return context.get_dummy_value() if returns == types.void else result

    return returns(*kinds), lower


def _define_operator(function: Any, instruction: str) -> None:
    @type_callable(function)
    def _(context: Any) -> Any:
        return lambda a, b: vector if vector in (a, b) else None

    @lower_builtin(function, Vector, Vector)
    @lower_builtin(function, Vector, types.Number)
    @lower_builtin(function, types.Number, Vector)
    def _(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        code = _Code(context, builder, signature.args, values)
        emit = getattr(builder, instruction)
        return emit(code.vector(0), code.vector(1), flags=["contract"])


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


@kernel
def aligned(buffer: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """A table within `buffer` that begins a cache line, as whole vectors then do.

    The buffer needs `WIDTH` values to spare.
    """
    skip = -np.intp(buffer.ctypes.data) // buffer.itemsize % WIDTH
    return buffer[skip : skip + rows * columns].reshape(rows, columns)


@kernel
def aligned_zeros(rows: int, columns: int) -> np.ndarray:
    """A new `aligned` table."""
    return aligned(np.zeros(rows * columns + WIDTH, np.float32), rows, columns)


@_intrinsic
def splat(_: Any, number: Any) -> Any:
    """A number in every place."""
    return _emit(vector, (number,), lambda code: code.vector(0))


@_intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """``array.flat[index : index + WIDTH]``."""

    def write(code: _Code) -> Any:
        return code.ir.load(code.address(0, code.scalar(1)), align=4)

    return _emit(vector, (array, index), write)


@_intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """``array.flat[index : index + WIDTH] = value``."""

    def write(code: _Code) -> None:
        code.ir.store(code.vector(2), code.address(0, code.scalar(1)), align=4)

    return _emit(types.void, (array, index, value), write)


@_intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    """The greater of each pair."""
    return _emit(vector, (a, b), lambda c: c.maximum(c.vector(0), c.vector(1)))


@_intrinsic
def preceding(_: Any, earlier: Any, value: Any) -> Any:
    """Each value's left neighbour: the last of `earlier`, then those of `value`."""

    def write(code: _Code) -> Any:
        picks = range(WIDTH - 1, 2 * WIDTH - 1)
        return code.shuffle(code.vector(0), code.vector(1), picks)

    return _emit(vector, (earlier, value), write)


@_intrinsic
def exp2(_: Any, power: Any) -> Any:
    """``2 ** power`` to 5 digits: a polynomial for the fraction, bits for the rest."""

    def write(code: _Code) -> Any:
        emit = code.ir
        x = code.maximum(code.vector(0), _FLOATS(-60.0))
        whole = code.call("floor", _FLOATS, x)
        fraction, value = emit.fsub(x, whole), _FLOATS(0.0135557)
        for term in 0.0520323, 0.2413793, 0.6930327, 1.0:
            value = code.call("fmuladd", _FLOATS, value, fraction, _FLOATS(term))
        exponent = emit.shl(emit.fptosi(whole, _INTS), _INTS(23))
        return emit.bitcast(emit.add(emit.bitcast(value, _INTS), exponent), _FLOATS)

    return _emit(vector, (power,), write)


@_intrinsic
def add_transposed(
    _: Any, source: Any, at: Any, pitch: Any, target: Any, to: Any, to_pitch: Any
) -> Any:
    """Add a square block, transposed. Each array has its corner and row pitch."""

    def write(code: _Code) -> None:
        emit = code.ir

        def row(n: int, k: int) -> Any:
            step = emit.mul(code.scalar(n + 2), cgutils.intp_t(k))
            return code.address(n, emit.add(code.scalar(n + 1), step))

        rows = [emit.load(row(0, k), align=4) for k in range(WIDTH)]
        half = WIDTH // 2
        orders = [[h + k // 2 + k % 2 * WIDTH for k in range(WIDTH)] for h in (0, half)]
        for _ in range(half.bit_length()):  # so many perfect shuffles transpose it
            pairs = zip(rows[:half], rows[half:], strict=True)
            rows = [code.shuffle(a, b, order) for a, b in pairs for order in orders]
        for k, values in enumerate(rows):
            sums = emit.fadd(emit.load(row(3, k), align=4), values)
            emit.store(sums, row(3, k), align=4)

    return _emit(types.void, (source, at, pitch, target, to, to_pitch), write)
