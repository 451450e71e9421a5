"""Each table's track record, from rows of `ops/sla_ledger` and `ops/builds`."""

from collections.abc import Iterable
from datetime import datetime

import pandas as pd

from medallion_assets.records import Record

LEDGER_COLUMNS = ["table_name", "status", "deadline", "minutes_late"]
BUILD_COLUMNS = ["table_name", "status", "duration_seconds"]


class SlaSummary(Record):
    table: str
    runs: int
    met: int
    breached: int
    pending: int
    compliance_pct: float | None
    """Of the ticks that have a verdict."""
    mean_duration_seconds: float | None
    """Of the runs that built it or confirmed it."""
    worst_minutes_late: float | None
    """A breach that is still unserved counts up to now."""


def summarize(names: Iterable[str], ledger: pd.DataFrame, builds: pd.DataFrame, now: datetime) -> list[SlaSummary]:
    verdicts = ledger.groupby(["table_name", "status"]).size().to_dict()
    breaches = ledger[ledger["status"] == "breached"]
    overdue = (pd.Timestamp(now) - pd.to_datetime(breaches["deadline"], utc=True)).dt.total_seconds() / 60
    worst = breaches["minutes_late"].astype(float).fillna(overdue).groupby(breaches["table_name"]).max()
    runs = builds[builds["status"] != "skipped"].groupby("table_name").size()
    durations = builds[builds["status"].isin(["built", "unchanged"])].groupby("table_name")["duration_seconds"].mean()
    summaries = []
    for name in names:
        met, breached, pending = (verdicts.get((name, status), 0) for status in ("met", "breached", "pending"))
        summaries.append(
            SlaSummary(
                table=name,
                runs=int(runs.get(name, 0)),
                met=met,
                breached=breached,
                pending=pending,
                # Rounded down, so that 100% means no breach.
                compliance_pct=1000 * met // (met + breached) / 10 if met + breached else None,
                mean_duration_seconds=round(float(durations[name]), 1) if name in durations else None,
                worst_minutes_late=round(float(worst[name]), 1) if name in worst else None,
            )
        )
    return summaries
