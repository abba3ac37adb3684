"""A pricer for rules of one literal."""

from rulegen.plugin import Backend, hookimpl


@hookimpl
def rulegen_backends() -> list[Backend]:
    """Register the `scan` pricer, which needs no solver."""
    return [Backend("scan", "pricer", "rulegen_scan.pricer:ScanPricer")]
