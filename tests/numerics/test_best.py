"""The quadrature, against closed forms and SciPy's distribution functions."""

import numpy as np
import pytest
from scipy import special, stats

from regretless.limits import MOST_ARMS
from regretless.numerics.best import maximum_of


def stieltjes(distributions):
    """Sum prod F_j dF_i over a fine grid of every variable's quantiles."""
    tail = np.logspace(-9, -3, 100)
    levels = np.concatenate([tail, np.linspace(0.001, 0.999, 2000), 1 - tail])
    grid = np.unique(np.concatenate([each.ppf(levels) for each in distributions]))
    below = np.array([each.cdf(grid) for each in distributions])
    middle = (below[:, 1:] + below[:, :-1]) / 2
    others = [np.delete(middle, at, axis=0).prod(axis=0) for at in range(len(below))]
    return (np.diff(below) * others).sum(axis=1)


@pytest.mark.parametrize(
    ("a", "b", "c", "d"), [(10, 2, 3, 7), (1, 1, 1, 3), (120, 3000, 150, 3100)]
)
def test_two_rates_match_the_finite_sum(a, b, c, d):
    i = np.arange(c)
    terms = special.betaln(a + i, b + d) - special.betaln(1 + i, d) - special.betaln(a, b)
    expected = np.sum(np.exp(terms) / (d + i))
    found = maximum_of(np.array([a, c], float), np.array([b, d], float), np.zeros(2))
    assert found.probabilities[1] == pytest.approx(expected, abs=1e-7)


@pytest.mark.filterwarnings("ignore:Error in function boost")
@pytest.mark.parametrize("tries", [2, 30, 1e4, 1e7, 1e9])
@pytest.mark.parametrize("rate", [1e-7, 1e-3, 0.5, 0.999])
def test_rates_from_two_tries_to_a_billion(tries, rate):
    rng = np.random.default_rng(3)
    counts = np.array([tries, tries, max(tries // 100, 2), max(tries // 3, 2)], dtype=int)
    hits = rng.binomial(counts, rate)
    a, b = hits + 1.0, counts - hits + 1.0
    expected = stieltjes([stats.beta(*shapes) for shapes in zip(a, b, strict=True)])
    np.testing.assert_allclose(maximum_of(a, b, np.zeros(4)).probabilities, expected, atol=1e-6)


@pytest.mark.parametrize("seed", range(12))
def test_students_of_any_width_and_tail(seed):
    rng = np.random.default_rng(seed)
    degrees, scale = 10 ** rng.uniform(0.31, 1 + seed / 2, 4), 10 ** rng.uniform(-4, 1, 4)
    center = rng.normal(size=4) * 10 ** rng.uniform(-4, 1)
    expected = stieltjes([stats.t(*each) for each in zip(degrees, center, scale, strict=True)])
    found = maximum_of(degrees / 2, degrees / 2, center, scale * np.sqrt(degrees) / 2)
    np.testing.assert_allclose(found.probabilities, expected, atol=1e-6)


def test_scaled_ratios_of_gammas():
    a, b, scale = np.array([3.0, 40, 9]), np.array([4.0, 25, 300]), np.array([1.0, 0.6, 33])
    expected = stieltjes([stats.betaprime(*each[:2], scale=each[2]) for each in np.c_[a, b, scale]])
    np.testing.assert_allclose(maximum_of(a, b, np.log(scale)).probabilities, expected, atol=1e-6)


@pytest.mark.parametrize("count", [1, 2, 5000])
def test_the_largest_of_uniform_variables_has_its_known_mean(count):
    found = maximum_of(np.ones(count), np.ones(count), np.zeros(count))
    np.testing.assert_allclose(found.probabilities, 1 / count)
    assert found.weights @ special.expit(found.points) == pytest.approx(
        count / (count + 1), abs=1e-7
    )


@pytest.mark.parametrize("hits", [1, 50, 5000])
def test_the_most_arms_may_all_be_alike(hits):
    a = np.full(MOST_ARMS, float(hits))
    found = maximum_of(a, 10 * a, np.zeros(MOST_ARMS))
    # Whatever their distribution F, the mean of F at the largest is n / (n + 1).
    above = stats.beta.sf(special.expit(found.points), hits, 10 * hits)
    assert found.weights @ above == pytest.approx(1 / (MOST_ARMS + 1), rel=1e-5)


def test_many_powers_of_uniform_variables():
    a = np.random.default_rng(0).uniform(0.05, 50, 2000)
    found = maximum_of(a, np.ones(2000), np.zeros(2000))
    np.testing.assert_allclose(found.probabilities, a / a.sum(), rtol=1e-5)
