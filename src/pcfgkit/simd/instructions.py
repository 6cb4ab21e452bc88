"""How an operation is given as LLVM instructions, and the instructions that operations share."""

import inspect
from collections.abc import Callable, Iterable
from functools import wraps
from typing import Annotated, Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

Int = Annotated[Any, "int64"]
"""An argument of a primitive that is cast to int64."""

Fields = list[Any]
"""The LLVM vectors that make up some numbers, with one lane per number."""


def constant(like: Any, value: float) -> Any:
    """`value` in every lane of a vector of the type of `like`."""
    return ir.Constant(like.type, [value] * like.type.count)


class Code:
    """The code of one call: llvmlite's `IRBuilder`, with more instructions."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self.context, self.builder, self.arguments = context, builder, arguments
        self.types, self.result_type = signature.args, signature.return_type

    def __getattr__(self, name: str) -> Any:
        return getattr(self.builder, name)

    def unpack(self, kind: Any, value: Any) -> Any:
        """An array as the address of its data, and a tuple as a list."""
        if isinstance(kind, types.Array):
            return self.context.make_array(kind)(self.context, self.builder, value).data
        if isinstance(kind, types.BaseTuple):
            return [self.unpack(each, self.extract_value(value, i)) for i, each in enumerate(kind)]
        return value

    def call_llvm(self, name: str, *arguments: Any, result: Any = None) -> Any:
        kind = ir.FunctionType(result or ir.VoidType(), [each.type for each in arguments])
        return self.call(cgutils.get_or_insert_function(self.module, kind, name), arguments)

    def variable(self, first: Any) -> Any:
        return cgutils.alloca_once_value(self.builder, first)

    def update(self, variable: Any, combine: Callable[[Any, Any], Any], value: Any) -> None:
        self.store(combine(value, self.load(variable)), variable)

    def loop(self, count: Any) -> Any:
        return cgutils.for_range(self.builder, count)

    def select_lanes(self, lanes: Iterable[int], first: Any, second: Any = None) -> Any:
        """The vector of the given lanes, counted through `first` and then `second`."""
        order = list(lanes)
        mask = ir.Constant(ir.VectorType(cgutils.int32_t, len(order)), order)
        return self.shuffle_vector(first, first if second is None else second, mask)

    def spread(self, value: Any, like: Any) -> Any:
        """A number in every lane of a vector of the type of `like`."""
        element = like.type.element
        if value.type != element:
            value = (self.fpext if element == ir.DoubleType() else self.fptrunc)(value, element)
        one = ir.Constant(ir.VectorType(element, 1), ir.Undefined)
        one = self.insert_element(one, value, cgutils.int32_t(0))
        return self.select_lanes([0] * like.type.count, one)

    def fold(self, combine: Callable[[Fields, Fields], Fields], fields: Fields) -> Fields:
        """One lane from all of them."""
        while half := fields[0].type.count // 2:
            halves = range(half), range(half, 2 * half)
            fields = combine(*([self.select_lanes(own, each) for each in fields] for own in halves))
        return fields

    def fold_variable(self, combine: Callable[[Any, Any], Any], variable: Any) -> Any:
        """One number from the lanes of a vector variable."""
        [lane] = self.fold(lambda a, b: [combine(a[0], b[0])], [self.load(variable)])
        return self.extract_element(lane, cgutils.int32_t(0))

    def larger(self, a: Any, b: Any) -> Any:
        """`b` if either is NaN."""
        return self.select(self.fcmp_ordered(">", a, b), a, b)

    def multiply_add(self, a: Any, b: Any, c: Any) -> Any:
        return self.fadd(self.fmul(a, b, flags=("contract",)), c, flags=("contract",))

    def bits(self, vector: Any) -> Any:
        width = 64 if vector.type.element == ir.DoubleType() else 32
        return self.bitcast(vector, ir.VectorType(ir.IntType(width), vector.type.count))


def primitive(result: Any = types.void) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Make `emit(code, *arguments)` an operation that kernels call, and that is always inlined.

    `result` is its Numba type, or a function from the arguments' types to that (None to refuse
    them). `emit` gets LLVM values, as `Code.unpack` gives them.
    """

    def decorate(emit: Callable[..., Any]) -> Callable[..., Any]:
        def lower(*call: Any) -> Any:
            code = Code(*call)
            return emit(code, *map(code.unpack, code.types, code.arguments))

        @wraps(emit)
        def signature_for(_: Any, *given: Any) -> Any:
            _, *parameters = inspect.signature(emit).parameters.values()
            pairs = zip(parameters, given, strict=True)
            kinds = [types.int64 if each.annotation is Int else kind for each, kind in pairs]
            returned = result if isinstance(result, types.Type) else result(*kinds)
            return None if returned is None else (returned(*kinds), lower)

        return cast(Callable[..., Any], intrinsic(signature_for))

    return decorate
