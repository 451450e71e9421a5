"""Whether a table has anything new to build."""

from collections.abc import Mapping
from datetime import date

from medallion_assets.catalog import Catalog, Table
from medallion_assets.catalog.linking import digest


def settings_digest(catalog: Catalog, table: Table, processing_date: date) -> str:
    """The table's definition and the values of the parameters that it uses."""
    values = {**catalog.parameters, "processing_date": processing_date}
    return digest(table.definition, [(name, values.get(name)) for name in sorted(table.parameters)])


def fingerprint(catalog: Catalog, table: Table, data_ids: Mapping[str, str | None], processing_date: date) -> str:
    """Equal fingerprints give equal rows. `data_ids` has each input's `data_id`, or a step's last success."""
    return digest(
        settings_digest(catalog, table, processing_date), [(n, data_ids.get(n)) for n in sorted(table.inputs)]
    )
