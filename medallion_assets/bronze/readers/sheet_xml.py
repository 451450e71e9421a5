"""What calamine does not tell about a sheet: its extent before loading, its errors and its uncomputed formulas."""

import io
import posixpath
import re
from typing import NamedTuple
from xml.etree import ElementTree
from zipfile import ZipFile

# These match cells that have content. An empty cell that only has a style closes itself.
_CELL_COLUMN = re.compile(rb' r="([A-Z]+)\d+"[^>/]*+>')
_CELL_ROW = re.compile(rb' r="[A-Z]+(\d+)"[^>/]*+>')
_ERROR_OR_UNCOMPUTED = (
    re.compile(rb"t=[\"']e[\"']"),
    re.compile(rb"</(?:\w+:)?f>\s*+(?!<(?:\w+:)?v>[^<])"),
)


class HiddenCell(NamedTuple):
    """A cell that calamine reports as empty although it is not."""

    text: str
    is_formula: bool


def sheet_parts(archive: ZipFile) -> dict[str, str]:
    """The archive member of each sheet, by the sheet's name."""
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    parts = {}
    for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
        target = next((targets[value] for key, value in sheet.items() if key.endswith("}id")), "")
        parts[sheet.get("name", "")] = posixpath.normpath(posixpath.join("/xl", target)).lstrip("/")
    return parts


def extent(xml: bytes) -> tuple[int, int]:
    """Rows and columns up to the farthest cell. The sheet's own `dimension` is often wrong."""
    columns = max((_column_number(letters.decode()) for letters in set(_CELL_COLUMN.findall(xml))), default=0)
    return max(map(int, _CELL_ROW.findall(xml)), default=0), columns


def hidden_cells(xml: bytes) -> dict[int, dict[int, HiddenCell]]:
    """By row and column, both counted from 0."""
    found: dict[int, dict[int, HiddenCell]] = {}
    if not any(pattern.search(xml) for pattern in _ERROR_OR_UNCOMPUTED):
        return found
    row = 0
    for _, element in ElementTree.iterparse(io.BytesIO(xml)):
        if element.tag.rpartition("}")[2] != "row":
            continue
        row, column = int(element.get("r", row + 1)), 0
        for cell in element:
            column = _column_number(cell.get("r", "").rstrip("0123456789")) or column + 1
            value, formula = cell.findtext("{*}v"), cell.findtext("{*}f")
            if cell.get("t") == "e":
                found.setdefault(row - 1, {})[column - 1] = HiddenCell(value or "#ERROR", is_formula=False)
            elif formula is not None and (value is None or (not value and cell.get("t") != "str")):
                found.setdefault(row - 1, {})[column - 1] = HiddenCell(f"={formula}", is_formula=True)
        element.clear()
    return found


def _column_number(letters: str) -> int:
    return sum((ord(letter) - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
