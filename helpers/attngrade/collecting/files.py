"""Small files of our own: written whole or not at all, and read only in a format that we know."""

import json
import os
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from attngrade.errors import CourseError
from attngrade.terminal import printable

FORMAT = 1


def write_private(path: Path, content: bytes) -> None:
    """Replace a file in one step. Only its owner may read it: students pass through a course to reach its exchange."""
    if path.is_dir() or not path.parent.is_dir():
        raise CourseError(f"Cannot write {path}: name a file in a folder that exists.")
    if path.exists() and not path.is_file():  # a pipe or a device must not be replaced
        path.write_bytes(content)
        return
    path = path.resolve()
    handle, draft = tempfile.mkstemp(dir=path.parent, prefix=".writing-")
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(content)
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)


def write_output(path: Path, content: bytes, notes: Iterable[str] = ()) -> None:
    """Write what a command made, and say so."""
    write_private(path, content)
    for line in [*notes, f"Wrote {path}"]:
        print(printable(line))


def write_record(path: Path, record: dict[str, Any]) -> None:
    write_private(path, json.dumps({"format": FORMAT, **record}, indent=1, ensure_ascii=False).encode() + b"\n")


def read_record(path: Path) -> dict[str, Any]:
    try:
        record = json.loads(path.read_bytes())
        version = int(record.pop("format"))
    except (ValueError, KeyError, TypeError, AttributeError):
        raise damaged(path) from None
    if version > FORMAT:
        raise CourseError(f"{path} has format {version}, and this attngrade reads only up to {FORMAT}. Update it.")
    return record


def damaged(path: Path) -> CourseError:
    return CourseError(f"{path} is damaged. Undo any edit, or restore it from a backup.")
