"""Tuning under blocks, trends, habits and controls: false positives, and intervals' coverage.

Run ``python -m benchmarks.tuning_designs [REPEATS]``. Each repeat has 40 units, and drift, which
the truth leaves out.
"""

import sys

import numpy as np
import pandas as pd

import spikeassay as sa
from benchmarks.battery.parts import N_UNITS, Case, drift, tuned

ANGLES = np.arange(8) * 45
RATE, DEPTH, SIGMA = 6, 0.6, 35


def drawn(rng, centre, pull):
    """Angles that lean towards each trial's `centre`."""
    odds = pull * np.cos(np.radians(ANGLES - centre[:, None]))
    return ANGLES[np.argmax(odds + rng.gumbel(size=odds.shape), axis=1)]


def randomised(rng):
    return rng.permutation(ANGLES.repeat(10)), drift(rng, 80, 30), {}


def in_blocks(rng, rounds=5):
    angles = np.concatenate([rng.permutation(ANGLES) for _ in range(rounds)]).repeat(10)
    return angles, drift(rng, angles.size, 50), {}


def changing_mix(rng):
    return drawn(rng, np.linspace(0, 270, 320), 1), drift(rng, 320, 100), {}


def habit(rng):
    angles = rng.choice(ANGLES, 320)
    for trial in np.flatnonzero(rng.random(320) < 0.3):
        angles[trial] = angles[trial - 1]
    return angles, drift(rng, 320, 30) / 2 + tuned(rng, np.roll(angles, 1), 0.3), {}


def with_side(rng):
    side = rng.integers(2, size=240)
    gain = np.outer(side - 0.5, rng.choice([-0.6, 0.6], N_UNITS))
    return drawn(rng, side * 180, 2), gain, {"side": side}


def with_speed(rng):
    angles = rng.permutation(ANGLES.repeat(30))
    speed = np.cos(np.radians(angles)) + rng.normal(0, 0.5, 240)
    return angles, np.outer(np.tanh(speed), rng.choice([-0.4, 0.4], N_UNITS)), {"speed": speed}


def heading(rng):
    return rng.normal(0, 15, 1500).cumsum() % 360 // 45 * 45, drift(rng, 1500, 20), {}


DESIGNS = {
    "randomised": randomised,
    "blocks, 5 rounds": in_blocks,
    "blocks, 3 rounds": lambda rng: in_blocks(rng, 3),
    "blocks, 2 rounds": lambda rng: in_blocks(rng, 2),
    "changing mix": changing_mix,
    "habit": habit,
    "control: side": with_side,
    "control: speed": with_speed,
    "heading": heading,
}


def covered(truth, low, high):
    """The share of the intervals given that hold the truth."""
    return ((low <= truth) & (truth <= high))[(low + high).notna()].astype(float).mean()


def measure(design, rng, permutations=199):
    """One experiment's shares of false positives, and of intervals that cover."""
    angles, gain, controls = design(rng)
    nuisance = np.exp(gain) / np.exp(gain).mean(axis=0)
    preferred = rng.uniform(0, 360, N_UNITS)

    def away(degrees):
        return (degrees[:, None] - preferred + 180) % 360 - 180

    def prepared(curve):
        return Case(rng.poisson(RATE * (nuisance + curve)), angles, controls, period=360).prepared()

    def cosine(degrees):
        return DEPTH * (1 + np.cos(np.radians(away(degrees))))

    null, data = prepared(0), prepared(cosine(angles))
    flat = sa.tuning.selectivity(null, permutations=permutations, rng=rng, jobs=1)
    ranks = sa.tuning.rank_test(null, permutations=permutations, rng=rng, jobs=1)
    table = sa.tuning.selectivity(data, permutations=permutations, rng=rng, jobs=1)
    resampled = sa.tuning.bootstrap(data, index=lambda _, m: m[0] - m[4], vectorized=True, rng=rng)
    lobe = 2 * np.exp(-0.5 * (away(angles) / SIGMA) ** 2)
    fits = sa.tuning.fit(prepared(lobe), n_resamples=100, rng=rng, jobs=1).table
    centre = fits.preferred + (preferred - fits.preferred + 180) % 360 - 180
    length, curve = DEPTH / 2 / (1 + DEPTH), RATE * cosine(ANGLES)
    return {
        "orientation p": flat.orientation_p.le(0.05).mean(),
        "direction p": flat.direction_p.le(0.05).mean(),
        "rank p": ranks.p_value.le(0.05).mean(),
        "vector": covered(length, table.direction_vector_low, table.direction_vector_high),
        "bootstrap": covered(curve[0] - curve[4], resampled.low, resampled.high),
        "preferred": covered(centre, fits.preferred_low, fits.preferred_high),
        "width": covered(SIGMA, fits.width_low, fits.width_high),
        "amplitude": covered(2 * RATE, fits.amplitude_low, fits.amplitude_high),
        "squared's bias": table.direction_vector_squared.mean() - length**2,
    }


if __name__ == "__main__":
    rng, repeats = np.random.default_rng(0), int(sys.argv[1]) if sys.argv[1:] else 25
    rows = {
        name: pd.DataFrame([measure(design, rng) for _ in range(repeats)]).mean()
        for name, design in DESIGNS.items()
    }
    print((100 * pd.DataFrame(rows).T).round(1).to_string())
