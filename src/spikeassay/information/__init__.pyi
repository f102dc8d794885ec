from .units import per_unit as per_unit
