"""Rolls's population curve, with drift and controls allowed for."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from spikeassay.core.arrays import Floats, Ints
from spikeassay.core.logbook import logbook, logged
from spikeassay.information.estimators.held import held_fixed, spurious, state_rule
from spikeassay.information.rolls.population import PopulationCurve, population_curve
from spikeassay.stats.design import Design
from spikeassay.stats.prepared import Prepared

_LABELLINGS = 10  # they share the subsets, and their mean adds a tenth to the variance on noise
_MEASURES = ["info_ml_bits", "info_p_bits", "percent_correct"]


@logged
def held_curve(
    data: Prepared,
    *,
    sizes: Sequence[int],
    n_subsets: int,
    scramble: bool,
    rng: int,
    jobs: int | None,
) -> PopulationCurve:
    """Run `population_curve`, by the rule of `estimators.held` if the design needs it."""

    def curve(responses: Prepared, n: int, seed: int) -> PopulationCurve:
        return population_curve(
            responses, sizes=sizes, n_subsets=n, scramble=scramble, rng=seed, jobs=jobs
        )

    if data.design.exchangeable or not data.design.testable:
        return curve(data, n_subsets, rng)
    data = data.before_subtraction().totals()
    block, generator = data.complete_block(), np.random.default_rng(rng)
    design = block.design
    held = replace(
        data.take_units(block.columns),
        values=held_fixed(block.values, design),
        design=design.as_exchangeable(),
        trials=data.trials.iloc[block.rows],
        rows=data.rows[block.rows],
    )

    def relabelled(labellings: Ints) -> Floats:
        n = max(n_subsets // _LABELLINGS, 1)
        seeds = generator.integers(2**63, size=len(labellings)).tolist()
        each = (replace(held, design=Design(codes, design.conditions)) for codes in labellings)
        with logbook(private=True):
            curves = [curve(null, n, seed) for null, seed in zip(each, seeds, strict=True)]
        return np.array([null.table[_MEASURES] for null in curves])

    result = curve(held, n_subsets, rng)
    table = result.table.copy()
    table[_MEASURES] -= spurious(relabelled, design, _LABELLINGS, generator)
    state_rule(design, "decoded information and percent correct")
    return replace(
        result, table=table.assign(percent_correct=table["percent_correct"].clip(0, 100))
    )
