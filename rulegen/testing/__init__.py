"""Conformance checks for backends. docs/plugins.md shows how to run them."""

from rulegen.testing.runner import CheckResult, check_backend, parametrize_with_checks

__all__ = ["CheckResult", "check_backend", "parametrize_with_checks"]
