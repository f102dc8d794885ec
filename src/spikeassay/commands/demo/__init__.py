"""``spikeassay demo``: merge and analyse a simulated experiment, and compare with its truth."""

from __future__ import annotations

from pathlib import Path

from spikeassay.commands.shared.terminal import Report, show_table


def demo(*, out: Path = Path("spikeassay-demo"), seed: int = 0, overwrite: bool = False) -> Report:
    """Simulate, merge and analyse an experiment, and show how near the truth the results came.

    Parameters
    ----------
    out
        The folder for the simulated files and the results. An earlier demo in it is replaced.
    seed
        Another seed simulates another experiment.
    overwrite
        Write into a folder that holds something else.
    """
    from spikeassay.commands.demo.run import demo

    result = demo(out, seed=seed, overwrite=overwrite)
    show_table(result.scores)
    show_table(result.comparison)
    return result.page
