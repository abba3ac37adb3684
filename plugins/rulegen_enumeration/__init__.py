"""The NOTAM paper's pricing heuristic."""

from rulegen.plugin import Backend, hookimpl


@hookimpl
def rulegen_backends() -> list[Backend]:
    """Register the `enumeration` pricer, which needs no solver."""
    return [Backend("enumeration", "pricer", "rulegen_enumeration.pricer:EnumerationPricer")]
