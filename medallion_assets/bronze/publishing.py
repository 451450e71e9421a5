"""Commits a load's rows together with the list of batches that they came from."""

from datetime import timedelta

import pyarrow as pa
from deltalake import DeltaTable, Schema
from deltalake.exceptions import CommitFailedError

from medallion_assets.bronze.load import Load
from medallion_assets.lake.engine import Append
from medallion_assets.lake.lake import Lake, commit_properties, conflict, next_state
from medallion_assets.lake.manifest import manifest_folder, write_batches
from medallion_assets.lake.snapshot import Snapshot
from medallion_assets.records import CheckResult, TableState, now


def publish(load: Load, checks: list[CheckResult]) -> Snapshot:
    workspace, name, base, batches = load.workspace, load.table.name, load.base, load.staging.batches
    rows = load.staging.finish()
    if base and (new_fields := [field for field in rows.schema if field.name not in base.schema.names]):
        base = _add_columns(workspace.lake, base, new_fields)
    from_files = {source.tag for source in load.table.spec.sources if source.path is not None}
    deliveries = [min(batch.modified_at, now()) for batch in batches if batch.rows or batch.source in from_files]
    if base and base.state.delivered_at:
        deliveries.append(base.state.delivered_at)
    state = TableState(
        definition=load.table.definition,
        fingerprint=workspace.fingerprint,
        inputs=workspace.input_stamps,
        checks=checks,
        delivered_at=max(deliveries, default=None),
        last_batch=batches[-1].id,
        manifest=write_batches(workspace.lake, name, [*load.loaded, *batches]),
        windows=load.windows,
    )
    published = workspace.engine.publish(name, base, Append(rows), state)
    _remove_old_manifests(workspace.lake, published, workspace.catalog.project.maintenance.vacuum_after)
    return published


def _add_columns(lake: Lake, base: Snapshot, fields: list[pa.Field]) -> Snapshot:
    """A commit of its own that repeats the state, so a crash after it leaves only some empty columns."""
    state = next_state(base, base.state)
    table = DeltaTable(lake.location(base.name), base.version, lake.store.options)
    try:
        table.alter.add_columns(Schema.from_arrow(pa.schema(fields)).fields, commit_properties=commit_properties(state))
    except CommitFailedError:
        raise conflict(base.name) from None
    widened = lake.snapshot(base.name, base.version + 1)
    if widened is None or widened.state.commit_id != state.commit_id:
        raise conflict(base.name)
    return widened


def _remove_old_manifests(lake: Lake, table: Snapshot, retention: timedelta) -> None:
    """A manifest stays as long as the versions that name it can be read: it ages from when the next was written."""
    manifests = sorted(lake.store.files(manifest_folder(table.name)), key=lambda file: file.mtime)
    cutoff = now() - max(retention, timedelta(days=1))
    # An interrupted load leaves a manifest that replaced nothing, so one more is kept than seems needed.
    for file in [file for file in manifests if file.mtime < cutoff][:-2]:
        if file.base_name != table.state.manifest:
            lake.store.delete(file.path)
