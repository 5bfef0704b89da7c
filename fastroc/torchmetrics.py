"""`AUROC` and `AveragePrecision` for torchmetrics: exact over all the ranks, in bounded memory.

    from fastroc.torchmetrics import AUROC  # In place of: from torchmetrics import AUROC

Scores are ranked as they are given, and never squashed batch by batch.
"""

import math
import warnings
from typing import Any

import numpy as np

from fastroc.api.accumulator import Accumulator, MulticlassAccumulator, MultilabelAccumulator
from fastroc.api.storage import merge
from fastroc.columns.devices import on_host
from fastroc.errors import InputError, MissingExtraError, warn_undefined
from fastroc.folds import arguments
from fastroc.folds.metrics import curve_metric
from fastroc.runtime.config import Engine

try:
    import torch
    import torchmetrics
except ImportError as error:
    raise MissingExtraError("fastroc.torchmetrics needs PyTorch", "torch") from error

__all__ = ["AUROC", "AveragePrecision"]

_STATE = "tallies"  # Its key in a state dict.
_ARRAY = "array of"  # Starts the tuple that stands for an array there.


class _Exact(torchmetrics.Metric):
    """Keeps an accumulator where torchmetrics would keep a list of every batch.

    Args:
        task: "binary", "multiclass" or "multilabel".
        num_classes: For "multiclass".
        num_labels: For "multilabel".
        average: "macro", "weighted", "micro", or "none" or None for one value per class.
        ignore_index: A target that leaves its element out.
        engine: The threads and memory to use.
        softmax: For "multiclass", as in `fastroc.multiclass`. Logits are refused until it is set.
        validate_args: Has no effect, as every batch is checked.
        thresholds: Must be None, as the value is always exact.

    Other keywords are those of `torchmetrics.Metric`.
    """

    is_differentiable = False
    higher_is_better = True
    full_state_update = True  # So that the wrapper `Running`, which needs tensors, refuses it.
    plot_lower_bound, plot_upper_bound = 0.0, 1.0
    _name: str

    def __init__(
        self,
        task: str,
        *,
        num_classes: int | None = None,
        num_labels: int | None = None,
        average: str | None = "macro",
        ignore_index: int | None = None,
        engine: Engine | None = None,
        softmax: bool | None = None,
        validate_args: bool = True,
        thresholds: None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        arguments.choice("task", task, ("binary", "multiclass", "multilabel"))
        arguments.choice("average", average, ("macro", "weighted", "micro", "none", None))
        if thresholds is not None:
            raise InputError("Leave thresholds out. To bound memory, give engine=Engine(memory=).")
        if softmax is not None and task != "multiclass":
            raise InputError('softmax is for the task "multiclass". Leave it out.')
        self.task = task
        self.average = None if average == "none" else average
        self._options: dict[str, Any] = {"ignore": ignore_index, "engine": engine}
        if task == "multiclass":
            count = arguments.whole("num_classes", num_classes, 2)
            self._options |= {"classes": count, "softmax": softmax}
        elif task == "multilabel":
            self._options["classes"] = arguments.whole("num_labels", num_labels, 1)
        self._accumulator = self._new_accumulator()
        self._is_persistent = False

    def update(self, preds: Any, target: Any) -> None:
        """Add a batch. Scores of several classes have those on axis 1."""
        self._accumulator.update(on_host(target), on_host(preds))

    def compute(self) -> Any:
        """Return the metric of the rows of all the ranks, as a tensor. Every rank must call it."""
        return self._value(self._gathered(self._accumulator, self._to_sync))

    def result(self) -> Any:
        """Return the `Curve`, `Multiclass` or `Multilabel` of all the ranks. Each must call it."""
        found = self._gathered(self._accumulator, self.sync_on_compute)
        return self._accumulator.result() if found is None else found  # With no rows, it raises.

    def forward(self, preds: Any, target: Any) -> Any:
        """Add a batch, and return the metric of that batch alone, or NaN if it has none."""
        self.update(preds, target)
        alone = self._new_accumulator()
        alone.update(on_host(target), on_host(preds))
        with warnings.catch_warnings(action="ignore"):
            self._forward_cache = self._value(self._gathered(alone, self.dist_sync_on_step))
        return self._forward_cache

    def reset(self) -> None:
        """Forget every batch."""
        super().reset()
        self._accumulator.reset()

    def merge_state(self, incoming_state: Any) -> None:
        """Refuse, since the inherited method would find no state and do nothing."""
        raise InputError(
            "Merge the results instead, as in fastroc.merge([a.result(), b.result()])."
        )

    def persistent(self, mode: bool = False) -> None:
        """Say whether `state_dict` holds the batches so far."""
        self._is_persistent = mode

    def state_dict(self, destination: Any = None, prefix: str = "", keep_vars: bool = False) -> Any:
        """As for any metric. If it is `persistent`, the state is tensors and plain values."""
        found = super().state_dict(destination=destination, prefix=prefix, keep_vars=keep_vars)
        if self._is_persistent:
            state = self._accumulator.__getstate__() | {"engine": None}
            found[prefix + _STATE] = _as_tensors(state)
        return found

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *others: Any) -> None:
        if prefix + _STATE in state_dict:
            state = _as_arrays(state_dict.pop(prefix + _STATE))
            if state["options"] != self._new_accumulator().__getstate__()["options"]:
                raise InputError(
                    "This state is of a metric with another task, classes or ignore_index. Make "
                    "the metric with the arguments that it had."
                )
            self._accumulator.__setstate__(state | {"engine": self._options["engine"]})
            self._update_count, self._computed = 1, None
        super()._load_from_state_dict(state_dict, prefix, *others)

    def _new_accumulator(self) -> Any:
        kinds = {"multiclass": MulticlassAccumulator, "multilabel": MultilabelAccumulator}
        return kinds.get(self.task, Accumulator)(**self._options)

    def _gathered(self, accumulator: Any, across_ranks: bool) -> Any:
        """Return the result of this rank or of all, or None if there are no rows."""
        has_rows = accumulator.row_counts.rows
        if not (across_ranks and self.distributed_available_fn()):
            return accumulator.result() if has_rows else None
        # Merging one accumulator leaves its tallies, which are less to send than its rows.
        ours = merge([accumulator], engine=self._options["engine"]) if has_rows else None
        everyone = [None] * torch.distributed.get_world_size(self.process_group)
        torch.distributed.all_gather_object(everyone, ours, self.process_group)
        results = [result for result in everyone if result is not None]
        return merge(results, engine=self._options["engine"]) if results else None

    def _value(self, result: Any) -> Any:
        if result is None:
            warn_undefined(f"{self._name} is undefined: there are no rows.")
            is_one = self.average or self.task == "binary"
            value = np.full(() if is_one else self._options["classes"], math.nan)
        elif self.task == "binary":
            value = result.metric(self._name)
        else:
            value = result.metric(self._name, self.average)
        dtype = torch.float32 if self.device.type == "mps" else torch.float64  # All that MPS has.
        return torch.tensor(value, dtype=dtype, device=self.device)


class AUROC(_Exact):
    """The area under the ROC curve. With `max_fpr`, it is McClish's standardised partial area.

    It takes torchmetrics' arguments, and `engine` and `softmax` as `fastroc.multiclass` does.
    """

    def __init__(self, task: str, *, max_fpr: float | None = None, **options: Any) -> None:
        super().__init__(task, **options)
        self._name = "auc" if max_fpr is None else f"standardized_auc@fpr={max_fpr}"
        curve_metric(self._name)  # Refuse a bad max_fpr now.


class AveragePrecision(_Exact):
    """The step-wise area under the precision-recall curve. Its arguments are those of `AUROC`."""

    _name = "average_precision"


def _as_tensors(plain: Any) -> Any:
    """By default, `torch.load` refuses NumPy's arrays."""
    if isinstance(plain, np.ndarray):
        data = torch.from_numpy(plain.flatten().view(np.uint8))
        return _ARRAY, plain.dtype.str, plain.shape, data
    if isinstance(plain, dict):
        return {key: _as_tensors(value) for key, value in plain.items()}
    if isinstance(plain, list | tuple):
        return type(plain)(map(_as_tensors, plain))
    return plain.item() if isinstance(plain, np.generic) else plain


def _as_arrays(plain: Any) -> Any:
    if isinstance(plain, dict):
        return {key: _as_arrays(value) for key, value in plain.items()}
    if isinstance(plain, tuple) and plain[:1] == (_ARRAY,):
        _, dtype, shape, data = plain
        return data.cpu().numpy().view(dtype).reshape(shape)
    return type(plain)(map(_as_arrays, plain)) if isinstance(plain, list | tuple) else plain
