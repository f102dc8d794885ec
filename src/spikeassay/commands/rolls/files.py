"""The text of the files and terminal lines of Rolls's programs, in the Matlab version's columns."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from spikeassay.commands.shared.sources import Loaded
from spikeassay.core.arrays import Ints
from spikeassay.core.logbook import note
from spikeassay.information import PopulationCurve, SingleCell

Text = Iterator[str]
Writer = Callable[[Path], None]

_MOST_HISTOGRAMS = (
    100_000  # lines of bin counts; beyond that, writing them would be most of the run
)
_NUMBERS_AT_ONCE = 100_000  # bounds the memory that formatting takes
_INFORMATION = ["info_raw_bits", "c1_bits", "info_bits"]


def numbers(recording: Loaded, ids: pd.Index) -> pd.Series:
    """Number cells or stimuli from 1. Those of Rolls's layouts keep the numbers they have."""
    is_numbered = recording.responses.attrs.get("numbered")
    return pd.Series(ids if is_numbered else range(1, len(ids) + 1), ids, np.int64)


def key(stimuli: pd.Series) -> pd.DataFrame:
    """``stimuli.csv``: the label behind each stimulus number."""
    return pd.DataFrame({"stimulus": stimuli.to_numpy(), "condition": stimuli.index})


def single_cell_lines(result: SingleCell, cells: Ints) -> Text:
    """What the single-cell program prints."""
    line = "cell=%2d sparseness(a)=%4.2f RawInfo=%5.3f Corr_1=%6.3f CorrectedInfo=%5.3f bits\n"
    return _rows(line, cells, result.units[["sparseness", *_INFORMATION]])


def single_cell_writer(result: SingleCell, cells: Ints, stimuli: Ints, timewin: float) -> Writer:
    """Prepare the single-cell program's files, for cells and stimuli with the given numbers."""
    if len(result.stimuli) > _MOST_HISTOGRAMS:
        note(f"infors.out omits the bin counts, which would take over {_MOST_HISTOGRAMS:,} lines.")
    pairs = np.repeat(cells, stimuli.size), np.tile(stimuli, cells.size)
    surprise = (result.stimuli[name] for name in ("surprise_bits", "rate", "sd"))
    summary = result.units[["sparseness", "lsp", "bits_per_second", *_INFORMATION]]
    files = {
        "plt": _rows("%d %d %.3f %.3f %.3f\n", *pairs, *surprise),
        "mr": _rates(result, cells, timewin),
        "res_infors": _rows("%d" + " %.3f" * 6 + "\n", cells, summary),
        "infors.out": _log(result, cells, stimuli, pairs),
    }
    return partial(_write, files)


def multiple_cell_writer(curve: PopulationCurve, stimuli: Ints) -> Writer:
    """Prepare the multiple-cell program's files, for stimuli with the given numbers."""
    return partial(_write, {"res": curve_lines(curve), "pcc": _confusions(curve, stimuli)})


def curve_lines(curve: PopulationCurve) -> Text:
    """What the multiple-cell program prints, and writes to ``res``."""
    line = "%3d %5.3f %5.3f %4.1f\n"
    yield line % (0, 0, 0, curve.chance_percent)
    yield from _rows(line, curve.table.drop(columns="n_subsets"))


def _confusions(curve: PopulationCurve, stimuli: Ints) -> Text:
    """``pcc``: percent correct, the shapes of triangles of stimuli, and pairs' distances."""
    yield from _rows("%3d %4.1f\n", curve.table[["n_units", "percent_correct"]])
    distances = curve.distances.to_numpy()
    a, b, c = np.fromiter(combinations(range(stimuli.size), 3), np.dtype((np.int32, 3))).T
    sides = np.sort([distances[a, b], distances[a, c], distances[b, c]], axis=0).T
    sides = sides[np.all(sides > 0, axis=1)]
    yield from _rows("%3d %4.3f %4.3f\n", np.arange(len(sides)) + 1, sides[:, :2] / sides[:, 2:])
    a, b = np.nonzero(np.isfinite(distances))
    posterior = curve.posterior.to_numpy()[a, b]
    yield from _rows("%3d %3d %6.3f %7.2f\n", stimuli[a], stimuli[b], posterior, distances[a, b])


def _rates(result: SingleCell, cells: Ints, timewin: float) -> Text:
    yield f"# mean firing rates (in spikes/sec) timewin={timewin:6.1f}\n"
    yield "# cell, mean f.r. of the cell, mean f.r. to each stimulus\n"
    yield "# cell, mean f.r. of the cell, sem       to each stimulus\n"
    rate, sem = result.stimuli[["rate", "sem"]].to_numpy().T.reshape(2, cells.size, -1)
    line, mean = "%2d" + " %6.3f" * (rate.shape[1] + 1) + "\n", result.units["mean_rate"]
    yield from _rows(2 * line, cells, mean, rate, cells, mean, sem)


def _log(result: SingleCell, cells: Ints, stimuli: Ints, pairs: tuple[Ints, Ints]) -> Text:
    units, n_bins = result.units, result.histograms.shape[2]
    yield f"number of cells={cells.size:4d}   number of stimuli={stimuli.size:4d}\n"
    if len(result.stimuli) <= _MOST_HISTOGRAMS:
        line = "c=%d s=%d   " + " %4d" * n_bins + "\n"
        yield from _rows(line, *pairs, result.histograms.reshape(-1, n_bins))
    n_trials = result.stimuli["n_trials"].to_numpy().reshape(cells.size, -1).max(axis=0)
    yield from _rows(" s=%2d  nr=%3d  P(s)=%5.3f\n", stimuli, n_trials, n_trials / n_trials.sum())
    line = "cell=%d spars=%4.2f lsp=%6.2f %5.3f\nRawInfo=%5.3f C_1=%5.3f I=%5.3f\n"
    yield from _rows(line, cells, units[["sparseness", "lsp", "bits_per_second", *_INFORMATION]])
    line = "MeanRawInfo=%5.3f Mean C_1=%5.3f Mean I=%5.3f It=%5.3f\n"
    yield line % tuple(units[[*_INFORMATION, "bits_per_second"]].mean())


def _write(files: dict[str, Text], folder: Path) -> None:
    for name, text in files.items():
        with (folder / name).open("w", encoding="ascii", newline="\n") as file:
            file.writelines(text)


def _rows(line: str, *columns: ArrayLike) -> Text:
    """Format many rows in one operation, which is several times quicker than `numpy.savetxt`."""
    arrays = [np.asarray(column) for column in columns]
    step = max(1, _NUMBERS_AT_ONCE // line.count("%"))
    for start in range(0, len(arrays[0]), step):
        block = np.column_stack([array[start : start + step] for array in arrays])
        yield (line * len(block)) % tuple(block.ravel().tolist())
