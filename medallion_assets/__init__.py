"""Declared bronze, silver and gold Delta tables as a Dagster code location."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dagster import Definitions

__all__ = ["build_definitions"]


def build_definitions(project_dir: str | Path) -> "Definitions":
    """The assets, checks, jobs, schedules and sensors of the project in `project_dir`."""
    # Imported here so that commands which need no Dagster start quickly.
    from medallion_assets.orchestration.definitions import project_definitions

    return project_definitions(project_dir)
