"""``spikeassay train``: fit the merge's models to recordings with ground truth."""

from collections.abc import Sequence
from pathlib import Path

from spikeassay import consensus
from spikeassay.commands.shared.options import ClockOptions
from spikeassay.commands.shared.sortings import case_sources, read_case, refuse_inside
from spikeassay.commands.shared.sources import short_names
from spikeassay.commands.train import TrainOptions
from spikeassay.core.errors import InputError, require_at_least
from spikeassay.core.wording import counted
from spikeassay.io.results.models import check_file, write_arrays


def train(folders: Sequence[Path], clock: ClockOptions, options: TrainOptions) -> str:
    """Train on the folders, write the model and return a sentence that says what it saw."""
    require_at_least(1, jobs=options.jobs, variations=options.variations)
    require_at_least(0, seed=options.seed)
    check_file(options.out, overwrite=options.overwrite)
    short_names(folders)
    for folder in folders:
        sources, truth = case_sources(folder)
        refuse_inside(options.out, [*sources, truth])
    cases = []
    for folder in folders:
        sortings, true = read_case(folder, clock)
        if not any(consensus.score(s, true).units["paired"].any() for s in sortings.values()):
            raise InputError(
                f"No unit in {folder} matches a neuron of its truth. Check that they are of one "
                "recording, on one clock."
            )
        cases.append((list(sortings.values()), true))
    model = consensus.train(
        cases, variations=options.variations, rng=options.seed, jobs=options.jobs
    )
    write_arrays(model.to_arrays(), options.out, overwrite=options.overwrite)
    return (
        f"Trained on {counted(sum(len(own) for own, _ in cases), 'sorting')} of "
        f"{counted(len(cases), 'recording')}, with "
        f"{counted(sum(true.n_units for _, true in cases), 'true neuron')}."
    )
