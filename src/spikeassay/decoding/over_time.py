"""Decoding through time."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import xarray as xr

from spikeassay.core.arguments import argument
from spikeassay.core.arrays import Array, Floats, Ints, Seed
from spikeassay.core.errors import InputError
from spikeassay.core.logbook import logged
from spikeassay.core.results import InAttrs, ResultFrame, Tables
from spikeassay.decoding.accuracy import accuracy_columns, balanced_accuracy
from spikeassay.decoding.decoders.choice import Decoder, choose_decoder
from spikeassay.decoding.population import gather
from spikeassay.decoding.recordings import Labels, Recordings, prepare_each
from spikeassay.decoding.splits import Split
from spikeassay.decoding.validation import N_FOLDS, N_REPEATS, Validation
from spikeassay.stats.levels import CONFIDENCE_LEVEL
from spikeassay.stats.prepared import Prepared

_FAMILY_WISE = ", taking each permutation's largest accuracy over time bins"


class TimeMatrix(InAttrs, xr.DataArray):  # type: ignore[misc,no-untyped-call]
    """A DataArray of balanced accuracy ``(train_time, test_time)``, with times in seconds.

    Attributes
    ----------
    chance
        The accuracy of guessing.
    p_value
        A coordinate, if a test was run: corrected for the whole matrix.
    """

    __slots__ = ()

    @property
    def tables(self) -> Tables:
        """``time_matrix``, with a row for each pair of times."""
        return {"time_matrix": self.to_dataframe().reset_index()}


@logged
def time_course(
    responses: Recordings,
    label: Labels = None,
    *,
    period: float | None = None,
    decoder: Decoder = "lda",
    pca: int | None = None,
    balance: str | None = None,
    n_trials: int | None = None,
    n_folds: int = N_FOLDS,
    n_repeats: int = N_REPEATS,
    permutations: int | None = None,
    confidence_level: float = CONFIDENCE_LEVEL,
    rng: Seed = 0,
    jobs: int | None = None,
) -> ResultFrame:
    """Decode in each time bin.

    Parameters
    ----------
    responses
        As for `decode`, but binned in time.
    label, period, decoder, pca, balance, n_trials
        As for `decode`.
    n_folds, n_repeats, permutations, confidence_level, rng, jobs
        As for `decode`.

    Returns
    -------
    ResultFrame
        A row a bin: its centre ``time`` in seconds, the balanced ``accuracy`` (a share) with
        ``accuracy_low, accuracy_high``, ``chance`` and ``p_value``. Each bin is tested against the
        best bin of every permutation, so p is corrected for the number of bins.

    Examples
    --------
    >>> recording = sa.simulate.grating_experiment()
    >>> counts = sa.align(recording.spikes, recording.trials, window=(-0.2, 0.4), bin=0.2)
    >>> sa.decoding.time_course(counts, "direction")[["time", "accuracy"]].round(2)
       time  accuracy
    0  -0.1      0.12
    1   0.1      0.93
    2   0.3      0.84
    """
    recordings = prepare_each(responses, label, period)
    time, population = _common_time(recordings), gather(recordings, balance, n_trials, binned=True)
    design, generator = population.design, np.random.default_rng(rng)
    make_learner = choose_decoder(decoder, pca)
    validation = Validation(population, make_learner, n_folds, n_repeats, permutations, jobs)
    splits = validation.repeats("The accuracy in each time bin", generator, _FAMILY_WISE)
    first = next(splits)
    predicted = [validation.predictions(split)[:, 0] for split in splits]
    from_test: list[Array] = []

    def accuracy(split: Split, _: Ints) -> Floats:
        codes = validation.predictions(split)
        from_test.append(codes[:, 0].copy())
        return balanced_accuracy(codes, split.labellings, design).T[:, None]

    shape = (1, time.size)
    (p_values,), _ = validation.test(accuracy, shape, generator, split=first, family_wise=True)
    # A test on the first split has fitted its true labels too, which saves a repeat.
    done = validation.tested and first.suits_test
    predicted.insert(0, from_test[0] if done else validation.predictions(first)[:, 0])
    columns = accuracy_columns(np.array(predicted) == design.codes, population, confidence_level)
    table = pd.DataFrame({"time": time, **columns, "p_value": p_values})
    return ResultFrame.named("decoding_time", table)


@logged
def time_matrix(
    responses: Recordings,
    label: Labels = None,
    *,
    period: float | None = None,
    decoder: Decoder = "lda",
    pca: int | None = None,
    balance: str | None = None,
    n_trials: int | None = None,
    n_folds: int = N_FOLDS,
    n_repeats: int = N_REPEATS,
    permutations: int | None = 0,
    rng: Seed = 0,
    jobs: int | None = None,
) -> TimeMatrix:
    """Train in each time bin and test in every other. A trial keeps its fold in all bins.

    Parameters
    ----------
    responses
        As for `decode`, but binned in time.
    label, period, decoder, pca, balance, n_trials, n_folds, n_repeats, rng, jobs
        As for `decode`.
    permutations
        The number of label permutations: by default 0, for no test; None for 199.

    Returns
    -------
    TimeMatrix
        A DataArray of balanced accuracy ``(train_time, test_time)``. With a test, its coordinate
        ``p_value`` is corrected for the whole matrix.

    Examples
    --------
    >>> recording = sa.simulate.grating_experiment()
    >>> counts = sa.align(recording.spikes, recording.trials, window=(-0.2, 0.4), bin=0.2)
    >>> sa.decoding.time_matrix(counts, "direction").to_pandas().round(2)
    test_time   -0.1   0.1   0.3
    train_time
    -0.1        0.12  0.13  0.12
     0.1        0.12  0.93  0.77
     0.3        0.14  0.94  0.84
    """
    recordings = prepare_each(responses, label, period)
    time, population = _common_time(recordings), gather(recordings, balance, n_trials, binned=True)
    generator, dims = np.random.default_rng(rng), ("train_time", "test_time")
    make_learner = choose_decoder(decoder, pca)
    validation = Validation(population, make_learner, n_folds, n_repeats, permutations, jobs)
    subject = "The accuracy of each time bin's decoder in every other bin"
    splits = validation.repeats(subject, generator, _FAMILY_WISE)
    accuracy = np.mean([_generalise(validation, split)[0] for split in splits], axis=0)
    attrs = {"chance": 1 / population.design.n_conditions}
    matrix = TimeMatrix(accuracy, dict.fromkeys(dims, time), dims, "accuracy", attrs)
    if validation.tested:
        (p_values,), _ = validation.test(
            lambda split, _: _generalise(validation, split)[:, None],
            (1, *accuracy.shape),
            generator,
            family_wise=True,
        )
        matrix.coords["p_value"] = (dims, p_values)
    return matrix


def _generalise(validation: Validation, split: Split) -> Floats:
    """Balanced accuracy ``(labelling, train bin, test bin)``."""
    (n_bins, _, n_units), design = split.values.shape, validation.population.design
    folds = split.folds()
    in_all_bins = [fold.test(slice(None)).reshape(-1, n_units) for fold in folds]

    def train_in(bin: int) -> Floats:
        accuracy = np.zeros((len(split.labellings), n_bins))
        for fold, test in zip(folds, in_all_bins, strict=True):
            codes = validation.learner(fold, bin).predict_labellings(test, fold.train_codes)
            by_bin = codes.reshape(*accuracy.shape, -1)
            accuracy += balanced_accuracy(by_bin, fold.test_codes[:, None], design)
        return accuracy

    return np.stack(validation.each_bin(split, train_in), axis=1)


def _common_time(recordings: Mapping[str, Prepared]) -> Floats:
    time, *others = (data.bin_centres() for data in recordings.values())
    if not all(other.shape == time.shape and np.allclose(other, time) for other in others):
        raise InputError(
            "The recordings have different time bins. Align them with one "
            f"{argument('window')} and {argument('bin')}."
        )
    return time
