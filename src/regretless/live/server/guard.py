"""What stands before every route: keys, the size of bodies, overload, errors as JSON, metrics."""

import asyncio
import base64
import binascii
import hmac
import logging
import re
import time
from collections.abc import Callable

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from regretless.errors import InputError
from regretless.limits import LARGEST_BODY
from regretless.live.server.keys import Keys
from regretless.live.server.metrics import Metrics
from regretless.live.server.replies import RefusalError, refusal

_FOR_CLIENTS = re.compile(r"/experiments/[^/]+/(decisions|rewards)(/batch)?|/ofrep/.*", re.DOTALL)
_ALWAYS_ANSWERED = ("/health", "/metrics")
_MOST_BYTES = 16 * LARGEST_BODY  # in all the bodies that are held at once
_UPLOAD_SECONDS = 30
_TOO_LARGE = f"A body may have {LARGEST_BODY:,} bytes. Send smaller batches."
_OVERLOADED = "The server is overloaded. Try again shortly."
_STOPPING = "The server is stopping. The request may have taken effect, and is safe to repeat."
_log = logging.getLogger("regretless.serve")


class Guard:
    """Plain ASGI, since it runs for every decision. It puts the body in `scope["body"]`."""

    def __init__(self, app: ASGIApp, keys: Keys, metrics: Metrics, most_waiting: int) -> None:
        self._app, self._metrics, self._most_waiting = app, metrics, most_waiting
        self._admin, self._client = keys.admin.encode(), keys.client.encode()
        self._waiting = self._bytes = 0
        metrics.waiting.set_function(lambda: self._waiting)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, status, held = time.perf_counter(), 0, None

        async def watched(message: Message) -> None:
            nonlocal status
            status = status or message["status"]
            await send(message)

        def hold(size: int) -> None:
            """Make room for more of a body that did not state its length."""
            nonlocal held
            if held is not None and size > held:
                self._reserve(size, held)
                held = size

        try:
            path, headers = scope["path"], dict(scope["headers"])
            if path != "/health":
                self._authorize(scope, headers)
            if path not in _ALWAYS_ANSWERED:
                held = self._admit(headers)
            scope["body"] = await _whole_body(receive, hold) if held else b""
            await self._app(scope, receive, watched)
        except (RefusalError, InputError, OSError) as error:
            if not status:
                await refusal(error, scope)(scope, receive, watched)
        except asyncio.CancelledError:  # by a shutdown that could wait no longer
            if not status:
                await refusal(RefusalError(503, _STOPPING), scope)(scope, receive, watched)
        except Exception:
            _log.exception("A request failed.")
            if not status:
                fault = RefusalError(500, "The server failed, and has logged why.")
                await refusal(fault, scope)(scope, receive, watched)
        finally:
            if held is not None:
                self._waiting, self._bytes = self._waiting - 1, self._bytes - held
            route = getattr(scope.get("route"), "path", "")
            self._metrics.count(route, status, time.perf_counter() - started)

    def _authorize(self, scope: Scope, headers: dict[bytes, bytes]) -> None:
        scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
        if scheme.lower() != b"bearer":
            # A browser repeats Basic unasked, even for another site's form, so it may only read.
            reads = scheme.lower() == b"basic" and scope["method"] == "GET"
            key = _password(key) if reads else headers.get(b"x-api-key", b"")
        if hmac.compare_digest(key := key.strip(), self._client):
            if not (scope["method"] == "POST" and _FOR_CLIENTS.fullmatch(scope["path"])):
                raise RefusalError(403, "The client key can only decide and reward.")
        elif not hmac.compare_digest(key, self._admin):
            raise RefusalError(401, "Send a valid key, in the header 'Authorization: Bearer KEY'.")

    def _admit(self, headers: dict[bytes, bytes]) -> int:
        """Reserve a place, and room for the body. Returns how much room."""
        size = 1 if b"transfer-encoding" in headers else int(headers.get(b"content-length", 0))
        if self._waiting >= self._most_waiting:
            raise RefusalError(503, _OVERLOADED)
        self._reserve(size, 0)
        self._waiting += 1
        return size

    def _reserve(self, size: int, held: int) -> None:
        if size > LARGEST_BODY:
            raise RefusalError(413, _TOO_LARGE)
        if self._bytes + size - held > _MOST_BYTES:
            raise RefusalError(503, _OVERLOADED)
        self._bytes += size - held


def _password(credentials: bytes) -> bytes:
    try:
        return base64.b64decode(credentials).partition(b":")[2]
    except binascii.Error:
        return b""


async def _whole_body(receive: Receive, hold: Callable[[int], None]) -> bytes:
    body = bytearray()
    try:
        async with asyncio.timeout(_UPLOAD_SECONDS):
            while True:
                message = await receive()
                if message["type"] != "http.request":
                    raise RefusalError(400, "The body ended early.")
                body += message["body"]
                hold(len(body))
                if not message.get("more_body"):
                    return bytes(body)
    except TimeoutError:
        raise RefusalError(408, f"The body took over {_UPLOAD_SECONDS} seconds.") from None
