"""The files beside a notebook that its answers may need: the student's own modules, and data that the code names."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from attngrade.collecting.download import Entry
from attngrade.collecting.names import safe_name
from attngrade.collecting.recognise import Notebook
from attngrade.collecting.senders import uploaded_name
from attngrade.grading.files import BOOKKEEPING, MAX_DEPTH

# Only a file has a dot in its name, so no file can stand where another needs a folder.
PLAIN_PATH = re.compile(r"(?:[\w-]+/)*[\w-]+(?:\.\w+)+")
UPLOAD_COUNT = re.compile(r"-\d+(?=\.\w+$)")  # Canvas makes utils-1.py of a second utils.py


def extras_for(notebook: Notebook, others: Iterable[Entry], batch_depth: int) -> dict[str, Entry]:
    """By path from the notebook's folder. `others` are the same sender's other files, oldest first."""
    home, extras = notebook.entry.parts[:-1], {}
    for entry in others:
        if entry.parts[: len(home)] != home:
            continue
        paths = ["/".join(entry.parts[len(home) :])]
        if len(home) == batch_depth:  # uploaded loose, so Canvas or Moodle has renamed it
            name = uploaded_name(paths[0])
            paths = [UPLOAD_COUNT.sub("", name), name]
        if path := next((path for path in paths if _is_safe(path) and _is_wanted(path, notebook.code)), None):
            extras[path] = entry
    return extras


def _is_safe(path: str) -> bool:
    parts = path.split("/")
    is_plain = len(parts) <= MAX_DEPTH and all(safe_name(part) == part for part in parts)
    return is_plain and PLAIN_PATH.fullmatch(path) is not None and path.lower() not in BOOKKEEPING


def _is_wanted(path: str, code: str) -> bool:
    return path.endswith(".py") or PurePosixPath(path).name in code
