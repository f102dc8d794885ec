"""What the names of a file's variables say about them."""

import re

from spikeassay.core.trials import split_unit
from spikeassay.io.binary import Variable, Variables

# All are matched against `key`.
SPIKE_TIMES = re.compile(r"(spikes?|spk)(times?|timestamps?|ts|trains?|s)?$|^(st|ts)$")
COUNTS = re.compile("count|rate|resp|spik|spk|raster|psth|train$")
UNIT_IDS = re.compile(r"(spikes?|spk)?(clu|clusters?|units?|neurons?|cells?|assigns)(ids?)?")
TRIAL_IDS = re.compile(r"(spikes?|spk)?trials?(ids?|idx|index|num|numbers?|no|nr)?")
TIME_AXIS = re.compile(
    r"t|times?|time(axis|bins|vec|vector)|(bin|time)?(cent(er|re)s|edges)|bintimes"
)
SAMPLE_RATE = re.compile(r"(spikes?|spk)?(fs|sr|srate|sampl(e|ing)(rate|freq|frequency))(hz)?")
OTHER_SIGNALS = re.compile(r"(lfp|eeg|emg|raw|waveforms?|pos|position|xy|vel|velocity)(data)?")
EVENT_TIMES = re.compile("time|onset|offset|start|stop|event(?!s?(code|type|id|name|label))")


def leaf(name: str) -> str:
    """The last part of a struct path."""
    return name.rpartition(".")[2]


def parent(name: str) -> str:
    """The struct that holds a variable; empty at the top of the file."""
    return name.rpartition(".")[0]


def key(name: str) -> str:
    """The last part of a name, without case, underscores or a time unit."""
    return split_unit(leaf(name))[0]


def companion(variables: Variables, name: str, pattern: re.Pattern[str]) -> str | None:
    """Find the variable that is named so and is laid out as `name` is; best in the same struct."""
    own = variables[name]
    fitting = [
        other
        for other, variable in variables.items()
        if other != name
        and variable.lengths == own.lengths
        and variable.kind != "object"
        and (variable.kind == "cells" or own.kind != "cells")
        and pattern.fullmatch(key(other))
    ]
    return min(fitting, key=lambda other: parent(other) != parent(name), default=None)


def summary(variable: Variable) -> str:
    """Describe a variable in a few words, without loading it."""
    if variable.kind == "object":
        return "an object, which cannot be read"
    if 0 in variable.shape:
        return "empty"
    if variable.kind == "text" and not variable.lengths:
        return "text"
    return f"{' x '.join(map(str, variable.shape)) or 1} {variable.kind}"
