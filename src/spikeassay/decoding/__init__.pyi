from .curves import SizeCurve as SizeCurve
from .curves import size_curve as size_curve
