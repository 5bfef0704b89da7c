"""Say where the rows behind a curve came from, once a feed has read them."""

from collections.abc import Sequence

from fastroc.columns.categories import ClassList
from fastroc.columns.decoders import Decoder
from fastroc.readers.feed import Feed
from fastroc.readers.inputs import Inputs
from fastroc.readers.names import UNNAMED
from fastroc.storage.records import Lineage
from fastroc.storage.shards import Shards, derived, new_shard


def model_lineage(feed: Feed, inputs: Inputs, name: str, score: Decoder) -> Lineage:
    """Return the lineage of the model that has this name, and these scores."""
    column = score.field.spec
    is_named_for_it = isinstance(column, str) and column == name
    path = feed.reader.paths.get(name) if is_named_for_it else None
    return Lineage(_shards(feed, inputs, [score]), None, path, inputs.cluster is not None)


def class_lineages(
    feed: Feed, inputs: Inputs, known: ClassList, scores: Sequence[Decoder]
) -> list[Lineage]:
    """Return the lineage of each class, whose scores are a column or a part of one."""
    shards = _shards(feed, inputs, scores)
    paths, spec = feed.reader.paths, scores[0].field.spec
    if known.columns is not None:
        return [Lineage(shards, name, paths.get(name)) for name in known.columns]
    if not isinstance(spec, str):
        return [Lineage(shards, UNNAMED)] * len(known)
    steps = known.keys or range(len(known))
    return [Lineage(shards, f"{spec}[{step}]", (*paths.get(spec, [spec]), step)) for step in steps]


def _shards(feed: Feed, inputs: Inputs, scores: Sequence[Decoder]) -> Shards:
    """Files that are read again in the same way get the same ids, so that they merge only once."""
    if not feed.reader.sources:
        return new_shard()
    labels = [d for d in feed.decoders.values() if d.field.role.startswith("label")]
    columns = sorted(decoder.field.spec for decoder in (*labels, *scores))
    return derived(feed.reader.sources, f"{columns} {inputs.description()}")
