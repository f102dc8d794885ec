"""Draw the figures of docs/traps.md: ``python docs/images/make_traps.py``."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import spikeassay as sa

BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#999999"
N_UNITS = 1000
plt.rcParams.update({"axes.spines.top": False, "axes.spines.right": False, "font.size": 9})


def figure(name, draw):
    """Save a trap: the experiment on the left, and the results on the right."""
    canvas, axes = plt.subplots(1, 2, figsize=(7.2, 2.2), width_ratios=(3, 2), layout="constrained")
    draw(np.random.default_rng(0), *axes)
    canvas.savefig(Path(__file__).with_name(f"trap_{name}.png"), dpi=120)


def one_unit(axes, counts, labels, names, x_label="Trial"):
    """Draw one unit's counts, coloured by label."""
    for code, color in enumerate((BLUE, ORANGE)):
        trials = np.flatnonzero(labels == code)
        axes.plot(trials, counts[trials], ".", color=color, ms=3, label=names[code])
    axes.set(xlabel=x_label, ylabel="Spikes of one unit")
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False, markerscale=3)


def bars(axes, values, x_label="Units with p ≤ 0.05 (%)", right=5):
    """Compare ways of analysing, ours last, with a line at the right answer."""
    colors = [GREY] * (len(values) - 1) + [BLUE]
    axes.bar_label(axes.barh(list(values), list(values.values()), color=colors), fmt=" %.0f")
    axes.axvline(right, color="black", lw=0.8, ls=":")
    axes.set(xlabel=x_label, ylim=(len(values) - 0.5, -0.5))


def significant(counts, labels, **options):
    """The percentage of units with p at most 0.05."""
    table = sa.information.per_unit(sa.prepare(counts, labels, **options), permutations=199)
    return 100 * np.mean(table["p_value"] <= 0.05)


def against_shuffling(left, right, counts, labels, names):
    """Show the unit that is most misleading, and both tests."""
    gap = np.abs(counts[labels == 1].mean(axis=0) - counts[labels == 0].mean(axis=0))
    one_unit(left, counts[:, gap.argmax()], labels, names)
    naive = significant(counts, labels, trial_order="interleaved")
    bars(right, {"Shuffling trials": naive, "spikeassay": significant(counts, labels)})


def drifting(rng, n_trials, timescale):
    """Counts that code nothing."""
    log_rates = sa.simulate.drift(n_trials, N_UNITS, timescale=timescale, rng=rng)
    return rng.poisson(10 * np.exp(log_rates))


def learning(rng, left, right):
    """Errors come early, and rates drift."""
    correct = sa.simulate.choices(np.linspace(-0.5, 3, 400), rng=rng)
    against_shuffling(left, right, drifting(rng, 400, 100), correct, ("Error", "Correct"))


def blocks(rng, left, right):
    """Conditions alternate in blocks."""
    labels = np.repeat(np.arange(14) % 2, rng.integers(15, 31, 14))
    against_shuffling(left, right, drifting(rng, labels.size, 20), labels, ("Block A", "Block B"))


def grouped(rng, left, right):
    """Two tables that look alike, of which one ran in the order listed."""
    labels = np.arange(200) // 100
    ramp = rng.poisson(np.linspace(7, 12, 200))
    one_unit(left, ramp, labels, ("Saline", "Drug"), "Row: run as listed, with drift alone")
    step = rng.poisson(np.where(labels, 10.8, 8.2))
    one_unit(right, step, labels, ("Saline", "Drug"), "Row: sorted, with a true effect")


def confound(rng, left, right):
    """Units code the contrast, which the choice follows."""
    contrast = rng.choice([-1, -0.25, 0.25, 1], 400)
    choice = sa.simulate.choices(2.5 * contrast, rng=rng)
    counts = rng.poisson(10 * np.exp(0.4 * contrast)[:, None], (400, N_UNITS))
    means = pd.Series(counts.mean(axis=1)).groupby([contrast, choice]).mean().unstack()
    means.columns = ["Chose left", "Chose right"]
    means.plot(
        ax=left,
        color=[BLUE, ORANGE],
        marker="o",
        alpha=0.7,
        xlabel="Contrast",
        ylabel="Mean spikes",
    )
    held = significant(counts, choice, control=contrast)
    bars(right, {"Choice alone": significant(counts, choice), "Contrast held fixed": held})


def rare_class(rng, left, right):
    """Five trials of one condition against two hundred."""
    labels = (np.arange(205) % 41 == 0).astype(int)
    runs = [sa.decoding.decode(rng.poisson(5, (205, 40)), labels) for _ in range(30)]
    table = 100 * pd.concat(run.tables["decoding"] for run in runs).reset_index(drop=True)
    left.vlines(table.index, table["accuracy_low"], table["accuracy_high"], color=BLUE)
    left.plot(table["accuracy"], ".", color=BLUE)
    left.axhline(50, color="black", lw=0.8, ls=":")
    left.set(xlabel="Data sets of pure noise", ylabel="Balanced accuracy (%)", ylim=(0, 100))
    plain = np.mean([run.predictions["share_correct"].mean() for run in runs])
    bars(right, {"Plain": 100 * plain, "Balanced": table["accuracy"].mean()}, "Accuracy (%)", 50)


def silence(rng, left, right):
    """A drug silences a unit some time after it is given."""
    labels, counts = np.arange(400) // 200, rng.poisson(8, 400) * (np.arange(400) < 280)
    one_unit(left, counts, labels, ("Control", "Drug"))
    ours = sa.tuning.condition_means(sa.prepare(counts, labels, trial_order="listed"))["mean"]
    means = {"Silence as missing": counts[200:280].mean(), "spikeassay": ours.iloc[1]}
    bars(right, means, "Mean spikes under the drug", counts[200:].mean())


def lengths(rng, left, right):
    """Units fire alike while a stimulus is on, and one stimulus is shorter."""
    labels = rng.permutation(200) % 2
    starts, durations = np.arange(200) * 2.0, np.where(labels, 0.9, 1.0)
    n = rng.poisson(30 * durations, (N_UNITS, 200))
    trains = [starts.repeat(own) + rng.random(own.sum()) * durations.repeat(own) for own in n]
    trials = np.column_stack([starts, starts + durations])
    binned = sa.align(trains, trials, window=(0, 1.2), bin=0.02).mean("unit") / 0.02
    for code, (color, name) in enumerate(((BLUE, "1.0 s long"), (ORANGE, "0.9 s long"))):
        left.plot(binned["time"], binned[labels == code].mean("trial"), color=color, label=name)
    left.set(xlabel="Time from onset (s)", ylabel="Spikes/s")
    left.legend(frameon=False)
    whole = significant(sa.align(trains, trials, window=(0, 1)), labels)
    bars(
        right, {"0 to 1 s": whole, "Default window": significant(sa.align(trains, trials), labels)}
    )


for trap in (learning, blocks, grouped, confound, rare_class, silence, lengths):
    figure(trap.__name__, trap)
