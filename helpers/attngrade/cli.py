"""The `attngrade` command."""

import argparse
import importlib
import sys
from collections.abc import Sequence

from attngrade.errors import CourseError

COMMANDS = {
    "init": "make a new nbgrader course, with its own hidden keys",
    "handout": "write a folder for students, ready to zip or to push as a Binder repository",
    "collect": "file a download from Canvas or Moodle, or a folder for each student",
    "grade": "repair and grade an assignment's submissions",
    "report": "write one HTML page on how the class did, and what it misunderstood",
    "export": "write the marks as CSV, or into your Canvas or Moodle sheet",
    "feedback": "gather each student's feedback into a zip, to upload to Canvas or Moodle",
}
TEACH_EXTRA = ("nbgrader", "jupytext", "sqlalchemy", "rapidfuzz")  # what `teach` installs, itself or by nbgrader


def main(argv: Sequence[str] | None = None) -> int:
    argv = list(sys.argv[1:] if argv is None else argv)
    try:
        return _run(argv)
    except (CourseError, OSError) as error:
        problem = str(error)
    except ModuleNotFoundError as error:
        if error.name not in TEACH_EXTRA:
            raise
        problem = f'{error.name} is not installed. In a clone of Attention Lab, run: pip install ".[teach]"'
    except KeyboardInterrupt:
        return 130
    print(f"attngrade {argv[0]}: {problem}", file=sys.stderr)
    return 2


def _run(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="attngrade", description="Run an Attention Lab course.")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, summary in COMMANDS.items():
        command_parser = commands.add_parser(name, help=summary, description=summary)
        if argv[:1] == [name]:  # import only the chosen command: torch and nbgrader take seconds
            command = importlib.import_module(f"attngrade.commands.{name}")
            command.add_arguments(command_parser)
    args = parser.parse_args(argv)
    return command.run(args) or 0
