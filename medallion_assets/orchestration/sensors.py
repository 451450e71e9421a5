"""The sensors that load new files, launch waiting tables and watch the deadlines. None starts an engine."""

import json

from dagster import (
    AssetCheckEvaluation,
    DefaultSensorStatus,
    SensorDefinition,
    SensorEvaluationContext,
    SensorResult,
    sensor,
)

from medallion_assets.catalog import BronzeTable, Catalog, SilverTable, Table
from medallion_assets.catalog.linking import digest
from medallion_assets.control import ticks
from medallion_assets.control.problems import sla_problem
from medallion_assets.control.wording import counted
from medallion_assets.lake.lake import Lake
from medallion_assets.ops.alerting import raise_alerts, send_alerts
from medallion_assets.ops.recording import try_to_record
from medallion_assets.orchestration.assets import LAKE_JOB
from medallion_assets.orchestration.live_catalog import LiveCatalog
from medallion_assets.orchestration.requests import Answer, request_runs
from medallion_assets.orchestration.sla_checks import OPS_RESOURCES, check_results, has_sla
from medallion_assets.records import now


def _loads_on_landing(catalog: Catalog, table: Table) -> bool:
    loader = catalog.tables[table.bronze] if isinstance(table, SilverTable) else table
    return isinstance(loader, BronzeTable) and not ticks.cadences(loader)


def sensors(live: LiveCatalog) -> list[SensorDefinition]:
    automation = live.loaded.project.automation
    status = DefaultSensorStatus.RUNNING if automation.enabled else DefaultSensorStatus.STOPPED
    interval = max(int(automation.sensor_interval.total_seconds()), 1)

    @sensor(job=LAKE_JOB, default_status=status, minimum_interval_seconds=interval)
    def medallion_landing(context: SensorEvaluationContext) -> Answer:
        """Loads new files into bronze and silver, and retries loads that failed."""
        yield from request_runs(live, context.instance, _loads_on_landing, "No new file is waiting to be loaded.")

    @sensor(job=LAKE_JOB, default_status=status, minimum_interval_seconds=interval)
    def medallion_readiness(context: SensorEvaluationContext) -> Answer:
        """Launches a table once its late or repaired input has arrived, retries failures and catches up."""
        idle = "No table is due: every tick is served, or its table is queued or running."
        yield from request_runs(
            live, context.instance, lambda c, t: not _loads_on_landing(c, t), idle, full_refresh=[True, False]
        )

    @sensor(default_status=status, minimum_interval_seconds=interval, required_resource_keys=set(OPS_RESOURCES))
    def medallion_sla(context: SensorEvaluationContext) -> SensorResult:
        """Keeps ops/sla_ledger, turns the `sla` checks red or green, and sends alerts."""
        return _watch_deadlines(live, context)

    return [medallion_landing, medallion_readiness, medallion_sla]


def _watch_deadlines(live: LiveCatalog, context: SensorEvaluationContext) -> SensorResult:
    catalog, _ = live.current()
    lake = Lake.of(catalog)
    try_to_record(catalog, lake, now())
    readiness = raise_alerts(catalog, lake, now())
    unsent = send_alerts(catalog, lake, now())

    shown: dict[str, str] = json.loads(context.cursor or "{}")
    problems, states = 0, {}
    for name, table in catalog.enabled.items():
        if has_sla(table) and name in live.loaded.enabled and has_sla(live.loaded.tables[name]):
            problem, attempt = sla_problem(readiness, table), readiness.facts[name].attempt
            problems += problem is not None
            # A run that did not build the table leaves its check as skipped, so every attempt restates it.
            states[name] = digest(problem and problem.message, attempt and attempt.id)[:8]
    changed = [name for name, state in states.items() if shown.get(name) != state]
    evaluations = [
        AssetCheckEvaluation(
            asset_key=key,
            check_name=check_name,
            passed=result.passed,
            metadata=result.metadata,
            severity=result.severity,
            description=result.description,
        )
        for result in check_results(readiness, changed, context.resources)
        if (key := result.asset_key) and (check_name := result.check_name)
    ]
    summary = f"The SLA of {counted(problems, 'table')} is in breach." if problems else "No deadline is in breach."
    if unsent:
        summary += f" {counted(unsent, 'alert')} could not be sent yet."
    return SensorResult(asset_events=evaluations, cursor=json.dumps(states), skip_reason=summary)
