"""``spikeassay rolls single`` and ``spikeassay rolls multi``."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import App, Group, Parameter

from spikeassay.cli.terminal import show_page
from spikeassay.workflow.options import OutputOptions, ReadOptions
from spikeassay.workflow.rolls_options import MultiOptions, SingleOptions, StimulusOptions

rolls_app = App(
    name="rolls", help="Rolls's single-cell and multiple-cell information programs.", sort_key=6
)

_METHOD = Parameter(name="*", group=Group("Method", sort_key=1))
Choosing = Annotated[StimulusOptions, Parameter(name="*", group=Group("Responses", sort_key=2))]
Reading = Annotated[ReadOptions, Parameter(name="*", group=Group("Reading", sort_key=3))]
Writing = Annotated[OutputOptions, Parameter(name="*", group=Group("Running", sort_key=4))]
_ALL, _AS_STORED = StimulusOptions(), ReadOptions()
_SINGLE, _MULTI = SingleOptions(), MultiOptions()


@rolls_app.command(sort_key=0)
def single(
    source: Path,
    /,
    *,
    output: Writing,
    options: Annotated[SingleOptions, _METHOD] = _SINGLE,
    choice: Choosing = _ALL,
    reading: Reading = _AS_STORED,
) -> None:
    """Each cell's information, surprise and sparseness; writes plt, mr, infors.out and res_infors.

    Parameters
    ----------
    source
        A .mat file with num_c, num_s and infom, the C programs' text file, or any other source.
    """
    from spikeassay.workflow.rolls import single

    lines, page = single(source, reading, choice, options, output)
    sys.stdout.writelines([*lines, "\n"])
    show_page(page, output.out)


@rolls_app.command(sort_key=1)
def multi(
    source: Path,
    /,
    *,
    output: Writing,
    options: Annotated[MultiOptions, _METHOD] = _MULTI,
    choice: Choosing = _ALL,
    reading: Reading = _AS_STORED,
) -> None:
    """Decoded information against the number of cells; writes res and pcc.

    Parameters
    ----------
    source
        A .mat file with num_c, num_s and infom, the C programs' text file, or any other source.
    """
    from spikeassay.workflow.rolls import multi

    lines, page = multi(source, reading, choice, options, output)
    sys.stdout.writelines(["cells I_ml I_p percent_correct\n", *lines, "\n"])
    show_page(page, output.out)
