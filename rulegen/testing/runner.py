"""Run the conformance checks directly or as pytest cases."""

import copy
import ctypes
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from typing import IO, Any

import cloudpickle
lazy import pytest

from rulegen.backends.registry import get_display_name, resolve_backend
from rulegen.backends.spec import ROLES, Role
from rulegen.common.parameter_validation import check_choice, check_fraction
from rulegen.engine.certificate import DEFAULT_TOLERANCE
from rulegen.testing import finalizers, incremental_masters, masters, pricers
from rulegen.testing.assertions import CheckSkipped, assert_true

Check = Callable[[Any, float], None]


@dataclass(frozen=True)
class CheckResult:
    """The outcome of one check.

    `failure` is the error message, or None if the check passed. A check of an optional ability that
    the backend lacks is `skipped`, and does not fail.
    """

    name: str
    failure: str | None
    skipped: bool = False

    @property
    def passed(self) -> bool:
        """Whether the check passed."""
        return self.failure is None


def list_checks(role: Role) -> list[Check]:
    """List the checks of `role`, followed by the silence and pickling checks of all roles."""
    check_choice("role", role, ROLES)
    by_role: dict[Role, tuple[Check, ...]] = {
        "master": (*masters.CHECKS, *incremental_masters.CHECKS),
        "pricer": pricers.CHECKS,
        "finalizer": finalizers.CHECKS,
    }

    short_check = masters.CHECKS[-1] if role == "master" else by_role[role][-1]

    def check_silence(backend: Any, tolerance: float) -> None:
        with tempfile.TemporaryFile("w+", errors="replace") as sink:
            with _redirect_output(sink):
                short_check(backend, tolerance)
            sink.seek(0)
            printed = sink.read(200)
        assert_true(not printed, f"the backend printed {printed!r}, expected no output")

    return [*by_role[role], check_silence, check_pickling]


def get_check_name(check: Check) -> str:
    """Return the name under which `check` is reported."""
    return check.__name__.removeprefix("check_")


def check_pickling(backend: Any, tolerance: float) -> None:
    """Check that an unused `backend` can be pickled, as is needed for worker processes."""
    cloudpickle.loads(cloudpickle.dumps(backend))


def check_backend(
    role: Role, backend: Any, tolerance: float = DEFAULT_TOLERANCE
) -> list[CheckResult]:
    """Run every check for a role.

    Parameters
    ----------
    role
        ``"master"``, ``"pricer"`` or ``"finalizer"``.
    backend
        A name or an instance.
    tolerance
        The numerical tolerance of the solver. Results may have 50 times this relative error.

    Returns
    -------
    list of CheckResult
        The outcome of each check. A failure is reported here, and is not raised.
    """
    check_fraction("tolerance", tolerance)
    checks, prototype = list_checks(role), resolve_backend(role, backend)
    results = []
    for check in checks:
        failure, skipped = None, False
        try:
            check(copy.deepcopy(prototype), tolerance)
        except CheckSkipped:
            skipped = True
        except AssertionError as error:
            failure = str(error)
        except Exception as error:
            failure = f"{type(error).__name__}: {error}"
        results.append(CheckResult(get_check_name(check), failure, skipped))
    return results


def parametrize_with_checks(
    role: Role, *backends: Any, tolerance: float = DEFAULT_TOLERANCE
) -> Any:
    """Decorate ``def test(check): check()`` to make a pytest case per backend and check.

    Parameters
    ----------
    role, tolerance
        As for `check_backend`.
    *backends
        Names or instances. Each case gets a fresh copy.

    Returns
    -------
    pytest.MarkDecorator
        A decorator that supplies the test's argument `check`.
    """

    def run_check(backend: Any, check: Check) -> None:
        try:
            check(copy.deepcopy(resolve_backend(role, backend)), tolerance)
        except CheckSkipped as reason:
            pytest.skip(str(reason))

    def build_case(backend: Any, check: Check) -> Any:
        name = f"{role}-{get_display_name(backend)}-{get_check_name(check)}"
        return pytest.param(lambda: run_check(backend, check), id=name)

    cases = [build_case(backend, check) for backend in backends for check in list_checks(role)]
    return pytest.mark.parametrize("check", cases)


@contextmanager
def _redirect_output(sink: IO[str]) -> Iterator[None]:
    """Redirect Python's output, and native writes to the standard descriptors, to `sink`."""
    _flush_streams()
    saved = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    try:
        for descriptor in saved:
            os.dup2(sink.fileno(), descriptor)
        with redirect_stdout(sink), redirect_stderr(sink):
            yield
    finally:
        _flush_streams()
        for descriptor, original in saved.items():
            os.dup2(original, descriptor)
            os.close(original)


def _flush_streams() -> None:
    sys.stdout.flush()
    sys.stderr.flush()
    if os.name == "posix":
        ctypes.CDLL(None).fflush(None)
