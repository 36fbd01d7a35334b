"""Every built-in policy by name, and the specs that spell one, such as `ucb:c=2`."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from regretless.bandits.policies.auto import Auto
from regretless.bandits.policies.base import Policy
from regretless.bandits.policies.epsilon_greedy import EpsilonGreedy
from regretless.bandits.policies.exp3 import Exp3
from regretless.bandits.policies.fixed import Fixed
from regretless.bandits.policies.gradient import Gradient
from regretless.bandits.policies.inverse_gap import InverseGap
from regretless.bandits.policies.kernel_ucb import KernelUCB
from regretless.bandits.policies.kl_ucb import KLUCB
from regretless.bandits.policies.lints import LinTS
from regretless.bandits.policies.linucb import LinUCB
from regretless.bandits.policies.thompson import Thompson
from regretless.bandits.policies.top_two import TopTwo
from regretless.bandits.policies.ucb import UCB
from regretless.bandits.policies.uniform import Uniform
from regretless.bandits.specs import expand_spec, parse_spec
from regretless.errors import InputError
from regretless.limits import MOST_POLICIES

POLICIES: dict[str, type[Policy]] = {
    "auto": Auto,
    "uniform": Uniform,
    "epsilon-greedy": EpsilonGreedy,
    "ucb": UCB,
    "kl-ucb": KLUCB,
    "thompson": Thompson,
    "top-two": TopTwo,
    "gradient": Gradient,
    "exp3": Exp3,
    "linucb": LinUCB,
    "lints": LinTS,
    "inverse-gap": InverseGap,
    "kernel-ucb": KernelUCB,
    "fixed": Fixed,
}


def by_name(
    policies: Any,
    expand: Callable[[str], list[str]] = expand_spec,
    name: Callable[[Any], str] = str,
) -> list[tuple[str, Any]]:
    """One policy, several, or a dict of them, as a list with names. Specs of studies `expand`.

    >>> by_name("ucb:c=1/2")
    [('ucb:c=1', 'ucb:c=1'), ('ucb:c=2', 'ucb:c=2')]
    """
    if isinstance(policies, Mapping):
        named = [(str(key), each) for key, each in policies.items()]
    else:
        one = isinstance(policies, Policy | str) or not isinstance(policies, Iterable)
        given = [policies] if one else policies
        spelled = (expand(each) if isinstance(each, str) else [each] for each in given)
        named = [(name(each), each) for group in spelled for each in group]
    if not 1 <= len(named) <= MOST_POLICIES:
        raise InputError(f"Give from 1 to {MOST_POLICIES} policies, not {len(named)}.")
    return named


def as_policy(policy: Policy | str) -> Policy:
    """The policy itself, or the one that a spec spells.

    >>> as_policy("ucb:c=2").c
    2.0
    """
    if isinstance(policy, Policy):
        return policy
    if not isinstance(policy, str):
        raise InputError(
            f"A policy is an object like rl.UCB() or a spec like 'ucb', not {policy!r}."
        )
    if len(expand_spec(policy)) > 1:
        raise InputError(f"{policy!r} spells several policies, and only one can be used here.")
    kind, settings = parse_spec(policy, POLICIES, "policy")
    return kind(**settings)
