"""Decoding through time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from spikeassay.core.arrays import Floats, Ints, Seed
from spikeassay.core.errors import require_at_least
from spikeassay.decoding.accuracy import accuracy_columns, balanced_accuracy
from spikeassay.decoding.decoders.choice import Decoder, choose_decoder
from spikeassay.decoding.decoders.learner import Rule
from spikeassay.decoding.population import Recordings, gather, prepare_each
from spikeassay.decoding.validation import Split, Validation, largest_null_p
from spikeassay.stats.prepare import Label


def time_course(
    responses: Recordings,
    label: Label | Sequence[Any] = None,
    *,
    decoder: Decoder = "lda",
    pca: int | None = None,
    balance: str | None = None,
    n_trials: int | None = None,
    n_folds: int = 5,
    n_repeats: int = 5,
    permutations: int | None = None,
    rng: Seed = 0,
    jobs: int | None = None,
) -> pd.DataFrame:
    """Decode in each time bin. The responses are binned; the other arguments are `decode`'s.

    Returns
    -------
    pandas.DataFrame
        ``time, accuracy, accuracy_low, accuracy_high, chance, p_value``. Each bin is tested
        against the best bin of every permutation, so p is corrected for the number of bins.
    """
    require_at_least(1, n_repeats=n_repeats)
    population = gather(
        prepare_each(responses, label), binned=True, stratify=balance, n_trials=n_trials
    )
    design, generator = population.design, np.random.default_rng(rng)
    validation = Validation(population, choose_decoder(decoder, pca), n_folds, jobs)
    first = validation.repeat(generator)
    later = [
        validation.predictions(validation.repeat(generator))[:, 0] for _ in range(n_repeats - 1)
    ]
    # Unless blocks call for other folds, the test doubles as the first repeat.
    test = validation.for_test(permutations, generator, None if population.blocked else first)
    predicted = validation.predictions(test or first)
    own = validation.predictions(first) if test and population.blocked else predicted
    correct = np.array([own[:, 0], *later]) == design.codes
    columns = {"time": population.time, **accuracy_columns(correct, population), "p_value": np.nan}
    table = pd.DataFrame(columns)
    if test:
        table["p_value"] = largest_null_p(balanced_accuracy(predicted, test.labellings, design).T)
    table.attrs["notes"] = population.notes
    return table


def time_matrix(
    responses: Recordings,
    label: Label | Sequence[Any] = None,
    *,
    decoder: Decoder = "lda",
    pca: int | None = None,
    balance: str | None = None,
    n_trials: int | None = None,
    n_folds: int = 5,
    n_repeats: int = 5,
    permutations: int = 0,
    rng: Seed = 0,
    jobs: int | None = None,
) -> xr.DataArray:
    """Train in each time bin and test in every other. A trial keeps its fold in all bins.

    Returns
    -------
    xarray.DataArray
        Balanced accuracy ``(train_time, test_time)``. With `permutations`, its coordinate
        ``p_value`` is corrected for the whole matrix.
    """
    require_at_least(1, n_repeats=n_repeats)
    population = gather(
        prepare_each(responses, label), binned=True, stratify=balance, n_trials=n_trials
    )
    generator, dims = np.random.default_rng(rng), ("train_time", "test_time")
    validation = Validation(population, choose_decoder(decoder, pca), n_folds, jobs)
    accuracy = np.mean(
        [_generalise(validation, validation.repeat(generator))[0] for _ in range(n_repeats)], axis=0
    )
    attrs = {"notes": population.notes, "chance": 1 / population.design.n_conditions}
    matrix = xr.DataArray(accuracy, dict.fromkeys(dims, population.time), dims, "accuracy", attrs)
    if test := validation.for_test(permutations, generator):
        matrix.coords["p_value"] = (dims, largest_null_p(_generalise(validation, test)))
    return matrix


def _generalise(validation: Validation, split: Split) -> Floats:
    """Balanced accuracy ``(labelling, train bin, test bin)``."""
    n_bins, _, n_units = split.values.shape
    accuracy = np.zeros((len(split.labellings), n_bins, n_bins))
    held_out = [
        split.values[:, split.folds == fold].reshape(-1, n_units)
        for fold in range(split.folds.max() + 1)
    ]

    def add(rule: Rule, index: int, trials: Ints, labellings: slice) -> None:
        predicted = rule.predict(held_out[split.folds[trials[0]]]).reshape(-1, n_bins, trials.size)
        truth = split.labellings[labellings, None][..., trials]
        accuracy[labellings, index] += balanced_accuracy(
            predicted, truth, validation.population.design
        )

    validation.each_fit(split, add)
    return accuracy
