"""Everything that runs a project unattended."""

from dagster import AssetSelection, Definitions, define_asset_job

from medallion_assets.catalog import Catalog
from medallion_assets.orchestration.assets import LAKE_JOB
from medallion_assets.orchestration.launching import domain_job_name
from medallion_assets.orchestration.live_catalog import LiveCatalog
from medallion_assets.orchestration.schedules import schedules
from medallion_assets.orchestration.sensors import sensors
from medallion_assets.orchestration.sla_checks import ops_resources, sla_checks
from medallion_assets.orchestration.specs import asset_key


def automation_definitions(catalog: Catalog) -> Definitions:
    if not catalog.enabled:
        return Definitions()
    live = LiveCatalog(catalog)
    domain_jobs = [
        define_asset_job(
            domain_job_name(domain),
            selection=AssetSelection.assets(*map(asset_key, catalog.select([domain]))),
            description=f"Builds every table of {domain}, whatever its schedule.",
            executor_def=LAKE_JOB.executor_def,
        )
        for domain in sorted({table.domain for table in catalog.enabled.values()})
    ]
    return Definitions(
        asset_checks=sla_checks(catalog),
        jobs=domain_jobs,
        schedules=schedules(live),
        sensors=sensors(live),
        resources=ops_resources(catalog),
    )
