"""The routes that clients call: decisions and rewards, singly and in batches."""

from typing import Annotated

from fastapi import APIRouter, Request, Response
from pydantic import Field
from typing_extensions import TypedDict

from regretless.limits import MOST_IN_A_BATCH
from regretless.live import deciding, rewarding
from regretless.live.messages import ASK, ASKS, REPORT, REPORTS, Ask, Decision, Receipt, Report
from regretless.live.server.replies import body_of, documented, reply

router = APIRouter(prefix="/experiments/{name}", tags=["Deciding and rewarding"])
_Decided = TypedDict("_Decided", Decision.__annotations__)  # type: ignore[misc]
_Received = TypedDict("_Received", Receipt.__annotations__)  # type: ignore[misc]
_BATCH = Field(max_length=MOST_IN_A_BATCH)


@router.post("/decisions", **documented(Ask, _Decided, name=str))
async def decide(request: Request) -> Response:
    """Draw an arm and log it. An id or a unit that was seen before keeps its answer."""
    asks = [ASK.json(body_of(request) or b"{}")]
    service, name = request.app.service, request.path_params["name"]
    ((key, arm, probability),) = await service.submit(name, deciding.decide, asks)
    return reply({"id": key, "arm": arm, "probability": probability})


@router.post("/rewards", **documented(Report, _Received, name=str))
async def reward(request: Request) -> Response:
    """Report a decision's reward. A retry counts once."""
    reports = [REPORT.json(body_of(request))]
    service, name = request.app.service, request.path_params["name"]
    ((status, repeated),) = await service.submit(name, rewarding.reward, reports)
    return reply({"status": status, "repeated": repeated})


@router.post(
    "/decisions/batch", **documented(Annotated[list[Ask], _BATCH], list[_Decided], name=str)
)
async def decide_many(request: Request) -> Response:
    """A decision for each request in a list or, if any is refused, for none."""
    service, name = request.app.service, request.path_params["name"]
    made = await service.submit(name, deciding.decide, ASKS.json(body_of(request)))
    return reply([{"id": key, "arm": arm, "probability": chance} for key, arm, chance in made])


@router.post(
    "/rewards/batch", **documented(Annotated[list[Report], _BATCH], list[_Received], name=str)
)
async def reward_many(request: Request) -> Response:
    """Report each reward in a list or, if any is refused, none."""
    service, name = request.app.service, request.path_params["name"]
    receipts = await service.submit(name, rewarding.reward, REPORTS.json(body_of(request)))
    return reply([{"status": status, "repeated": repeated} for status, repeated in receipts])
