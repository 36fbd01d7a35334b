"""Gaussian processes, against the textbook's formulas and Monte Carlo."""

import jax
import numpy as np
import pytest
from scipy import optimize

import regretless as rl
from regretless.control.models import kernels
from regretless.control.models.gp import cosine
from regretless.control.models.kernels import Kernel
from tests.control.toys import KEY, Slide, imagination

KERNEL = Kernel(np.array([0.7, 2.0]), 1.5, 0.1)


def examples(count, seed=0):
    rng = np.random.default_rng(seed)
    inputs = rng.normal(size=(count, 2))
    return inputs, np.sin(2 * inputs[:, 0]) + rng.normal(0, 0.1, count)


def textbook(inputs, targets, queries):
    """Rasmussen and Williams (2006), equations 2.25 and 2.26."""

    def kernel(a, b):
        return 1.5**2 * np.exp(-(((a[:, None] - b) / KERNEL.lengths) ** 2).sum(axis=-1) / 2)

    gains = np.linalg.solve(
        kernel(inputs, inputs) + 0.1**2 * np.eye(len(inputs)), kernel(inputs, queries)
    )
    return targets @ gains, 1.5**2 - (gains * kernel(inputs, queries)).sum(axis=0)


@pytest.mark.parametrize(
    ("rows", "points", "error"), [(1, 5, 2e-3), (30, 50, 2e-3), (400, 80, 0.01)]
)
def test_the_posterior_is_the_textbooks_also_through_inducing_points(rows, points, error):
    (inputs, targets), (queries, _) = examples(rows), examples(20, seed=1)
    found = kernels.posterior(KERNEL, inputs, targets, points)
    similarities = KERNEL.between(queries, found.points)
    mean, variance = textbook(inputs, targets, queries)
    np.testing.assert_allclose(similarities @ found.weights, mean, atol=error)
    np.testing.assert_allclose(kernels.variances(found, similarities), variance, atol=error)


def test_the_error_is_that_of_leaving_each_row_out():
    inputs, targets = examples(25)
    errors = [
        textbook(np.delete(inputs, at, 0), np.delete(targets, at), inputs[[at]])[0] - targets[at]
        for at in range(25)
    ]
    found, _ = kernels.left_out(kernels.posterior(KERNEL, inputs, targets, 25), inputs, targets)
    assert found == pytest.approx(np.mean(np.square(errors)), rel=0.01)


def test_tuning_follows_its_gradient_and_finds_the_noise_and_the_input_that_matters():
    given, logs = examples(150), np.log([0.7, 2, 1.5, 0.2])
    slopes = optimize.approx_fprime(logs, lambda x: kernels.surprise(x, *given)[0], 1e-7)
    np.testing.assert_allclose(kernels.surprise(logs, *given)[1], slopes, atol=1e-4)
    found = kernels.tuned(*given, 0.01)
    assert found.noise == pytest.approx(0.1, rel=0.2)
    assert found.lengths[1] > 10 * found.lengths[0]


def fitted(x, y, action, following):
    method = f"pilco:model.points=30,model.tuning=100,random_steps={len(x)},updates=1,horizon=1"
    agent = rl.Agent(Slide.observation_space, Slide.action_space, method, seed=1)
    table = {"obs_0": x, "obs_1": y, "action": action, "reward": x * y, "terminated": 0 * x}
    agent.observe_table(table | dict(zip(("next_obs_0", "next_obs_1"), following, strict=True)))
    return agent


@pytest.fixture(scope="module")
def swing():
    x, y, noise = np.random.default_rng(0).normal(size=(3, 60))
    action = np.random.default_rng(1).uniform(0, 5, 60)
    return fitted(x, y, action, (x + np.sin(y) + 0.2 * noise, y * np.cos(x) + action / 5))


def test_moment_matching_is_the_limit_of_monte_carlo(swing):
    rng, count = np.random.default_rng(0), 100_000
    center, root = np.array([2.5, 2.0]), np.array([[0.9, 0], [0.6, 0.7]])
    cloud = center + np.sqrt(2) * np.vstack([root.T, -root.T])
    seen, gain = center + rng.normal(size=(count, 2)) @ root.T, np.array([[0.2], [-0.1]])
    with swing._learner.precision():
        world = imagination(swing)
        found = jax.jit(lambda *given: world.step(*given, KEY, alike=False))(
            cloud[:, None], (cloud @ gain)[:, None]
        )
        made = jax.jit(lambda *given: world.hypotheses.forecast(*given))(seen, seen @ gain)
    mean, noise, uncertainty, _ = map(np.asarray, made)
    draws = mean + np.hypot(noise, uncertainty) * rng.normal(size=mean.shape)
    particles = np.asarray(found.next_observation)[:, 0]
    assert (uncertainty**2).mean() > 0.04  # or leaving it out would pass
    np.testing.assert_allclose(particles.mean(axis=0), draws[:, :2].mean(axis=0), atol=0.015)
    np.testing.assert_allclose(np.cov(particles.T, ddof=0), np.cov(draws[:, :2].T), atol=0.02)
    np.testing.assert_allclose(found.reward, draws[:, 2].mean(), atol=0.02)


def test_drawn_functions_have_the_posteriors_mean_and_spread(swing):
    seen, actions = np.array([[0, 0], [1.5, -1], [4, 4.0]]), np.zeros((3, 1))

    @jax.jit
    def draws(model):
        world = model.drawn(KEY, 2_000)
        rows = (np.broadcast_to(each, (2_000, *each.shape)) for each in (seen, actions))
        return world.step(*rows, KEY, alike=False).next_observation, world.forecast(seen, actions)

    with swing._learner.precision():
        found, (mean, noise, uncertainty, _) = jax.device_get(draws(swing._learner.state["model"]))
    spread = np.hypot(noise, uncertainty)[:, :2]
    assert found.dtype == np.float64
    assert (abs(found.mean(axis=0) - mean[:, :2]) < 0.1 * spread).all()
    np.testing.assert_allclose(found.std(axis=0), spread, rtol=0.1)


@pytest.mark.parametrize("x", [np.zeros(60), np.arange(60.0) % 2, 1e-9 * np.arange(60.0)])
def test_repeated_and_noiseless_transitions_never_break_the_factorization(x):
    agent = fitted(x, 2 * x, 0 * x, (3 * x, 2 * x))
    assert agent.predict([x[1], 2 * x[1]], [0])["mean"][0] == pytest.approx(3 * x[1], abs=0.01)
    assert np.isfinite(agent.act([x[1], 5.0])).all()
    assert jax.numpy.zeros(1).dtype == np.float32  # The user's own JAX is left as it was.


def test_the_cosine_and_its_slope_equal_numpys():
    angles = np.random.default_rng(1).normal(size=999) * np.logspace(-2, 3, 999)
    with jax.enable_x64(True):
        values, slopes = jax.jit(jax.vmap(jax.value_and_grad(cosine)))(angles)
    np.testing.assert_allclose(values, np.cos(angles), rtol=0, atol=1e-12)
    np.testing.assert_allclose(slopes, -np.sin(angles), rtol=0, atol=1e-11)
