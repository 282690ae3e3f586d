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
}


def main(argv: Sequence[str] | None = None) -> int:
    argv = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(prog="attngrade", description="Run an Attention Lab course.")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, summary in COMMANDS.items():
        command_parser = commands.add_parser(name, help=summary, description=summary)
        if argv[:1] == [name]:  # import only the chosen command: torch and nbgrader take seconds
            command = importlib.import_module(f"attngrade.commands.{name}")
            command.add_arguments(command_parser)
    args = parser.parse_args(argv)
    try:
        return command.run(args) or 0
    except (CourseError, OSError) as error:
        print(f"attngrade {args.command}: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
