"""HiGHS as a master, a pricer and a finalizer."""

from rulegen.plugin import Backend, hookimpl


@hookimpl
def rulegen_backends() -> list[Backend]:
    """Register the `highs` master, pricer and finalizer."""
    requirements = ("highspy",)
    return [
        Backend("highs", "master", "rulegen_highs.master:HighsMaster", requirements),
        Backend("highs", "pricer", "rulegen_highs.finalizer:create_pricer", requirements),
        Backend("highs", "finalizer", "rulegen_highs.finalizer:HighsFinalizer", requirements),
    ]
