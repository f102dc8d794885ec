"""``spikeassay inspect``: what a source holds, and the commands that analyse it."""

from pathlib import Path

from spikeassay.commands.shared.options import ReadOptions


def inspect(
    source: Path, /, *, units: str | None = None, reading: ReadOptions = ReadOptions()
) -> str:
    """Say what a source holds, and suggest analyze commands that fit.

    Parameters
    ----------
    source
        An NWB, Matlab or NumPy file; a Phy, Kilosort, SpikeInterface or ALF folder; or a table.
    units
        The columns of a table that are units, as in "V1_*", if their names leave that open.
    """
    from spikeassay.commands.inspect.description import describe

    return describe(source, reading, units)
