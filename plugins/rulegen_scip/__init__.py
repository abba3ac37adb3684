"""SCIP as a pricer and a finalizer."""

from rulegen.plugin import Backend, hookimpl


@hookimpl
def rulegen_backends() -> list[Backend]:
    """Register the `scip` pricer and finalizer."""
    requirements = ("pyscipopt",)
    return [
        Backend("scip", "pricer", "rulegen_scip.finalizer:create_pricer", requirements),
        Backend("scip", "finalizer", "rulegen_scip.finalizer:ScipFinalizer", requirements),
    ]
