"""Gurobi as a master, a pricer and a finalizer."""

from rulegen.plugin import Backend, hookimpl


@hookimpl
def rulegen_backends() -> list[Backend]:
    """Register the `gurobi` master, pricer and finalizer."""
    requirements = ("gurobipy",)
    return [
        Backend("gurobi", "master", "rulegen_gurobi.master:GurobiMaster", requirements),
        Backend("gurobi", "pricer", "rulegen_gurobi.finalizer:create_pricer", requirements),
        Backend("gurobi", "finalizer", "rulegen_gurobi.finalizer:GurobiFinalizer", requirements),
    ]
