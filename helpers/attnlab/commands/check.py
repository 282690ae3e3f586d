"""`attnlab check`."""

import argparse
import contextlib
import io
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import matplotlib

from attnlab.commands.answers import check_answers


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", metavar="FILE", type=Path, nargs="+", help="a notebook or a .py file")
    parser.add_argument("--json", action="store_true", help="print the results as JSON")


def run(args: argparse.Namespace) -> int:
    matplotlib.use("Agg")  # an answer that shows a picture must not wait for a window to close
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # not every console has ✓
    files = [check_file(path) for path in args.files]
    passed = all(file["passed"] for file in files)
    if args.json:
        print(json.dumps({"format": 1, "passed": passed, "files": files}, indent=2))
    else:
        print("\n\n".join(map(as_text, files)))
    return 0 if passed else 1


def check_file(path: Path) -> dict[str, Any]:
    verdicts, error = [], None
    try:
        with as_if_run_alone(path.resolve()):
            verdicts = check_answers(path.resolve())
    except (OSError, ValueError) as problem:
        error = f"It cannot be read: {problem.strerror}." if isinstance(problem, OSError) else str(problem)
    passed = error is None and all(verdict.status == "passed" for verdict in verdicts)
    exercises = [{"name": v.name, "status": v.status, "says": v.says, "feedback": v.text()} for v in verdicts]
    return {"file": str(path), "passed": passed, "error": error, "exercises": exercises}


@contextlib.contextmanager
def as_if_run_alone(path: Path) -> Iterator[None]:
    """Let the file import its neighbours, and forget them afterwards. What it prints would spoil the JSON."""
    search_path, stdin, neighbours = sys.path, sys.stdin, {file.stem for file in path.parent.glob("*.py")}
    neighbours -= sys.modules.keys()
    sys.path, sys.stdin = [str(path.parent), *search_path], io.StringIO()
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            yield
    finally:
        sys.path, sys.stdin = search_path, stdin
        for name in neighbours:
            sys.modules.pop(name, None)


def as_text(file: dict[str, Any]) -> str:
    if file["error"]:
        return f"{file['file']}: {file['error']}"
    passed = sum(exercise["status"] == "passed" for exercise in file["exercises"])
    feedback = [exercise["feedback"] + "\n" * (exercise["status"] == "failed") for exercise in file["exercises"]]
    return "\n".join([*feedback, f"{file['file']}: {passed} of {len(feedback)} passed"])
