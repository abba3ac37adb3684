import sys

import pytest

from rulegen.backends.discovery import discover_backends
from rulegen.conditions.plugin_registry import discover_kinds
from tests.support.manual import ROOT

EXAMPLE_SOURCE = (ROOT / "examples/regex-condition/rulegen_regex.py").read_text()


def clear_plugin_caches():
    discover_kinds.cache_clear()
    discover_backends.cache_clear()


@pytest.fixture
def install_plugin(tmp_path, monkeypatch):
    """Return a function that installs a distribution, and returns its entry point file."""

    def install_plugin(package="rulegen-regex", source=EXAMPLE_SOURCE):
        module_name = package.replace("-", "_")
        (tmp_path / f"{module_name}.py").write_text(source)
        dist_info = tmp_path / f"{module_name}-1.0.dist-info"
        dist_info.mkdir()
        (dist_info / "METADATA").write_text(f"Name: {package}\nVersion: 1.0\n")
        (dist_info / "entry_points.txt").write_text(f"[rulegen]\nkind = {module_name}\n")
        sys.modules.pop(module_name, None)
        monkeypatch.syspath_prepend(tmp_path)
        clear_plugin_caches()
        return dist_info / "entry_points.txt"

    yield install_plugin
    clear_plugin_caches()
