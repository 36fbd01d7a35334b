"""JSON in and out: bodies, replies, errors, and how the OpenAPI document describes them."""

from typing import Any

from pydantic import TypeAdapter
from pydantic_core import from_json, to_json
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Scope

from regretless.errors import ConflictError, InputError, NotFoundError

_ASK_FOR_THE_KEY = 'Basic realm="regretless: any name, and the admin key"'  # in a browser
_OFREP_CODES = {404: "FLAG_NOT_FOUND", 400: "INVALID_CONTEXT"}


class RefusalError(Exception):
    """A request that is turned down with this status. OFREP's errors also have a `code`."""

    def __init__(self, status: int, message: str, code: str | None = None) -> None:
        super().__init__(message)
        self.status, self.code = status, code


def reply(content: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(to_json(content, inf_nan_mode="null"), status, headers, "application/json")


def body_of(request: Request) -> bytes:
    """The guard has read it, within the limit."""
    return request.scope["body"]  # type: ignore[no-any-return]


def fields_of(request: Request) -> dict[str, Any]:
    try:
        fields = from_json(body_of(request) or b"{}", allow_inf_nan=False)
    except ValueError as error:
        raise RefusalError(422, f"The body is no JSON: {error}.", "PARSE_ERROR") from None
    if not isinstance(fields, dict):
        raise RefusalError(422, "The body must be a JSON object.", "PARSE_ERROR")
    return fields


def status_of(error: Exception) -> int:
    if isinstance(error, RefusalError):
        return error.status
    kinds = {NotFoundError: 404, ConflictError: 409, InputError: 422, OSError: 503}
    return next((status for kind, status in kinds.items() if isinstance(error, kind)), 500)


def ofrep_failure(error: Exception) -> tuple[int, dict[str, str]]:
    status = 400 if status_of(error) in (409, 422) else status_of(error)
    code = getattr(error, "code", None) or _OFREP_CODES.get(status, "GENERAL")
    return status, {"errorCode": code, "errorDetails": str(error)}


def refusal(error: Exception, scope: Scope) -> Response:
    status, content, path = status_of(error), {"error": str(error)}, scope["path"]
    if path.startswith("/ofrep/"):
        status, content = ofrep_failure(error)
        if key := path.partition("/flags/")[2]:
            content["key"] = key
    challenge = _ASK_FOR_THE_KEY if scope["method"] == "GET" else "Bearer"
    headers = {401: {"WWW-Authenticate": challenge}, 503: {"Retry-After": "1"}}
    return reply(content, status, headers.get(status))


def documented(body: Any = None, answer: Any = None, **parameters: Any) -> dict[str, Any]:
    """A route's part of the OpenAPI document. Routes parse their own bodies, which is quicker."""
    extra: dict[str, Any] = {"parameters": []}
    for name, schema in parameters.items():
        place = {"in": "path", "required": True} if schema is str else {"in": "query"}
        extra["parameters"].append({"name": name, "schema": _schema(schema), **place})
    if body is not None:
        extra["requestBody"] = {"content": {"application/json": {"schema": _schema(body)}}}
    if answer is not None:
        extra["responses"] = {"200": {"content": {"application/json": {"schema": _schema(answer)}}}}
    return {"openapi_extra": extra}


def _schema(kind: Any) -> dict[str, Any]:
    schema = TypeAdapter(kind).json_schema()
    return _inlined(schema, schema.pop("$defs", {}))  # type: ignore[no-any-return]


def _inlined(part: Any, definitions: dict[str, Any]) -> Any:
    if isinstance(part, list):
        return [_inlined(each, definitions) for each in part]
    if not isinstance(part, dict):
        return part
    if "$ref" in part:
        return _inlined(definitions[part["$ref"].rpartition("/")[2]], definitions)
    return {key: _inlined(each, definitions) for key, each in part.items()}
