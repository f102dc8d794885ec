"""Readers and writers: a module or folder a format, listed in ``formats.py``."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
