"""Times a whole process, and compares the gold that it leaves."""

import math
import os
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable

from benchmarks.tpch.job import GOLD


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_gb: float


def timed(command: Sequence[object], environment: Mapping[str, str] | None = None) -> Measurement:
    """Memory is the resident size of the process and its children, read ten times a second."""
    os.sync()  # Or the files of one run would be written out during the next.
    with tempfile.TemporaryFile("w+") as output:
        started, peak = time.perf_counter(), 0
        process = psutil.Popen(
            list(map(str, command)), env={**os.environ, **(environment or {})}, stdout=output, stderr=output
        )
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(p.memory_info().rss for p in [process, *process.children(recursive=True)]))
            with suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=0.1)
        seconds = time.perf_counter() - started
        if process.poll():
            output.seek(0)
            raise SystemExit(f"{command} failed:\n{output.read()[-4000:]}")
    return Measurement(seconds, peak / 1e9)


def _rows(folder: Path) -> list[tuple[object, ...]]:
    if (folder / "_delta_log").is_dir():
        table = pa.concat_tables(map(pq.read_table, DeltaTable(folder).file_uris()), promote_options="permissive")
    else:
        table = pq.read_table(folder)
    return sorted(tuple(row.values()) for row in table.to_pylist())


def require_equal_gold(lake: Path, reference: Path) -> None:
    """Decimals exactly, floats to 1e-9."""
    for name in GOLD:
        ours, theirs = (_rows(root / "gold" / name) for root in (lake, reference))
        pairs = (pair for rows in zip(ours, theirs, strict=True) for pair in zip(*rows, strict=True))
        if not ours or not all(math.isclose(a, b, rel_tol=1e-9) if isinstance(a, float) else a == b for a, b in pairs):
            raise SystemExit(f"gold/{name} differs between {lake} and {reference}")
