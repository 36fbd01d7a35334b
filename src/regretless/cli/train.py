"""`regretless train`."""

import ast
import itertools
import re
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from regretless.cli import flags, output
from regretless.errors import InputError

_ENV = "A Gymnasium id, or module:callable for a function or class that makes the environment."
_AGENT = (
    "q-learning, dyna-q, dyna-q-plus, pets, sac, mbpo, mve, pilco or backprop, with settings as "
    "in mbpo:horizon=3. May be repeated.  [default: dyna-q where a table fits, and otherwise mbpo]"
)
_MODEL = (
    "ensemble, deterministic, bootstrap, bnn or gp, with settings as in bnn:width=32.  [default: "
    "gp for pilco, and otherwise ensemble]"
)
_PROPAGATION = (
    "How uncertainty is carried over imagined steps: mean, keep, redraw or moments.  [default: the "
    "agent's own]"
)
_OUT = "A folder for checkpoints and metrics.  [default: a new one in runs/]"
_FUNCTION = "of an observation, an action and the next observation, in place of the learned one."


def _pairs(name: str, description: str) -> Any:
    return Option(name, metavar="KEY=VALUE", help=f"{description} May be repeated.")


def train(
    env: Annotated[str, Argument(metavar="ENV", help=_ENV)],
    agent: Annotated[list[str] | None, Option(metavar="SPEC", help=_AGENT)] = None,
    model: Annotated[str | None, Option(metavar="SPEC", help=_MODEL)] = None,
    propagation: Annotated[str | None, Option(metavar="NAME", help=_PROPAGATION)] = None,
    steps: Annotated[int | None, flags.count("Real steps in each run.  [default: 10000]")] = None,
    out: Annotated[Path | None, Option(metavar="FOLDER", help=_OUT)] = None,
    resume: Annotated[bool, Option("--resume", help="Go on with the training in --out.")] = False,
    settings: Annotated[list[str] | None, _pairs("--set", "A setting of the agents.")] = None,
    env_args: Annotated[list[str] | None, _pairs("--env-arg", "An argument for ENV.")] = None,
    eval_every: Annotated[
        int | None, flags.count("Steps between evaluations.  [default: a tenth]")
    ] = None,
    eval_episodes: Annotated[
        int | None, flags.count("Episodes in each, or 0.  [default: 5]")
    ] = None,
    episode_steps: Annotated[
        int | None, flags.count("The most steps in any episode.  [default: the time limit]")
    ] = None,
    data: Annotated[
        str | None, Option(metavar="FILE", help="Logged transitions to start from.")
    ] = None,
    reward: Annotated[
        str | None, Option(metavar="MODULE:NAME", help=f"A reward {_FUNCTION}")
    ] = None,
    terminated: Annotated[
        str | None, Option(metavar="MODULE:NAME", help="Termination, likewise.")
    ] = None,
    seed: flags.Seed = None,
    seeds: Annotated[
        int | None, flags.count("Runs of each agent, from --seed on.  [default: 1]")
    ] = None,
    jobs: Annotated[
        int | None, flags.count("Runs at a time.  [default: one for each core]")
    ] = None,
    cluster: flags.Cluster = None,
    as_json: flags.Json = False,
    report: flags.Report = None,
) -> None:
    """Learn to control this environment."""
    # A report may go into the folder that the training is about to make.
    is_inside = report and out and report.resolve().parent == out.resolve() and not out.exists()
    flags.check_outputs([None if is_inside else report], filter(None, [data]))
    from regretless.control import trainer

    arguments = {key: _literal(text) for key, text in _split(env_args, "--env-arg").items()}
    with output.progress_bar("Training") as progress:
        result = trainer.train(
            env,
            agent or None,
            model=model,
            propagation=propagation,
            steps=steps,
            out=out if out or resume else _new_folder(env),
            resume=resume,
            settings=_split(settings, "--set"),
            env_args=arguments or None,
            eval_every=eval_every,
            eval_episodes=eval_episodes,
            episode_steps=episode_steps,
            data=data,
            reward=reward,
            terminated=terminated,
            seed=seed,
            seeds=seeds,
            jobs=jobs,
            cluster=cluster,
            progress=progress,
        )
    output.show(result, as_json=as_json, report=report)


def _split(pairs: list[str] | None, flag: str) -> dict[str, str]:
    parts = [pair.partition("=") for pair in pairs or []]
    for key, equals, value in parts:
        if not (equals and key.strip()):
            raise InputError(f"Write {flag} as KEY=VALUE, not {key + equals + value!r}.")
    return {key.strip(): value.strip() for key, _, value in parts}


def _literal(text: str) -> Any:
    """A Python literal, with true, false and none in any letter case; otherwise the text."""
    try:
        return ast.literal_eval(text.title() if text.lower() in ("true", "false", "none") else text)
    except (ValueError, SyntaxError, TypeError):
        return text


def _new_folder(env: str) -> Path:
    paths = (
        Path("runs", f"{re.sub(r'[^A-Za-z0-9_.-]', '-', env)}-{n}") for n in itertools.count(1)
    )
    return next(path for path in paths if not path.exists())
