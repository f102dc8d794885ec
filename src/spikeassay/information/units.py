"""The table of what each unit says about the label."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from spikeassay.core.arrays import Floats, Seed
from spikeassay.core.errors import require_at_least
from spikeassay.core.parallel import parallel_map
from spikeassay.core.wording import counted, listed
from spikeassay.information.estimators.binning import MOST_COUNTS, has_counts
from spikeassay.information.estimators.choice import Estimator
from spikeassay.information.estimators.rolls import rolls_information
from spikeassay.information.estimators.scores import Testable, label_p_values
from spikeassay.stats.prepare import Cohort, Data, Label, Prepared, prepare
from spikeassay.stats.significance import q_values

_BITS = ("info_bits", "info_bits_low", "info_bits_high", "info_rolls_bits")
_MOST_TABLE_ROWS = 4096  # units x conditions in one task, which bounds its memory


def per_unit(
    responses: Data,
    label: Label = None,
    *,
    estimator: str = "default",
    binning: str | None = None,
    n_bins: int | None = None,
    permutations: int | None = None,
    rng: Seed = 0,
    jobs: int | None = None,
) -> pd.DataFrame:
    """Test whether the label matters to each unit, and estimate by how many bits.

    Parameters
    ----------
    responses
        From `align` or `prepare`, or any trials x units array or DataFrame. Binned responses
        are summed over time. Each unit uses the trials on which it was observed.
    label
        The name of a trial column, or one label a trial.
    estimator
        ``"default"``, which needs no bins, or one that works on a table of binned responses:
        ``"rolls"``, ``"panzeri-treves"``, ``"plug-in"``, ``"miller-madow"``, ``"quadratic"``
        (extrapolation), ``"shuffle"`` (subtraction) or ``"nsb"``. With these, the test permutes
        the table's plug-in information, and there is no interval.
    binning
        ``"rolls"``, ``"equal-width"`` or ``"equal-count"``. Rolls's estimator defaults to his
        bins. The others give each spike count a bin of its own, and use equal counts for other
        responses or if `n_bins` is given.
    n_bins
        By default 20 of Rolls's bins; otherwise a quarter of the trials a condition, from 2 to 20.
    permutations
        A fixed number. By default they go on until their number no longer limits q.
    rng
        Seeds the permutations, and the estimators ``"quadratic"`` and ``"shuffle"``.
    jobs
        The number of threads (None: all cores). It never changes the result.

    Returns
    -------
    pandas.DataFrame
        One row a unit; ``attrs["notes"]`` says what was dropped or assumed. A unit that was not
        observed on two trials of two conditions has no trials, and NaN elsewhere.

        - ``n_trials``: the trials used.
        - ``p_value``, ``q_value``: the permutation test and its false-discovery rate over units;
          NaN if labels came in too few blocks for a test.
        - ``info_bits``: mutual information a trial, by `estimator`. The default scatters about
          zero for an untuned unit, so keep negative values when averaging.
        - ``info_bits_low``, ``info_bits_high``: its 95% interval; NaN if each condition came
          in a single block.
        - ``info_rolls_bits``: Rolls's corrected estimate with 20 bins, taken before any baseline
          subtraction; NaN for negative responses.
    """
    require_at_least(1, permutations=permutations)
    method = Estimator.choose(estimator, binning, n_bins)
    prepared = prepare(responses, label).totals()
    unsubtracted = prepared.before_subtraction().values
    most_units = int(
        np.clip(
            _MOST_TABLE_ROWS // prepared.design.n_conditions, 1, 512 if method.uses_table else 128
        )
    )
    cohorts = list(prepared.cohorts(most_units))
    generator = np.random.default_rng(rng)
    # All cohorts share one seed, so that a unit's estimate does not depend on the other units.
    seed = int(generator.integers(2**63))

    def measure(cohort: Cohort) -> tuple[Floats, Testable]:
        raw = unsubtracted[np.ix_(cohort.rows, cohort.columns)]
        values = raw if method.binning == "rolls" else cohort.values
        bits, testable = method.measure(values, cohort.design, seed)
        return np.vstack([bits, rolls_information(raw, cohort.design)]), testable

    n_units = len(prepared.units)
    n_trials, p_values = np.zeros(n_units, np.int64), np.full(n_units, np.nan)
    bits = np.full((len(_BITS), n_units), np.nan)
    tested: list[int] = []
    scores = []
    measured = parallel_map(measure, cohorts, jobs=jobs, title="Information")
    for cohort, (cohort_bits, cohort_scores) in zip(cohorts, measured, strict=True):
        n_trials[cohort.columns], bits[:, cohort.columns] = cohort.rows.size, cohort_bits
        if cohort.design.testable:
            tested.extend(cohort.columns)
            scores.append(cohort_scores)
    if tested:
        p_values[tested] = label_p_values(
            scores, permutations=permutations, rng=generator, jobs=jobs
        )
    columns = {"n_trials": n_trials, "p_value": p_values, "q_value": q_values(p_values)}
    table = pd.DataFrame(columns | dict(zip(_BITS, bits, strict=True)), prepared.units.index)
    table.attrs["notes"] = (
        *prepared.notes,
        *_explain_table(method, cohorts),
        *_explain_gaps(table, prepared, method),
    )
    return table


def _explain_table(method: Estimator, cohorts: list[Cohort]) -> Iterator[str]:
    if not (method.uses_table and cohorts):
        return
    sizes = " or ".join(map(str, sorted({method.bins_for(cohort.design) for cohort in cohorts})))
    bins = f'up to {sizes} "{method.binning or "equal-count"}" bins'
    if method.binning is None:
        n_binned = sum(np.count_nonzero(~has_counts(cohort.values)) for cohort in cohorts)
        others = (
            f", but {bins} for {counted(n_binned, 'unit')} whose responses are not whole numbers "
            f"below {MOST_COUNTS}"
        )
        bins = "a bin for each count" + others * bool(n_binned)
    yield (
        f'Information is the "{method.name}" estimate with {bins}. Its interval is left empty: '
        "the bias that remains in a table's estimate is unknown, and can exceed its scatter."
    )
    if any(cohort.design.blocked for cohort in cohorts) and method.name != "shuffle":
        yield "This estimate treats trials as independent, so drift between blocks adds to it."


def _explain_gaps(table: pd.DataFrame, prepared: Prepared, method: Estimator) -> list[str]:
    measured = table["n_trials"] > 0
    gaps = {
        "Information and its test are left empty for {}: too few observed trials.": ~measured,
        "The p value is left empty for {}: too few observed blocks to tell the label from drift.": (
            measured & table["p_value"].isna() & prepared.design.testable
        ),
        "The interval of information is left empty for {}: no condition has a second block.": (
            measured & table["info_bits_low"].isna() & (not method.uses_table)
        ),
        "Rolls's estimate is left empty for {}: it needs responses of zero or more.": (
            measured & table["info_rolls_bits"].isna()
        ),
    }
    return [
        sentence.format(f"{counted(units.sum(), 'unit')} ({listed(table.index[units])})")
        for sentence, units in gaps.items()
        if units.any()
    ]
