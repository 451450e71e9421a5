"""A few rows as text, for a person to look at."""

from collections.abc import Iterable

from medallion_assets.catalog import Table
from medallion_assets.lake.sql import quoted
from medallion_assets.lake.workspace import Workspace

SAMPLE_ROWS = 5
_MAX_COLUMNS = 40
_MAX_TEXT = 200


def sample_rows(
    workspace: Workspace, table: Table, query: str, also_hidden: Iterable[str] = ()
) -> list[dict[str, str | None]]:
    if table.restricted:
        return []
    hidden = workspace.catalog.hidden_columns(table) | {name.lower() for name in also_hidden}
    frame = workspace.sql(query)
    names = [name for name in frame.columns if name.lower() not in hidden and frame.columns.count(name) == 1]
    # Quarantine's reason is the last column and the one that matters most.
    shown = names if len(names) <= _MAX_COLUMNS else [*names[: _MAX_COLUMNS - 1], names[-1]]
    texts = [f"substr(try_cast({quoted(name)} as string), 1, {_MAX_TEXT}) as {quoted(name)}" for name in shown]
    return frame.limit(SAMPLE_ROWS).selectExpr(*texts).toArrow().to_pylist() if shown else []
