"""What marks a folder as a course, and how to find the one that we are in."""

import json
from pathlib import Path

from attngrade.errors import CourseError

COURSE_FORMAT = 1
MARKER = "course.json"


def write_marker(course: Path, stock: bool) -> None:
    (course / MARKER).write_text(json.dumps({"format": COURSE_FORMAT, "stock": stock}) + "\n", encoding="utf-8")


def find_course(start: Path | None = None) -> Path:
    """The course that holds `start`, by default the current folder."""
    start = Path(start or Path.cwd()).resolve()
    for folder in (start, *start.parents):
        # nbgrader copies a student's files into the course, and a course.json among them marks nothing.
        if (folder / MARKER).is_file() and (folder / "nbgrader_config.py").is_file() and (folder / "keys").is_dir():
            _require_known_format(folder / MARKER)
            return folder
    raise CourseError(f"{start} is not inside a course. Go to your course's folder, or make one: attngrade init DIR")


def _require_known_format(marker: Path) -> None:
    try:
        version = int(json.loads(marker.read_bytes())["format"])
    except (ValueError, KeyError, TypeError):
        raise CourseError(f'{marker} is damaged. It should hold {{"format": {COURSE_FORMAT}}}.') from None
    if version > COURSE_FORMAT:
        raise CourseError(
            f"{marker.parent} has course format {version}, and this attngrade reads only up to {COURSE_FORMAT}. "
            "Install the newer attngrade that made it."
        )
