"""Survival trees and forests for clustered failure times and competing risks, checked against R."""

from importlib.metadata import version

import lazy_loader

# The public names stand in `__init__.pyi`. Each is imported on first use, as numba and matplotlib load slowly.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__version__ = version("pysurvtree")
