"""What grading found, kept in the autograded notebook's metadata so that the two can never part."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from attngrade.course.storage import FORMAT, require_format
from attngrade.grading.reading import dig


@dataclass(frozen=True)
class Outcome:
    status: str  # passed, failed or not_attempted
    says: str
    named: bool = False  # whether `says` names a cause


@dataclass
class Record:
    submitted: str  # digest of the submitted folder
    repairs: list[str] = field(default_factory=list)
    review: list[str] = field(default_factory=list)  # why a person should look
    exercises: dict[str, Outcome] = field(default_factory=dict)
    points: dict[str, float] = field(default_factory=dict)  # what each cell was worth then
    rules: str = ""  # digest of the notebook, keys and limits that it was graded by; empty until it has been run


def store(record: Record, notebook: dict[str, Any]) -> None:
    exercises = [{"name": name, **asdict(outcome)} for name, outcome in record.exercises.items()]  # nbformat sorts keys
    notebook["metadata"]["attngrade"] = {"format": FORMAT, **asdict(record), "exercises": exercises}


def record_of(notebook: dict[str, Any]) -> Record | None:
    stored = dig(notebook, "metadata", "attngrade")
    if not isinstance(stored, dict):
        return None
    fields = dict(stored)
    require_format(fields.pop("format"), "An autograded notebook")
    exercises = {each["name"]: Outcome(each["status"], each["says"], each["named"]) for each in fields.pop("exercises")}
    return Record(**fields, exercises=exercises)


def read_record(path: Path) -> Record | None:
    """The record of a finished grading. A notebook that is missing, half written or not yet run has none."""
    try:
        record = record_of(json.loads(path.read_bytes()))
    except (OSError, ValueError, KeyError, TypeError):
        return None
    return record if record and record.rules else None
