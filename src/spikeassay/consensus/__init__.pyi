from .merging import merge as merge
from .model import Model as Model
from .result import Merged as Merged
from .scoring import Score as Score
from .scoring import score as score
from .training import train as train
from .unit_quality import quality as quality
from .waveforms import with_waveforms as with_waveforms
