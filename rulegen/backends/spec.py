"""The registration of a backend."""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, get_args

from rulegen.common.parameter_validation import check_choice

Role = Literal["master", "pricer", "finalizer"]
ROLES: tuple[Role, ...] = get_args(Role)


@dataclass(frozen=True)
class Backend:
    """The registration of a backend for one role.

    Attributes
    ----------
    name
        The name by which users select the backend. It must be unique within the role.
    factory
        Creates the backend from the user's keyword options. A ``"module:attribute"`` string is
        imported on first use, so that listing backends loads no solver.
    requires
        The distributions that must be installed for the factory to work.
    role
        ``"master"``, ``"pricer"`` or ``"finalizer"``.
    """

    name: str
    role: Role
    factory: Callable[..., Any] | str
    requires: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        check_choice("role", self.role, ROLES)
        if isinstance(self.requires, str):
            object.__setattr__(self, "requires", (self.requires,))

    def load_factory(self) -> Callable[..., Any]:
        """Return `factory` as a callable, importing it if it is a string."""
        return pkgutil.resolve_name(self.factory) if isinstance(self.factory, str) else self.factory
