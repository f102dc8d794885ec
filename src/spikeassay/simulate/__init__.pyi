from .families import KnownCells as KnownCells
from .families import known_cells as known_cells
from .gratings import Experiment as Experiment
from .gratings import grating_experiment as grating_experiment
