from .gratings import Experiment as Experiment
from .gratings import grating_experiment as grating_experiment
