"""Random streams, elementary functions and the sampler, against NumPy and SciPy."""

import numba
import numpy as np
import pytest
from scipy import stats

from regretless.numerics import elementary, odds, streams
from regretless.numerics.draws import Random
from regretless.numerics.streams import Purpose, run_keys


def random(runs, seed=1, purpose=Purpose.REWARDS):
    return Random(run_keys(seed, purpose, runs if isinstance(runs, range) else range(runs)))


@numba.njit
def apply_elementary(x):
    out = np.empty((7, len(x)))
    for at in range(len(x)):
        out[0, at], out[1, at] = elementary.log(abs(x[at])), elementary.exp(x[at])
        out[2, at], out[3, at] = elementary.point_on_circle(x[at] % 1)
        out[4, at], out[5, at] = elementary.log1p(abs(x[at])), elementary.expm1(x[at])
        out[6, at] = elementary.asinh(x[at])
    return out


def test_polynomials_match_libm():
    rng = np.random.default_rng(0)
    x = np.concatenate([rng.uniform(-690, 690, 5000), 10 ** rng.uniform(-300, 1, 5000)])
    log, exp, sine, cosine, log1p, expm1, asinh = apply_elementary(x)
    np.testing.assert_allclose(log, np.log(abs(x)), rtol=1e-13)
    np.testing.assert_allclose(exp, np.exp(x), rtol=1e-13)
    np.testing.assert_allclose(log1p, np.log1p(abs(x)), rtol=1e-13)
    np.testing.assert_allclose(expm1, np.expm1(x), rtol=1e-13)
    np.testing.assert_allclose(asinh, np.arcsinh(x), rtol=1e-13)
    np.testing.assert_allclose(sine, np.sin(2 * np.pi * (x % 1 - 0.5)), atol=1e-8)
    np.testing.assert_allclose(cosine, np.cos(2 * np.pi * (x % 1 - 0.5)), atol=1e-8)


def test_draws_have_their_distributions():
    assert stats.kstest(random(1000).uniform(500).ravel(), "uniform").pvalue > 0.001
    normal = random(1000).normal(2000).ravel()
    assert stats.kstest(normal, "norm").pvalue > 0.001
    assert (
        stats.binomtest((abs(normal) > 4).sum(), normal.size, 2 * stats.norm.sf(4)).pvalue > 0.001
    )


def test_uniform_draws_resolve_rare_rates():
    draws = random(100_000).uniform()
    assert stats.kstest(draws * 2.0**36 % 1, "uniform").pvalue > 0.001


def test_neighboring_runs_steps_indices_seeds_and_purposes_are_uncorrelated():
    source = random(200_001)
    first, second = source.uniform(2), source.uniform()
    others = [first[1], second, np.roll(first[0], 1), random(200_001, seed=2).uniform()]
    others.append(random(200_001, purpose=Purpose.CHOICES).uniform())
    for other in others:
        assert abs(np.corrcoef(first[0], other)[0, 1]) < 4 / np.sqrt(len(other))


def test_a_runs_luck_does_not_depend_on_its_neighbors():
    np.testing.assert_array_equal(random(100).normal(3)[:, 40:45], random(range(40, 45)).normal(3))


@pytest.mark.parametrize(
    ("a", "b"), [(1, 1), (2, 5), (0.5, 0.5), (0.05, 3), (1, 1e9), (100, 1e9), (5e8, 5e8), (1.3, 40)]
)
def test_beta_draws_follow_the_beta_distribution(a, b):
    assert stats.kstest(random(200_000).beta(a, b)[0], stats.beta(a, b).cdf).pvalue > 0.001


@numba.njit
def both_passes(a, b, keys):
    out = np.empty((2, len(keys)))
    for at, key in enumerate(keys):
        x, y = streams.normal_pair(key, 0)
        out[:, at] = odds.quick_odds(a, b, x, y, key, 1), odds.exact_odds(a, b, x, y, key, 1)
    return out


@pytest.mark.parametrize(("a", "b"), [(1.0, 1.0), (3.0, 200.0)])
def test_the_quick_pass_agrees_with_the_exact_one_and_settles_most(a, b):
    quick, exact = both_passes(a, b, run_keys(1, Purpose.CHOICES, range(50_000)))
    settled = quick != odds.UNSETTLED
    assert 0.85 < settled.mean() < 1
    np.testing.assert_allclose(quick[settled], exact[settled], rtol=1e-9)
