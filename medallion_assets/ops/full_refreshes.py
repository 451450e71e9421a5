"""Which tables are owed their nightly full refresh. One that is busy or held at that time gets it when it is free."""

from collections.abc import Iterable
from datetime import datetime

from medallion_assets.catalog import Catalog, ModelTable
from medallion_assets.control.ticks import NEVER, latest_tick
from medallion_assets.lake.lake import Lake
from medallion_assets.ops.documents import read_document, write_document
from medallion_assets.ops.ledger import read_roster
from medallion_assets.records import Record


class _FullRefreshes(Record):
    launched_at: dict[str, datetime] = {}


def nightly_tables(catalog: Catalog) -> list[str]:
    return [n for n, table in catalog.enabled.items() if isinstance(table, ModelTable) and table.spec.refreshes_nightly]


def owed_full_refreshes(catalog: Catalog, lake: Lake, now: datetime) -> list[str]:
    tick = latest_tick(catalog.project.schedules.full_refresh, catalog.project.timezone, now)
    launched_at = read_document(lake, "full_refreshes", _FullRefreshes).launched_at
    first_seen_at = read_roster(lake).first_seen_at
    return [
        name
        for name in nightly_tables(catalog)
        if max(launched_at.get(name, NEVER), first_seen_at.get(name, now)) < tick
    ]


def note_full_refreshes(lake: Lake, names: Iterable[str], now: datetime) -> None:
    launched_at = read_document(lake, "full_refreshes", _FullRefreshes).launched_at
    write_document(lake, "full_refreshes", _FullRefreshes(launched_at=launched_at | dict.fromkeys(names, now)))
