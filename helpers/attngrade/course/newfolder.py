"""Fill a new folder completely, or not at all."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from attngrade.errors import CourseError


@contextmanager
def new_folder(target: Path) -> Iterator[Path]:
    """Yield a scratch folder, whose contents move to `target` if the block succeeds. `target` must be new or empty."""
    _require_unused(target)
    with tempfile.TemporaryDirectory(prefix="attngrade-") as scratch:
        yield Path(scratch).resolve()
        _require_unused(target)
        existed = target.exists()
        target.mkdir(parents=True, exist_ok=True)
        entries = sorted(Path(scratch).iterdir())
        try:
            for entry in entries:  # one by one, since the target may be the folder that the user's shell is in
                shutil.move(entry, target)
        except BaseException:
            for moved in (target / entry.name for entry in entries):
                shutil.rmtree(moved) if moved.is_dir() else moved.unlink(missing_ok=True)
            if not existed:
                target.rmdir()
            raise


def _require_unused(target: Path) -> None:
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise CourseError(f"{target} already exists and is not an empty folder. Nothing was changed: choose another.")
