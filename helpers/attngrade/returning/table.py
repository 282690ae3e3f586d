"""A CSV file in which we change a few cells and not one other byte.

The csv module cannot do that: it forgets how each cell was quoted and how each line ended.
"""

import codecs
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from attngrade.errors import CourseError

MAX_BYTES = 50_000_000
DELIMITERS = ",;\t|"
NUMBER = re.compile(r"-?\d+(?:([.,])\d+)?")


@dataclass(frozen=True)
class Cell:
    text: str
    start: int
    end: int


@dataclass(frozen=True)
class Table:
    text: str
    encoding: str
    delimiter: str
    rows: list[list[Cell]]

    def at(self, row: int, column: int) -> str:
        cells = self.rows[row]
        return cells[column].text if column < len(cells) else ""

    def texts(self, row: int) -> list[str]:
        return [cell.text for cell in self.rows[row]]

    def with_changes(self, changes: Mapping[tuple[int, int], str]) -> bytes:
        """The file's bytes, with a number in each (row, column) of `changes`."""
        pieces, position = [], 0
        widths: dict[int, int] = {}
        for (row, column), value in sorted(changes.items()):
            cells = self.rows[row]
            if column < len(cells):
                start, end, padding = cells[column].start, cells[column].end, 0
            else:  # some programs drop a row's last cells when they are empty
                start = end = cells[-1].end
                padding = column - widths.get(row, len(cells) - 1)
                widths[row] = column
            is_quoted = self.delimiter in value or self.text[start:end].lstrip().startswith('"')
            pieces += [self.text[position:start], self.delimiter * padding, f'"{value}"' if is_quoted else value]
            position = end
        return "".join([*pieces, self.text[position:]]).encode(self.encoding, "surrogateescape")


def readings(path: Path) -> Iterator[Table]:
    """The file as each delimiter would split it. The caller knows a right reading when it sees one."""
    if not path.is_file():
        raise CourseError(f"There is no file called {path}.")
    if path.stat().st_size > MAX_BYTES:
        raise CourseError(f"{path.name} is over {MAX_BYTES // 10**6} MB, too large to be a sheet of marks.")
    content = path.read_bytes()
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise CourseError(f"{path.name} is a workbook or a zip. Save the sheet as CSV, and name that file.")
    text, encoding = _decode(path, content)
    for delimiter in sorted(DELIMITERS, key=text[:10_000].count, reverse=True):
        yield Table(text, encoding, delimiter, _split(text, delimiter))


def number(text: str) -> float | None:
    """A mark, with a decimal point or a decimal comma."""
    return float(text.replace(",", ".")) if NUMBER.fullmatch(text) else None


def _decode(path: Path, content: bytes) -> tuple[str, str]:
    """Text that encodes to the very same bytes, its byte-order mark included."""
    is_little = content.startswith(codecs.BOM_UTF16_LE) or content[1:2] == b"\0"
    is_big = content.startswith((codecs.BOM_UTF16_BE, b"\0"))
    for encoding in ["utf-16-le"] if is_little else ["utf-16-be"] if is_big else ["utf-8"]:
        try:
            return content.decode(encoding), encoding
        except UnicodeDecodeError:
            if encoding != "utf-8":
                raise CourseError(f"{path.name} is not text, or was cut short. Export it again as CSV.") from None
    # Excel's plain CSV is in the computer's own code page. Whichever that was, every byte comes back unchanged.
    return content.decode("cp1252", "surrogateescape"), "cp1252"


def _split(text: str, delimiter: str) -> list[list[Cell]]:
    stop = re.escape(delimiter)
    pattern = re.compile(rf'( *"((?:[^"]++|"")*+)" *|[^{stop}\r\n]*)({stop}|\r\n|\r|\n|\Z)')
    rows: list[list[Cell]] = [[]]
    for match in pattern.finditer(text, int(text.startswith("\ufeff"))):
        value = match[1] if match[2] is None else match[2].replace('""', '"')
        rows[-1].append(Cell(value.strip(), *match.span(1)))
        if not match[3]:
            break
        if match[3] != delimiter:
            rows.append([])
    return rows
