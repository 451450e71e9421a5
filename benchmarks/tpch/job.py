"""What the two baselines share with the project: its column types, keys, rules and gold SQL."""

from pathlib import Path

import yaml

PROJECT = Path(__file__).parent / "project"
FEEDS = {path.stem: yaml.safe_load(path.read_text()) for path in sorted(PROJECT.glob("tpch/silver/*.yaml"))}
GOLD = {
    name: (PROJECT / f"tpch/gold/{name}.sql").read_text().replace("silver.", "").replace("gold.", "")
    for name in ("daily_shipments", "pricing_summary", "daily_revenue")
}


def column_types(feed: str) -> dict[str, str]:
    return {
        name: column if isinstance(column, str) else column["type"] for name, column in FEEDS[feed]["columns"].items()
    }


def validity(feed: str) -> str:
    declared = FEEDS[feed]
    required = [name for name, column in declared["columns"].items() if isinstance(column, dict) and column["required"]]
    return " and ".join(
        [*(f"{name} is not null" for name in (*declared["key"], *required)), *declared["rules"].values()]
    )
