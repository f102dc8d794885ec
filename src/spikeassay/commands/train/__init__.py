"""``spikeassay train``: fit the merge's models to recordings with ground truth."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from spikeassay.commands.shared.options import (
    ClockOptions,
    OutputOptions,
    flags,
)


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
) -> None:
    """Fit the merge's models to recordings with ground truth, for `merge --model`.

    Parameters
    ----------
    folders
        One for each recording. It holds `truth`, and a subfolder for each sorting.
    """
    from spikeassay.commands.train.run import train

    print(f"{train(folders, clock, options)}\n\nModel: {options.out}")
