"""Tells a killed run from a slow one. Dagster shows both as started."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta

from medallion_assets.lake.lake import INTERNAL, Lake
from medallion_assets.records import Record, now

LONGEST_SILENCE = timedelta(minutes=3)
_FOLDER = f"{INTERNAL}/heartbeats"
_SECONDS_BETWEEN_BEATS = 20


class Beat(Record):
    run_id: str
    tables: list[str]
    started_at: datetime
    at: datetime


@contextmanager
def heartbeat(lake: Lake, run_id: str, tables: Iterable[str] = ()) -> Iterator[None]:
    finished, names, started_at = threading.Event(), list(tables), now()

    def beat() -> None:
        content = Beat(run_id=run_id, tables=names, started_at=started_at, at=now()).model_dump_json()
        with suppress(OSError):
            lake.store.write(f"{_FOLDER}/{run_id}.json", content.encode())

    def keep_beating() -> None:
        while not finished.wait(_SECONDS_BETWEEN_BEATS):
            beat()

    beat()
    thread = threading.Thread(target=keep_beating, name="medallion-heartbeat", daemon=True)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()
        with suppress(OSError):
            forget_heartbeat(lake, run_id)


def heartbeats(lake: Lake) -> list[Beat]:
    contents = (lake.store.read(file.path) for file in lake.store.files(_FOLDER))
    return [Beat.model_validate_json(content) for content in contents if content]


def forget_heartbeat(lake: Lake, run_id: str) -> None:
    lake.store.delete(f"{_FOLDER}/{run_id}.json")
