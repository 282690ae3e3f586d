"""Change a course all at once: prepare files aside, then move them in, and move them back if anything fails."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class Changes:
    def __init__(self, workshop: Path) -> None:
        self.workshop = workshop
        self._drafts = 0
        self._done: list[tuple[Path | None, Path]] = []

    def draft(self) -> Path:
        """A new path at which to prepare a file or a folder."""
        self._drafts += 1
        return self.workshop / str(self._drafts)

    def move(self, source: Path, target: Path) -> None:
        """Move a file or a folder. Whatever was at `target` is dropped only once all has gone well."""
        for folder in reversed([folder for folder in target.parents if not folder.exists()]):
            folder.mkdir(mode=0o700)
            self._done.append((None, folder))
        if target.exists():
            self.move(target, self.draft())
        shutil.move(source, target)
        self._done.append((source, target))

    def undo(self) -> None:
        for source, target in reversed(self._done):
            if source is None:
                target.rmdir()
            else:
                shutil.move(target, source)


@contextmanager
def all_or_nothing(course: Path) -> Iterator[Changes]:
    changes = Changes(Path(tempfile.mkdtemp(dir=course, prefix=".collecting-")))
    try:
        yield changes
    except BaseException:
        changes.undo()  # should this fail too, the workshop stays, with whatever was moved into it
        shutil.rmtree(changes.workshop)
        raise
    shutil.rmtree(changes.workshop)
