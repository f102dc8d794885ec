"""What is measured on each experiment. A measure is a list of outcomes, to be averaged."""

import numpy as np

import spikeassay as sa

_BINS = 3
_FEW_UNITS = 8  # for the slow analyses


def _rejected(p_values):
    """A withheld test claims nothing, and so counts as not significant."""
    return np.ravel(np.asarray(p_values, float) <= 0.05)


def _excludes(low, high, truth):
    return np.ravel((low > truth) | (high < truth))


def _in_bins(counts, rng):
    return rng.multinomial(counts, np.full(_BINS, 1 / _BINS))


def units(case, rng):
    data = case.prepared()
    bits = sa.information.per_unit(data, permutations=199, rng=rng)
    return {
        "units": _rejected(bits["p_value"]),
        "bits": bits["info_bits"].dropna().to_numpy(),
        "bits miss 0": _excludes(bits["info_bits_low"], bits["info_bits_high"], 0),
        "ranks": _rejected(sa.tuning.rank_test(data, permutations=199, rng=rng)["p_value"]),
    }


def units_if_exchangeable(case, rng):
    """The test that takes no account of time or controls, for comparison."""
    data = sa.prepare(case.counts, case.labels, trial_order="interleaved")
    return {"naive": _rejected(sa.information.per_unit(data, permutations=199, rng=rng)["p_value"])}


def decoding(case, rng):
    found = sa.decoding.decode(case.prepared(), n_repeats=2, permutations=99, rng=rng)
    row = found.tables["decoding"].iloc[0]
    return {
        "decoding": _rejected(row["p_value"]),
        "above chance": [row["accuracy"] - row["chance"]],
        "interval misses": _excludes(row["accuracy_low"], row["accuracy_high"], row["chance"]),
    }


def angles(case, rng):
    """The vector's test; and a bootstrap and a fit, of responses with a known cosine added."""
    if case.period is None:
        return {}
    vector = sa.tuning.selectivity(case.prepared(), rng=rng)
    cosine = 1 + np.cos(np.radians(case.labels - 100))[:, None]
    data = case.prepared((case.counts + rng.poisson(4 * cosine, case.counts.shape))[:, :_FEW_UNITS])
    fits = sa.tuning.fit(data, n_resamples=100, rng=rng).table
    return {
        "vector": _rejected(vector["direction_p"]),
        "fit misses": _excludes(fits["preferred_low"], fits["preferred_high"], 100),
    }


def bootstrap(case, rng):
    """The interval of the difference between the first two conditions' means."""
    found = sa.tuning.bootstrap(
        case.prepared(),
        index=lambda _, means: means[1] - means[0],
        vectorized=True,
        n_resamples=400,
        rng=rng,
    )
    return {"bootstrap misses": _excludes(found["low"], found["high"], 0)}


def time_courses(case, rng):
    data = case.prepared(_in_bins(case.counts, rng))
    bits = sa.information.time_course(data, permutations=199, rng=rng)
    course = sa.decoding.time_course(data, n_repeats=1, permutations=39, rng=rng)
    return {
        "bits in time": _rejected(bits.units["p_value"]),
        "decoding in time": _rejected(course["p_value"].min()),
    }


def comparison(case, rng):
    found = sa.decoding.compare(
        case.prepared(), group="area", n_repeats=1, permutations=39, rng=rng
    )
    return {"groups": _rejected(found["p_value"])}


def observers(case, rng):
    data = case.prepared(_in_bins(case.counts[:, :_FEW_UNITS] // 2, rng))
    table = sa.observer.compare(data, yes=data.design.conditions[0], rng=rng).table
    return {
        "observer gain": _rejected(table["gain_p"]),
        "observer": table["ideal_balanced"].dropna() - 0.5,
    }


def pseudo_population(case, rng, other):
    recordings = [each.prepared(each.counts[:, :20]) for each in (case, other)]
    found = sa.decoding.decode(recordings, n_repeats=1, permutations=39, rng=rng)
    return {"pseudo-population": _rejected(found.p_value)}
