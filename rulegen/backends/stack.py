"""The backends of one fit."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from rulegen.backends.registry import get_display_name, resolve_backend, resolve_stages
from rulegen.backends.spec import Role
from rulegen.engine.roles import Finalizer, Master
from rulegen.pricing.cascade import Cascade

type BackendWrapper = Callable[[str, str, Any], Any]


@dataclass(frozen=True)
class Stack:
    """The backends of one fit. A role that the fit does not use is None.

    Attributes
    ----------
    cascade
        The pricers, in call order.
    master
        A prototype, which is copied for each run of column generation.
    finalizer
        The integer solver.
    selection_cascade
        The pricers of hyperparameter selection, if they differ from `cascade`.
    names
        The names of the master and the finalizer, by role.
    wrapper
        The argument of `wrap_backends`, which `create_backend` also applies.
    """

    cascade: Cascade
    master: Master | None = None
    finalizer: Finalizer | None = None
    selection_cascade: Cascade | None = None
    names: Mapping[str, str] = field(default_factory=dict)
    wrapper: BackendWrapper | None = None

    @classmethod
    def of(
        cls, pricer: Any, master: Any = None, finalizer: Any = None, selection_pricer: Any = None
    ) -> Stack:
        """Create a stack from backend names or instances.

        Parameters
        ----------
        pricer
            One pricer, or a list that becomes a cascade in that order.
        master, finalizer
            The LP and integer solvers. None leaves the role empty.
        selection_pricer
            The pricer or pricers of hyperparameter selection. None uses `pricer`.
        """
        return cls(
            Cascade(resolve_stages("pricer", pricer)),
            None if master is None else resolve_backend("master", master),
            None if finalizer is None else resolve_backend("finalizer", finalizer),
            None
            if selection_pricer is None
            else Cascade(resolve_stages("pricer", selection_pricer)),
            {"master": get_display_name(master), "finalizer": get_display_name(finalizer)},
        )

    def wrap_backends(self, wrapper: BackendWrapper) -> Stack:
        """Return the stack with each backend replaced by ``wrapper(role, name, backend)``.

        The pricers of hyperparameter selection have the role ``"selection_pricer"``.
        """

        def wrap_cascade(role: str, cascade: Cascade) -> Cascade:
            stages = {name: wrapper(role, name, pricer) for name, pricer in cascade.stages.items()}
            return replace(cascade, stages=stages)

        def wrap_solver(role: str, solver: Any) -> Any:
            return solver and wrapper(role, self.names.get(role, get_display_name(solver)), solver)

        return replace(
            self,
            cascade=wrap_cascade("pricer", self.cascade),
            master=wrap_solver("master", self.master),
            finalizer=wrap_solver("finalizer", self.finalizer),
            selection_cascade=wrap_cascade("selection_pricer", self.get_selection_stack().cascade),
            wrapper=wrapper,
        )

    def create_backend(self, role: Role, choice: Any) -> Any:
        """Create an additional backend of `role` from the name `choice`, and apply `wrapper`."""
        backend = resolve_backend(role, choice)
        return self.wrapper(role, get_display_name(choice), backend) if self.wrapper else backend

    def get_selection_stack(self) -> Stack:
        """Return the stack that prices with `selection_cascade`."""
        return replace(self, cascade=self.selection_cascade or self.cascade)

    def close(self) -> None:
        """Call `close` on every backend that defines it, at the end of a fit."""
        selection_pricers = self.selection_cascade.stages.values() if self.selection_cascade else ()
        pricers = [*self.cascade.stages.values(), *selection_pricers]
        for backend in (self.master, self.finalizer, *pricers):
            if close := getattr(backend, "close", None):
                close()

    def new_master(self) -> Master:
        """Return a copy of `master` for one run of column generation."""
        assert self.master is not None
        return copy.deepcopy(self.master)
