"""Sequentially consistent operations on the first element of an int64 array, for kernels."""

from typing import Any

from numba import types
from numba.extending import intrinsic

_ORDERING, _ALIGNMENT = "seq_cst", 8


def _get_pointer(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return context.make_array(signature.args[0])(context, builder, args[0]).data


@intrinsic
def load_atomic(context: Any, counter: Any) -> Any:
    """Return ``counter[0]``."""

    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = _get_pointer(context, builder, signature, args)
        value_type = context.get_value_type(types.int64)
        return builder.load_atomic(pointer, _ORDERING, _ALIGNMENT, typ=value_type)

    return types.int64(counter), generate_code


@intrinsic
def compare_and_swap(context: Any, counter: Any, expected: Any, value: Any) -> Any:
    """Set ``counter[0]`` to `value` if it equals `expected`, and return whether it did."""

    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = _get_pointer(context, builder, signature, args)
        return builder.extract_value(builder.cmpxchg(pointer, args[1], args[2], _ORDERING), 1)

    return types.boolean(counter, types.int64, types.int64), generate_code
