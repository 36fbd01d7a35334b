"""`simulate`: which policy earns most on a problem."""

from collections.abc import Iterable, Mapping
from itertools import groupby
from operator import itemgetter
from typing import Any

from regretless import limits
from regretless.bandits.blocks import Outcome, Plan
from regretless.bandits.checks import distinct_arms, whole
from regretless.bandits.comparison import Comparison
from regretless.bandits.policies.base import Policy
from regretless.bandits.policies.registry import as_policy, by_name
from regretless.bandits.problems import Abrupt, ContextualProblem, Drift, FromResults, Problem
from regretless.bandits.problems.registry import names_a_file, problem_from_spec
from regretless.bandits.state import Goal, sign_of
from regretless.errors import InputError
from regretless.numerics.streams import resolve_seed
from regretless.numerics.workers import Progress, Task, Workers, check_jobs, shares_of, working

Policies = Policy | str | Iterable[Policy | str] | Mapping[str, Policy | str]
DEFAULT_POLICIES = ("uniform", "epsilon-greedy", "ucb", "kl-ucb", "thompson")
_CONTEXTUAL_DEFAULTS = ("uniform", "thompson", "linucb", "lints", "inverse-gap", "kernel-ucb")
# Work is counted in arms scored. Threads pay from a tenth of a second, processes from several.
_WORTH_THREADS = 1e8
_WORTH_PROCESSES = 2e9


def simulate(
    problem: Problem | Any,
    policies: Policies | None = None,
    *,
    steps: int | None = None,
    runs: int | None = None,
    delay: int = 0,
    batch: int = 1,
    goal: Goal = "maximize",
    seed: int | None = None,
    jobs: int | None = None,
    cluster: Any = None,
    arm_features: Any = None,
    progress: Progress | None = None,
) -> Comparison:
    """Play each policy on the problem for `steps` tries, in each of `runs` independent runs.

    Args:
        problem: one of `rl.problems`, its spec, or a table of results as a path or a frame.
        policies: policies or specs, or a dict of them by name. By default a sensible set.
        steps: by default what suits the problem.
        runs: by default from 200 to 2,000, fewer as the steps grow; with contexts, 10.
        delay: how many further steps pass before a reward is known.
        batch: rewards that are known reach the policy only after every so many steps.
        goal: whether larger or smaller rewards are better.
        seed: all policies meet the same luck under it. By default a fresh one, kept in the result.
        jobs: cores to use, by default all of them if the work is long. It changes no number.
        cluster: a Dask client, or the address of its scheduler, to do the work.
        arm_features: for a problem with contexts, a table or a dict that describes each arm.
        progress: called now and then with the fraction done.

    >>> from regretless import problems
    >>> result = simulate(problems.Bernoulli([0.2, 0.8]), ["uniform", "ucb"], steps=500, seed=1)
    >>> result.leader
    'ucb'
    """
    check_jobs(jobs)
    problem, seed, sign = _as_problem(problem), resolve_seed(seed), sign_of(goal)
    steps = whole(
        "steps", problem.default_steps() if steps is None else steps, 1, limits.MOST_STEPS
    )
    suggested_runs = min(max(round(20_000_000 // steps, -2), 200), 2_000)
    if isinstance(problem, ContextualProblem):
        steps, suggested_runs = int(min(steps, problem.most_steps())), 10
    runs = whole("runs", suggested_runs if runs is None else runs, 1, limits.MOST_RUNS)
    delay = whole("delay", delay, 0, limits.MOST_WAITING)
    batch = whole("batch", batch, 1, limits.MOST_WAITING)
    given = by_name(_defaults(problem, steps) if policies is None else policies)
    named = [(name, as_policy(each)) for name, each in given]
    plan = _plan(problem, arm_features, steps, delay, batch, sign, seed)
    chosen = [policy for _, policy in named]
    for policy in chosen:  # A prior that does not fit is refused before any work.
        policy.new_state(plan.arms, 1, sign)
    total = (len(chosen) + plan.has_baseline) * steps * runs
    with working(jobs, cluster, total, progress) as workers:
        outcomes = _play(plan, chosen, runs, workers)
        baseline = _baseline(plan, runs, workers) if plan.has_baseline else None
    return Comparison(plan, named, outcomes, baseline)


def _plan(
    problem: Problem, arm_features: Any, steps: int, delay: int, batch: int, sign: float, seed: int
) -> Plan:
    if not isinstance(problem, ContextualProblem):
        if arm_features is not None:
            raise InputError("Arm features need a problem with contexts: linear, or --label.")
        arms = problem.new_world(seed, range(1), sign).arms
        return Plan(problem, arms, steps, delay, batch, sign, seed)
    from regretless.bandits.contextual.episodes import EpisodePlan

    arms = distinct_arms(problem.labels())
    if steps * (len(arms) + problem.width()) > limits.MOST_EPISODE_CELLS:
        raise InputError(
            f"With contexts, steps times the number of arms and features may be "
            f"{limits.MOST_EPISODE_CELLS:,}. Take fewer than {steps:,} steps."
        )
    if arm_features is not None:
        from regretless.tables.features import read_arm_features

        arm_features = read_arm_features(arm_features, arms)
    return EpisodePlan(problem, arms, steps, delay, batch, sign, seed, arm_features)


def _as_problem(problem: Any) -> Problem:
    if isinstance(problem, Problem):
        return problem
    if isinstance(problem, str) and not names_a_file(problem):
        return problem_from_spec(problem)
    if isinstance(problem, type):
        raise InputError(f"Give a problem and not its class: {problem.__name__}(...).")
    if isinstance(problem, list | tuple) and problem and isinstance(problem[0], int | float):
        raise InputError("For arms with these rates, give rl.problems.Bernoulli(rates).")
    return FromResults(problem)


def _defaults(problem: Problem, steps: int) -> list[str]:
    if isinstance(problem, ContextualProblem):
        return list(_CONTEXTUAL_DEFAULTS)
    window = min(max(steps // 10, 50), 100_000)
    forgetting = [f"ucb:window={window}", f"thompson:window={window}"]
    return [*DEFAULT_POLICIES, *forgetting * isinstance(problem, Drift | Abrupt)]


def _play(plan: Plan, policies: list[Policy], runs: int, workers: Workers) -> list[Outcome]:
    tasks, owners = [], []
    for number, policy in enumerate(policies):
        width = plan.width(policy, runs)
        for share in shares_of(runs, width):
            tasks.append(Task((policy, share, width), plan.steps * len(share)))
            owners.append(number)
    compiled = all(map(plan.is_compiled, policies))
    cost = sum(map(plan.cost, policies)) * plan.steps * runs
    long = cost >= (_WORTH_THREADS if compiled else _WORTH_PROCESSES)
    outcomes = workers.in_order(plan.play, tasks, long=long, threads=compiled)
    groups = groupby(zip(owners, outcomes, strict=True), itemgetter(0))
    return [Outcome.joined([outcome for _, outcome in own]) for _, own in groups]


def _baseline(plan: Plan, runs: int, workers: Workers) -> Outcome:
    tasks = [Task((share,), plan.steps * len(share)) for share in shares_of(runs, 1)]
    return Outcome.joined(list(workers.in_order(plan.baseline, tasks, long=False)))
