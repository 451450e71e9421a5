"""What a schedule or a sensor answers: run requests, or a sentence that says why there are none."""

from collections.abc import Callable, Mapping
from datetime import datetime

from dagster import DagsterInstance, RunRequest, SkipReason

from medallion_assets.catalog import Catalog, Table
from medallion_assets.control.decision import Decision
from medallion_assets.control.wording import counted
from medallion_assets.lake.lake import Lake
from medallion_assets.lake.workspace import Options
from medallion_assets.orchestration.assets import run_config
from medallion_assets.orchestration.launching import CLAIM_TAG, plan_launches
from medallion_assets.orchestration.live_catalog import LiveCatalog
from medallion_assets.orchestration.specs import asset_key

_MOST_WAITS_SHOWN = 10


def request_runs(
    live: LiveCatalog,
    instance: DagsterInstance,
    concerns: Callable[[Catalog, Table], bool],
    now: datetime,
    idle: str,
    full_refresh: bool = False,
) -> list[RunRequest] | SkipReason:
    catalog, error = live.current()
    if error:
        return SkipReason(f"Nothing is launched until the declarations load again. {error}")
    names = [name for name, table in catalog.enabled.items() if concerns(catalog, table)]
    plan = plan_launches(
        catalog, Lake.of(catalog), instance, names, now, launchable=live.loaded.enabled, full_refresh=full_refresh
    )
    return [
        RunRequest(
            run_key=launch.tags[CLAIM_TAG],
            asset_selection=[asset_key(name) for name in launch.tables],
            run_config=run_config(Options(full_refresh=full_refresh, processing_date=launch.processing_date)),
            tags=launch.tags,
        )
        for launch in plan.launches
    ] or SkipReason(_why_nothing_runs(plan.decisions) or idle)


def _why_nothing_runs(decisions: Mapping[str, Decision]) -> str:
    waits = [f"{name} waits. {' '.join(d.reasons)}" for name, d in decisions.items() if d.action == "wait"]
    if len(waits) > _MOST_WAITS_SHOWN:
        more = counted(len(waits) - _MOST_WAITS_SHOWN, "more table")
        waits[_MOST_WAITS_SHOWN:] = [f"`medallion why` explains the wait of {more}."]
    return "\n".join(waits)
