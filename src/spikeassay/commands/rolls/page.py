"""The reports of ``spikeassay rolls single`` and ``multi``."""

from spikeassay.core.wording import counted
from spikeassay.information import PopulationCurve, SingleCell
from spikeassay.report.figures import rolls as figures
from spikeassay.report.page import Column, Page, Section, Table

_MOST_ROWS = 50  # the table is shown whole, so it stays short


def single_cell_page(cells: SingleCell, name: str) -> Page:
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
    n_stimuli = cells.histograms.shape[1]
    finding = (
        f"Mean information of {counted(len(units), 'cell')} about {n_stimuli} stimuli: "
        f"{units['info_bits'].mean():.3f} bits ({units['info_raw_bits'].mean():.3f} before "
        f"correction). Cell {top.index[0]} has the most, {top['info_bits'].iloc[0]:.3f} bits."
    )
    table = Table(columns, "The most informative cells. All are in units.csv.")
    section = Section("Single cells", panels=[figures.per_spike_panel(units)], tables=[table])
    return Page(name, "Single-cell information", [finding], sections=[section])


def multiple_cell_page(curve: PopulationCurve, name: str) -> Page:
    """Describe the report of the multiple-cell analysis."""
    last = curve.table.iloc[-1]
    finding = (
        f"With {counted(last['n_units'], 'cell')}, I_ml is {last['info_ml_bits']:.3f} and I_p "
        f"{last['info_p_bits']:.3f} of {curve.ceiling_bits:.3f} bits, and "
        f"{last['percent_correct']:.1f}% of trials are decoded correctly (chance "
        f"{curve.chance_percent:.1f}%)."
    )
    panels = [figures.population_curve_panel(curve), figures.percent_correct_panel(curve)]
    section = Section("Population", panels=panels)
    return Page(name, "Multiple-cell information", [finding], sections=[section])
