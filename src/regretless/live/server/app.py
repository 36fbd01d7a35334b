"""The application, put together, and the process that serves it."""

import gc
import ipaddress
import signal
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import prometheus_client
import uvicorn
from fastapi import APIRouter, FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from regretless._version import __version__
from regretless.errors import InputError, NotFoundError
from regretless.live.server import admin, ofrep, pages, traffic
from regretless.live.server.guard import Guard
from regretless.live.server.keys import SHORTEST_IN_PUBLIC, Keys, find_keys
from regretless.live.server.replies import RefusalError, refusal, reply
from regretless.live.server.service import Service
from regretless.live.store.databases import SQLite
from regretless.live.store.store import Store
from regretless.live.warming import warm

_ABOUT = (
    "Send a key as 'Authorization: Bearer KEY'. The client key can only decide and reward. "
    "An error is JSON: 401 without a valid key, 403 with the wrong one, 404, 409 for a conflict, "
    "413 for a large body, 422 for a bad one, and 503 when it is safe to retry with the same id."
)
#: How Uvicorn is run. There is no access log, for speed; the metrics count requests.
UVICORN: dict[str, Any] = {
    "access_log": False,
    "log_level": "warning",
    "proxy_headers": False,
    "server_header": False,
    "timeout_graceful_shutdown": 15,
    "timeout_keep_alive": 75,
    "ws": "none",
}
router = APIRouter(tags=["Watching"])


@router.get("/health", openapi_extra={"security": []})
async def health(request: Request) -> Response:
    """Needs no key. It is 503 from a failure of the store until that can be read again."""
    service = request.app.service
    if service.store.failing:
        await service.names()
    return reply({"status": "ok"})


@router.get("/metrics")
async def metrics(request: Request) -> Response:
    """For Prometheus."""
    service = request.app.service
    registry = service.metrics.registry
    text = await service.promptly(lambda: prometheus_client.generate_latest(registry))
    return Response(text, media_type=prometheus_client.CONTENT_TYPE_LATEST)


async def _unrouted(request: Request, error: Any) -> Response:
    message = f"{error.detail}: {request.method} {request.scope['path']}. /docs lists the routes."
    return refusal(RefusalError(error.status_code, message), request.scope)


async def _for_the_guard(request: Request, error: Exception) -> Response:
    raise error


class App(FastAPI):
    """An ASGI application. Browsers on the `origins` may call it."""

    def __init__(
        self, store: Store, keys: Keys, *, most_waiting: int, origins: Sequence[str] = ()
    ) -> None:
        super().__init__(
            title="regretless",
            description=_ABOUT,
            version=__version__,
            docs_url=None,  # These two would load scripts from elsewhere.
            redoc_url=None,
            redirect_slashes=False,
            exception_handlers={HTTPException: _unrouted, Exception: _for_the_guard},
        )
        for each in (traffic.router, ofrep.router, admin.router, router, pages.router):
            self.include_router(each)
        self.service, self.pages = Service(store), pages.Pages()
        self._keys, self._most_waiting, self._origins = keys, most_waiting, origins

    def build_middleware_stack(self) -> ASGIApp:
        routed = _with_shortcut(super().build_middleware_stack())
        guarded = Guard(routed, self._keys, self.service.metrics, self._most_waiting)
        if not self._origins:
            return guarded
        return CORSMiddleware(
            guarded, self._origins, ["POST"], ["*"], expose_headers=["ETag", "Retry-After"]
        )

    def openapi(self) -> dict[str, Any]:
        schemes = {"securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}}
        return super().openapi() | {"components": schemes, "security": [{"key": []}]}


def _with_shortcut(app: ASGIApp) -> ASGIApp:
    """Call the clients' routes directly. FastAPI's layers would cost more than a decision does."""
    routes: list[Any] = [*traffic.router.routes, *ofrep.router.routes]

    async def call(scope: Scope, receive: Receive, send: Send) -> None:
        for route in routes if scope.get("method") == "POST" else ():
            if match := route.path_regex.fullmatch(scope["path"]):
                scope["route"], scope["path_params"] = route, match.groupdict()
                response = await route.endpoint(Request(scope))
                return await response(scope, receive, send)  # type: ignore[no-any-return]
        return await app(scope, receive, send)

    return call


def serve(
    url: str,
    *,
    host: str,
    port: int,
    key_file: Path | None,
    most_waiting: int,
    origins: Sequence[str],
    say: Callable[[str], None],
) -> None:
    """Serve until SIGINT or SIGTERM, and then answer the requests that are under way."""
    with _listening(host, port) as listener:
        store = Store(url)
        database = store.database
        beside = f"{database.path}.keys" if isinstance(database, SQLite) else "regretless.keys"
        keys = find_keys(key_file or Path(beside))
        address, port = listener.getsockname()[:2]
        if not ipaddress.ip_address(address).is_loopback and (
            min(len(keys.admin), len(keys.client)) < SHORTEST_IN_PUBLIC
        ):
            raise InputError(f"Beyond loopback, a key needs {SHORTEST_IN_PUBLIC} characters.")
        app = App(store, keys, most_waiting=most_waiting, origins=origins)
        warm("auto", False)
        for name in store.names():
            with suppress(NotFoundError):
                app.service.experiment(name).keeper.warm()
        gc.freeze()  # What was imported need never be searched for cycles again.
        server = uvicorn.Server(uvicorn.Config(app, **UVICORN))
        for number in (signal.SIGINT, signal.SIGTERM):  # so that a clean stop exits with 0
            signal.signal(number, lambda *_: setattr(server, "should_exit", True))
        say(f"The store is {database.name}." + f" The keys are in {keys.file}." * bool(keys.file))
        say(f"Listening on http://{f'[{address}]' if ':' in address else address}:{port}")
        try:
            server.run([listener])
        finally:
            app.service.close()


def _listening(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2_048)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (")[0]
        raise InputError(f"Cannot listen on {host}:{port}: {cause}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
