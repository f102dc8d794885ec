"""The unit of the times in a Matlab or NumPy file, which seldom names one."""

from dataclasses import replace

import numpy as np

from spikeassay.core.arguments import argument
from spikeassay.core.arrays import Array, Floats
from spikeassay.core.logbook import note
from spikeassay.core.plausibility import LONGEST_WHOLE_TRIAL
from spikeassay.core.trials import to_seconds
from spikeassay.io import screening
from spikeassay.io.arrays.choice import UnsettledError
from spikeassay.io.arrays.names import SAMPLE_RATE, key, parent
from spikeassay.io.arrays.source import Source

# The median interval between a unit's spikes is some 50 ms, which is 1,500 samples at 30 kHz.
# These limits lie half way, on a log scale, from seconds to ms and from ms to samples.
_LONGEST_IN_SECONDS, _LONGEST_IN_MS = 1.6, 270.0


def likely_unit(intervals: Array) -> str:
    """Say whether the steps between successive spikes look like ``s``, ``ms`` or ``samples``."""
    steps = intervals[intervals > 0]
    typical = np.median(steps) if steps.size else 0
    if typical < _LONGEST_IN_SECONDS:
        return "s"
    return "samples" if typical > _LONGEST_IN_MS and not (steps % 1).any() else "ms"


def with_stated_rate(source: Source) -> Source:
    """Take the rate of times in samples from a lone number such as ``fs``, if none was given."""
    if source.time_unit != "samples" or source.hints.sample_rate is not None:
        return source
    rates = {
        name: float(variable.load().item())
        for name, variable in source.variables.items()
        if variable.kind == "numbers" and not variable.lengths
        if parent(name) in ("", parent(source.name)) and SAMPLE_RATE.fullmatch(key(name))
    }
    if len(set(rates.values())) != 1:
        return source
    name, rate = rates.popitem()
    note(f"Took the sample rate from {name}: {rate:,.10g} Hz.")
    return replace(source, hints=replace(source.hints, sample_rate=rate))


def spike_seconds(source: Source, stored: Array) -> Floats:
    """Convert spike times, refusing whole numbers too large for seconds if no unit is stated."""
    times, unit = np.asarray(stored, np.float64), source.time_unit
    if unit is None:
        finite = times[np.isfinite(times)]
        latest = finite.max(initial=0)
        if latest > LONGEST_WHOLE_TRIAL and (finite == finite.round()).all():
            # The steps say little where units are mixed, but a session in ms has under 2 x 10^7.
            is_ms = latest < 1e4 or (likely_unit(np.diff(finite)) != "samples" and latest < 2e7)
            is_ms &= source.hints.sample_rate is None
            found = f"holds whole numbers up to {latest:,.0f}"
            raise unit_unknown(source, found, "ms" if is_ms else "samples")
        screening.note_assumed_seconds()
    return to_seconds(times, unit or "s", source.hints.sample_rate, place=source.place)


def unit_unknown(source: Source, found: str, likely: str) -> UnsettledError:
    """Make the refusal of times that cannot be taken for seconds."""
    others = "samples or s" if likely == "ms" else "ms or s"
    return UnsettledError(
        f"{source.place} {found}, which looks like milliseconds or samples. Give "
        f"{argument('time_unit', likely)}, {others}."
    )
