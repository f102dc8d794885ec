"""Scenarios that were written before any was run, and on which nothing was tuned."""

from functools import partial

import numpy as np
from scipy.special import expit, softmax

import spikeassay as sa
from benchmarks.battery.parts import (
    N_UNITS,
    Case,
    coin,
    drift,
    monkey,
    mouse,
    poisson,
    real,
    signed,
    tuned,
)


def _code(rng, y, effect):
    return signed(rng, effect * (2 * y - 1))


def _draw(rng, chances):
    return (rng.random((len(chances), 1)) > chances.cumsum(axis=1)).sum(axis=1)


def insight_and_satiety(rng, effect=0):
    t = np.linspace(0, 1, 300)
    y = coin(rng, 0.3 + 0.6 * expit(15 * (t - 0.4)))
    decay = rng.uniform(0, 0.8, N_UNITS) * np.exp(-3 * t)[:, None]
    return Case(poisson(rng, decay + _code(rng, y, effect)), y)


def misses_and_arousal(rng):
    y = coin(rng, np.interp(np.arange(250), [160, 250], [0.85, 0.4]))
    return Case(poisson(rng, drift(rng, 250, 50, 1) * rng.uniform(0.5, 1.5, N_UNITS)), y)


def habit(rng, strength, n_trials, timescale, effect=0):
    y = sa.simulate.choices(np.zeros(n_trials), habit=strength, rng=rng)
    return Case(poisson(rng, drift(rng, n_trials, timescale) + _code(rng, y, effect)), y)


def bandit(rng, effect=0):
    better = np.repeat(np.arange(6) % 2, rng.integers(40, 81, 6))[:228]
    value, y = np.full(2, 0.5), np.zeros(228, int)
    for t in range(228):
        y[t] = rng.random() < expit(4 * (value[1] - value[0]))
        rewarded = rng.random() < (0.8 if y[t] == better[t] else 0.2)
        value[y[t]] += 0.3 * (rewarded - value[y[t]])
    return Case(real(rng, mouse(), 228, _code(rng, y, effect)), y)


def wandering_mix(rng):
    y = _draw(rng, softmax(2.5 * drift(rng, 450, 80, 3), axis=1))
    return Case(poisson(rng, drift(rng, 450, 60)), y)


def directions_in_blocks(rng, effect=0):
    angle = np.repeat([rng.permutation(8) for _ in range(3)], 10) * 45
    return Case(poisson(rng, drift(rng, 240, 40) + tuned(rng, angle, effect)), angle, period=360)


def adaptive_directions(rng, effect=0):
    t = np.linspace(0, 1, 320)[:, None]
    angle = _draw(rng, softmax(2 * t * np.cos(np.arange(8) * np.pi / 4), axis=1)) * 45
    gain = t * rng.normal(0, 0.6, N_UNITS) + tuned(rng, angle, effect)
    return Case(poisson(rng, gain), angle, period=360)


def running(rng, effect=0):
    y = (drift(rng, 400, 15, 1)[:, 0] > 0.1).astype(int)
    return Case(real(rng, monkey(), 400, _code(rng, y, effect)), y)


def probe_jump(rng):
    after = np.arange(300) > rng.integers(60, 240)
    return Case(
        poisson(rng, after[:, None] * rng.normal(0, 0.5, N_UNITS)),
        coin(rng, np.linspace(0.45, 0.9, 300)),
    )


def psychometric(rng, effect=0):
    contrast = rng.choice([-1, -0.25, 0, 0.25, 1], 400)
    y = sa.simulate.choices(3 * contrast, habit=0.4, rng=rng)
    gain = drift(rng, 400, 30) + signed(rng, 0.5 * np.tanh(3 * contrast)) + _code(rng, y, effect)
    return Case(poisson(rng, gain), y, {"contrast": contrast})


def speed_tuning(rng, effect=0):
    log_speed = drift(rng, 300, 5, 1)[:, 0] / 0.3
    y = coin(rng, expit(1.2 * log_speed))
    gain = 0.8 * np.exp(-((log_speed[:, None] - rng.normal(size=N_UNITS)) ** 2))
    return Case(poisson(rng, gain + _code(rng, y, effect)), y, {"speed": np.exp(log_speed)})


def outcome_given_side_and_delay(rng):
    side, delay = rng.choice([-1, 1], 400), rng.gamma(4, 0.1, 400)
    y = coin(rng, expit(np.linspace(0, 1.5, 400) + 0.5 * side - 4 * (delay - 0.4)))
    gain = drift(rng, 400, 80) + signed(rng, 0.3 * side) + signed(rng, delay)
    return Case(poisson(rng, gain), y, {"side": side, "delay": delay})


def sparse_and_bursty(rng):
    gain = 2 * drift(rng, 400, 50) + np.log(rng.gamma(1, 1, (400, N_UNITS)))
    return Case(poisson(rng, gain, mean=0.3), coin(rng, np.linspace(0.4, 0.9, 400)))


def untimed_habit(rng):
    y = sa.simulate.choices(np.linspace(-0.5, 0.5, 228), habit=0.8, rng=rng)
    return Case(real(rng, mouse(), 228), y, timed=False)


def randomised_under_drift(rng):
    y = rng.permutation(200) % 4
    return Case(real(rng, monkey(), 200, rng.normal(0, 0.2, (4, N_UNITS))[y]), y)


NULLS = {
    "insight and satiety": insight_and_satiety,
    "misses and shared arousal": misses_and_arousal,
    "a mild habit": partial(habit, strength=0.85, n_trials=300, timescale=10),
    "a strong habit": partial(habit, strength=2.2, n_trials=400, timescale=15),
    "bandit, mouse": bandit,
    "a wandering mix of three": wandering_mix,
    "directions in blocks": directions_in_blocks,
    "adaptive directions": adaptive_directions,
    "running, monkey": running,
    "a probe jump while learning": probe_jump,
    "choice given contrast": psychometric,
    "choice given speed": speed_tuning,
    "outcome given side and delay": outcome_given_side_and_delay,
    "sparse and bursty": sparse_and_bursty,
    "untimed habit, mouse": untimed_habit,
}
EFFECTS = {
    "insight and satiety": partial(insight_and_satiety, effect=0.08),
    "a strong habit": partial(habit, strength=2.2, n_trials=400, timescale=15, effect=0.12),
    "bandit, mouse": partial(bandit, effect=0.3),
    "directions in blocks": partial(directions_in_blocks, effect=0.3),
    "adaptive directions": partial(adaptive_directions, effect=0.15),
    "running, monkey": partial(running, effect=0.15),
    "choice given contrast": partial(psychometric, effect=0.1),
    "choice given speed": partial(speed_tuning, effect=0.08),
    "randomised 4 x 50, monkey": randomised_under_drift,
}
