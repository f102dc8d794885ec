"""``spikeassay batch``: analyse many recordings, and then the study that they make."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from spikeassay.commands.shared.options import (
    RunOptions,
    flags,
)
from spikeassay.core.errors import InputError
from spikeassay.core.wording import counted, listed


@flags("Study")
@dataclass(frozen=True, kw_only=True)
class BatchOptions:
    """Where a batch runs, and what its study compares.

    Parameters
    ----------
    scheduler
        The address of a Dask scheduler, whose workers must see the same files. By default this
        machine's cores are used.
    group
        A metadata column to compare by. Repeatable. By default each that forms a few groups.
    by
        The metadata column that is the unit of evidence. By default "animal" or "subject" if
        there is one, and otherwise the recording.
    """

    scheduler: str | None = None
    group: list[str] | None = None
    by: str | None = None


def batch(
    manifest: Path, /, *, running: RunOptions, options: BatchOptions = BatchOptions()
) -> None:
    """Analyse many recordings, and compare groups with the animal as the unit of evidence.

    Parameters
    ----------
    manifest
        A table with a row a recording: name, source, any option of analyze, and metadata. Running
        it again skips what is finished and unchanged.
    """
    from spikeassay.commands.batch.run import batch

    page, failures = batch(manifest, options, running)
    print(page)
    if failures:
        raise InputError(
            f"{counted(len(failures), 'recording')} failed: {listed(failures, 20)}. Mend those "
            "and run again."
        )
