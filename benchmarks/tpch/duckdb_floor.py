"""The practical floor: the same three layers in bare DuckDB, to Parquet, with no checks and no bookkeeping."""

import sys
from pathlib import Path

import duckdb

from benchmarks.tpch.job import FEEDS, GOLD, column_types, validity


def main(landing: Path, lake: Path) -> None:
    database = duckdb.connect()
    database.execute("set preserve_insertion_order = false; set enable_progress_bar = false")

    def save(layer: str, name: str, query: str) -> None:
        (lake / layer / name).mkdir(parents=True)
        path = lake / layer / name / "data.parquet"
        database.execute(f"copy ({query}) to '{path}'")
        database.execute(f"create view {'raw_' if layer == 'bronze' else ''}{name} as from '{path}'")

    for feed, declared in FEEDS.items():
        files = f"read_csv('{landing / feed}/*.csv', all_varchar = true, filename = true)"
        save("bronze", feed, f"select *, now() as loaded_at from {files}")
        key = ", ".join(declared["key"])
        columns = ", ".join(f"try_cast({name} as {kind}) as {name}" for name, kind in column_types(feed).items())
        rows = f"select * from (select {columns}, filename from raw_{feed}) where {validity(feed)}"
        # Ranking every row would double its time, so only keys that repeat are ranked.
        database.execute(
            f"create or replace table repeats as select {key} from ({rows}) group by all having count(*) > 1"
        )
        query = f"select * exclude filename from ({rows})"
        if database.sql("from repeats limit 1").fetchall():
            newest = f"qualify row_number() over (partition by {key} order by filename desc) = 1"
            query = (
                f"{query} anti join repeats using ({key}) union all {query} semi join repeats using ({key}) {newest}"
            )
        save("silver", feed, query)
    for name, query in GOLD.items():
        save("gold", name, query)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
