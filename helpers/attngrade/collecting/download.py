"""List the files of a download, zip or folder, and refuse one that is unsafe.

Nothing is unpacked under the names that the download gives.
"""

import os
import re
import shutil
import stat
import struct
import tempfile
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import IO

from attngrade.errors import CourseError
from attngrade.terminal import printable

MAX_BYTES = 5_000_000_000
MAX_ENTRIES = 50_000
MAX_ZIPS_DEEP = 2
CLUTTER = {
    "__MACOSX": "macOS's own data",
    ".DS_Store": "macOS's own data",
    "Thumbs.db": "Windows's own data",
    "desktop.ini": "Windows's own data",
    ".ipynb_checkpoints": "a checkpoint",
    ".virtual_documents": "JupyterLab's own data",
    "__pycache__": "Python's own data",
    ".git": "git's own data",
    ".venv": "a Python environment",
    "site-packages": "a Python environment",
}
ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, struct.error, EOFError, NotImplementedError, ValueError)


class Refused(CourseError):
    """The download, or a zip in it, is unsafe or damaged."""


@dataclass(frozen=True, eq=False)
class Entry:
    """A file. A zip within the download counts as a folder, and an empty folder has "" as its last part."""

    parts: tuple[str, ...]
    opener: Callable[[], IO[bytes]]
    clock: str  # "zip" or "folder": a zip's times have no time zone, so the two cannot be compared
    modified: float | None
    fault: str = ""  # why a zip within the download was left shut

    @property
    def path(self) -> str:
        return "/".join(self.parts)

    @property
    def clutter(self) -> str:
        """What this is, if a program and not a student put it there."""
        if self.parts[-1].startswith("._"):
            return CLUTTER["__MACOSX"]
        return next((CLUTTER[part] for part in self.parts if part in CLUTTER), "")

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        try:
            with self.opener() as file:
                yield file
        except ZIP_FAULTS as error:
            raise Refused(f"{printable(self.path)} is damaged, or is not the size that its zip claims") from error

    def copy_to(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        with self.open() as file, path.open("wb") as target:
            shutil.copyfileobj(file, target)


@dataclass
class Allowance:
    """What the download has used so far, the zips within it included."""

    entries: int = 0
    size: int = 0

    def take(self, entries: int, size: int) -> None:
        if self.entries + entries > MAX_ENTRIES:
            raise Refused(f"it has more than {MAX_ENTRIES:,} entries")
        if self.size + size > MAX_BYTES:
            raise Refused(f"it is over {MAX_BYTES / 1e9:g} GB unpacked")
        self.entries += entries
        self.size += size


@contextmanager
def open_download(source: Path) -> Iterator[list[Entry]]:
    if not source.is_dir() and not source.is_file():
        raise CourseError(f"There is no zip or folder called {source}.")
    allowance = Allowance()
    with ExitStack() as stack:
        if source.is_dir():
            entries = list(_folder_entries(source, allowance))
        elif source.suffix.lower() == ".ipynb":
            allowance.take(1, source.stat().st_size)
            entries = [Entry((_tidy(source.name),), partial(_open_file, source), "folder", source.stat().st_mtime)]
        else:
            entries = _zip_entries(stack.enter_context(source.open("rb")), allowance)
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="attngrade-")))
        for _ in range(MAX_ZIPS_DEEP):
            entries = [inner for entry in entries for inner in _unzipped(entry, allowance, scratch)]
        yield sorted(entries, key=lambda entry: entry.parts)


def _folder_entries(root: Path, allowance: Allowance) -> Iterator[Entry]:
    folders = [root]
    while folders:
        folder = folders.pop()
        children = list(folder.iterdir())
        parts = tuple(map(_tidy, folder.relative_to(root).parts))
        if parts and not children:
            yield Entry((*parts, ""), partial(_open_file, folder), "folder", None)
        for path in children:
            status = path.lstat()
            _require_plain(str(path.relative_to(root)), status.st_mode)
            allowance.take(1, status.st_size)
            if stat.S_ISDIR(status.st_mode):
                folders.append(path)
            else:
                yield Entry((*parts, _tidy(path.name)), partial(_open_file, path), "folder", status.st_mtime)


def _zip_entries(file: IO[bytes], allowance: Allowance) -> list[Entry]:
    try:
        Allowance().take(_announced_entries(file), 0)
        archive = zipfile.ZipFile(file)
    except ZIP_FAULTS as error:
        raise Refused("it is not a zip, or was cut short") from error
    members = archive.infolist()
    # zipfile never returns more than a header claims, so a header that lies gains nothing and fails its checksum.
    allowance.take(len(members), sum(member.file_size for member in members))
    entries = [Entry(_member_parts(member), partial(archive.open, member), "zip", _time(member)) for member in members]
    filled = {()} | {entry.parts[: -1 if entry.parts[-1] else -2] for entry in entries}
    return [entry for entry in entries if entry.parts[-1] or entry.parts[:-1] not in filled]


def _announced_entries(file: IO[bytes]) -> int:
    """The count in a very large zip's last record. Listing millions of entries to count them would take minutes."""
    file.seek(max(0, file.seek(0, os.SEEK_END) - 98))
    tail = file.read()
    return int.from_bytes(tail[32:40], "little") if tail.startswith(b"PK\x06\x06") else 0


def _member_parts(member: zipfile.ZipInfo) -> tuple[str, ...]:
    name = _tidy(_member_name(member)).replace("\\", "/")
    *folders, last = name.split("/")
    if re.match(r"/.|[A-Za-z]:/", name) or ".." in (*folders, last):
        raise Refused(f"the path {printable(name)} leaves the folder")
    _require_plain(name, member.external_attr >> 16)
    if member.flag_bits & 0x1:
        raise Refused("it needs a password")
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # the rest unpack with no size limit
        raise Refused("its compression is not the usual kind (unzip it yourself, and collect the folder)")
    return (*(folder for folder in folders if folder not in ("", ".")), last)


def _member_name(member: zipfile.ZipInfo) -> str:
    """Many programs write UTF-8 without saying so. Others add the true name in a field of its own."""
    if member.flag_bits & 0x800:
        return member.filename
    extra = member.extra
    while len(extra) >= 4:
        kind, size = struct.unpack("<HH", extra[:4])
        if kind == 0x7075 and size > 5:
            return extra[9 : 4 + size].decode(errors="replace")
        extra = extra[4 + size :]
    try:
        return member.filename.encode("cp437").decode()
    except UnicodeError:
        return member.filename


def _unzipped(entry: Entry, allowance: Allowance, scratch: Path) -> list[Entry]:
    """What a zip within the download holds. A bad one is left shut, and stops nobody else's work."""
    if not entry.parts[-1].lower().endswith(".zip") or entry.clutter or entry.fault:
        return [entry]
    found = []
    with tempfile.TemporaryFile() as copy:
        with entry.open() as file:
            shutil.copyfileobj(file, copy)
        try:
            for inner in _zip_entries(copy, allowance):  # copied out, so that a large class leaves no files open
                with inner.open() as file, tempfile.NamedTemporaryFile(dir=scratch, delete=False) as target:
                    shutil.copyfileobj(file, target)
                opener = partial(_open_file, Path(target.name))
                found.append(replace(entry, parts=entry.parts + inner.parts, opener=opener))
        except Refused as refusal:
            return [replace(entry, fault=str(refusal))]
    return found or [replace(entry, fault="it is empty")]


def _require_plain(name: str, mode: int) -> None:
    if stat.S_IFMT(mode) not in (0, stat.S_IFREG, stat.S_IFDIR):
        raise Refused(f"{printable(name)} is {'a link' if stat.S_ISLNK(mode) else 'not an ordinary file'}")


def _tidy(name: str) -> str:
    """macOS splits accents from their letters, and a folder's names need not be text at all."""
    return unicodedata.normalize("NFC", name.encode(errors="surrogateescape").decode(errors="backslashreplace"))


def _time(member: zipfile.ZipInfo) -> float | None:
    try:
        return datetime(*member.date_time).timestamp() if member.date_time[0] > 1980 else None
    except (ValueError, OSError):
        return None


def _open_file(path: Path) -> IO[bytes]:
    return path.open("rb")
