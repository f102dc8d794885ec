"""How well any decoder, and a linear one, could answer a yes/no question from a spike train."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
