"""Google OR-Tools: GLOP as a master, CP-SAT as a pricer and a finalizer."""

from rulegen.plugin import Backend, hookimpl


@hookimpl
def rulegen_backends() -> list[Backend]:
    """Register the `glop` master and the `cpsat` pricer and finalizer."""
    requirements = ("ortools",)
    return [
        Backend("glop", "master", "rulegen_ortools.glop:GlopMaster", requirements),
        Backend("cpsat", "pricer", "rulegen_ortools.cpsat:create_pricer", requirements),
        Backend("cpsat", "finalizer", "rulegen_ortools.cpsat:CpSatFinalizer", requirements),
    ]
