"""Turns readiness into launches, so that no table is in two runs."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from dagster import DagsterInstance, DagsterRun, DagsterRunStatus, RunRecord, RunsFilter

from medallion_assets.catalog import Catalog
from medallion_assets.control.decision import Decision
from medallion_assets.control.launches import Launch, group_launches
from medallion_assets.lake.lake import Lake
from medallion_assets.ops.claims import TIME_TO_APPEAR, Claim, not_yet_tried, read_claims, record_lost_run, write_claims
from medallion_assets.ops.full_refreshes import note_full_refreshes, owed_full_refreshes
from medallion_assets.ops.heartbeat import LONGEST_SILENCE, forget_heartbeat, heartbeats
from medallion_assets.ops.observing import observe
from medallion_assets.orchestration.assets import LAKE_JOB
from medallion_assets.orchestration.specs import asset_key
from medallion_assets.records import new_id

CLAIM_TAG = "medallion/launch"
DATE_TAG = "medallion/processing_date"
_UNFINISHED = [
    DagsterRunStatus.NOT_STARTED,
    DagsterRunStatus.QUEUED,
    DagsterRunStatus.STARTING,
    DagsterRunStatus.STARTED,
    DagsterRunStatus.CANCELING,
]
_LONGEST_START = timedelta(minutes=15)


@dataclass(frozen=True)
class Plan:
    launches: list[Launch]
    decisions: dict[str, Decision]


def domain_job_name(domain: str) -> str:
    return f"{domain}_domain"


def plan_launches(
    catalog: Catalog,
    lake: Lake,
    instance: DagsterInstance,
    names: Collection[str],
    now: datetime,
    *,
    forced: Collection[str] = (),
    launchable: Collection[str] | None = None,
    full_refresh: bool = False,
    at: datetime | None = None,
    most: int | None = None,
) -> Plan:
    """Decides on `names`, and claims the tables of the launches that it returns. `at` previews a later tick."""
    with lake.lock("launching", timeout=45):
        if full_refresh:
            names = [name for name in owed_full_refreshes(catalog, lake, at or now) if name in names]
            if not names:
                return Plan([], {})
        before = read_claims(lake)
        # What is running is read before the lake, so that a run which ends in between is seen by its results.
        running, claims = _running_tables(catalog, lake, instance, before, now)
        readiness = observe(catalog, lake, now, at, running=running, forced=forced)
        decide = readiness.decide_full_refresh if full_refresh else readiness.decide
        decisions = {name: decide(name) for name in names}
        for name, decision in decisions.items():
            if launchable is not None and (new := [n for n in (*decision.needs, name) if n not in launchable]):
                reason = f"{new[0]} is new: reload the code location so that Dagster can build it."
                decisions[name] = Decision("wait", [reason], causes=[reason])
        launches = []
        for launch in group_launches(catalog, decisions)[:most]:
            claim = Claim(
                id=new_id(), tables=launch.tables, processing_date=launch.processing_date, made_at=now, confirmed_at=now
            )
            claims.append(claim)
            # Dagster's queue takes the highest number first.
            tags = {
                CLAIM_TAG: claim.id,
                DATE_TAG: str(claim.processing_date),
                "dagster/priority": str(-launch.priority),
            }
            launches.append(replace(launch, tags=tags))
        if claims != before:
            write_claims(lake, claims)
        if full_refresh and launches:
            note_full_refreshes(lake, (name for launch in launches for name in launch.tables), now)
    return Plan(launches, decisions)


def _running_tables(
    catalog: Catalog, lake: Lake, instance: DagsterInstance, claims: list[Claim], now: datetime
) -> tuple[set[str], list[Claim]]:
    running: set[str] = set()
    beats = {beat.run_id: beat.at for beat in heartbeats(lake)}
    for record in instance.get_run_records(RunsFilter(statuses=_UNFINISHED)):
        run = record.dagster_run
        if not (tables := _tables_of(catalog, run)):
            continue
        remaining = not_yet_tried(lake, tables, record.create_timestamp)
        if not _is_dead(record, beats.get(run.run_id), now):
            running.update(remaining)
        elif run.run_id in beats or (remaining and CLAIM_TAG in run.tags):
            # This frees its place in the queue. Any other run may be a team's own job that is busy elsewhere.
            instance.report_run_failed(run, "Its process stopped without finishing the run.")
    for run_id in (run_id for run_id, at in beats.items() if now - at > LONGEST_SILENCE):
        forget_heartbeat(lake, run_id)
    kept = []
    for claim in claims:
        records = instance.get_run_records(RunsFilter(tags={CLAIM_TAG: claim.id}), limit=1)
        claimed_run = records[0].dagster_run if records else None
        if claimed_run and claimed_run.is_finished:
            how = "was cancelled" if claimed_run.status == DagsterRunStatus.CANCELED else "ended"
            record_lost_run(catalog, lake, claim, claimed_run.run_id, how, now)
        elif claimed_run or now - claim.confirmed_at < TIME_TO_APPEAR:
            running.update(not_yet_tried(lake, claim.tables, claim.made_at))
            kept.append(claim.model_copy(update={"confirmed_at": now}) if claimed_run else claim)
    return running, kept


def _tables_of(catalog: Catalog, run: DagsterRun) -> list[str]:
    if run.asset_selection is not None:
        return [name for name in catalog.enabled if asset_key(name) in run.asset_selection]
    if run.asset_check_selection:
        return []
    return [
        name
        for name, table in catalog.enabled.items()
        if run.job_name in (LAKE_JOB.name, domain_job_name(table.domain))
    ]


def _is_dead(record: RunRecord, last_beat: datetime | None, now: datetime) -> bool:
    if record.dagster_run.status == DagsterRunStatus.QUEUED:
        return False
    if last_beat:
        return now - last_beat > LONGEST_SILENCE
    return now - record.update_timestamp > _LONGEST_START
