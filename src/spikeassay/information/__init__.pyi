from .groups import joint as joint
from .over_time import TimeCourse as TimeCourse
from .over_time import time_course as time_course
from .rolls_population import PopulationCurve as PopulationCurve
from .rolls_population import population_curve as population_curve
from .rolls_trials import limit_trials as limit_trials
from .units import per_unit as per_unit
