"""The LAD paper's search for boundary points."""

from rulegen.plugin import Backend, hookimpl


@hookimpl
def rulegen_backends() -> list[Backend]:
    """Register the `boundary` pricer."""
    return [Backend("boundary", "pricer", "rulegen_boundary.pricer:BoundaryPricer")]
