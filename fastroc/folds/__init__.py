"""From tallies to numbers, and the tables of metrics. Nothing here warns or prints."""

from typing import TYPE_CHECKING

import lazy_loader

# The table of metrics names these. They load on first use, so that --help needs no Numba.
if TYPE_CHECKING:
    from fastroc.folds import areas as areas
    from fastroc.folds import calibration as calibration
    from fastroc.folds import evidence as evidence
    from fastroc.folds import hull as hull
    from fastroc.folds import intervals as intervals
    from fastroc.folds import replicates as replicates
    from fastroc.folds import thresholds as thresholds
    from fastroc.folds import top as top
else:
    __getattr__, _, _ = lazy_loader.attach(
        __name__,
        [
            "areas",
            "calibration",
            "evidence",
            "hull",
            "intervals",
            "replicates",
            "thresholds",
            "top",
        ],
    )
