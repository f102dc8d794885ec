from .angles import selectivity as selectivity
from .conditions import condition_means as condition_means
from .conditions import rates as rates
