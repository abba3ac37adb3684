import csv
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from rulegen.cli.main import main
from tests.support.paths import NOTICES

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_directory():
    if "RULEGEN_DATA" not in os.environ:
        pytest.skip("needs the real data sets; set RULEGEN_DATA to their directory")
    return Path(os.environ["RULEGEN_DATA"]).resolve()


@pytest.fixture(scope="session")
def notices():
    with NOTICES.open(newline="") as stream:
        rows = list(csv.DictReader(stream))
    return [row["message"] for row in rows], [row["Qcode"] for row in rows]


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Return a function that runs a command in a temporary directory.

    The function returns standard output or, with `fails=True`, the error message. `cli.warnings`
    holds the standard error of the last command.
    """
    monkeypatch.chdir(tmp_path)

    def run_command(*arguments, fails=False):
        status = main([str(argument) for argument in arguments])
        captured = capsys.readouterr()
        assert bool(status) == fails, captured.err
        run_command.warnings = captured.err
        return captured.err or captured.out if fails else captured.out

    return run_command


@pytest.fixture(scope="session")
def browser():
    browser_path, driver_path = shutil.which("chromium"), shutil.which("chromedriver")
    if not (browser_path and driver_path):
        pytest.skip("needs the programs chromium and chromedriver")
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = browser_path
    flags = (
        "headless disable-gpu disable-background-networking disable-component-update disable-sync"
    )
    for flag in flags.split() + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(driver_path)) as session:
        yield session
