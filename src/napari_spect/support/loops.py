"""A `range` for kernels' short loops, which the compiler leaves as they are written.

LLVM expects loops to be long: it unrolls them and prepares a pointer for each access.
For the few vectors in an image row, that preparation costs more than the row. It
does neither if it cannot see how the counter advances.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.extending import intrinsic, lower_builtin, models, register_model

_intrinsic: Any = intrinsic  # callers leave out the first, compile-time argument


class _Loop(types.SimpleIteratorType):
    """The Numba type of `short_range`."""


_loop = _Loop("short_range", types.intp)


@register_model(_Loop)
class _LoopModel(models.StructModel):
    def __init__(self, manager: Any, kind: _Loop) -> None:
        counter = "counter", types.EphemeralPointer(types.intp)
        members = [counter, ("stop", types.intp), ("step", types.intp)]
        super().__init__(manager, kind, members)


@_intrinsic
def short_range(_: Any, start: Any, stop: Any, step: Any) -> Any:
    """``range(start, stop, step)`` for a positive step."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        loop = context.make_helper(builder, _loop)
        first, loop.stop, loop.step = values
        loop.counter = cgutils.alloca_once_value(builder, first)
        return loop._getvalue()

    return _loop(types.intp, types.intp, types.intp), lower


@lower_builtin("iternext", _Loop)
@iternext_impl(RefType.UNTRACKED)
def _next(context: Any, builder: Any, signature: Any, values: Any, result: Any) -> None:
    loop = context.make_helper(builder, _loop, values[0])
    counter = builder.load(loop.counter)
    result.set_valid(builder.icmp_signed("<", counter, loop.stop))
    result.yield_(counter)
    # Empty assembly, on any CPU: the value passes through a register unchanged.
    identity = ir.FunctionType(counter.type, [counter.type]), "", "=r,0"
    hidden = builder.asm(*identity, [builder.add(counter, loop.step)], False)
    builder.store(hidden, loop.counter)
