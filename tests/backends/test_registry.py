import json
import sys

import pytest

from rulegen import BackendError, backend
from rulegen.backends.discovery import discover_backends

PLUGIN = """
from rulegen.plugin import Backend, hookimpl
@hookimpl
def rulegen_backends():
    return [Backend({name!r}, "pricer", dict, {requires!r})]
"""


@pytest.fixture
def install_plugin(tmp_path, monkeypatch):
    """Make a distribution with one entry point visible, as pip would."""

    def install_plugin(package, source):
        (tmp_path / f"{package}.py").write_text(source)
        dist_info = tmp_path / f"{package}-2.5.dist-info"
        dist_info.mkdir()
        (dist_info / "METADATA").write_text(f"Name: {package}\nVersion: 2.5\n")
        (dist_info / "entry_points.txt").write_text(f"[rulegen]\nsame_entry = {package}\n")
        monkeypatch.delitem(sys.modules, package, raising=False)
        monkeypatch.syspath_prepend(tmp_path)
        discover_backends.cache_clear()

    yield install_plugin
    discover_backends.cache_clear()


@pytest.mark.parametrize(
    "source",
    [
        "import absent_solver",
        "raise SystemExit(3)",
        PLUGIN.replace("rulegen_backends", "rulegen_backend"),
        PLUGIN.replace("return", "return 1 / 0 #"),
        "",
    ],
)
def test_failing_plugin_is_listed_and_isolated(install_plugin, cli, source):
    install_plugin("broken", source.format(name="x", requires=()))
    install_plugin("working", PLUGIN.format(name="custom", requires=()))
    listing = json.loads(cli("backends", "--json"))
    assert [entry["origin"] for entry in listing["failed_plugins"]] == ["broken"]
    (custom,) = (entry for entry in listing["backends"] if entry["name"] == "custom")
    assert (custom["origin"], custom["version"], custom["available"]) == ("working", "2.5", True)


def test_duplicate_name_error_lists_both_packages(install_plugin):
    install_plugin("duplicate", PLUGIN.format(name="bitset", requires=()))
    with pytest.raises(BackendError, match="registered by") as error:
        backend("pricer", "bitset")
    assert "duplicate" in str(error.value) and "rulegen" in str(error.value)
    assert backend("pricer", "enumeration")


def test_missing_package_error_names_package(install_plugin, cli):
    install_plugin("dependent", PLUGIN.format(name="custom", requires=("absent-solver",)))
    assert "pip install absent-solver" in cli("backends")
    with pytest.raises(BackendError, match="pip install absent-solver"):
        backend("pricer", "custom")
