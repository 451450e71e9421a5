"""Turns a delivered file into Arrow batches."""

import json
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.csv as pc
import pyarrow.fs
import pyarrow.parquet as pq
from python_calamine import CalamineWorkbook

from medallion_assets.catalog.feed import Feed, Source
from medallion_assets.catalog.project import Limits
from medallion_assets.errors import MedallionError


class UnreadableFile(MedallionError):
    """The message gives the cause and the remedy, and never a row's values."""


def _text(cell: object) -> str | None:
    if cell is None or cell == "":
        return None
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def read_file(
    filesystem: pyarrow.fs.FileSystem, path: str, feed: Feed, source: Source, limits: Limits
) -> Iterator[pa.RecordBatch]:
    kind = source.format or path.lower().removesuffix(".gz").rpartition(".")[2]
    try:
        if kind == "parquet":
            yield from pq.ParquetFile(filesystem.open_input_file(path)).iter_batches()
            return
        data = filesystem.open_input_stream(path).read()
        if not data.strip():
            return
        if kind == "xlsx":
            head, *rows = CalamineWorkbook.from_filelike(pa.BufferReader(data)).get_sheet_by_index(0).to_python()
            yield pa.record_batch([pa.array([_text(r[i]) for r in rows], pa.string()) for i in range(len(head))], head)
        elif kind in ("json", "jsonl", "ndjson"):
            rows = [json.loads(line, parse_int=str, parse_float=str) for line in data.splitlines() if line.strip()]
            names = dict.fromkeys(name for row in rows for name in row)
            yield pa.record_batch({n: pa.array([_text(row.get(n)) for row in rows], pa.string()) for n in names})
        else:
            first = data.splitlines()[0].decode("utf-8-sig")
            delimiter = source.delimiter or max(",;\t|", key=first.count)
            names = [n.strip('" ') for n in first.split(delimiter)] if source.header else source.fields or feed.columns
            table = pc.read_csv(
                pa.BufferReader(data),
                pc.ReadOptions(column_names=list(names), skip_rows=int(source.header)),
                pc.ParseOptions(delimiter=delimiter, newlines_in_values=True),
                pc.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True
                ),
            )
            yield from table.to_batches() or [pa.RecordBatch.from_pylist([], table.schema)]
    except (ValueError, OSError):
        raise UnreadableFile(f"it is not a readable {kind} file") from None
