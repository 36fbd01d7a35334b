"""What `serve` promises when things go wrong, each against real server processes."""

import os
import random
import resource
import signal
import socket
import stat
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import polars as pl
import pytest
import sqlalchemy as sa

import regretless as rl
from tests.live.servers import KEYS, Server, eventually
from tests.live.visitors import assert_agrees_with_log

PATH = "/experiments/shop"
only_sqlite = pytest.mark.parametrize("store", ["sqlite"], indirect=True)


class Caller:
    """Decides and rewards until a request fails, and next time sends that request again."""

    def __init__(self, name, size):
        self.name, self.size, self.turn = name, size, 0
        self.decisions, self.rewards, self.unrewarded = {}, {}, []

    def step(self, server):
        if self.unrewarded:
            rewards = [{"id": key, "reward": len(key) % 3 + at} for at, key in self.unrewarded]
            self._post(server, "rewards", rewards)
            self.rewards |= {each["id"]: each["reward"] for each in rewards}
            self.unrewarded = []
        else:
            units = [f"{self.name}-{self.turn}-{at}" for at in range(self.size)]
            made = self._post(server, "decisions", [{"unit": unit} for unit in units])
            self.decisions |= {each["id"]: (each["arm"], each["probability"]) for each in made}
            self.unrewarded = [(at % 2, each["id"]) for at, each in enumerate(made)]
            self.turn += 1

    def run(self, server):
        with suppress(httpx.HTTPError):
            while True:
                self.step(server)

    def _post(self, server, route, items):
        if self.size == 1:
            return [server.client.post(f"{PATH}/{route}", json=items[0]).raise_for_status().json()]
        return server.client.post(f"{PATH}/{route}/batch", json=items).raise_for_status().json()


def assert_holds_exactly_what_was_acknowledged(server, callers):
    """The request that got no answer is repeated first, so every row must have had one."""
    for caller in callers:
        caller.step(server)
    with rl.Experiment("shop", store=server.store) as shop:
        log, rewards = shop.log(), shop.log(rewards=True)
        assert sorted(log.select("id", "arm", "probability").rows()) == sorted(
            (key, *made) for caller in callers for key, made in caller.decisions.items()
        )
        assert sorted(rewards.select("id", "reward").rows()) == sorted(
            pair for caller in callers for pair in caller.rewards.items()
        )
        shown = server.admin.get(PATH).json()
        assert (shown["decisions"], shown["rewards"]) == (log.height, rewards.height)
        for arm in shown["arms"]:
            own = log.filter(pl.col("arm") == arm["arm"], ~pl.col("pending"))["reward"]
            assert (arm["count"], arm["mean"]) == (len(own), pytest.approx(own.mean()))
        shop.rebuild()
        assert_agrees_with_log(shop)


def callers():
    return [Caller(str(number), size) for number, size in enumerate([1, 1, 1, 1, 50, 500])]


@pytest.mark.parametrize("rounds", [4, pytest.param(100, marks=pytest.mark.long)])
def test_kill_9_under_load_loses_nothing_and_counts_nothing_twice(store, tmp_path, rounds):
    crowd, luck = callers(), random.Random(0)
    for _ in range(rounds):
        with Server(store, tmp_path) as server, ThreadPoolExecutor(len(crowd)) as pool:
            server.create("shop")
            turns = [caller.turn for caller in crowd]
            running = [pool.submit(caller.run, server) for caller in crowd]
            eventually(lambda turns=turns: crowd[-1].turn > turns[-1] + 1)
            time.sleep(0.3 * luck.random())
            assert not any(each.done() for each in running)
            server.process.kill()
    with Server(store, tmp_path) as server:
        assert_holds_exactly_what_was_acknowledged(server, crowd)


def test_a_clean_stop_answers_what_is_under_way(store, tmp_path):
    with Server(store, tmp_path) as server, ThreadPoolExecutor(1) as pool:
        server.create("shop")
        with rl.Experiment("shop", store=store) as shop, shop.keeper.turn():
            answer = pool.submit(server.client.post, f"{PATH}/decisions")
            eventually(lambda: "in_flight 1.0" in server.admin.get("/metrics").text)
            server.process.send_signal(signal.SIGTERM)
            time.sleep(0.5)
        assert (answer.result().status_code, server.process.wait(60)) == (200, 0)
    assert [path.name for path in tmp_path.glob("live.db-*")] == []


@only_sqlite
@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="It needs Linux.")
def test_a_full_disk_gives_errors_and_then_recovers(store, tmp_path):
    crowd, unlimited = callers(), resource.RLIM_INFINITY
    with Server(store, tmp_path) as server:
        server.create("shop")
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (1_000_000, unlimited))
        with ThreadPoolExecutor(len(crowd)) as pool:
            list(pool.map(lambda caller: caller.run(server), crowd))
        refused = server.client.post(f"{PATH}/decisions/batch", json=[{}] * 5_000)
        assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
        assert ("Cannot use the store" in server.output, store[10:] in refused.text) == (
            True,
            False,
        )
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
        assert_holds_exactly_what_was_acknowledged(server, crowd)


@pytest.mark.parametrize("store", ["postgres"], indirect=True)
def test_a_lost_database_gives_errors_and_then_recovers(store, tmp_path, postgres):
    crowd, name = callers(), sa.make_url(store).database
    with Server(store, tmp_path) as server, ThreadPoolExecutor(len(crowd)) as pool:
        server.create("shop")
        for _ in range(5):
            turn, running = crowd[-1].turn, [pool.submit(each.run, server) for each in crowd]
            eventually(lambda turn=turn: crowd[-1].turn > turn)
            postgres.exec_driver_sql(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
            postgres.exec_driver_sql(
                f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'"
            )
            eventually(lambda running=running: all(each.done() for each in running))
            assert server.client.post(f"{PATH}/decisions").status_code == 503
            assert server.client.get("/health").status_code == 503
            assert "regretless_store_up 0.0" in server.admin.get("/metrics").text
            postgres.exec_driver_sql(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
            assert server.client.get("/health").status_code == 200
        assert_holds_exactly_what_was_acknowledged(server, crowd)


def test_two_servers_give_each_id_and_unit_one_answer_and_learn_each_reward_once(store, tmp_path):
    with Server(store, tmp_path) as one, Server(store, tmp_path) as two:
        servers, start = [one, two] * 2, threading.Barrier(4)

        def race(server):
            start.wait()
            server.create("shop", arms=list(range(20)))
            made, repeats = [], []
            for at in range(100):
                start.wait()
                ask = {"id" if at % 2 else "unit": at}
                made.append(server.client.post(f"{PATH}/decisions", json=ask).json())
                reward = {"id": made[-1]["id"], "reward": at % 3}
                repeats.append(
                    server.client.post(f"{PATH}/rewards", json=reward).json()["repeated"]
                )
            return made, repeats

        with ThreadPoolExecutor(4) as pool:
            made, repeats = zip(*pool.map(race, servers), strict=True)
        assert list(made) == [made[0]] * 4
        assert [sum(each) for each in zip(*repeats, strict=True)] == [3] * 100
        shown = [server.admin.get(PATH).json() for server in (one, two)]
        assert shown[0] == shown[1]
        assert (shown[0]["decisions"], sum(arm["count"] for arm in shown[0]["arms"])) == (100, 100)


def test_overload_is_refused_at_once_and_a_locked_store_in_time(store, tmp_path):
    with Server(store, tmp_path, "--max-waiting", "5") as server, ThreadPoolExecutor(5) as pool:
        server.create("shop")
        with rl.Experiment("shop", store=store) as shop:
            with shop.keeper.turn():
                waiting = [pool.submit(server.client.post, f"{PATH}/decisions") for _ in range(5)]
                eventually(lambda: "in_flight 5.0" in server.admin.get("/metrics").text)
                extra = server.client.post(f"{PATH}/decisions")
                assert (extra.status_code, extra.headers["Retry-After"]) == (503, "1")
                assert "overloaded" in extra.text
                assert server.client.get("/health").is_success
                eventually(lambda: any(each.done() for each in waiting))
            statuses = [each.result().status_code for each in waiting]
            assert 503 in statuses
            assert server.client.post(f"{PATH}/decisions").is_success
            assert shop.status().decisions == statuses.count(200) + 1


@only_sqlite
def test_keys_are_generated_private_and_kept(store, tmp_path):
    file, seen = tmp_path / "live.db.keys", []
    for given in ({}, {"REGRETLESS_CLIENT_KEY": "mine"}):
        with Server(store, tmp_path, keys=given) as server:
            kept = dict(line.split("=") for line in file.read_text().split())
            seen.append(kept)
            statuses = []
            for key in [*kept.values(), "mine"]:
                with server.caller(key) as caller:
                    statuses.append(caller.get("/experiments").status_code)
            assert statuses == ([200, 401, 403] if given else [200, 403, 401])
            assert server.url.startswith("http://127.0.0.1:")
            assert [key for key in kept.values() if key in server.output] == []
    assert (seen[0], stat.S_IMODE(file.stat().st_mode)) == (seen[1], 0o600)


def test_the_command_refuses_to_start_unsafely(tmp_path):
    def refusal(*flags, **keys):
        command = [sys.executable, "-m", "regretless", "serve", "--port", "0", *flags]
        done = subprocess.run(
            command,
            capture_output=True,
            text=True,
            cwd=tmp_path,
            env=os.environ | keys,
            timeout=120,
        )
        assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
        return done.stderr

    assert "would be an admin" in refusal(**dict.fromkeys(KEYS, "same"))
    (tmp_path / "shared").write_text("".join(f"{name}={key}\n" for name, key in KEYS.items()))
    (tmp_path / "shared").chmod(0o644)
    assert "chmod 600" in refusal("--keys", "shared")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "already in use" in refusal("--port", str(taken.getsockname()[1]))
