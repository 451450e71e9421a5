"""Each table's last attempt, and a spool of all attempts that waits to be written to `ops/` in batches."""

from medallion_assets.lake.lake import INTERNAL, Lake
from medallion_assets.records import Attempt

LATEST = f"{INTERNAL}/attempts"
SPOOL = f"{INTERNAL}/spool"


def last_attempt(lake: Lake, table: str) -> Attempt | None:
    content = lake.store.read(f"{LATEST}/{table}.json")
    return Attempt.model_validate_json(content) if content else None


def record_attempt(lake: Lake, attempt: Attempt) -> None:
    content = attempt.model_dump_json().encode()
    lake.store.write(f"{SPOOL}/{attempt.id}.json", content)
    lake.store.write(f"{LATEST}/{attempt.table}.json", content)
