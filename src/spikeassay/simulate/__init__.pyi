from .families import KnownCells as KnownCells
from .families import known_cells as known_cells
from .gratings import Experiment as Experiment
from .gratings import grating_experiment as grating_experiment
from .sorters import Faults as Faults
from .sorters import neurons as neurons
from .sorters import on_a_probe as on_a_probe
from .sorters import sortings as sortings
