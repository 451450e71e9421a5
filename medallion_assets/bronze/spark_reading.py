"""Has Spark's executors read a large file, where that is certain to give what the Python readers would.

The Python reader opens the file first and names its columns. Anything that it would have to repair, mark or convert
sends the whole file back to it.
"""

import codecs
import re
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from typing import cast

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from medallion_assets.bronze.landing import LandedFile, Landing
from medallion_assets.bronze.readers import UnreadableFile, read_file
from medallion_assets.bronze.values import INSTANT, MAX_PRECISION
from medallion_assets.catalog.feed import Feed, Source
from medallion_assets.lake.snapshot import FileSet
from medallion_assets.lake.spark_storage import PATTERN_CHARACTERS, hadoop_url
from medallion_assets.lake.sql import literal, quoted
from medallion_assets.lake.workspace import Workspace
from medallion_assets.records import MALFORMED

_DELIMITERS = ",\t;|"
_COMPARED_ROWS = 1000
_SAME_IN_SPARK = {
    pa.string(), pa.binary(), pa.bool_(), pa.date32(), INSTANT,
    pa.int8(), pa.int16(), pa.int32(), pa.int64(), pa.float32(), pa.float64(),
}  # fmt: skip


@dataclass(frozen=True)
class NativeFile:
    schema: pa.Schema
    """The file's own headers and types."""
    _workspace: Workspace
    _rows: DataFrame

    def stage(self, names: list[str], stamps: dict[str, pa.Scalar]) -> FileSet:
        """The rows under their bronze names, with one constant column for each stamp."""
        constants = [
            f"{literal(value.as_py())}{'l' if value.type == pa.int64() else ''} as {quoted(name)}"
            for name, value in stamps.items()
        ]
        return self._workspace.stage(self._rows.toDF(*names).selectExpr("*", *constants))


def open_natively(workspace: Workspace, landing: Landing, file: LandedFile, feed: Feed) -> NativeFile | None:
    """None where the Python readers have to read the file."""
    project, location = workspace.catalog.project, f"{landing.url}/{file.path}"
    name = file.path.lower().rpartition("/")[2]
    if (
        project.engine != "spark"
        or file.size < project.spark.native_read_bytes
        # Plain sensitive values must not reach a staged file, an executor's disk or a Spark error.
        or any(column.sensitive for column in feed.columns.values())
        # Spark takes these for patterns, hidden files and URL schemes.
        or set(location) & PATTERN_CHARACTERS
        or name.startswith("_")
        or ":" in file.path
    ):
        return None
    try:
        head = _head(workspace, landing, file, feed)
        if head is None:
            return None
        with landing.filesystem.open_input_stream(file.path, compression=None) as stream:
            start = stream.read(project.limits.line_bytes)
    except (UnreadableFile, OSError):
        return None
    spark, url = workspace.spark, hadoop_url(location)
    try:
        if start.startswith(b"PAR1"):
            rows = _parquet(workspace, url, pq.read_schema(file.path, filesystem=landing.filesystem), head)
        else:
            rows = _delimited(workspace, url, landing.source, start, head)
        if rows is None or not _begins_with(rows, head):
            return None
    except Exception:
        # The executors may not see the landing folder at all. If the session itself is lost, this raises.
        spark.range(1).count()
        return None
    return NativeFile(head.schema, workspace, rows)


def _head(workspace: Workspace, landing: Landing, file: LandedFile, feed: Feed) -> pa.RecordBatch | None:
    chunks = read_file(landing.filesystem, file.path, feed, landing.source, workspace.catalog.project.limits)
    with closing(cast(Generator[pa.RecordBatch, None, None], chunks)):
        head = next(chunks, None)
    if head is None or not head.num_rows:
        return None
    if MALFORMED in head.schema.names:
        if head.schema.names[-1] != MALFORMED or head.columns[-1].null_count < head.num_rows:
            return None
        head = head.remove_column(head.num_columns - 1)
    return head.slice(0, _COMPARED_ROWS)


def _begins_with(rows: DataFrame, head: pa.RecordBatch) -> bool:
    """The last guard: whatever the Python reader made of the start of the file, Spark made the same."""
    found = rows.limit(head.num_rows).toArrow()
    return all(
        repr(ours.to_pylist()) == repr(theirs.cast(ours.type).to_pylist())
        for ours, theirs in zip(head.columns, found.columns, strict=True)
    )


def _parquet(workspace: Workspace, url: str, stored: pa.Schema, head: pa.RecordBatch) -> DataFrame | None:
    def is_plain(kind: pa.DataType) -> bool:
        return kind in _SAME_IN_SPARK or (pa.types.is_decimal128(kind) and 0 <= kind.scale <= MAX_PRECISION)

    if stored.types != head.schema.types or not all(map(is_plain, stored.types)):
        return None
    return workspace.spark.read.parquet(url)


def _delimited(workspace: Workspace, url: str, source: Source, start: bytes, head: pa.RecordBatch) -> DataFrame | None:
    if source.encoding != "utf-8" or source.comment or source.skip_after_header or source.footer_rows:
        return None
    first_line = re.split(rb"[\r\n]", start.removeprefix(codecs.BOM_UTF8), maxsplit=1)[0].decode(errors="replace")
    patterns = {d: _tidy_line(d, source.quote, head.num_columns) for d in source.delimiter or _DELIMITERS}
    fitting = [delimiter for delimiter, pattern in patterns.items() if re.match(pattern, first_line)]
    # With one column, the delimiter cannot be told and an empty value looks like a blank line.
    if len(fitting) != 1 or head.num_columns < 2 or set(head.schema.types) != {pa.string()}:
        return None
    delimiter, line = fitting[0], F.col("value")
    is_untidy = (
        ~line.rlike(patterns[delimiter])
        | ~F.is_valid_utf8(line)
        | line.rlike(f"^[\\s{_escaped(delimiter + source.quote)}]*$")
        | (F.octet_length(line) > workspace.catalog.project.limits.line_bytes // 2)
    )
    # A header that comes again, however it is quoted, spaced or cased, means that files were joined.
    bare = F.lower(F.regexp_replace(line, r"[\s\"'_]", ""))
    is_header = bare == re.sub(r"[\s\"'_]", "", first_line).lower()
    lines, untidy, headers = (
        workspace.spark.read.text(url).select(F.count("*"), F.count_if(is_untidy), F.count_if(is_header)).collect()[0]
    )
    if untidy or not lines or (source.header and headers != 1):
        return None
    names = [f"c{number}" for number in range(head.num_columns)]
    rows = workspace.spark.read.csv(
        url,
        schema=", ".join(f"{name} string" for name in names),
        sep=delimiter.replace("\\", "\\\\"),
        quote=source.quote,
        escape=source.quote,
        header=source.header,
        mode="FAILFAST",
        maxColumns=head.num_columns + 1,
    )
    return rows.selectExpr(*(f"nullif({name}, '') as {name}" for name in names))


def _escaped(characters: str) -> str:
    return "".join(f"\\u{ord(character):04x}" for character in characters)


def _tidy_line(delimiter: str, quote: str, fields: int) -> str:
    """Exactly this many fields, each bare or wholly quoted. Python and Java both read the pattern."""
    odd = r"\x00-\x08\x0a-\x1f\ufeff"
    d, q = _escaped(delimiter), _escaped(quote)
    field = f"[^{d}{q}{odd}]*+"
    if quote:
        field = f"(?:{q}[^{q}{odd}]*+(?:{q}{q}[^{q}{odd}]*+)*+{q}|{field})"
    return f"^{field}(?:{d}{field}){{{fields - 1}}}$"
