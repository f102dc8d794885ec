"""``spikeassay train``: fit the merge's models to recordings with ground truth."""

from dataclasses import dataclass
from pathlib import Path

import spikeassay as sa
from spikeassay.commands import shared
from spikeassay.commands.shared.options import ClockOptions, OutputOptions, flags
from spikeassay.core.errors import InputError, require_at_least
from spikeassay.core.wording import counted


@flags("Training")
@dataclass(frozen=True, kw_only=True)
class TrainOptions(OutputOptions):
    """How to train, and where to write.

    Parameters
    ----------
    out
        The model: one .npz file.
    overwrite
        Replace it if it exists.
    variations
        How many versions of each recording to learn from, with sortings left out and distorted.
    seed
        The same seed gives the same model.
    """

    variations: int | None = None
    seed: int = 0


def train(
    folders: list[Path], /, *, options: TrainOptions, clock: ClockOptions = ClockOptions()
) -> str:
    """Fit the merge's models to recordings with ground truth, for `merge --model`.

    Parameters
    ----------
    folders
        One for each recording. It holds `truth`, and a subfolder for each sorting.
    """
    from spikeassay.io.results.models import check_file

    require_at_least(1, jobs=options.jobs, variations=options.variations)
    require_at_least(0, seed=options.seed)
    check_file(options.out, overwrite=options.overwrite)
    shared.short_names(folders)  # refuses a folder that is given twice
    for sources, truth in map(shared.sortings.case_sources, folders):
        shared.sortings.refuse_inside(options.out, [*sources, truth])
    cases = []
    for folder in folders:
        sortings, true = shared.sortings.read_case(folder, clock)
        if not any(sa.consensus.score(s, true).units["paired"].any() for s in sortings.values()):
            raise InputError(
                f"No unit in {folder} matches a neuron of its truth. Check that they are of one "
                "recording, on one clock."
            )
        cases.append((list(sortings.values()), true))
    model = sa.consensus.train(
        cases, variations=options.variations, rng=options.seed, jobs=options.jobs
    )
    sa.io.write_arrays(model.to_arrays(), options.out, overwrite=options.overwrite)
    return (
        f"Trained on {counted(sum(len(own) for own, _ in cases), 'sorting')} of "
        f"{counted(len(cases), 'recording')}, with "
        f"{counted(sum(true.n_units for _, true in cases), 'true neuron')}.\n\nModel: {options.out}"
    )
