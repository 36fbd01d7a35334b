"""The pages: the dashboard, and the OpenAPI document in words. They have no outside assets."""

import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from fastapi import APIRouter, Request, Response
from starlette.responses import HTMLResponse

from regretless.errors import NotFoundError
from regretless.live.experiment import Experiment
from regretless.live.server.replies import documented
from regretless.reports.pages import render

router = APIRouter(tags=["Pages"], default_response_class=HTMLResponse)
_HEADERS = {"Cache-Control": "no-store", "X-Frame-Options": "DENY"}
_SLOW = 3.0  # A page that takes more seconds is kept for ten times as long.


class Pages:
    """Draws one page at a time, so that looking cannot crowd out deciding."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept: dict[str, tuple[float, int, str]] = {}

    def of(self, experiment: Experiment) -> str:
        from regretless.live.overview import Overview

        name, log = experiment.name, f"../experiments/{quote(experiment.name, safe='')}/log"
        links = {
            "All experiments": "../",
            "Log as CSV": log,
            "Log as Parquet": f"{log}?format=parquet",
            "Rewards as CSV": f"{log}?rewards=true",
        }
        with self._lock:
            with experiment.keeper.reading() as ledger:
                revision, started = ledger.head.revision, time.monotonic()
            self._kept = {key: kept for key, kept in self._kept.items() if kept[0] > started}
            if name in self._kept and self._kept[name][1] == revision:
                return self._kept[name][2]
            page = Overview.of(experiment.keeper).page(links)
            if (took := time.monotonic() - started) > _SLOW:
                self._kept[name] = started + 11 * took, revision, page
            return page


@router.get("/")
async def dashboard(request: Request) -> Response:
    """The experiments. A browser asks for a name, which may be any, and the admin key."""
    service = request.app.service

    def statuses() -> Iterator[Any]:
        for name in service.store.names():
            with suppress(NotFoundError):
                yield f"dashboard/{quote(name, safe='')}", service.experiment(name).status()

    rows = await service.run(lambda: list(statuses()))
    page = render("experiments.html", title="Experiments", rows=rows, links={"API": "docs"})
    return HTMLResponse(page, headers=_HEADERS)


@router.get("/dashboard/{name}", **documented(name=str))
async def experiment_page(request: Request) -> Response:
    """One experiment: whether it has a winner, its traffic, and its pending and late rewards."""
    app, name = request.app, request.path_params["name"]
    page = await app.service.run(lambda: app.pages.of(app.service.experiment(name)))
    return HTMLResponse(page, headers=_HEADERS)


@router.get("/docs")
async def api_page(request: Request) -> Response:
    """This page. The same as a document is at /openapi.json."""
    document, groups = request.app.openapi(), dict[str, list[Any]]()
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            body = operation.get("requestBody", {}).get("content", {}).get("application/json")
            answer = operation["responses"]["200"].get("content", {}).get("application/json")
            route = (
                f"{method.upper()} {path}",
                operation["description"],
                *map(_fields, (body, answer)),
            )
            groups.setdefault(operation["tags"][0], []).append(route)
    links = {"Dashboard": "./", "OpenAPI document": "openapi.json"}
    about = document["info"]["description"]
    page = render("api.html", title="HTTP API", about=about, groups=groups, links=links)
    return HTMLResponse(page, headers=_HEADERS)


def _fields(content: dict[str, Any] | None) -> list[tuple[str, str, str]]:
    """Each field's name, type and meaning."""
    schema = (content or {}).get("schema", {})
    schema = schema.get("items", schema)
    return [
        (
            name,
            _type(field) + ", required" * (name in schema.get("required", ())),
            field.get("description", ""),
        )
        for name, field in schema.get("properties", {}).items()
    ]


def _type(field: dict[str, Any]) -> str:
    kinds = field.get("enum") or field.get("type") or list(map(_type, field.get("anyOf", ())))
    return kinds if isinstance(kinds, str) else " or ".join(x for x in kinds if x != "null")
