"""The routes that manage experiments. Each is one call of `Experiment`."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from fastapi import APIRouter, Request, Response
from pydantic import AwareDatetime, Field
from starlette.background import BackgroundTask
from starlette.responses import FileResponse

from regretless.live import upkeep
from regretless.live.experiment import Experiment
from regretless.live.messages import Key
from regretless.live.plan import Change, Label, Terms, check_name
from regretless.live.server.replies import documented, fields_of, reply
from regretless.settings import Settings

router = APIRouter(prefix="/experiments", tags=["Managing"])


class Stop(Settings):
    winner: Label | None = Field(None, description="By default the winner of the analysis.")


class Prune(Settings):
    before: AwareDatetime = Field(description="A time with its zone, such as 2027-01-31T00:00Z.")


class Erase(Settings):
    units: list[Key | int] = Field(min_length=1)


class Export(Settings):
    format: Literal["csv", "parquet"] = "csv"
    rewards: bool = False


async def _on(request: Request, job: Callable[[Experiment], Any]) -> Response:
    """Reply with what the job gives or, if that is nothing, with the experiment."""
    service = request.app.service

    def run() -> Any:
        experiment = service.experiment(request.path_params["name"])
        result = job(experiment)
        return experiment.status().to_dict() if result is None else result

    return reply(await service.run(run))


@router.get("")
async def list_experiments(request: Request) -> Response:
    """The experiments' names."""
    return reply({"experiments": await request.app.service.names()})


@router.put("/{name}", **documented(Terms, name=str))
async def create(request: Request) -> Response:
    """Create an experiment. If it exists with these settings, nothing changes."""
    store, name = request.app.service.store, check_name(request.path_params["name"])
    given = {key: value for key, value in fields_of(request).items() if value is not None}
    Terms(**given)
    await request.app.service.run(
        lambda: upkeep.exists(store, name, given) or upkeep.create(store, name, given)
    )
    return await read(request)


@router.get("/{name}", **documented(name=str))
async def read(request: Request) -> Response:
    """Its settings, how many decisions and rewards it received, and what it learned of each arm."""
    return await _on(request, lambda _: None)


@router.patch("/{name}", **documented(Change, name=str))
async def change(request: Request) -> Response:
    """Add, pause, retire or resume arms, or change a setting."""
    wanted = Change(**fields_of(request))
    return await _on(request, lambda experiment: upkeep.change(experiment.keeper, wanted))


@router.delete("/{name}", **documented(name=str))
async def delete(request: Request) -> Response:
    """Remove the experiment with its whole log, for good."""

    def job(experiment: Experiment) -> dict[str, str]:
        experiment.delete()
        request.app.service.forget(experiment.name)
        return {"deleted": experiment.name}

    return await _on(request, job)


@router.get("/{name}/analysis", **documented(name=str))
async def analyze(request: Request) -> Response:
    """Each arm against the control, as `regretless analyze --json` prints it."""
    return await _on(request, lambda experiment: experiment.analyze().to_dict())


@router.get("/{name}/gain", **documented(name=str))
async def gain(request: Request) -> Response:
    """The same for the policy against the holdout."""
    return await _on(request, lambda experiment: experiment.gain().to_dict())


@router.get("/{name}/log", **documented(name=str, format=Literal["csv", "parquet"], rewards=bool))
async def export(request: Request) -> Response:
    """The decisions or, with rewards=true, the rewards as they were reported."""
    service, name = request.app.service, request.path_params["name"]
    wanted = Export(**dict[str, Any](request.query_params))
    folder = tempfile.TemporaryDirectory()
    path = Path(folder.name, f"log.{wanted.format}")
    await service.run(lambda: service.experiment(name).export(path, rewards=wanted.rewards))
    saved_as = f"{name}{'-rewards' * wanted.rewards}.{wanted.format}"
    return FileResponse(path, filename=saved_as, background=BackgroundTask(folder.cleanup))


@router.post("/{name}/stop", **documented(Stop, name=str))
async def stop(request: Request) -> Response:
    """Give everyone one arm."""
    winner = Stop(**fields_of(request)).winner

    def job(experiment: Experiment) -> None:
        experiment.stop(winner)

    return await _on(request, job)


@router.post("/{name}/rebuild", **documented(name=str))
async def rebuild(request: Request) -> Response:
    """Forget what was learned, and learn it again from the log."""
    return await _on(request, Experiment.rebuild)


@router.post("/{name}/prune", **documented(Prune, name=str))
async def prune(request: Request) -> Response:
    """Remove old decisions. What they taught stays."""
    before = Prune(**fields_of(request)).before
    return await _on(request, lambda experiment: {"pruned": experiment.prune(before)})


@router.post("/{name}/erase", **documented(Erase, name=str))
async def erase(request: Request) -> Response:
    """Remove these units' decisions and rewards, and unlearn them."""
    units = Erase(**fields_of(request)).units
    return await _on(request, lambda experiment: {"erased": experiment.erase(*units)})
