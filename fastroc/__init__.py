"""Exact ROC and PR curves, AUC and thresholds for billions of rows, in bounded memory.

    >>> import fastroc as fr
    >>> fr.curve([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).auc()
    0.75

Names load on first use, so importing this package loads neither NumPy nor PyArrow. Only
`fastroc`, `fastroc.metrics`, `fastroc.plot` and `fastroc.torchmetrics` are public modules.
"""

import lazy_loader as _lazy_loader

from fastroc import _platform

__version__ = "0.3.0"

_platform.spare_addresses()

# The names, and their homes, are listed in __init__.pyi.
__getattr__, _, _names = _lazy_loader.attach_stub(__name__, __file__)

# `import *` must not need matplotlib or PyTorch.
__all__ = sorted(set(_names) - {"metrics", "plot", "torchmetrics"})


def __dir__() -> list[str]:
    return [*__all__, "__version__", "metrics", "plot"]
