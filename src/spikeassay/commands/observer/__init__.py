"""``spikeassay observer``: ideal and linear observers for every unit."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from spikeassay.commands.shared.options import (
    ReadOptions,
    ResponseOptions,
    RunOptions,
    flags,
)
from spikeassay.commands.shared.terminal import Report


@flags("Question")
@dataclass(frozen=True, kw_only=True)
class ObserverOptions:
    """What to ask, and of which observers.

    Parameters
    ----------
    yes
        The value of the label that means yes, against all others. Not needed if it has two.
    rose
        Ask whether the label, an intensity, rose by this many percent since the previous trial.
    changed
        The same for a change either way.
    background
        An intensity to subtract first.
    together
        Units whose words are joined, as in "3,7". Repeatable. By default each unit by itself.
    method
        How the linear ideal observer is found. Greedy and exact take at most 10 bits.
    towards
        What the ideal observer falls back on where trials are few; zero is plain kernel density.
    time_limit
        Seconds for each fit of the exact method.
    """

    yes: str | None = None
    rose: float | None = None
    changed: float | None = None
    background: float = 0.0
    together: list[str] | None = None
    method: Literal["line-search", "greedy", "exact"] = "line-search"
    towards: Literal["logistic", "zero"] = "logistic"
    time_limit: float = 10.0


def observer(
    sources: list[Path],
    /,
    *,
    choice: ResponseOptions,
    running: RunOptions,
    options: ObserverOptions = ObserverOptions(),
    reading: ReadOptions = ReadOptions(),
) -> Report:
    """Ask a yes/no question of each unit's spike train: ideal against linear observers.

    Parameters
    ----------
    sources
        As for analyze. Each bin of --bin is one bit; by default there are at most ten.
    """
    from spikeassay.commands.observer.run import observe

    return observe(sources, reading, choice, options, running)
