"""Working with R: fits as R objects, and functions with the names and results of R's packages."""

import lazy_loader

# The public names stand in `__init__.pyi`. Each is imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
