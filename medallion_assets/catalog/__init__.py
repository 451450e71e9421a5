"""Typed declarations and the graph that they form."""

from medallion_assets.catalog.loading import BUNDLED_PROJECT, find_project, load_catalog
from medallion_assets.catalog.tables import BronzeTable, Catalog, ModelTable, SilverTable, StepTable, Table

__all__ = [
    "BUNDLED_PROJECT",
    "BronzeTable",
    "Catalog",
    "ModelTable",
    "SilverTable",
    "StepTable",
    "Table",
    "find_project",
    "load_catalog",
]
