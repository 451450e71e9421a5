"""A row of a text file or a sheet, and what its cells suggest that it is."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from medallion_assets.bronze.readers.columns import PADDING

# Every label below contains one of these. The pattern is valid both in Python and in Arrow.
TOTAL_HINT = "total|sum|gesamt"
_TOTAL = r"(?:(?:grand|sub|overall)[ -]?)?totals?|sum|(?:gesamt|zwischen)?summe|gesamt|totale"
_BARE_TOTAL = re.compile(rf"\W*(?:{_TOTAL})(?:\W*|\s*[:(].*)", re.IGNORECASE)
_ENDS_IN_TOTAL = re.compile(rf".*\s(?:{_TOTAL})\W*", re.IGNORECASE)
_STARTS_WITH_TOTAL = re.compile(rf"\W*(?:{_TOTAL})\s.*", re.IGNORECASE)
_NUMBER = re.compile(r"[-+\u2212($€£¥\s]*+[.,]?\d[\d.,'\s]*+(?:[eE][-+]?\d+)?[-)%$€£¥\s]*+")
_DATE = re.compile(r"\d{1,4}([-/.])\w{1,3}\1\d{2}(?:\d\d)?(?:[ T].*)?")
_LETTER = re.compile(r"[^\W\d_]")
_DIGIT = re.compile(r"\d")


class Row(NamedTuple):
    cells: list[str]
    raw: str
    # Why the row cannot be loaded. It holds no ": ", which parts it from the raw text in `_malformed`.
    fault: str | None = None

    @property
    def lead(self) -> str:
        """The first cell that is not blank."""
        for cell in self.cells:
            if text := cell.strip(PADDING):
                return text
        return ""

    @property
    def filled(self) -> list[str]:
        return [text for cell in self.cells if (text := cell.strip(PADDING))]

    def set_aside(self, fault: str) -> "Row":
        return self._replace(fault=fault)


def kind(cell: str) -> str:
    text = cell.strip(PADDING)
    if not text:
        return "blank"
    return "date" if _DATE.fullmatch(text) else "number" if _NUMBER.fullmatch(text) else "text"


def resembles(cells: Sequence[str], data: Sequence[str]) -> bool:
    """Whether a row has text, numbers and dates where a data row has them. Text alone proves nothing."""
    pairs = [pair for pair in zip(map(kind, cells), map(kind, data), strict=False) if "blank" not in pair]
    return len(pairs) > 1 and all(ours == theirs for ours, theirs in pairs) and any(k != "text" for k, _ in pairs)


def is_labelled_total(row: Row) -> bool:
    """A label and nothing but numbers. `Total Wine` can be a customer, so a longer label needs gaps beside it."""
    label, *others = row.filled
    gaps = len(row.cells) - len(others) - 1
    if any(kind(cell) != "number" and _LETTER.search(cell) and not _is_quantity(cell) for cell in others):
        return False
    if any(kind(cell) == "date" for cell in others):
        return False
    return bool(
        (_BARE_TOTAL.fullmatch(label) and len(row.cells) > 1)
        or (gaps and others and _ENDS_IN_TOTAL.fullmatch(label))
        or (gaps * 2 >= len(row.cells) and others and _STARTS_WITH_TOTAL.fullmatch(label))
    )


def _is_quantity(cell: str) -> bool:
    """Such as `12 rows` or `300 USD`."""
    amount, _, unit = cell.rpartition(" ")
    return unit.isalpha() and kind(amount) == "number"


def is_unlabelled_total(row: Row, above: Sequence[Row], *, above_is_complete: bool) -> bool:
    """Numbers under their columns, with a gap where every other row starts."""
    if len(above) < 2 or any(kind(cell) != "number" for cell in row.filled):
        return False
    start = next(position for position, cell in enumerate(above[0].cells) if kind(cell) != "blank")
    if kind(row.cells[start]) != "blank" or any(kind(other.cells[start]) == "blank" for other in above):
        return False
    if not above_is_complete:
        return len(row.filled) * 2 <= len(row.cells)
    return any(
        _adds_up(cell, [other.cells[position] for other in above if position < len(other.cells)])
        for position, cell in enumerate(row.cells)
        if kind(cell) == "number"
    )


def _adds_up(total: str, cells: Sequence[str]) -> bool:
    parts = [cell for cell in cells if kind(cell) == "number"]
    for mark in ".,":
        try:
            stated, *amounts = (_rough_amount(text, mark) for text in (total, *parts))
        except ValueError:
            continue
        if len(amounts) > 1 and stated and math.isclose(stated, sum(amounts), abs_tol=0.005):
            return True
    return False


def _rough_amount(text: str, decimal_mark: str) -> float:
    size = float(re.sub(rf"[^\d{decimal_mark}]", "", text).replace(",", "."))
    return -size if re.search(r"[-\u2212(]", text) else size


def is_note(row: Row, above: Sequence[Row], *, after_gap: bool) -> bool:
    """A lone cell of words that is unlike the values above it. A spreadsheet pads it to the table's width."""
    filled = row.filled
    if len(filled) > 1 or not _LETTER.search(filled[0]) or kind(filled[0]) != "text":
        return False
    if not above or any(len(other.filled) == 1 for other in above):
        return False
    position = next(position for position, cell in enumerate(row.cells) if kind(cell) != "blank")
    column = [other.cells[position] for other in above if position < len(other.cells)]
    words = len(filled[0].split())
    return (
        after_gap
        or ": " in filled[0]
        or (words > 2 and all(len(cell.split()) < words for cell in column))
        or (words > 1 and all(_DIGIT.search(cell) and " " not in cell.strip() for cell in column))
    )
