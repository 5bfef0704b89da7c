"""`fastroc.torchmetrics` beside torchmetrics' exact mode. These skip without the extra `torch`."""

import pytest

from bench import timing

pytest.importorskip("torchmetrics")

# A process each, since PyTorch keeps memory that it has freed. It times only the metric, and
# reports the memory that this added.
EPOCH = """
import json, sys, torch
from bench import timing
from {library} import AUROC

shape, classes, updates = json.loads(sys.argv[1])
torch.manual_seed(0)
labels = torch.randint(classes, (updates, *shape))
if classes == 2:
    metric, scores = AUROC("binary"), (torch.randn(labels.shape) + labels).sigmoid_()
else:
    metric = AUROC("multiclass", num_classes=classes)
    logits = torch.randn(updates, shape[0], classes, *shape[1:])
    scores = logits.scatter_add_(2, labels.unsqueeze(2), torch.ones(1).expand_as(logits)).softmax(2)

def epoch():
    for batch, truth in zip(scores, labels):
        metric.update(batch.clone(), truth.clone())  # A model makes new tensors for each batch.
    return metric.compute().item()

print(json.dumps(timing.call(epoch)))
"""


@pytest.mark.parametrize(
    ("case", "shape", "classes", "updates"),
    [
        ("10M rows in batches of 1,024", [1024], 2, 9766),
        ("160 binary maps of 512 x 512", [4, 512, 512], 2, 40),
        ("160 maps of 256 x 256 with 8 classes", [4, 256, 256], 8, 40),
    ],
)
def test_epoch(race, request, case, shape, classes, updates):
    updates = max(updates // 50, 1) if request.config.option.quick else updates

    def epoch(library):
        script = EPOCH.format(library=library)
        return timing.Lap(*timing.process("-c", script, [shape, classes, updates]).answer)

    race(
        f"AUROC, {case}",
        lambda: epoch("fastroc.torchmetrics"),
        peers={"torchmetrics": lambda: epoch("torchmetrics")},
        target="5x as fast, in a quarter of the memory",
        rounds=2,
        tolerance=1e-5,  # torchmetrics adds in float32.
    )
