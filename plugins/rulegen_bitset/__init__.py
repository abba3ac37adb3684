"""Exact branch and bound on packed rows."""

from rulegen.plugin import Backend, hookimpl


@hookimpl
def rulegen_backends() -> list[Backend]:
    """Register the `bitset` pricer and finalizer."""
    return [
        Backend("bitset", "pricer", "rulegen_bitset.pricer:BitsetPricer"),
        Backend("bitset", "finalizer", "rulegen_bitset.finalizer:BitsetFinalizer"),
    ]
