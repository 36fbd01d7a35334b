"""OpenFeature's remote evaluation protocol. A flag is an experiment, a targeting key a unit."""

import asyncio
import hashlib
from typing import Annotated, Any

from fastapi import APIRouter, Request, Response
from pydantic import Field
from typing_extensions import TypedDict

from regretless.errors import InputError, NotFoundError
from regretless.live import deciding
from regretless.live.messages import ASK, Ask, Decision, Prefetch
from regretless.live.server.replies import (
    RefusalError,
    documented,
    fields_of,
    ofrep_failure,
    reply,
)

router = APIRouter(prefix="/ofrep/v1/evaluate", tags=["OpenFeature"])


class _Evaluation(TypedDict):
    context: Annotated[
        dict[str, Any], Field(description="The targetingKey, and features of the context.")
    ]


@router.post("/flags/{name}", **documented(_Evaluation, name=str))
async def evaluate_flag(request: Request) -> Response:
    """Decide for the targeting key. The metadata holds the decision_id to reward."""
    name = request.path_params["name"]
    (decision,) = await request.app.service.submit(name, deciding.decide, [_ask_of(request)])
    return reply(_flag(name, decision))


@router.post("/flags", **documented(_Evaluation))
async def evaluate_all_flags(request: Request) -> Response:
    """Prefetch every experiment's arm. None counts as shown until it is evaluated singly."""
    service, asks = request.app.service, [_ask_of(request)]
    names = await service.names()

    async def prefetched(name: str) -> dict[str, Any] | None:
        try:
            return _flag(name, (await service.submit(name, deciding.prefetch, asks))[0])
        except NotFoundError:
            return None
        except InputError as error:
            return {"key": name, **ofrep_failure(error)[1]}

    response = reply({"flags": [*filter(None, await asyncio.gather(*map(prefetched, names)))]})
    tag = response.headers["ETag"] = f'"{hashlib.sha256(response.body).hexdigest()[:32]}"'
    unchanged = request.headers.get("If-None-Match") == tag
    return Response(status_code=304, headers={"ETag": tag}) if unchanged else response


def _ask_of(request: Request) -> Ask:
    context = fields_of(request).get("context") or {}
    if not isinstance(context, dict):
        raise InputError("The context must be a JSON object.")
    if (unit := context.pop("targetingKey", None)) in (None, ""):
        message = "The context needs a targetingKey: the visitor who keeps the arm."
        raise RefusalError(400, message, "TARGETING_KEY_MISSING")
    return ASK.python({"unit": unit, "context": context})


def _flag(name: str, answer: Decision | Prefetch) -> dict[str, Any]:
    key, arm, probability = answer
    return {
        "key": name,
        "value": arm,
        "variant": str(arm).lower() if isinstance(arm, bool) else str(arm),
        "reason": "SPLIT",
        "metadata": ({"decision_id": key} if key else {}) | {"probability": probability},
    }
