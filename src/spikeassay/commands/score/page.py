"""The report of ``spikeassay score``."""

import numpy as np

from spikeassay.consensus.scoring import PAIRED, WELL_DETECTED, Score
from spikeassay.core.wording import counted
from spikeassay.report.page import Browser, Column, Page, Row, Section
from spikeassay.report.panels import Axis, Panel, Points


def score_page(score: Score, name: str) -> Page:
    """Describe how well the sorting called `name` found the true neurons."""
    neurons = score.neurons
    missed = neurons["unit"].isna()
    findings = [
        f"Well detected (accuracy {WELL_DETECTED} or more): {score.well_detected:,} of "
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
        sections=[Section("Accuracy", panels=_panels(score))],
        browser=Browser("Neurons", columns, [Row(f"Neuron {neuron}") for neuron in neurons.index]),
    )


def _panels(score: Score) -> list[Panel]:
    ranked = score.neurons.sort_values("accuracy", ascending=False)
    paired = ranked[ranked["unit"].notna()]
    names = tuple(f"neuron {neuron}" for neuron in ranked.index)
    by_rank = Points(np.arange(len(ranked)) + 1, ranked["accuracy"].to_numpy(), names=names)
    recall, precision = paired[["recall", "precision"]].to_numpy().T
    errors = Points(recall, precision, names=names[: len(paired)])
    half = (PAIRED - 0.02, 1.02)  # neither is ever below the accuracy
    return [
        Panel("Each neuron", Axis("Neurons, best first"), Axis("Accuracy", (0, 1.02)), (by_rank,)),
        Panel("Lost and stray spikes", Axis("Recall", half), Axis("Precision", half), (errors,)),
    ]
