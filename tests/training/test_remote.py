"""Fits on worker processes of a Dask cluster on loopback."""

import _thread
import json
import os
import signal
import sys
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from joblib import parallel_config
from joblib.parallel import get_active_backend

from rulegen import LADClassifier, RuleSetClassifier, backend, load
from rulegen.plugin import Limits, SearchResult
from rulegen.training.parallel import run_tasks
from rulegen.training.remote import run_remotely
from tests.support.paths import LOANS, NOTICES

distributed = pytest.importorskip("distributed")
# Dask leaves sockets and processes to the garbage collector.
pytestmark = pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(host="127.0.0.1", **options) as cluster,
        cluster.get_client() as cluster_client,
    ):
        yield cluster_client


def test_scheduler_option_gives_the_local_model(client, cli):
    fit = ["fit", NOTICES, "--target", "Qcode", "--text", "message", "-o"]
    cli(*fit, "local.json")
    with distributed.get_task_stream(client) as stream:
        cli(*fit, "dask.json", "--scheduler", client.scheduler.address)
    assert stream.data
    assert load("dask.json").content == load("local.json").content


@pytest.mark.parametrize(
    "estimator",
    [RuleSetClassifier(max_complexity=6), LADClassifier(max_covers=None)],
    ids=["rules", "lad"],
)
def test_model_equals_the_local_one_after_a_worker_dies(client, estimator, tmp_path):
    marker, parent_pid = tmp_path / "killed", os.getpid()

    class WorkerKillingPricer:
        """Kills the first worker that uses it."""

        def search(self, problem, limits):
            if os.getpid() != parent_pid and not marker.exists():
                try:
                    Path(marker).touch(exist_ok=False)
                    os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
                except FileExistsError:
                    pass
            return backend("pricer", "beam").search(problem, limits)

    X = pd.read_csv(LOANS)
    y = X.pop("home") + X.pop("outcome")
    local_rules = estimator.set_params(pricer=WorkerKillingPricer()).fit(X, y).rules_
    client.wait_for_workers(2)
    with client.as_current(), parallel_config("dask"):
        assert estimator.fit(X, y).rules_ == local_rules
    assert marker.exists()


def test_call_counts_on_a_cluster_equal_the_local_ones(client, cli):
    def count_calls(*options):
        fit = ["fit", NOTICES, "--target", "Qcode", "--text", "message", "-o", "model.json"]
        rows = json.loads(cli(*fit, "--json", *options))["statistics"]["backends"]
        return {(row["role"], row["name"]): row["calls"] for row in rows}

    expected = count_calls()
    assert expected["pricer", "bitset"] > 0
    assert count_calls("--scheduler", client.scheduler.address) == expected


def test_tasks_survive_the_loss_of_every_copy_of_the_data(tmp_path):
    marker = tmp_path / "killed"

    def add_or_exit(shared, item, limits):
        if not marker.exists():
            marker.touch()
            os._exit(1)
        return shared + item

    options = {"n_workers": 1, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(host="127.0.0.1", **options) as cluster,
        cluster.get_client(),
        parallel_config("dask"),
    ):
        assert run_tasks(add_or_exit, 10, [1, 2], Limits(), -1) == [11, 12]
    assert marker.exists()


@pytest.mark.parametrize("has_late_worker", [False, True])
def test_the_time_limit_holds_on_a_cluster_that_starts_without_workers(has_late_worker, caplog):
    limits = Limits.after(3600 if has_late_worker else 0.2)

    def wait_until_expired(shared, item, task_limits):
        if has_late_worker:
            distributed.Event("started").set()
        while not task_limits.expired:
            time.sleep(0.01)
        return item

    def add_worker_and_expire():
        while "has no worker" not in caplog.text:
            time.sleep(0.01)
        cluster.scale(1)
        distributed.Event("started", empty_client).wait()
        object.__setattr__(limits, "deadline", 0)

    def run_with_limits():
        arguments = {"items": [1], "time_fractions": [1.0], "limits": limits}
        dask_backend = get_active_backend()[0]
        return list(run_remotely(dask_backend, 1, wait_until_expired, None, **arguments))

    options = {"n_workers": 0, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(host="127.0.0.1", **options) as cluster,
        cluster.get_client() as empty_client,
        parallel_config("dask"),
    ):
        if has_late_worker:
            threading.Thread(target=add_worker_and_expire, daemon=True).start()
            assert run_with_limits() == [1]
        else:
            assert run_tasks(wait_until_expired, None, [1, 2], limits, -1) == [1, 2]
    assert "has no worker" in caplog.text


def test_worker_with_clock_skew_honours_time_limit_and_ctrl_c(notices, tmp_path):
    started, stopped = tmp_path / "started", tmp_path / "stopped"

    class BlockingPricer:
        def search(self, problem, limits):
            started.touch()
            while not limits.expired:
                time.sleep(0.01)
            stopped.touch()
            return SearchResult()

    def set_clock_ahead():
        monotonic = time.monotonic
        sys.modules["rulegen.engine.clock"].time = SimpleNamespace(
            monotonic=lambda: monotonic() + 90
        )

    def wait_until_exists(path):
        while not path.exists():
            time.sleep(0.01)

    options = {"n_workers": 1, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with (
        distributed.LocalCluster(host="127.0.0.1", **options) as cluster,
        cluster.get_client() as single_worker_client,
        parallel_config("dask"),
    ):
        single_worker_client.run(lambda: __import__("rulegen.engine.clock") and set_clock_ahead())
        with distributed.get_task_stream(single_worker_client) as stream:
            model = RuleSetClassifier(max_complexity=6, time_limit=60, verbose=True).fit(*notices)
        assert stream.data
        assert not model.model_.content.training.timed_out

        threading.Thread(
            target=lambda: (wait_until_exists(started), _thread.interrupt_main())
        ).start()
        with pytest.raises(KeyboardInterrupt):
            RuleSetClassifier(max_complexity=6, pricer=BlockingPricer()).fit(*notices)
        wait_until_exists(stopped)
    signal.signal(signal.SIGINT, previous_handler)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_multiprocessing_backend_gives_the_local_rules(notices):
    local_rules = RuleSetClassifier(max_complexity=6).fit(*notices).rules_
    with parallel_config("multiprocessing"):
        assert RuleSetClassifier(max_complexity=6, n_jobs=2).fit(*notices).rules_ == local_rules
