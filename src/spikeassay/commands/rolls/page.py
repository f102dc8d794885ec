"""The reports of ``spikeassay rolls single`` and ``multi``."""

from __future__ import annotations

from typing import TYPE_CHECKING

from spikeassay.core.wording import counted
from spikeassay.report.figures import rolls as rolls_figures
from spikeassay.report.page import Column, Page, Section, Table

if TYPE_CHECKING:
    from spikeassay.information import PopulationCurve, SingleCell

_MOST_ROWS = 50


def single_cell_page(cells: SingleCell, *, name: str, command: str) -> Page:
    """Describe the report of the single-cell analysis."""
    units = cells.units
    top = units.nlargest(_MOST_ROWS, "info_bits")
    columns = [
        Column("Cell", top.index),
        Column("Corrected (bits)", top["info_bits"], ".3f"),
        Column("Raw (bits)", top["info_raw_bits"], ".3f", uncorrected=True),
        Column("Best stimulus", top["best_stimulus"], "g"),
        Column("Its surprise (bits)", top["best_surprise_bits"], ".3f"),
        Column("Sparseness", top["sparseness"], ".2f", uncorrected=True),
        Column("Bits per spike", top["bits_per_spike"], ".2f", uncorrected=True),
        Column("Breadth", top["breadth"], ".2f", uncorrected=True),
    ]
    _, n_stimuli, n_bins = cells.histograms.shape
    finding = (
        f"Mean information of {counted(len(units), 'cell')} about {n_stimuli} stimuli: "
        f"{units['info_bits'].mean():.3f} bits ({units['info_raw_bits'].mean():.3f} before "
        f"correction). Cell {top.index[0]} has the most, {top['info_bits'].iloc[0]:.3f} bits."
    )
    section = Section(
        "Single cells",
        panels=[rolls_figures.information_per_spike_panel(units)],
        tables=[Table(columns, "The most informative cells. All are in units.csv.")],
    )
    method = (
        f"Each cell's responses were put into at most {n_bins} bins. Mutual information and "
        "stimulus-specific surprise were corrected for limited sampling by their first-order bias "
        "terms (Panzeri and Treves 1996; Rolls, Treves, Tovee and Panzeri 1997)."
    )
    subtitle = "Single-cell information"
    return Page(name, subtitle, [finding], cells.notes, [section], None, [method], command)


def multiple_cell_page(curve: PopulationCurve, *, name: str, scramble: bool, command: str) -> Page:
    """Describe the report of the multiple-cell analysis."""
    last = curve.table.iloc[-1]
    finding = (
        f"With {counted(last['n_units'], 'cell')}, I_ml is {last['info_ml_bits']:.3f} and I_p "
        f"{last['info_p_bits']:.3f} of {curve.ceiling_bits:.3f} bits, and "
        f"{last['percent_correct']:.1f}% of trials are decoded correctly (chance "
        f"{curve.chance_percent:.1f}%)."
    )
    panels = [
        rolls_figures.population_curve_panel(curve),
        rolls_figures.percent_correct_panel(curve),
    ]
    method = (
        "Each trial was decoded from Gaussian fits to all other trials, in "
        f"{counted(curve.table['n_subsets'].sum(), 'random subset')} of cells. Information was "
        "computed from the likeliest stimuli (I_ml) and from the posterior probabilities (I_p), "
        "and corrected for limited sampling (Rolls, Treves and Tovee 1997)."
    )
    if scramble:
        method += " Each cell's trials were first shuffled within each stimulus."
    subtitle, section = "Multiple-cell information", Section("Population", panels=panels)
    return Page(name, subtitle, [finding], curve.notes, [section], None, [method], command)
