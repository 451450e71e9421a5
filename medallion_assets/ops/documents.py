"""Small JSON documents in the lake. They outlive Dagster's database."""

from typing import TypeVar

from medallion_assets.lake.lake import INTERNAL, Lake
from medallion_assets.records import Record

R = TypeVar("R", bound=Record)


def read_document(lake: Lake, name: str, model: type[R]) -> R:
    content = lake.store.read(f"{INTERNAL}/{name}.json")
    return model.model_validate_json(content) if content else model()


def write_document(lake: Lake, name: str, document: Record) -> None:
    lake.store.write(f"{INTERNAL}/{name}.json", document.model_dump_json().encode())
