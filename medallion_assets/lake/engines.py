"""Chooses the engine that a project asks for."""

from medallion_assets.catalog import Catalog
from medallion_assets.lake.embedded import EmbeddedEngine
from medallion_assets.lake.engine import Engine, SessionFactory, open_session
from medallion_assets.lake.lake import Lake
from medallion_assets.lake.spark import SparkEngine


def open_engine(catalog: Catalog, lake: Lake, sessions: SessionFactory = open_session) -> Engine:
    if catalog.project.engine == "spark":
        return SparkEngine(lake, catalog, sessions)
    return EmbeddedEngine(lake, catalog.project.embedded, sessions)
