"""The server while a job or its store stands still, in this process so that either can be held."""

import asyncio
import gc
import subprocess
import sys
import threading
import weakref

import httpx
import pytest

from regretless.live.server.app import App
from regretless.live.server.keys import Keys
from tests.live.servers import eventually


@pytest.fixture
def held(experiment, monkeypatch):
    """Run a check with a client, while the named method never returns."""
    app = App(experiment().keeper.store, Keys("admin", "client"), most_waiting=99)
    entered, over = threading.Semaphore(0), threading.Event()

    def stand_still(*_, **__):
        entered.release()
        over.wait()
        raise OSError

    async def checked(check):
        options = {"base_url": "http://test", "headers": {"X-API-Key": "admin"}}
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app), **options) as client:
            await asyncio.wait_for(check(client, lambda: asyncio.to_thread(entered.acquire)), 60)

    def run(method, check):
        monkeypatch.setattr(f"regretless.live.{method}", stand_still)
        asyncio.run(checked(check))

    yield run
    over.set()
    app.service.close()


def test_long_jobs_do_not_hold_up_metrics_and_are_cut_off_with_503(held):
    async def check(client, entered):
        jobs = [asyncio.create_task(client.post("/experiments/shop/rebuild")) for _ in range(8)]
        for _ in jobs:
            await entered()
        assert (await client.get("/metrics")).is_success
        for job in jobs:
            job.cancel()  # as Uvicorn does at the end of a shutdown
        assert [each.status_code for each in await asyncio.gather(*jobs)] == [503] * 8

    held("upkeep.rebuild", check)


def test_a_frozen_store_is_unhealthy(held, monkeypatch):
    async def check(client, _):
        assert (await client.post("/experiments/shop/decisions")).status_code == 503
        assert (await client.get("/health")).status_code == 503

    monkeypatch.setattr("regretless.live.server.service.DEADLINE", 0.1)
    held("store.store.Store.begin", check)


def test_the_command_ends_though_a_thread_never_does():
    script = (
        "import threading, regretless.cli.serve as command, regretless.live.server.app as app\n"
        "app.serve = lambda *_, **__: threading.Thread(target=threading.Event().wait).start()\n"
        "command.serve()"
    )
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)


def test_a_deleted_experiment_leaves_the_servers_memory(held):
    async def check(client, _):
        await client.get("/experiments/shop")
        service = client._transport.app.service
        model = weakref.ref(service.experiment("shop").keeper.model)
        await client.delete("/experiments/shop")
        await asyncio.to_thread(eventually, lambda: (gc.collect(), model() is None)[1])

    held("upkeep.rebuild", check)
