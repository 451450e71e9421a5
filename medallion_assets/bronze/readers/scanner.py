"""Splits delimited text into rows, one at a time.

The `csv` module and Arrow both run on past an unclosed quote, and neither can resume at the next line or return
a row's raw text. Quarantine needs both.
"""

import codecs
import re
from collections.abc import Callable, Sequence
from functools import lru_cache

from medallion_assets.bronze.readers.delivery import Delivery
from medallion_assets.bronze.readers.rows import Row, resembles

BAD_QUOTE = "a quote is not closed, or is not doubled inside a quoted value"
_LINE = re.compile(rb"([^\r\n]*+)(?:\r{0,2}\n|\r|\Z)")


class Text:
    """A position in a file's UTF-8 bytes, with at least one longest row buffered beyond it."""

    def __init__(self, delivery: Delivery) -> None:
        self._blocks = delivery.utf8_blocks()
        self._lookahead = delivery.limits.line_bytes + 4
        self._pinned = False
        self.buffer = b""
        self.position = 0
        self.is_complete = False

    def fill(self) -> None:
        while not self.is_complete and len(self.buffer) - self.position < self._lookahead:
            block = next(self._blocks, None)
            if block is None:
                self.is_complete = True
            elif self._pinned:
                self.buffer += block
            else:
                self.buffer, self.position = self.buffer[self.position :] + block, 0

    def pin(self, pinned: bool) -> None:
        """While pinned, earlier positions stay valid, so that the same rows can be tried with another separator."""
        self._pinned = pinned

    @property
    def remaining(self) -> int:
        self.fill()
        return len(self.buffer) - self.position

    def line(self) -> tuple[bytes, int]:
        """The line at the position, and where the next one starts."""
        match = _LINE.match(self.buffer, self.position)
        assert match
        return match[1], match.end()


@lru_cache
def _patterns(delimiter: str, quote: str) -> tuple[re.Pattern[bytes], re.Pattern[str]]:
    """For a whole row, and for each field of a row that matched. A quote within an unquoted value is ordinary."""
    d, q = re.escape(delimiter), re.escape(quote)
    pad = "" if delimiter == " " else " *+"

    def all_but(character: str, also: str = "") -> str:
        escaped = re.escape(character)
        return f"[^{escaped}{also}]*+" if character.isascii() else f"(?:(?!{escaped}{also and f'|[{also}]'})(?s:.))*+"

    # Some exports do not double the quotes around a few words. With no separator among them, there is one reading.
    quoted_words = rf"(?<=[ (]){q}(?! |{d})(?:(?!{d}|{q})[^\r\n])++{q}" if delimiter != " " else "(?!)"
    inside = f"{all_but(quote)}(?:(?:{q}{q}|{quoted_words}){all_but(quote)})*+"
    bare = all_but(delimiter, r"\r\n")
    field = f"(?:{pad}{q}{inside}{q}{pad}|(?!{pad}{q}){bare})"
    return (
        re.compile(rf"({field}(?:{d}{field})*+)(?:\r{{0,2}}\n|\r|\Z)".encode()),
        re.compile(f"{d}(?:{pad}{q}({inside}){q}{pad}|({bare}))"),
    )


class Scanner:
    def __init__(self, text: Text, delivery: Delivery, delimiter: str) -> None:
        self._text, self._delivery, self._delimiter = text, delivery, delimiter
        self._quote = delivery.source.quote
        self._comment = (delivery.source.comment or "").encode()

    def next_row(self, fits: Callable[[Sequence[str]], bool] | None = None) -> Row | None:
        """`fits` tells a sound row, which shows whether a quote holds line breaks or has swallowed other rows."""
        text = self._text
        while text.remaining:
            if text.buffer.startswith(codecs.BOM_UTF8, text.position):
                text.position += len(codecs.BOM_UTF8)
            line, end = text.line()
            self._delivery.check_line(len(line))
            if self._comment and line.startswith(self._comment):
                text.position = end
                continue
            raw = line.decode()
            if self._quote and self._quote in raw:
                row, end = self._quoted_row(raw, end, fits)
            else:
                row = Row(raw.split(self._delimiter), raw)
            text.position = end
            return row
        return None

    def _quoted_row(self, line: str, line_end: int, fits: Callable[[Sequence[str]], bool] | None) -> tuple[Row, int]:
        whole_row, each_field = _patterns(self._delimiter, self._quote)
        if match := whole_row.match(self._text.buffer, self._text.position):
            self._delivery.check_line(len(match[1]))
            raw, quote = match[1].decode(), self._quote
            fields = each_field.findall(self._delimiter + raw)
            cells = [bare or quoted.replace(quote * 2, quote) for quoted, bare in fields]
            if raw == line or fits is None or not self._swallows_rows(raw, cells, fits):
                return Row(cells, raw), match.end()
        return Row(line.split(self._delimiter), line, BAD_QUOTE), line_end

    def _swallows_rows(self, raw: str, cells: Sequence[str], fits: Callable[[Sequence[str]], bool]) -> bool:
        """A later stray quote, such as the inch mark in `12"`, can close an unclosed one."""
        first, *later = (line.split(self._delimiter) for line in re.split(r"[\r\n]+", raw))
        if not fits(cells):
            return any(map(fits, later if fits(first) else later[:-1]))
        return fits(first) and all(fits(line) and resembles(line, first) for line in later)
