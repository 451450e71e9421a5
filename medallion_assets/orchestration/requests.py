"""What a schedule or a sensor answers: run requests, or a sentence that says why there are none."""

from collections.abc import Callable, Iterable, Iterator, Mapping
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
from medallion_assets.records import now

Answer = Iterator[RunRequest | SkipReason]
_MOST_WAITS_SHOWN = 10


def request_runs(
    live: LiveCatalog,
    instance: DagsterInstance,
    concerns: Callable[[Catalog, Table], bool],
    idle: str,
    full_refresh: Iterable[bool] = (False,),
    tick: datetime | None = None,
) -> Answer:
    """`full_refresh` lists the kinds of run to look for, in order. `idle` is said if no table even waits."""
    catalog, error = live.current()
    if error:
        yield SkipReason(f"Nothing is launched until the declarations load again. {error}")
        return
    names = [name for name, table in catalog.enabled.items() if concerns(catalog, table)]
    lake, requests = Lake.of(catalog), []
    decisions: dict[str, Decision] = {}
    for is_full in full_refresh:
        present = now()
        at = max(tick or present, present)
        plan = plan_launches(
            catalog, lake, instance, names, present, launchable=live.loaded.enabled, full_refresh=is_full, at=at
        )
        decisions |= plan.decisions
        requests += [
            RunRequest(
                run_key=launch.tags[CLAIM_TAG],
                asset_selection=[asset_key(name) for name in launch.tables],
                run_config=run_config(Options(full_refresh=is_full, processing_date=launch.processing_date)),
                tags=launch.tags,
            )
            for launch in plan.launches
        ]
    yield from requests
    if not requests:
        yield SkipReason(_why_nothing_runs(decisions) or idle)


def _why_nothing_runs(decisions: Mapping[str, Decision]) -> str:
    waits = [f"{name} waits. {' '.join(d.reasons)}" for name, d in decisions.items() if d.action == "wait"]
    if len(waits) > _MOST_WAITS_SHOWN:
        more = counted(len(waits) - _MOST_WAITS_SHOWN, "more table")
        waits[_MOST_WAITS_SHOWN:] = [f"`medallion why` explains the wait of {more}."]
    return "\n".join(waits)
