"""Read a notebook file as a student's editor may have left it. Outputs and metadata that we do not need stay behind."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from attngrade.grading.config import FILE_MB, MB
from attngrade.grading.files import is_plain_file
from attngrade.terminal import printable

MAX_CELLS = 2_000
MAX_CODE_CHARS = 1_000_000  # parsing takes a few hundred bytes for each character


class NotGradable(Exception):
    """There is nothing to give marks to. The message is the cause."""

    def __init__(self, reason: str, status: str = "unreadable") -> None:
        super().__init__(reason)
        self.status = status


@dataclass
class Cell:
    kind: str  # code, markdown or raw
    source: str
    id: str = ""
    grade_id: str = ""
    pictures: dict[str, dict[str, str]] = field(default_factory=dict)


@dataclass
class Submission:
    name: str
    cells: list[Cell]
    assignment: str  # what its metadata claims, if anything
    repairs: list[str]


def read_notebook(path: Path, file_mb: float = FILE_MB) -> Submission:
    name = printable(path.name)
    if not is_plain_file(path):
        raise NotGradable(f"{name} is a link or a special file, and was not followed.")
    if (size := path.stat().st_size) > file_mb * MB:
        raise NotGradable(f"{name} is too large: {size / MB:.0f} MB, over the limit of {file_mb:g} MB.")
    try:
        text, repairs = decode(path.read_bytes())
    except OSError as error:
        raise NotGradable(f"{name} cannot be opened: {error.strerror}.") from error
    notebook = parse(text, name)
    raw_cells = cells_of(notebook, name)
    if len(raw_cells) > MAX_CELLS:
        raise NotGradable(f"{name} is too large: it has over {MAX_CELLS:,} cells.")
    cells = [read_cell(cell) for cell in raw_cells if isinstance(cell, dict)]
    if not cells:
        raise NotGradable(f"{name} is empty: it has no cells.")
    if sum(len(cell.source) for cell in cells if cell.kind == "code") > MAX_CODE_CHARS:
        raise NotGradable(f"{name} is too large: it has over {MAX_CODE_CHARS:,} characters of code.")
    if notebook.get("nbformat") != 4:
        repairs.append("The notebook was in another version of the file format, and was converted.")
    if any(dig(cell, "metadata", "nbgrader", "schema_version") not in (None, 3) for cell in raw_cells):
        repairs.append("Cell metadata of an unknown version was replaced.")
    return Submission(name, cells, text_of(dig(notebook, "metadata", "attnlab", "assignment")), repairs)


def decode(data: bytes) -> tuple[str, list[str]]:
    encoding: str = json.detect_encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError:
        encoding, text = "Windows-1252", data.decode("cp1252", errors="replace")
    if encoding == "utf-8":
        return text, []
    if encoding == "utf-8-sig":
        return text.lstrip("\ufeff"), ["The file began with a byte order mark (BOM), which was skipped."]
    return text, [f"The file was not UTF-8, and was read as {encoding}."]


def parse(text: str, name: str) -> Any:
    text = text.rstrip("\0\x1a")  # padding, and the end-of-file mark of old Windows tools
    if not text.strip():
        raise NotGradable(f"{name} is empty.")
    if not text.lstrip().startswith("{"):
        raise NotGradable(f"{name} is not a notebook: it is not JSON. It may be a web page, a PDF or a script.")
    try:
        return json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        raise NotGradable(f"{name} is truncated or damaged: its JSON breaks at line {error.lineno}.") from error
    except (RecursionError, ValueError) as error:
        raise NotGradable(f"{name} is damaged: its JSON cannot be read.") from error


def cells_of(notebook: dict[str, Any], name: str) -> list[Any]:
    if isinstance(notebook.get("cells"), list):
        return notebook["cells"]
    if isinstance(sheets := notebook.get("worksheets"), list):  # formats 2 and 3
        return [cell for sheet in sheets if isinstance(dig(sheet, "cells"), list) for cell in sheet["cells"]]
    raise NotGradable(f"{name} is not a notebook: it has no list of cells.")


def read_cell(cell: dict[str, Any]) -> Cell:
    kind = {"code": "code", "raw": "raw"}.get(text_of(cell.get("cell_type")).strip().lower(), "markdown")
    source = re.sub(r"\r\n?", "\n", text_of(cell.get("source", cell.get("input"))))
    grade_id = text_of(dig(cell, "metadata", "nbgrader", "grade_id"))
    return Cell(kind, source, text_of(cell.get("id")), grade_id, pictures_of(cell.get("attachments")))


def pictures_of(attachments: Any) -> dict[str, dict[str, str]]:
    """Pictures pasted into a written answer. Only PNG and JPEG: an SVG can hold a script."""
    pictures = {}
    for name in attachments if isinstance(attachments, dict) else ():
        for kind in ("image/png", "image/jpeg"):
            if re.fullmatch(r"[A-Za-z0-9+/=\n]+", data := text_of(dig(attachments, name, kind))):
                pictures[text_of(name)] = {kind: data}
    return pictures


def dig(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text_of(value: Any) -> str:
    """A notebook holds text as a string or as a list of lines. Half a surrogate pair could not be saved again."""
    if isinstance(value, list):
        value = "".join(line for line in value if isinstance(line, str))
    return value.encode(errors="replace").decode() if isinstance(value, str) else ""
