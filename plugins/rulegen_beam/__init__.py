"""Beam search, for dense tables and long rules."""

from rulegen.plugin import Backend, hookimpl


@hookimpl
def rulegen_backends() -> list[Backend]:
    """Register the `beam` pricer."""
    return [Backend("beam", "pricer", "rulegen_beam.pricer:BeamPricer")]
