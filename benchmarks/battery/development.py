"""The scenarios on which the design's rules were chosen. `effect` is the size of any true code."""

from functools import partial

import numpy as np

from benchmarks.battery.parts import (
    N_UNITS,
    Case,
    alf,
    blocks,
    coin,
    drift,
    ibl,
    monkey,
    monkey_rows,
    mouse,
    poisson,
    real,
    signed,
    stretch,
    tuned,
)


def fair_coin(rng):
    return Case(poisson(rng, drift(rng, 200, 30)), rng.integers(2, size=200))


def learning(rng, effect=0):
    y = coin(rng, np.linspace(0.5, 0.95, 400))
    return Case(poisson(rng, drift(rng, 400, 100) + signed(rng, effect * (2 * y - 1))), y)


def tiring(rng):
    return Case(real(rng, mouse(), 228), coin(rng, np.where(np.arange(228) < 171, 0.8, 0.3)))


def ibl_choice(rng):
    return Case(real(rng, monkey(), 400), stretch(rng, ibl()["choice"].to_numpy(), 400))


def alf_feedback(rng):
    return Case(real(rng, mouse(), 228), stretch(rng, alf("feedbackType"), 228))


def ibl_prior(rng):
    return Case(real(rng, monkey(), 410), ibl()["probabilityLeft"].to_numpy()[90:])


def blocks_on_a_ramp(rng):
    walk = rng.normal(0, 0.02, (300, N_UNITS)).cumsum(axis=0)
    return Case(poisson(rng, np.linspace(-0.5, 0.5, 300)[:, None] + walk), blocks(rng, 300, 25, 25))


def untimed_blocks(rng):
    return Case(real(rng, mouse(), 228), blocks(rng, 228, 15, 30), timed=False)


def untimed_halves(rng):
    return Case(real(rng, mouse(), 228), np.arange(228) // 114, timed=False)


def choice_given_contrasts(rng, effect=0):
    y, left, right = map(
        alf, ["response_choice", "visualStim_contrastLeft", "visualStim_contrastRight"]
    )
    gain = signed(rng, 0.4 * (right - left)) + signed(rng, effect * y)
    return Case(real(rng, monkey(), 251, gain), y, {"left": left, "right": right})


def previous_choice(rng):
    y = ibl()["choice"].to_numpy()
    return Case(poisson(rng, drift(rng, 499, 30) + signed(rng, 0.2 * y[:-1])), y[1:])


def continuous_controls(rng):
    a, b = rng.normal(size=(2, 300))
    gain = signed(rng, 0.3 * np.tanh(2 * a)) + signed(rng, 0.3 * b)
    return Case(poisson(rng, gain), coin(rng, 1 / (1 + np.exp(-a - b))), {"a": a, "b": b})


def heading(rng, effect=0):
    angle = rng.normal(0, 10, 2000).cumsum() % 360
    counts = poisson(rng, drift(rng, 2000, 20) + tuned(rng, angle, effect))
    return Case(counts, angle // 30 * 30, period=360)


def rare_class(rng):
    return Case(poisson(rng, np.zeros((205, 1))), (rng.permutation(205) < 5).astype(int))


def randomised_two(rng, effect):
    y = rng.permutation(80) % 2
    return Case(poisson(rng, signed(rng, effect * (2 * y - 1))), y)


def randomised_eight(rng):
    angle = rng.permutation(80) % 8 * 45
    return Case(poisson(rng, tuned(rng, angle, 0.3)), angle, period=360)


def choice_given_side(rng):
    trials = stretch(rng, ibl(), 400)
    y, side = trials["choice"].to_numpy(), trials["stim_side"].to_numpy()
    gain = signed(rng, 0.2 * side) + signed(rng, 0.12 * y)
    return Case(real(rng, monkey(), 400, gain), y, {"side": side})


def blocks_of_25(rng):
    y = blocks(rng, 300, 25, 25)
    return Case(real(rng, monkey(), 300, signed(rng, 0.125 * (2 * y - 1))), y)


def sorted_table(rng):
    rows = monkey_rows()
    units = np.flatnonzero(rows["unit_session"] == rng.choice(np.unique(rows["unit_session"])))
    objects = rows["row_object"][rows["row_unit"] == units[0]][:419]
    order = np.argsort(objects, kind="stable")
    return Case(monkey()[order][:, units], objects[order], timed=False)


NULLS = {
    "fair coin": fair_coin,
    "learning": learning,
    "tiring, mouse": tiring,
    "IBL choice, monkey": ibl_choice,
    "feedback, mouse": alf_feedback,
    "IBL prior, monkey": ibl_prior,
    "blocks on a ramp": blocks_on_a_ramp,
    "untimed blocks, mouse": untimed_blocks,
    "untimed halves, mouse": untimed_halves,
    "choice given contrasts, monkey": choice_given_contrasts,
    "previous choice": previous_choice,
    "continuous controls": continuous_controls,
    "heading": heading,
    "five rare trials": rare_class,
}
EFFECTS = {
    "randomised 2 x 40": partial(randomised_two, effect=0.11),
    "randomised 2 x 40, weak": partial(randomised_two, effect=0.035),
    "randomised 8 x 10": randomised_eight,
    "learning": partial(learning, effect=0.075),
    "choice given side, monkey": choice_given_side,
    "choice given contrasts, monkey": partial(choice_given_contrasts, effect=0.2),
    "blocks of 25, monkey": blocks_of_25,
    "sorted table, monkey": sorted_table,
    "heading": partial(heading, effect=0.2),
}
