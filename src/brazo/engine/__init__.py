"""Plays compiled policies. Other packages use only the names in `__init__.pyi`.

They load on first use, so that defining a policy does not import numba.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
