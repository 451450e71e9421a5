"""The JSON Schemas in a project, and the comment by which a file points an editor at one."""

import json
from pathlib import Path, PurePath

from medallion_assets.catalog.json_schema import KINDS, json_schema

FOLDER = "schemas"


def write_schemas(root: Path) -> Path:
    (root / FOLDER).mkdir(exist_ok=True)
    for kind in KINDS:
        (root / FOLDER / f"{kind}.json").write_text(json.dumps(json_schema(kind), indent=2) + "\n", encoding="utf-8")
    return root / FOLDER


def kind_of(declaration: PurePath) -> str:
    """By its path within the project."""
    by_depth = {1: "project", 2: "domain"}
    return by_depth.get(len(declaration.parts), "step" if declaration.parent.name == "steps" else "table")


def editor_comment(declaration: PurePath) -> str:
    up = "../" * (len(declaration.parts) - 1) or "./"
    return f"# yaml-language-server: $schema={up}{FOLDER}/{kind_of(declaration)}.json\n"
