"""The graph method: cluster the units of several sortings, then keep each cluster's best.

After A. Combette, "Lussac Spikesorting Optimization" (2024).
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
