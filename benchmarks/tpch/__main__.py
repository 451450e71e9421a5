"""`python -m benchmarks.tpch [CASE]...` prints the figures of docs/performance.md."""

import argparse
import shutil
import sys
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.tpch import data
from benchmarks.tpch.job import PROJECT
from benchmarks.tpch.measure import Measurement, require_equal_gold, timed

Contender = Callable[[], Measurement]


class Bench:
    def __init__(self, work: Path, runs: int, shrink: float) -> None:
        self.work, self.runs, self.shrink = work, runs, shrink

    def _emptied(self, name: str) -> Path:
        shutil.rmtree(self.work / name, ignore_errors=True)
        return self.work / name

    def _run(self, landing: Path, lake: Path, engine: str = "embedded") -> Measurement:
        settings = {"LANDING": landing, "LAKE": lake, "ENGINE": engine}
        environment = {f"MEDALLION_{name}": str(value) for name, value in settings.items()}
        environment |= {"DAGSTER_HOME": str(self.work / "dagster"), "DAGSTER_DISABLE_TELEMETRY": "1"}
        return timed([Path(sys.executable).parent / "medallion", "run", "--project", PROJECT], environment)

    def _reference(self, landing: Path) -> Path:
        lake = self.work / f"gold-of-{landing.name}"
        if not (lake / "gold/daily_revenue/data.parquet").exists():
            timed([sys.executable, "-m", "benchmarks.tpch.duckdb_floor", landing, self._emptied(lake.name)])
            for layer in ("bronze", "silver"):
                shutil.rmtree(lake / layer)
        return lake

    def first_load(self, landing: Path, engine: str = "embedded") -> Measurement:
        measurement = self._run(landing, lake := self._emptied("lake"), engine)
        require_equal_gold(lake, self._reference(landing))
        return measurement

    def baseline(self, module: str, landing: Path) -> Measurement:
        measurement = timed([sys.executable, "-m", f"benchmarks.tpch.{module}", landing, lake := self._emptied("lake")])
        require_equal_gold(lake, self._reference(landing))
        return measurement

    def delivery(self, scale: float, share_of_scale: float, corrected: int = 0) -> Contender:
        """Each run starts from a copy of a lake that holds the history."""
        orders = round(data.ORDERS_PER_SCALE * share_of_scale * self.shrink / 100)
        parts = data.history_and_delivery(self.work, scale * self.shrink, orders, corrected)
        landing, history = self._emptied(f"landing-of-{parts.name}"), self._emptied(f"history-of-{parts.name}")
        link = partial(shutil.copytree, copy_function=lambda source, target: Path(target).hardlink_to(source))
        link(parts / "history", landing)
        self._run(landing, history)
        link(parts / "delivery", landing, dirs_exist_ok=True)

        def run() -> Measurement:
            link(history, lake := self._emptied("lake"))
            measurement = self._run(landing, lake)
            require_equal_gold(lake, self._reference(landing))
            return measurement

        return run

    def whole(self, scale: float) -> Path:
        return data.whole(self.work, scale * self.shrink)

    def compare(self, title: str, contenders: Mapping[str, Contender]) -> None:
        """In turn, so that a slow spell of the machine falls on all of them. Ratios are to the first."""
        rounds = [{name: run() for name, run in contenders.items()} for _ in range(self.runs)]
        print(f"\n| {title} | Median | Range | Ratio | Peak memory |\n| --- | --- | --- | --- | --- |")
        first = median(found[next(iter(contenders))].seconds for found in rounds)
        for name in contenders:
            times = [found[name].seconds for found in rounds]
            memory = max(found[name].peak_gb for found in rounds)
            print(
                f"| {name} | {median(times):.1f} s | {min(times):.1f} to {max(times):.1f} s "
                f"| {median(times) / first:.2f} | {memory:.1f} GB |",
                flush=True,
            )


CASES: dict[str, Callable[[Bench], dict[str, Contender]]] = {
    "embedded": lambda bench: {
        "Medallion, first load at scale 1": partial(bench.first_load, bench.whole(1)),
        "DuckDB to Parquet": partial(bench.baseline, "duckdb_floor", bench.whole(1)),
        "Medallion, a 1% delivery": bench.delivery(1, 1),
        "The same with 5 old orders corrected": bench.delivery(1, 1, 5),
        "The same with 1,000 old orders corrected": bench.delivery(1, 1, 1000),
    },
    "spark": lambda bench: {
        "PySpark with Delta, by hand": partial(bench.baseline, "pyspark_notebooks", bench.whole(1)),
        "Medallion, `engine: spark`": partial(bench.first_load, bench.whole(1), "spark"),
        "Medallion, embedded": partial(bench.first_load, bench.whole(1)),
    },
    "history": lambda bench: {f"One delivery on scale {scale}": bench.delivery(scale, 0.3) for scale in (0.3, 3)},
    "scale": lambda bench: {f"First load at scale {s}": partial(bench.first_load, bench.whole(s)) for s in (0.3, 3)},
    "files": lambda bench: {
        "Scale 0.1 in 2 files": partial(bench.first_load, bench.whole(0.1)),
        "In 2,000 files": partial(bench.first_load, data.in_small_files(bench.work, 0.1 * bench.shrink, 2000)),
    },
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(CASES)}; by default all")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--shrink", type=float, default=1, help="multiplies every scale, for a quick trial")
    parser.add_argument("--work", type=Path, default=Path(".medallion/bench"), help="needs about 15 GB")
    options = parser.parse_args()
    bench = Bench(options.work.resolve(), options.runs, options.shrink)
    for case in options.cases or CASES:
        bench.compare(case, CASES[case](bench))


if __name__ == "__main__":
    main()
