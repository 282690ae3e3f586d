"""Tell from a file's path who handed it in."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from attngrade.collecting.download import Entry

# The shortest name that fits is the right one: a file's own name may start with numbers, as all of ours do.
CANVAS = re.compile(
    r"(?P<name>.*?)(?P<late>_(?i:late)|^LATE)?_(?P<number>[1-9]\d*)_"
    r"(?:(?P<attachment>[1-9]\d*)_(?P<file>.+)|(?:text|link)\.html)",
    re.DOTALL,
)
MOODLE = re.compile(r"(?P<name>.*?)_(?P<number>\d+)_assignsubmission_[a-z]+(?:[_ ](?P<file>.*))?", re.DOTALL)
WORK_FOLDERS = {"notebooks", "my-notebooks"}

Parts = tuple[str, ...]


@dataclass(frozen=True)
class Sender:
    system: str  # "canvas", "moodle" or "folder"
    name: str
    number: str = ""  # Canvas's user id, or Moodle's participant id
    batch: Parts = ()  # the folder that holds this sender and their classmates: one download may hold several
    is_an_id: bool = False  # the instructor gave this name as a student id


@dataclass(frozen=True)
class Label:
    """What a path says about its file."""

    sender: Sender
    late: bool = False
    attachment: int | None = None  # Canvas counts uploads, so a later one has a higher number


def read_labels(
    entries: Sequence[Entry], notebooks: Sequence[Entry], assignments: Collection[str]
) -> dict[Entry, Label]:
    """A label for each entry whose sender can be told. The layout is judged from the notebooks among them."""
    canvas_folders = _canvas_folders(notebooks or entries)
    labels = {entry: label for entry in entries if (label := _system_label(entry.parts, canvas_folders))}
    # Among plain folders, one file that is named as Moodle would name it was named so by that folder's student.
    plain = [entry.parts for entry in notebooks if entry not in labels]
    sizes = Counter(sender.batch for sender in {label.sender for label in labels.values()})
    chance = {batch for batch in sizes if sizes[batch] == 1 and any(path[: len(batch)] != batch for path in plain)}
    labels = {entry: label for entry, label in labels.items() if label.sender.batch not in chance}
    batches = {label.sender.batch for label in labels.values()}
    # Folders added by hand to a download from Canvas or Moodle stand beside its students.
    paths = [entry.parts for entry in notebooks or entries]
    top = min(sorted(batches), key=len, default=None)
    if top is None or not all(path[: len(top)] == top for path in paths):
        top = _wrapping(paths, assignments)
    for entry in entries:
        if entry not in labels and entry.parts[: len(top)] == top:
            depth = len(top) + (entry.parts[len(top) : len(top) + 1] in [(name,) for name in assignments])
            if len(entry.parts) > depth + 1 or (len(entry.parts) > depth and entry.fault):
                name = re.sub(r"(?i)\.zip$", "", entry.parts[depth])
                labels[entry] = Label(Sender("folder", name, batch=entry.parts[:depth]))
    return labels


def uploaded_name(name: str) -> str:
    """What the student called a file that Canvas or Moodle has renamed."""
    match = MOODLE.fullmatch(name) or CANVAS.fullmatch(name)
    return (match and match["file"]) or name


def _system_label(parts: Parts, canvas_folders: Collection[Parts]) -> Label | None:
    """The outermost name counts: what lies deeper was named by the student."""
    for depth, part in enumerate(parts):
        moodle = MOODLE.fullmatch(part)
        canvas = _canvas_match(parts, depth) if parts[:depth] in canvas_folders else None
        if moodle and not (canvas and canvas.end("number") < moodle.end("number")):
            return Label(Sender("moodle", moodle["name"].strip(), str(int(moodle["number"])), parts[:depth]))
        if canvas:
            sender = Sender("canvas", canvas["name"], canvas["number"], parts[:depth])
            return Label(sender, bool(canvas["late"]), int(canvas["attachment"] or 0) or None)
    return None


def _canvas_match(parts: Parts, depth: int) -> re.Match[str] | None:
    is_upload = depth in (0, len(parts) - 1) or parts[depth].lower().endswith(".zip")
    return CANVAS.fullmatch(parts[depth]) if is_upload else None


def _canvas_folders(entries: Sequence[Entry]) -> set[Parts]:
    """Where Canvas chose the names. One file such as alice/hw_1_2_final.ipynb, among other folders, is a chance."""
    names: dict[Parts, set[str]] = defaultdict(set)
    for entry in entries:
        for depth in range(len(entry.parts)):
            if match := _canvas_match(entry.parts, depth):
                names[entry.parts[:depth]].add(match["name"])
                break
    return {()} | {
        folder
        for folder, found in names.items()
        if len(found) > 1 or all(entry.parts[: len(folder)] == folder for entry in entries)
    }


def _wrapping(paths: Sequence[Parts], assignments: Collection[str]) -> Parts:
    """The top folders that hold everyone's folders, as against one student's folder with folders of its own."""
    top: Parts = ()
    while paths and len({path[0] for path in paths}) == 1 and all(len(path) > 1 for path in paths):
        inner = {path[1] for path in paths if len(path) > 2} - {*assignments, *WORK_FOLDERS}
        has_loose_files = any(len(path) == 2 for path in paths)
        if len(inner) <= has_loose_files:
            break
        top, paths = (*top, paths[0][0]), [path[1:] for path in paths]
    return top
