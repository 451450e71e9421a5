"""Decides, on the executors, whether a delimited file is so tidy that Spark's CSV reader can be left to it."""

import codecs
import csv
import re
from dataclasses import dataclass
from functools import reduce
from operator import or_

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from medallion_assets.bronze.readers.columns import PADDING, Declared
from medallion_assets.bronze.readers.rows import TOTAL_HINT, Row, could_close_table, is_labelled_total
from medallion_assets.catalog.feed import Source

_DELIMITERS = ",\t;|"
_MOST_SUSPECTS = 10_000


@dataclass(frozen=True)
class TextFile:
    start: bytes
    end: bytes
    names: list[str]
    """Its columns, as the Python reader names them."""
    source: Source
    declared: Declared
    line_bytes: int


def tidy_rows(spark: SparkSession, url: str, file: TextFile) -> DataFrame | None:
    source, width = file.source, len(file.names)
    # With one column, the delimiter cannot be told and an empty value looks like a blank line.
    if source.encoding != "utf-8" or source.comment or source.skip_after_header or source.footer_rows or width < 2:
        return None
    first_line = (file.start.removeprefix(codecs.BOM_UTF8).splitlines() or [b""])[0].decode(errors="replace")
    patterns = {delimiter: _tidy_line(delimiter, source.quote, width) for delimiter in source.delimiter or _DELIMITERS}
    fitting = [delimiter for delimiter, pattern in patterns.items() if re.match(pattern, first_line)]
    if len(fitting) != 1 or _may_end_in_a_footer(file, fitting[0]):
        return None
    line = F.col("value")
    is_untidy = ~line.rlike(patterns[fitting[0]]) | ~F.is_valid_utf8(line) | (F.octet_length(line) >= file.line_bytes)
    if not spark.read.text(url).where(is_untidy).isEmpty():
        return None
    columns = [f"c{number}" for number in range(width)]
    rows = spark.read.csv(
        url,
        schema=", ".join(f"{column} string" for column in columns),
        sep=fitting[0].replace("\\", "\\\\"),
        quote=source.quote,
        escape=source.quote,
        header=source.header,
        mode="FAILFAST",
    ).selectExpr(*(f"nullif({column}, '') as {column}" for column in columns))
    return None if _has_layout_rows(rows, file) else rows


def _tidy_line(delimiter: str, quote: str, fields: int) -> str:
    """Exactly this many fields, each bare or wholly quoted. Python and Java both read the pattern."""
    odd = r"\x00-\x08\x0a-\x1f\ufeff"
    d, q = ("".join(f"\\u{ord(character):04x}" for character in text) for text in (delimiter, quote))
    field = f"[^{d}{q}{odd}]*+"
    if quote:
        field = f"(?:{q}[^{q}{odd}]*+(?:{q}{q}[^{q}{odd}]*+)*+{q}|{field})"
    return f"^{field}(?:{d}{field}){{{fields - 1}}}$"


def _may_end_in_a_footer(file: TextFile, delimiter: str) -> bool:
    if file.source.totals != "quarantine":
        return False
    line, quote = file.end.splitlines()[-1].decode(errors="replace"), file.source.quote
    cells = next(csv.reader([line], delimiter=delimiter, quotechar=quote)) if quote else line.split(delimiter)
    return could_close_table(Row(cells, line))


def _has_layout_rows(rows: DataFrame, file: TextFile) -> bool:
    """Blank rows, further headers and totals. The executors find the few candidates, and the readers' rules judge."""
    cells = [F.btrim(F.col(column), F.lit(PADDING)) for column in rows.columns]
    lead = F.lower(F.coalesce(*(F.nullif(cell, F.lit("")) for cell in cells)))
    names = {*file.names, *file.declared.spellings}
    is_layout = lead.isNull() | lead.isin(*{name.lower() for name in names})
    is_layout |= reduce(or_, (cell.isin(*names) for cell in cells))
    may_be_total = lead.rlike(TOTAL_HINT) & F.lit(file.source.totals == "quarantine")
    suspects = rows.where(is_layout | may_be_total).select(is_layout, *rows.columns).limit(_MOST_SUSPECTS).collect()
    return len(suspects) == _MOST_SUSPECTS or any(
        found or is_labelled_total(Row([value or "" for value in values], "")) for found, *values in suspects
    )
