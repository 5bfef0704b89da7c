"""`Parent`: what a point knows of the curve that it lies on."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from fastroc.columns.order import ScoreOrder
from fastroc.readers.names import Path


class Parent(NamedTuple):
    """The defaults are those of hard predictions, which lie on no curve."""

    curve_id: int | None = None  # Tells apart models of one name.
    order: ScoreOrder = ScoreOrder(np.dtype("f8"))
    column: str | None = None  # That of its scores, if the curve is named for a class.
    paths: Mapping[str, Path] = {}
    auc: float = math.nan  # Known only if the point was chosen as the curve's best.
