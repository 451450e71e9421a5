"""What the report says about deadlines, builds, checks and quarantine. It needs no engine."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Any

import pyarrow.compute as pc
import pyarrow.dataset as ds

from medallion_assets.catalog import Catalog, SilverTable, Table
from medallion_assets.control.ledger import Entry
from medallion_assets.control.problems import Problem, find_problems
from medallion_assets.control.readiness import Readiness
from medallion_assets.control.ticks import has_deadlines
from medallion_assets.errors import MedallionError
from medallion_assets.lake.lake import Lake
from medallion_assets.ops.claims import running_by_the_lake
from medallion_assets.ops.history import read_history
from medallion_assets.ops.observing import observe
from medallion_assets.ops.tables import BUILDS
from medallion_assets.records import REASON, CheckResult

_LISTED_BREACHES = 20
_LISTED_REASONS = 5


@dataclass(frozen=True)
class Tally:
    met: int = 0
    breached: int = 0
    pending: int = 0

    @classmethod
    def of(cls, entries: Sequence[Entry]) -> "Tally":
        counts = Counter(entry.status for entry in entries)
        return cls(counts["met"], counts["breached"], counts["pending"])

    @property
    def verdict(self) -> str:
        """The worst of them."""
        return next((status for status in ("breached", "pending", "met") if getattr(self, status)), "none")

    @property
    def compliance(self) -> float | None:
        """Rounded down, so that one breach never reads as 100%."""
        decided = self.met + self.breached
        return 1000 * self.met // decided / 10 if decided else None


@dataclass(frozen=True)
class CalendarRow:
    table: Table
    days: list[Tally]
    total: Tally


@dataclass(frozen=True)
class Quarantined:
    table: Table
    rows: int
    reasons: list[tuple[str, int]]


@dataclass(frozen=True)
class Health:
    tables: int
    unbuilt: int
    problems: list[Problem]
    days: list[date]
    calendar: list[CalendarRow]
    total: Tally
    breaches: list[Entry]
    failing_checks: list[tuple[Table, CheckResult]]
    quarantined: list[Quarantined]
    trends: dict[str, Any]
    """What the page's script draws."""


def read_health(catalog: Catalog, lake: Lake, now: datetime, day_count: int) -> Health:
    days = [catalog.local_date(now) - timedelta(days=ago) for ago in reversed(range(day_count))]
    since = datetime.combine(days[0], time(), catalog.timezone)
    running = running_by_the_lake(lake, now)
    readiness = observe(catalog, lake, now, running=running, history=pc.field("scheduled_at") >= since)
    watched = sorted((t for t in catalog.enabled.values() if has_deadlines(t)), key=lambda t: (t.domain, t.name))
    entries = {t.name: [e for e in readiness.entries.get(t.name, ()) if e.scheduled_at >= since] for t in watched}
    everything = [entry for rows in entries.values() for entry in rows]
    breaches = sorted((e for e in everything if e.status == "breached"), key=lambda e: e.deadline, reverse=True)
    stored = [table for table in catalog.enabled.values() if table.layer != "step"]
    return Health(
        tables=len(stored),
        unbuilt=sum(readiness.facts[table.name].state is None for table in stored),
        problems=sorted(find_problems(readiness), key=lambda problem: problem.owner),
        days=days,
        calendar=[CalendarRow(t, _by_day(catalog, entries[t.name], days), Tally.of(entries[t.name])) for t in watched],
        total=Tally.of(everything),
        breaches=breaches[:_LISTED_BREACHES],
        failing_checks=sorted(_failing_checks(readiness), key=lambda found: not found[1].blocking),
        quarantined=sorted(_quarantined(catalog, lake), key=lambda found: -found.rows),
        trends={
            "days": [day.isoformat() for day in days],
            "compliance": [tally.compliance for tally in _by_day(catalog, everything, days)],
            "builds": _builds(catalog, lake, since),
        },
    )


def _by_day(catalog: Catalog, entries: Sequence[Entry], days: Sequence[date]) -> list[Tally]:
    grouped: dict[date, list[Entry]] = {}
    for entry in entries:
        grouped.setdefault(catalog.local_date(entry.scheduled_at), []).append(entry)
    return [Tally.of(grouped.get(day, ())) for day in days]


def _failing_checks(readiness: Readiness) -> Iterator[tuple[Table, CheckResult]]:
    for table in readiness.catalog.enabled.values():
        facts = readiness.facts[table.name]
        latest = (facts.attempt.checks if facts.attempt else []) or (facts.state.checks if facts.state else [])
        yield from ((table, check) for check in latest if not check.passed)


def _quarantined(catalog: Catalog, lake: Lake) -> Iterator[Quarantined]:
    for table in catalog.enabled.values():
        if isinstance(table, SilverTable):
            try:
                reasons = _reasons(lake, table)
            except (MedallionError, OSError, ValueError) as error:
                # The page matters most when something is damaged.
                yield Quarantined(table, 0, [(f"{table.quarantine} cannot be read: {error}", 0)])
                continue
            if reasons:
                listed = reasons.most_common(_LISTED_REASONS)
                others = reasons.total() - sum(rows for _, rows in listed)
                yield Quarantined(table, reasons.total(), listed + [("other reasons", others)] * bool(others))


def _reasons(lake: Lake, table: SilverTable) -> Counter[str]:
    snapshot = lake.snapshot(table.quarantine)
    reasons: Counter[str] = Counter()
    if snapshot and snapshot.rows:
        dataset = ds.dataset([file.path for file in snapshot.data.files], filesystem=lake.store.fs)
        for batch in dataset.to_batches(columns=[REASON]):
            reasons.update({row["values"]: row["counts"] for row in batch[REASON].value_counts().to_pylist()})
    return reasons


def _builds(catalog: Catalog, lake: Lake, since: datetime) -> dict[str, dict[str, list[Any]]]:
    builds: dict[str, dict[str, list[Any]]] = {}
    for row in read_history(lake, BUILDS, since):
        if row["status"] == "built" and row["table_name"] in catalog.enabled:
            series = builds.setdefault(row["table_name"], {"at": [], "seconds": [], "rows": []})
            series["at"].append(f"{row['finished_at'].astimezone(catalog.timezone):%Y-%m-%d %H:%M:%S}")
            series["seconds"].append(row["duration_seconds"])
            series["rows"].append(row["rows"])
    return builds
