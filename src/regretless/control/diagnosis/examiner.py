"""`diagnose`: find real transitions that a model never trained on, and try it on them."""

import math
from dataclasses import replace
from typing import Any, cast

import numpy as np
import scipy

from regretless.control.agent import Agent
from regretless.control.agents.neural import NeuralLearner
from regretless.control.agents.policies import Policy
from regretless.control.diagnosis import measures
from regretless.control.diagnosis.findings import Diagnosis, Source
from regretless.control.folders import load_agent
from regretless.control.logged import read_transitions
from regretless.control.models import trust
from regretless.control.models.base import Model
from regretless.control.spaces import Spaces
from regretless.control.transitions import Transitions
from regretless.errors import InputError
from regretless.numerics.arrays import Floats
from regretless.numerics.streams import resolve_seed
from regretless.numerics.workers import Progress
from regretless.storage.atomic import PathLike

_STEPS, _STRETCHES, _PARTICLES = 50, 256, 100
_MOST_NUMBERS = 20_000_000  # in the particles of all rollouts
_LEAST_ROWS, _TWIN_SHARE, _MOST_TWIN_FITS = 20, 0.8, 20
_GRADIENT_STARTS, _SHOWN = 16, 3


def diagnose(
    run: PathLike | Agent,
    *,
    data: Any = None,
    seed: int | None = None,
    progress: Progress | None = None,
) -> Diagnosis:
    """Measure how far an agent's model can be trusted. It takes no real step.

    Args:
        run: a training's folder, a saved agent's file, or an `Agent`.
        data: real transitions to try the model on, as for `train`. By default they are the latest
            ones of the run's evaluations. If it had none, a twin of the model is fitted to the
            first four fifths of the run's transitions and tried on the rest.
        seed: for the particles; by default the run's own.
        progress: called now and then with the fraction done.
    """
    agent = run if isinstance(run, Agent) else load_agent(run, reward="none", terminated="none")
    learner = cast(NeuralLearner[Any], agent._learner)
    if not learner.has_model:
        raise InputError(
            f"{agent.method.name} has no model of amounts to diagnose. Those that do are pets, "
            "mbpo, mve, pilco and backprop."
        )
    if not learner.state["fitted"]:
        raise InputError(
            f"The model has not been fitted yet: the agent has {len(agent):,} transitions, and "
            f"begins at {learner.method.random_steps:,}."
        )
    seed = resolve_seed(agent.seed if seed is None else seed)
    with learner.precision():
        return _examined(
            agent, learner, *_unseen(agent, learner, data), seed, progress or (lambda _: None)
        )


def _unseen(agent: Agent, learner: NeuralLearner[Any], data: Any) -> tuple[Source, Floats, Floats]:
    """Where the unseen transitions come from, those that the model learns from, and they."""
    trained = agent.rows[: learner.state["trained_on"]]
    if data is not None:
        rows = read_transitions(data, agent.spaces)
        is_new = _is_new(rows, trained, agent.spaces)
        if is_new.sum() < _LEAST_ROWS:
            raise InputError(
                f"The data have {is_new.sum():,} transitions that the model did not train on, of "
                f"{len(rows):,}. It takes {_LEAST_ROWS}."
            )
        return "data", trained, rows[is_new]
    if len(agent.held_out) >= _LEAST_ROWS:
        return "evaluations", trained, agent.held_out
    cut = min(round(_TWIN_SHARE * len(agent)), len(agent) - _LEAST_ROWS)
    if cut < _LEAST_ROWS:
        raise InputError(f"{len(agent)} transitions are too few to hold any out. Pass --data.")
    return "twin", agent.rows[:cut], agent.rows[cut:]


def _is_new(rows: Floats, trained: Floats, spaces: Spaces) -> Any:
    """Copies may have been rounded. Whole numbers recur by themselves, so those are all new."""
    if spaces.observation.whole.all():
        return np.ones(len(rows), bool)
    old, new = (
        np.hstack([data.observation, data.action, data.next_observation])
        for data in (Transitions.of(each, spaces) for each in (trained, rows))
    )
    scale = 1e-3 * old.std(axis=0) + 1e-6 * abs(old).max(axis=0) + 1e-300
    found = scipy.spatial.KDTree(old / scale).query(
        (new / scale).clip(-1e9, 1e9), p=np.inf, distance_upper_bound=1
    )
    return np.isinf(found[0])


def _twin(learner: NeuralLearner[Any], rows: Floats, random: np.random.Generator) -> Model:
    """A new model with the same settings, fitted about as often."""
    method, model = learner.method, learner.method.model.new(learner.spaces, random)
    steps, first = int(learner.state["fitted"]), method.random_steps
    fits = max(math.log(steps / first, 1.2), (steps - first) / method.fit_every) + 1
    for _ in range(1 if learner.real is np.float64 else min(round(fits), _MOST_TWIN_FITS)):
        model, _ = model.fitted(rows, random)
    return cast(Model, model)


def _examined(
    agent: Agent,
    learner: NeuralLearner[Any],
    source: Source,
    trained: Floats,
    rows: Floats,
    seed: int,
    progress: Progress,
) -> Diagnosis:
    spaces, random, world = agent.spaces, np.random.default_rng(seed), learner.world
    trained, rows = learner.shifted(trained), learner.shifted(rows)
    if source == "twin":
        world = replace(world, model=_twin(learner, trained, random))
    progress(0.1)
    spreads = trust.spreads_of(np.concatenate([trained, rows]), spaces)
    count = min(
        _STRETCHES, max(_MOST_NUMBERS // (_STEPS * _PARTICLES * (len(spaces.observation) + 2)), 8)
    )
    starts = np.sort(random.permutation(len(rows))[:count])
    rollouts = trust.rolled_out(world, rows, starts, _STEPS, _PARTICLES, random)
    progress(0.4)

    reals, data = spaces.observation.reals, Transitions.of(rows[starts], spaces)
    names = [*(spaces.observation.names[at] for at in reals), "reward"]
    before = trust.joined(spaces, data.observation, data.reward, 0 * data.reward)
    policy = learner.state.get("policy") or Policy.new(spaces, [64, 64], random).rescaled(rows, 1)
    some = random.permutation(data.observation)[:_GRADIENT_STARTS]
    return Diagnosis(
        *(agent.method, len(trained), len(rows), source, "policy" in learner.state, seed),
        measures.errors(rollouts, before, spreads),
        measures.calibration(rollouts, spreads > 0, random),
        measures.uncertainty(world, trained, rows[starts], random),
        measures.trajectories(
            rollouts, names, np.append(learner.state["origin"][reals], 0), _SHOWN
        ),
        measures.gradients(
            policy,
            world,
            some,
            agent.method.discount,
            random,
            lambda share: progress(0.7 + 0.3 * share),
        ),
    )
