"""`fastroc.torchmetrics`, with real PyTorch. Run as a program, this file is one rank of two."""

import json
import os
import re
import subprocess
import sys

import numpy as np
import pytest
from sklearn import metrics

from tests.helpers import ROOT, classes_sample

torch = pytest.importorskip("torch")
torchmetrics = pytest.importorskip("torchmetrics")

from fastroc import InputError  # noqa: E402
from fastroc.torchmetrics import AUROC, AveragePrecision  # noqa: E402

pytestmark = pytest.mark.xdist_group("torch")

TRUTH, CHANCES, MARKS = classes_sample(600)
CHANCES = (CHANCES / CHANCES.sum(axis=1, keepdims=True)).astype("f4")
TASKS = {
    "binary": ({}, CHANCES[:, 0], 1 * MARKS[:, 0]),
    "multiclass": ({"num_classes": 3}, CHANCES, TRUTH),
    "multilabel": ({"num_labels": 3}, CHANCES, 1 * MARKS),
}
ORACLES = {AUROC: metrics.roc_auc_score, AveragePrecision: metrics.average_precision_score}


def test_what_would_go_wrong_is_refused():
    metric = AUROC("multiclass", num_classes=3, thresholds=None)
    metric.persistent(True)
    for other in AUROC("binary"), AUROC("multiclass", num_classes=4):
        with pytest.raises(InputError, match="another task"):
            other.load_state_dict(metric.state_dict())
    with pytest.raises(InputError, match="Leave thresholds out"):
        AUROC("binary", thresholds=100)
    with pytest.raises(ValueError, match="full_state_update"):
        torchmetrics.wrappers.Running(AUROC("binary"))


def expected(kind, task, rows=slice(None), **options):
    _, scores, target = TASKS[task]
    target = np.eye(3)[target] if task == "multiclass" else target
    return ORACLES[kind](target[rows], scores[rows], **options)


def fed(metric, task, rows=slice(None)):
    _, scores, target = TASKS[task]
    for batch in zip(*(torch.tensor(a[rows]).split(64) for a in (scores, target)), strict=True):
        metric.update(*batch)
    return metric


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("kind", ORACLES)
@pytest.mark.parametrize("average", ["macro", "weighted", None])
def test_it_agrees_with_scikit_learn_and_torchmetrics(kind, task, average):
    options = TASKS[task][0] | {"average": average}
    value = fed(kind(task, **options), task).compute()
    assert value.tolist() == pytest.approx(expected(kind, task, average=average), abs=1e-12)
    theirs = fed(getattr(torchmetrics, kind.__name__)(task, **options), task).compute()
    assert value.shape == theirs.shape and value.tolist() == pytest.approx(
        theirs.tolist(), abs=1e-5
    )


def test_no_batch_is_squashed_and_ignored_targets_are_left_out():
    metric = AUROC("binary", ignore_index=-1)
    metric.update(torch.tensor([0.9, 0.8, 0.1]), torch.tensor([0, 0, -1]))
    metric.update(torch.tensor([[1.1], [-3.0]], requires_grad=True), torch.tensor([[1], [0]]))
    assert metric.compute() == 1 and metric.result().dropped == 1
    with pytest.raises(InputError, match="softmax"):
        AUROC("multiclass", num_classes=2).update(torch.tensor([[-1.0, 2.0]]), torch.tensor([1]))


def test_collections_forward_reset_and_clone():
    both = torchmetrics.MetricCollection({"auc": AUROC("binary"), "ap": AveragePrecision("binary")})
    _, scores, target = map(np.asarray, TASKS["binary"])
    for rows in (slice(100), slice(100, 300), slice(300, None)):
        alone = both(torch.tensor(scores[rows]), torch.tensor(target[rows]))
        assert alone["ap"].item() == pytest.approx(expected(AveragePrecision, "binary", rows))
    twin = both.clone(prefix="val_").to(torch.float16).to("cpu")
    both.reset()
    assert twin.compute()["val_ap"].item() == pytest.approx(expected(AveragePrecision, "binary"))
    found = fed(both, "binary", slice(200)).compute()["auc"].item()
    assert found == pytest.approx(expected(AUROC, "binary", slice(200)))


@pytest.mark.parametrize("task", TASKS)
def test_a_checkpoint_opens_with_the_default_load(task, tmp_path):
    before, after = (torch.nn.ModuleDict({"auc": AUROC(task, **TASKS[task][0])}) for _ in range(2))
    assert not fed(before["auc"], task, slice(250)).state_dict()  # As in torchmetrics.
    before["auc"].persistent(True)
    torch.save(before.state_dict(), tmp_path / "c.pt")
    after.load_state_dict(torch.load(tmp_path / "c.pt", weights_only=True))
    assert fed(after["auc"], task, slice(250, None)).compute() == pytest.approx(
        expected(AUROC, task)
    )


@pytest.mark.filterwarnings("ignore")
def test_under_lightnings_log(tmp_path):
    lightning = pytest.importorskip("lightning")

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.auc = AUROC("binary")

        def validation_step(self, batch):
            self.auc(*batch)
            self.log("auc", self.auc, on_step=True, on_epoch=True)

    quiet = {"logger": False, "enable_progress_bar": False, "enable_checkpointing": False}
    trainer, module = (
        lightning.Trainer(accelerator="cpu", default_root_dir=tmp_path, **quiet),
        Module(),
    )
    for rows in (slice(None), slice(300)):  # It is reset in between.
        pairs = torch.utils.data.TensorDataset(
            *(torch.tensor(a[rows]) for a in TASKS["binary"][1:])
        )
        (logged,) = trainer.validate(module, torch.utils.data.DataLoader(pairs, 64), verbose=False)
        assert logged["auc_epoch"] == pytest.approx(expected(AUROC, "binary", rows))


def one_rank(rank, store):
    torch.distributed.init_process_group("gloo", f"file://{store}", rank=rank, world_size=2)
    found = []
    for task, (options, _, _) in TASKS.items():
        for border in (130, 0):  # Uneven shards, and then a rank with no rows.
            metric = AUROC(task, **options)
            if rank or border:
                fed(metric, task, slice(border, None) if rank else slice(border))
            found.append([metric.compute().item(), metric.result().rows])
    recipe = re.search(r"```python\n(.*?)```", (ROOT / "docs/guide.md").read_text("utf-8"), re.S)
    exec(recipe[1], names := {})
    rows = torch.utils.data.TensorDataset(*(torch.tensor(a[:599]) for a in TASKS["binary"][1:]))
    print(json.dumps([*found, names["validate"](torch.nn.Identity(), rows)]))
    torch.distributed.destroy_process_group()


@pytest.mark.skipif(sys.platform != "linux", reason="names the loopback interface")
def test_every_rank_gets_the_value_of_all_the_rows(tmp_path):
    command = [sys.executable, "-W", "ignore", "-m", __name__, tmp_path / "store"]
    options = {
        "cwd": ROOT,
        "env": os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        "stdout": subprocess.PIPE,
    }
    ranks = [subprocess.Popen([*command, str(rank)], **options) for rank in (0, 1)]
    for rank in ranks:
        *found, of_recipe = json.loads(rank.communicate(timeout=300)[0].splitlines()[-1])
        assert of_recipe == pytest.approx(expected(AUROC, "binary", slice(599)), abs=1e-12)
        assert found == [
            [pytest.approx(expected(AUROC, t), abs=1e-12), 600] for t in TASKS for _ in "ab"
        ]


if __name__ == "__main__":
    one_rank(int(sys.argv[2]), sys.argv[1])
