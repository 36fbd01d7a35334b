from functools import cache

import numpy as np
import pytest
from scipy import stats

import regretless as rl
from regretless.bandits.policies.registry import POLICIES
from regretless.trials.rules.gittins import beta_indices, normal_bonuses
from regretless.trials.rules.optimal import solve
from regretless.trials.rules.registry import RULES
from regretless.trials.state import Ending
from tests.trials import reference

TABLES = {name: {"rule": name} for name in RULES} | {"policy": {"policy": "ucb"}}


@pytest.mark.parametrize("control", [None, "a"])
def test_looks_and_shares_match_the_slow_twin(design, play, control):
    stopping = {"superiority": 0.93, "inferiority": 0.05}
    stopping["equivalence"] = {"margin": 0.2, "probability": 0.7}
    allocation = {"power": 0.7, "min_share": 0.12}
    if control:
        stopping["futility"] = {"margin": 0.15, "probability": 0.9}
        allocation["control_share"] = "sqrt"
    settings = {"arms": list("abc"), "looks": [30, 60, 90], "lag": 7, "control": control}
    made = design(**settings, stopping=stopping, allocation=allocation)
    trials, endings = play(made, [0.3, 0.4, 0.3], runs=30).follow_up().trials, set()
    for run, size in enumerate(trials.size):
        ending, declared, chances = reference.thompson_trial(
            made, trials.arms[run], trials.outcomes[run]
        )
        assert (Ending(trials.ending[run]).name.lower(), size) == (ending, len(chances))
        assert set(np.flatnonzero(trials.beaten[run])) == declared
        assert trials.chances[run, :size] == pytest.approx(chances, abs=2e-3)
        endings.add(ending)
    assert len(endings) == (4 if control else 3)


@pytest.mark.parametrize("rule", TABLES)
def test_every_rule_assigns_by_its_probabilities_and_mirrors_the_goal(design, play, rule):
    made = design(allocation=TABLES[rule], lag=3, dropout=0.1)
    trials = play(made, [0.25, 0.75], runs=200).trials
    second = trials.chances[..., 1]
    assert trials.chances.sum(axis=2) == pytest.approx(1)
    assert abs((trials.arms - second).sum()) < 4 * np.sqrt((second * (1 - second)).sum())
    if made.allocation.adapts:
        assert trials.arms.mean() > 0.6
        assert trials.chances.min() >= 0.1  # the default floor
    mirrored = play(made.but(goal="minimize"), [0.75, 0.25], runs=200).trials
    if rule == "policy":  # It sees rewards of 0 and -1, and not of 1 and 0.
        assert mirrored.arms.mean() == pytest.approx(trials.arms.mean(), abs=0.03)
    else:
        assert np.array_equal(mirrored.arms, trials.arms)


@pytest.mark.parametrize("seed", range(12))
def test_limits_hold_exactly_and_the_rest_is_in_proportion(design, play, seed):
    rng = np.random.default_rng(seed)
    arms = int(rng.integers(2, 21))
    floors, caps = rng.uniform(0, 1 / arms, arms), rng.uniform(1 / arms, 2 / arms, arms)
    limits = {"min_share": floors.tolist(), "max_share": caps.tolist(), "power": 2}
    made = design(arms=range(arms), looks=[100, 101], allocation=limits)
    conduct = play(made, rng.random(arms).tolist(), runs=10)
    chances = conduct.trials.chances
    assert (chances >= floors).all()
    assert (chances <= caps).all()
    assert chances.sum(axis=2) == pytest.approx(1, abs=1e-12)
    assert chances[0, 0] == pytest.approx(reference.limited(np.ones(arms), floors, caps))


def test_two_arms_never_leave_15_and_60_percent(design, play):
    made = design(allocation={"min_share": 0.15, "max_share": 0.6, "update_every": 1})
    chances = play(made, [0.1, 0.9]).trials.chances
    assert (chances.min(), chances.max()) == (pytest.approx(0.4), 0.6)


def test_a_cap_that_dropped_arms_make_impossible_is_relaxed_least_and_reported(design, play):
    settings = {"arms": list("abc"), "stopping": {"inferiority": 0.05}}
    made = design(**settings, allocation={"max_share": 0.4}, scenarios={"s": [0.05, 0.8, 0.8]})
    trials = play(made, [0.05, 0.8, 0.8]).trials
    two_left = (trials.chances > 0).sum(axis=2) == 2
    assert set(trials.chances[two_left].round(12).ravel()) == {0, 0.5}
    assert trials.chances[~two_left].max() <= 0.4
    assert "max_share impossible" in str(rl.trial(made, runs=50, seed=1).to_dict()["notes"])


def test_the_burn_in_and_the_controls_share_hold(design, play):
    allocation = {"burn_in": 25, "control_share": 0.4}
    made = design(arms=list("abc"), control="b", allocation=allocation)
    chances = play(made, [0.1, 0.5, 0.9]).trials.chances
    assert chances[:, :25] == pytest.approx(np.tile([0.3, 0.4, 0.3], (50, 25, 1)))
    assert (chances[..., 1] == 0.4).all()
    assert chances[:, 25, 2].mean() > 0.5


def test_the_growing_power_is_thall_and_wathens(design, play):
    made = design(allocation={"power": "growing", "min_share": 0}, prior={"alpha": [2, 3]})
    trials = play(made, [0.3, 0.5], runs=1).trials
    arms, good = trials.arms[0, :40], trials.outcomes[0, :40]
    old, new = ((2 + a + good[arms == a].sum(), 1 + (1 - good)[arms == a].sum()) for a in (0, 1))
    odds = (reference.ahead(new, old) / reference.ahead(old, new)) ** (40 / 120)
    assert trials.chances[0, 40, 1] == pytest.approx(odds / (1 + odds), abs=1e-3)


def test_blocks_hold_their_ratio_in_every_order(design, play):
    made = design(allocation={"rule": "blocks", "ratio": [1, 2], "block_size": 6})
    blocks = play(made, [0.5, 0.5], runs=150).trials.arms.reshape(-1, 6)
    assert (blocks.sum(axis=1) == 4).all()
    _, counts = np.unique(blocks, axis=0, return_counts=True)
    assert len(counts) == 15
    assert stats.chisquare(counts).pvalue > 0.001


def test_the_urn_gains_a_ball_for_a_success_or_for_the_others_failure(design, play):
    made = design(allocation={"rule": "play-the-winner", "min_share": 0, "balls": 2})
    trials = play(made, [0.3, 0.6], runs=1).follow_up().trials
    for_new = np.cumsum(trials.arms[0] == trials.outcomes[0])
    assert trials.chances[0, 1:, 1] == pytest.approx((2 + for_new[:-1]) / (4 + np.arange(1, 60)))


@pytest.mark.parametrize(
    ("discount", "published"),
    [(0.9, [0.7029, 0.8001, 0.5001, 0.7072]), (0.99, [0.8699, 0.9102, 0.7005, 0.8268])],
)
def test_gittins_indices_match_the_published_table(discount, published):
    table = beta_indices(1, 1, discount, 3)
    assert table[[0, 1, 1, 3], [0, 1, 0, 2]] == pytest.approx(published, abs=5e-5)
    assert beta_indices(3, 2, discount, 1)[0, 0] == pytest.approx(published[3], abs=5e-5)


def test_the_normal_index_is_where_going_on_gains_nothing():
    """Simulate the arm, and retire whenever its index falls below the first one."""
    rng, n = np.random.default_rng(1), np.arange(1, 81)
    bonuses = normal_bonuses(0.9, 80) / np.sqrt(n)
    rewards = rng.normal(size=(40_000, 1)) + rng.normal(size=(40_000, 79))
    means = np.pad(rewards.cumsum(axis=1), [(0, 0), (1, 0)]) / n
    going = np.logical_and.accumulate(means + bonuses >= bonuses[0], axis=1)
    gains = (going * (means - bonuses[0])) @ 0.9 ** (n - 1)
    assert abs(gains.mean()) < 3 * stats.sem(gains)
    assert bonuses[0] > 0.5


@pytest.mark.parametrize(
    ("size", "value"), [(10, 6.0217857143), (60, 38.5623432466), (200, 131.0940810131)]
)
def test_bayes_optimal_values_match_the_reference(size, value):
    assert solve(size, (1, 1, 1, 1)).value == pytest.approx(value, abs=1e-9)


def test_the_optimal_value_with_priors_and_limits_matches_a_recursion():
    @cache
    def value(left, a0, b0, a1, b1):
        if not left:
            return 0.0
        p0, p1, rest = a0 / (a0 + b0), a1 / (a1 + b1), left - 1
        first = p0 * (1 + value(rest, a0 + 1, b0, a1, b1))
        first += (1 - p0) * value(rest, a0, b0 + 1, a1, b1)
        second = p1 * (1 + value(rest, a0, b0, a1 + 1, b1))
        second += (1 - p1) * value(rest, a0, b0, a1, b1 + 1)
        return max(share * first + (1 - share) * second for share in (0.2, 0.9))

    assert solve(12, (2, 3, 0.5, 1), 0.2, 0.9).value == pytest.approx(value(12, 2, 3, 0.5, 1))


class Cautious(rl.Policy):
    def probabilities(self, state):
        weights = state.available * (2 + state.mean)
        return weights / weights.sum(axis=0)


def follows_a_bandit(design, play, policy):
    settings = {"arms": list("abc"), "goal": "minimize", "looks": [12], "dropout": 0.3}
    made = design(**settings, allocation={"policy": policy, "min_share": 0})
    trials = play(made, [0.2, 0.5, 0.7], runs=4).follow_up().trials
    for run in range(4):
        bandit = rl.Bandit(made.arms, policy, goal="minimize", seed=1)
        for arm, good, chances in zip(
            trials.arms[run], trials.outcomes[run], trials.chances[run], strict=True
        ):
            assert chances == pytest.approx([*bandit.probabilities().values()], abs=1e-6)
            if not np.isnan(good):
                bandit.learn(made.arms[arm], 1 - good)


@pytest.mark.parametrize("policy", ["ucb:c=1", "epsilon-greedy:epsilon=0.5,decay=1", Cautious()])
def test_a_policy_gives_the_shares_of_a_bandit_with_the_same_outcomes(design, play, policy):
    follows_a_bandit(design, play, policy)


@pytest.mark.long
@pytest.mark.parametrize("name", POLICIES)
def test_so_does_every_policy(design, play, name):
    follows_a_bandit(design, play, "fixed:arm=b" if name == "fixed" else name)


@pytest.mark.parametrize("goal", ["maximize", "minimize"])
@pytest.mark.parametrize("policy", ["thompson:alpha=[1,0.2,9]", "top-two:discount=0.9", "top-two"])
def test_sampling_policies_give_the_shares_of_a_bandit_on_the_same_data(design, play, policy, goal):
    made = design(arms=list("abc"), goal=goal, allocation={"policy": policy, "min_share": 0})
    trials = play(made, [0.1, 0.5, 0.9], runs=3).trials
    for arms, outcomes, chances in zip(trials.arms, trials.outcomes, trials.chances, strict=True):
        bandit = rl.Bandit(range(3), policy, goal=goal)
        for arm, outcome, shares in zip(arms, made.oriented(outcomes), chances, strict=True):
            assert shares == pytest.approx([*bandit.probabilities().values()], abs=2e-5)
            bandit.learn(int(arm), outcome)
