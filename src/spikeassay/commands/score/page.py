"""The report of ``spikeassay score``."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from spikeassay.core.wording import counted
from spikeassay.report.page import Browser, Column, Page, Row, Section
from spikeassay.report.panels import Axis, Panel, Points

if TYPE_CHECKING:
    from spikeassay.consensus import Score

_METHODS = (
    "Spikes were matched one to one within 0.4 ms. Accuracy is matches / (true + found − matches). "
    "Units were paired with neurons one to one at accuracies of 0.5 or more, maximising the total "
    "(Buccino et al. 2020)."
)


def score_page(score: Score, *, name: str, notes: Sequence[str], command: str) -> Page:
    """Describe how well the sorting called `name` found the true neurons."""
    neurons = score.neurons
    missed = neurons["unit"].isna()
    findings = [
        f"Well detected (accuracy 0.8 or more): {score.well_detected:,} of "
        f"{counted(len(neurons), 'neuron')}. Missed: {missed.sum():,}.",
        f"Mean accuracy: {score.mean_accuracy:.3f}, counting a missed neuron as 0.",
        f"Spurious (paired with no neuron): {score.spurious:,} of "
        f"{counted(score.n_units, 'unit')}. Overmerged: {score.overmerged:,}.",
    ]
    if missed.all():
        findings.append("Nothing is paired. Check that both are of one recording, on one clock.")
    columns = [
        Column("Neuron", neurons.index, ".15g"),
        Column("Spikes", neurons["n_spikes"]),
        Column("Unit", neurons["unit"], ".15g", "the unit paired with it"),
        *(Column(c.title(), neurons[c], ".3f") for c in ("accuracy", "precision", "recall")),
    ]
    return Page(
        name,
        f"{counted(score.n_units, 'unit')} against {counted(len(neurons), 'true neuron')}",
        findings,
        notes,
        [Section("Accuracy", panels=_panels(score))],
        Browser("Neurons", columns, [Row(f"Neuron {neuron}") for neuron in neurons.index]),
        [_METHODS],
        command,
    )


def _panels(score: Score) -> list[Panel]:
    ranked = score.neurons.sort_values("accuracy", ascending=False)
    paired = ranked[ranked["unit"].notna()]
    names = tuple(f"neuron {neuron}" for neuron in ranked.index)
    by_rank = Points(np.arange(len(ranked)) + 1, ranked["accuracy"].to_numpy(), names=names)
    errors = Points(
        paired["recall"].to_numpy(), paired["precision"].to_numpy(), names=names[: len(paired)]
    )
    half = (0.48, 1.02)
    return [
        Panel("Each neuron", Axis("Neurons, best first"), Axis("Accuracy", (0, 1.02)), (by_rank,)),
        Panel("Lost and stray spikes", Axis("Recall", half), Axis("Precision", half), (errors,)),
    ]
