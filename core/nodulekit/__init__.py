"""nodulekit: from a lung-nodule study to one validated, portable risk scorer. Research software.

The public names are in `__init__.pyi`; each is imported on first use, so `import nodulekit` is quick.
"""

import lazy_loader

__version__ = "0.2.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
