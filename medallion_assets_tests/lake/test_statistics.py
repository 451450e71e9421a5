"""Readers skip files by their statistics, so a bound that is not true loses rows."""

import random
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from medallion_assets.lake.engine import Append
from medallion_assets.lake.layout import Split
from medallion_assets_tests.lake.bench import TABLE, query

pytestmark = pytest.mark.engines


def random_columns(generator, rows):
    start = datetime(2024, 1, 1, tzinfo=UTC)
    makers = {
        "number": (pa.int64(), lambda: generator.choice([-1, 1]) * generator.getrandbits(generator.choice([4, 63]))),
        "text": (pa.string(), lambda: "é" * generator.choice([0, 31, 32, 70]) + generator.choice(["", "a", "😀", "￿"])),
        "day": (pa.date32(), lambda: date(1, 1, 1) + timedelta(days=generator.randrange(3_652_058))),
        "instant": (pa.timestamp("us", "UTC"), lambda: start + timedelta(microseconds=generator.randrange(3000))),
    }
    return {
        name: pa.array([None if generator.random() < 0.2 else make() for _ in range(rows)], kind)
        for name, (kind, make) in makers.items()
    }


def test_pruning_never_leaves_out_a_file_that_holds_the_key(bench):
    generator = random.Random(5)
    table = bench.append(*(random_columns(generator, 3) for _ in range(10)))
    skipped = 0
    for file in table.data.files:
        held = pq.read_table(file.path, filesystem=bench.lake.store.fs)
        for column in held.column_names:
            for row in range(held.num_rows):
                key = {column: held[column].slice(row, 1)}
                touched = bench.engine.touched(table, bench.replacing(key, key)).files
                assert file in touched, key
                skipped += len(table.data.files) - len(touched)
    assert skipped > 100


def test_another_reader_finds_the_rows_at_the_edges(bench):
    exact = Decimal("12345678901234567890.123456789")
    instant = datetime(2024, 1, 1, 0, 0, 0, 999, UTC)
    bench.append(
        {"exact": [exact], "instant": [instant], "text": ["z" * 80], "real": [2.5]},
        {"exact": [exact - 10**19], "instant": [instant - timedelta(days=1)], "text": ["a"], "real": [0.5]},
    )
    for condition in ("instant = '2024-01-01T00:00:00.000999Z'", f"text = '{'z' * 80}'", "real > 2"):
        assert query(bench.lake, TABLE, f"select exact from t where {condition}").to_pylist() == [{"exact": exact}]


def test_the_batch_of_a_wide_table_has_bounds(bench):
    table = bench.append({f"c{number}": ["x", "y"] for number in range(40)} | {"_batch_id": [4, 7]})
    assert table.bounds("_batch_id") == [(4, 7, False)]


def test_a_split_gives_one_file_per_range_and_a_replace_rewrites_only_its_own(bench):
    frame = bench.engine.spark.sql("select id as k, 'old' as v from range(400)")
    before = bench.publish(Append(bench.engine.stage(frame, bench.folder(), Split("k", [99, 199, 299]))))
    assert sorted(before.bounds("k")) == [(low, low + 99, False) for low in (0, 100, 200, 300)]

    after = bench.publish(bench.replacing({"k": [150]}, {"k": [150], "v": ["new"]}))
    assert len(set(before.data.files) & set(after.data.files)) == 3
    assert bench.rows() == [(k, "new" if k == 150 else "old") for k in range(400)]
