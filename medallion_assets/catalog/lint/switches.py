"""Tables that are switched on and can never be built."""

from collections.abc import Iterator

from medallion_assets.catalog.lint.finding import Finding, in_yaml
from medallion_assets.catalog.tables import Catalog


def disabled_inputs(catalog: Catalog) -> Iterator[Finding]:
    for table in catalog.enabled.values():
        for name, options in table.inputs.items():
            if name not in catalog.enabled and not options.optional:
                yield Finding(
                    "disabled-input",
                    in_yaml(table.file, "inputs", name),
                    f"{table.name} needs {name}, which is switched off.",
                    f"Switch {name} on or {table.name} off, or mark the input `optional: true`.",
                    is_error=True,
                )
