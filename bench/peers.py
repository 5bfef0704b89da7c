"""Other ways to an exact AUC. `python -m bench.peers NAME FILE` runs one as a whole process."""

import json
import sys

SQL = """
    select sum(positives * (2 * below + negatives))::double / (2 * sum(positives) * sum(negatives))
    from (
        select *, sum(negatives) over (order by score rows unbounded preceding) - negatives as below
        from (
            select score, sum(label) as positives, sum(1 - label) as negatives
            from {} group by score
        )
    )
"""

# Each part's rows and AUC, in order.
SQL_BY = """
    select count(*) as size,
        (sum(label * place) - sum(label) * (sum(label) + 1) / 2)
        / nullif(sum(label) * (count(*) - sum(label)), 0) as auc
    from (
        select {by}, label, rank() over own + (count(*) over tied - 1) / 2 as place from '{path}'
        window own as (partition by {by} order by {score}),
            tied as (partition by {by} order by {score} range between current row and current row)
    )
    group by {by} order by {by}
"""


def scikit_learn(labels, scores, weights=None):
    from sklearn.metrics import roc_auc_score

    return roc_auc_score(labels, scores, sample_weight=weights)


def rapidstats(labels, scores, weights=None):
    from rapidstats.metrics import roc_auc

    return roc_auc(labels, scores, weights)


def scors(labels, scores):
    from scors import roc_auc

    return roc_auc(labels, scores)


def polars_ds(labels, scores):
    import polars as pl

    return _polars_auc(pl.DataFrame({"label": labels, "score": scores}).lazy())


def duckdb(labels, scores):
    import duckdb

    with duckdb.connect() as connection:
        connection.register("dump", {"label": labels, "score": scores})
        return connection.sql(SQL.format("dump")).fetchall()[0][0]


PEERS = {
    peer.__name__.replace("_", "-"): peer
    for peer in (scikit_learn, rapidstats, scors, polars_ds, duckdb)
}


def decode_only(paths, columns=("label", "score")):
    """The floor: two threads decode their own row groups and do nothing with them."""
    from concurrent.futures import ThreadPoolExecutor

    import pyarrow.parquet as pq

    def decode(task):
        path, groups = task
        file = pq.ParquetFile(path)
        for group in range(file.num_row_groups)[groups]:
            file.read_row_group(group, columns, use_threads=False)

    halves = [slice(0, None, 2), slice(1, None, 2)] if len(paths) == 1 else [slice(None)]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(decode, [(path, half) for path in paths for half in halves]))


def _polars_auc(frame):
    import polars_ds

    return frame.select(polars_ds.query_roc_auc("label", "score")).collect().item()


def _duckdb_from_file(name, path):
    import duckdb

    duckdb.sql("set enable_progress_bar = false")
    if name == "duckdb-slices":
        queries = (SQL_BY.format(by="country", score=s, path=path) for s in ("score", "old"))
        return [auc for query in queries for _, auc in duckdb.sql(query).fetchall()]
    query = SQL.format(f"'{path}'")
    if name == "duckdb-groups":
        groups = SQL_BY.format(by='"user"', score="score", path=path)
        query = f"select sum(size * auc) / sum(size) from ({groups}) where auc is not null"
    return duckdb.sql(query).fetchall()[0][0]


def from_file(name, path):
    """Each peer reads in the quickest way that it has."""
    if name == "decode-only":
        return decode_only([path])
    if name.startswith("duckdb"):
        return _duckdb_from_file(name, path)
    import polars as pl

    if name == "polars-ds":
        return _polars_auc(pl.scan_parquet(path))
    columns = pl.read_parquet(path, columns=["label", "score"]).get_columns()
    return PEERS[name](*(columns if name == "rapidstats" else (c.to_numpy() for c in columns)))


if __name__ == "__main__":
    answer = from_file(*sys.argv[1:])
    print(json.dumps(answer, default=float))
