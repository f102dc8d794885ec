from .angles import selectivity as selectivity
from .conditions import condition_means as condition_means
from .conditions import rates as rates
from .counts import count_index as count_index
