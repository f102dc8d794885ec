"""``spikeassay observer``: ideal and linear observers for every unit."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from spikeassay import observer
from spikeassay.commands.observer import ObserverOptions
from spikeassay.commands.observer.page import observer_page
from spikeassay.commands.shared.options import (
    ReadOptions,
    ResponseOptions,
    RunOptions,
)
from spikeassay.commands.shared.run import Outcome, start, with_unit_columns
from spikeassay.commands.shared.sources import Loaded, load, named_groups
from spikeassay.commands.shared.terminal import Report
from spikeassay.core.errors import InputError
from spikeassay.core.trials import start_column

_BITS = 10


def observe(
    sources: Sequence[Path],
    reading: ReadOptions,
    choice: ResponseOptions,
    options: ObserverOptions,
    running: RunOptions,
) -> Report:
    """Compare the observers, write the results folder and return its report."""
    with start("observer", sources, running, reading, choice, options) as run:
        asked = [name for name in ("yes", "rose", "changed") if getattr(options, name) is not None]
        if len(asked) > 1:
            raise InputError(f"--{asked[0]} and --{asked[1]} are two questions. Ask one.")
        relabel = partial(_answers, options) if asked and asked != ["yes"] else None
        return run.finish_each(
            load(sources, reading, choice, relabel),
            lambda one: _observe(one, choice, options, running),
        )


def _answers(options: ObserverOptions, trials: pd.DataFrame, label: str) -> pd.Series:
    """Ask about the change from the stimulus shown before, whether or not that trial is kept."""
    intensity = pd.to_numeric(trials[label], errors="coerce")
    if (text := trials[label][intensity.isna()].dropna()).size:
        raise InputError(
            f'A change needs numbers in "{label}", which holds "{text.iloc[0]}". Choose another '
            "label."
        )
    start = start_column(trials)
    shown = (
        np.arange(len(trials))
        if start is None
        else np.argsort(trials[start].to_numpy(), kind="stable")
    )
    ask = observer.changed if options.rose is None else observer.rose
    by = (options.rose or options.changed or 0) / 100
    answers = ask(intensity.to_numpy(np.float64)[shown], by=by, background=options.background)
    return pd.Series(answers[np.argsort(shown)], name=f"{label} {ask.__name__}")


def _observe(
    recording: Loaded, choice: ResponseOptions, options: ObserverOptions, running: RunOptions
) -> Outcome:
    data = recording.binned(_BITS) or recording.prepared()
    groups = named_groups(options.together, data.units.index)
    result = observer.compare(
        data,
        yes=options.yes,
        groups=groups,
        method=options.method,
        towards=options.towards,
        time_limit=options.time_limit,
        rng=running.seed,
        jobs=running.jobs,
    )
    question = f'Is "{data.label}" {result.yes}?'
    if by := options.rose or options.changed:
        question = f'Did "{choice.label}" {"rise" if options.rose else "change"} by {by:g}%?'
    table = result.table if groups else with_unit_columns(result.table, data)
    page = observer_page(
        recording.name,
        result,
        question=question,
        method=options.method,
        towards=options.towards,
        notes=result.notes,
    )
    return {"observer": table.reset_index(), "filters": result.filters}, page
