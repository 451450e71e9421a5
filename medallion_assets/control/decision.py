"""What readiness answers."""

from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Literal


@dataclass(frozen=True)
class Decision:
    action: Literal["run", "wait", "skip"]
    reasons: list[str]
    processing_date: date | None = None
    needs: list[str] = field(default_factory=list)
    """Inputs that are built first, in the same run."""
    causes: list[str] = field(default_factory=list)
    """Of a wait: what has to be put right, traced to its root."""


@dataclass(frozen=True)
class Demand:
    """Why a table should be built, and the time by which whatever landed must be in it."""

    reason: str
    tick: datetime


def skip(*reasons: str) -> Decision:
    return Decision("skip", list(reasons))


def wait(why_wanted: str | None, causes: list[str]) -> Decision:
    causes = list(dict.fromkeys(causes))
    return Decision("wait", [*causes, *([why_wanted] if why_wanted else [])], causes=causes)
