"""Open the `Accumulator` checkpoints of 0.1.0, which name that release's modules."""

import sys
from types import ModuleType

from fastroc.columns.fields import Field, Kind, Origin
from fastroc.columns.labels import BinaryLabels, Occurrence
from fastroc.runtime.job import Job
from fastroc.tally.slab import Slab
from fastroc.tally.tally import Tally

_OLD_HOMES = {
    "engine.job": {"Job": Job},
    "engine.slab": {"Slab": Slab},
    "engine.tally": {"Tally": Tally},
    "sources.labels": {"BinaryLabels": BinaryLabels, "Sighting": Occurrence},
    "sources.model": {"Field": Field, "Kind": Kind, "Origin": Origin},
}
for _name, _classes in _OLD_HOMES.items():
    vars(sys.modules.setdefault(f"fastroc.{_name}", ModuleType(_name))).update(_classes)
