"""Seeded synthetic rows of any number: `python -m bench.dumps 100_000_000 dump.parquet`."""

import argparse
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

GROUP_ROWS = 1 << 20

# Each maps a batch's logits, and where its rows lie from 0 to 1 in the dump, to scores.
SHAPES = {
    "smooth": lambda z, _: sigmoid(z),
    "handful": lambda z, _: (sigmoid(z) * 8).round() / 8,
    "three decimals": lambda z, _: sigmoid(z).round(3),
    "half zero": lambda z, _: np.where(z < np.median(z), 0, sigmoid(z)),
    "near 0.5": lambda z, _: 0.5 + (sigmoid(z) - 0.5) * 2e-6,
    "near 1": lambda z, _: 1 - sigmoid(-z) * 1e-6,
    "logits": lambda z, _: z - z.mean(),
    "sorted": lambda _, place: sigmoid(np.log(place) - np.log1p(-place)),
    "widened float32": lambda z, _: sigmoid(z).astype(np.float32),
}
AWKWARD = [name for name in SHAPES if name not in ("smooth", "three decimals")]


def sigmoid(logits):
    return 1 / (1 + np.exp(-logits))


def noisier(scores, random):
    """Return another model's probabilities: the same logits, with more noise."""
    odds = scores * np.exp(random.standard_normal(len(scores), np.float32) / 2)
    return odds / (odds + (1 - scores))


def batches(rows, prevalence=0.03, dtype="float32", shape="smooth", seed=0):
    """Yield int8 labels and their scores: by default, a sigmoid of Gaussian logits."""
    random = np.random.default_rng(seed)
    for start in range(0, rows, GROUP_ROWS):
        count = min(GROUP_ROWS, rows - start)
        labels = random.random(count) < prevalence
        logits = (
            random.normal(size=count) + 1.5 * (labels - 0.5) + np.log(prevalence / (1 - prevalence))
        )
        place = (start + 0.5 + np.arange(count)) / rows
        yield labels.view(np.int8), SHAPES[shape](logits, place).astype(dtype)


def arrays(*args, **options):
    return tuple(map(np.concatenate, zip(*batches(*args, **options), strict=True)))


def write(path, *args, **options):
    """Write a dump as PyArrow does by default, one row group at a time."""
    tables = (pa.table({"label": y, "score": s}) for y, s in batches(*args, **options))
    return write_tables(path, tables)


def write_npz(path, *args, **options):
    labels, scores = arrays(*args, **options)
    np.savez(path, label=labels, score=scores)
    return path


def write_tables(path, tables):
    first = next(tables)
    with pq.ParquetWriter(path, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)
    return path


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=int)
    parser.add_argument("path", type=Path)
    parser.add_argument("--prevalence", type=float, default=0.03)
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--shape", choices=SHAPES, default="smooth")
    parser.add_argument("--seed", type=int, default=0)
    write(**vars(parser.parse_args()))
