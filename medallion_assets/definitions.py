"""The code location: MEDALLION_PROJECT, else the current folder if it is a project, else the bundled one."""

from medallion_assets import build_definitions
from medallion_assets.catalog import find_project

defs = build_definitions(find_project())
