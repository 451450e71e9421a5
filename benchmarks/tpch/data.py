"""TPC-H orders and lineitem from tpchgen-cli, and the ways in which the benchmark cuts them into deliveries."""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import duckdb

KEYS = {"orders": "o_orderkey", "lineitem": "l_orderkey"}
ORDERS_PER_SCALE = 1_500_000
LATE_ORDERS = 50


def _cached(folder: Path, make: Callable[[], None]) -> Path:
    if not (folder / "complete").exists():
        folder.mkdir(parents=True, exist_ok=True)
        make()
        (folder / "complete").touch()
    return folder


def whole(work: Path, scale: float) -> Path:
    """A landing folder with one file per table."""
    folder = work / f"scale-{scale:g}"

    def make() -> None:
        for table in KEYS:
            generator = Path(sys.executable).parent / "tpchgen-cli"
            arguments = ["csv", "-s", f"{scale:g}", "--tables", table, "--output-dir", str(folder / table)]
            subprocess.run([generator, *arguments], check=True, capture_output=True)

    return _cached(folder, make)


def _open(landing: Path) -> duckdb.DuckDBPyConnection:
    database = duckdb.connect()
    database.execute("set enable_progress_bar = false")
    for table in KEYS:
        database.execute(f"create view {table} as from read_csv('{landing / table}/*.csv', all_varchar = true)")
    return database


def history_and_delivery(work: Path, scale: float, delivered_orders: int, corrected: int) -> Path:
    """The delivery has the newest orders by date, a few old ones that are late, and corrections to old ones."""
    folder = work / f"scale-{scale:g}-delivery-{delivered_orders}-{corrected}"

    def make() -> None:
        database = _open(whole(work, scale))
        database.execute(f"""
            create table recent as select o_orderkey as id from orders
                order by o_orderdate desc, o_orderkey limit {delivered_orders - LATE_ORDERS};
            create table old as select o_orderkey as id, row_number() over (order by md5(o_orderkey)) as draw
                from orders anti join recent on id = o_orderkey qualify draw <= {LATE_ORDERS + corrected};
            create table held as from recent union all select id from old where draw <= {LATE_ORDERS}
        """)
        corrections = {"orders": "'1-URGENT' as o_orderpriority", "lineitem": "'0.00' as l_discount"}
        for table, key in KEYS.items():
            parts = {
                "history": f"from {table} where {key} not in (from held)",
                "delivery": f"from {table} where {key} in (from held) "
                f"union all select * replace ({corrections[table]}) "
                f"from {table} where {key} in (select id from old where draw > {LATE_ORDERS})",
            }
            for number, (part, query) in enumerate(parts.items()):
                (folder / part / table).mkdir(parents=True, exist_ok=True)
                database.execute(f"copy ({query}) to '{folder / part / table / f'{number}.csv'}'")

    return _cached(folder, make)


def in_small_files(work: Path, scale: float, files: int) -> Path:
    folder = work / f"scale-{scale:g}-files-{files}"

    def make() -> None:
        for table in KEYS:
            (folder / table).mkdir(exist_ok=True)
            header, *lines = next((whole(work, scale) / table).iterdir()).read_bytes().splitlines(keepends=True)
            count = files // len(KEYS)
            for number in range(count):
                share = lines[number * len(lines) // count : (number + 1) * len(lines) // count]
                (folder / table / f"{number:04}.csv").write_bytes(b"".join([header, *share]))

    return _cached(folder, make)
