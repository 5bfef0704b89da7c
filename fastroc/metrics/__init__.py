"""scikit-learn 1.9's classification metrics, on fastroc's engine. Change the import, no more.

Signatures, defaults, label rules and edge values follow scikit-learn, which is not imported.
docs/scikit-learn.md lists the few differences.
"""

from fastroc.metrics._curves import (
    auc,
    confusion_matrix_at_thresholds,
    det_curve,
    precision_recall_curve,
    roc_curve,
)
from fastroc.metrics._losses import brier_score_loss, log_loss
from fastroc.metrics._predictions import (
    accuracy_score,
    confusion_matrix,
    f1_score,
    precision_score,
    recall_score,
)
from fastroc.metrics._scores import average_precision_score, roc_auc_score

__all__ = [
    "accuracy_score",
    "auc",
    "average_precision_score",
    "brier_score_loss",
    "confusion_matrix",
    "confusion_matrix_at_thresholds",
    "det_curve",
    "f1_score",
    "log_loss",
    "precision_recall_curve",
    "precision_score",
    "recall_score",
    "roc_auc_score",
    "roc_curve",
]
