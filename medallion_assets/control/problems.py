"""What is wrong right now. `status` lists it, alerts announce it and the `sla` checks show it."""

from collections.abc import Iterator
from datetime import datetime
from typing import Literal

from medallion_assets.catalog import SilverTable, Table
from medallion_assets.control.readiness import Readiness
from medallion_assets.control.retries import has_used_up_retries
from medallion_assets.control.verdicts import cause
from medallion_assets.control.wording import clock, counted, failure, sentence, span
from medallion_assets.records import Record

# retrying: it failed and will be tried again. failed, partial: its retries are used up.
Kind = Literal["breached", "late", "blocked", "retrying", "failed", "partial", "unreadable"]


class Problem(Record):
    table: str
    kind: Kind
    owner: str
    message: str
    since: datetime | None = None


def find_problems(readiness: Readiness) -> list[Problem]:
    return [
        problem
        for table in readiness.catalog.enabled.values()
        for problem in (*_build_problems(readiness, table), sla_problem(readiness, table))
        if problem
    ]


def _build_problems(readiness: Readiness, table: Table) -> Iterator[Problem]:
    facts = readiness.facts[table.name]
    if facts.unreadable:
        yield Problem(table=table.name, kind="unreadable", owner=table.owner, message=sentence(facts.unreadable))
    attempt = facts.attempt
    if attempt is None or attempt.status not in ("blocked", "failed", "partial"):
        return
    kind: Kind = attempt.status
    if kind != "blocked" and not has_used_up_retries(table, attempt):
        kind = "retrying"
    message = failure(table, attempt)
    yield Problem(table=table.name, kind=kind, owner=table.owner, message=message, since=attempt.finished_at)


def sla_problem(readiness: Readiness, table: Table) -> Problem | None:
    if isinstance(table, SilverTable):
        return _late_feed(readiness, table)
    overdue = [e for e in readiness.entries.get(table.name, ()) if e.is_open and e.status == "breached"]
    if not overdue:
        return None
    later = f" and {counted(len(overdue) - 1, 'later one')}" if overdue[1:] else ""
    missed = f"{table.name} missed its deadline of {clock(readiness.catalog, overdue[0].deadline)}{later}."
    message = f"{missed} {cause(readiness, table.name)}"
    return Problem(table=table.name, kind="breached", owner=table.owner, message=message, since=overdue[0].deadline)


def _late_feed(readiness: Readiness, table: SilverTable) -> Problem | None:
    every, facts = table.spec.delivers_every, readiness.facts
    if every is None:
        return None
    bronze = facts[table.bronze]
    deliveries = [file.modified_at for file in bronze.new_files]
    deliveries += [bronze.state.delivered_at] if bronze.state and bronze.state.delivered_at else []
    silent_since = max(deliveries, default=bronze.first_seen_at)
    if silent_since is None or readiness.now - silent_since <= every:
        return None
    message = (
        f"{table.short_name} has delivered nothing since {'' if deliveries else 'it was declared, at '}"
        f"{clock(readiness.catalog, silent_since)}, and should deliver every {span(every)}."
    )
    return Problem(table=table.name, kind="late", owner=table.owner, message=message, since=silent_since + every)
