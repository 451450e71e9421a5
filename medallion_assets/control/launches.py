"""Groups the tables that may run into runs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date

from medallion_assets.catalog import Catalog
from medallion_assets.control.decision import Decision


@dataclass(frozen=True)
class Launch:
    tables: list[str]
    """In build order."""
    processing_date: date
    priority: int
    """The lowest among its tables."""
    tags: dict[str, str] = field(default_factory=dict)


def group_launches(catalog: Catalog, decisions: Mapping[str, Decision]) -> list[Launch]:
    """One run for each processing date, the most urgent first. No table is in two runs.

    A table whose input is in another date's run is left for the next look, so that it cannot overtake that input.
    """
    order = {name: position for position, name in enumerate(catalog.tables)}
    placed: dict[str, date] = {}
    for name in sorted(decisions, key=order.__getitem__):
        decision = decisions[name]
        if decision.action != "run" or decision.processing_date is None:
            continue
        day, members = decision.processing_date, [*decision.needs, name]
        if catalog.tables[name].layer == "silver" and (bronze := name.replace("silver", "bronze", 1)) in placed:
            day = placed[bronze]
        if all(placed.get(member, day) == day for member in members):
            placed |= dict.fromkeys(members, day)
    launches = []
    for day in set(placed.values()):
        tables = sorted((name for name in placed if placed[name] == day), key=order.__getitem__)
        launches.append(Launch(tables, day, min(catalog.tables[name].spec.priority for name in tables)))
    return sorted(launches, key=lambda launch: (launch.priority, launch.processing_date))
