"""Tabu search as a finalizer."""

from rulegen.plugin import Backend, hookimpl


@hookimpl
def rulegen_backends() -> list[Backend]:
    """Register the `local` finalizer."""
    return [Backend("local", "finalizer", "rulegen_local.finalizer:LocalFinalizer")]
