"""`attngrade feedback`."""

import argparse
from pathlib import Path

from attngrade.collecting.files import write_output
from attngrade.course.folder import find_course


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("assignment", metavar="ASSIGNMENT")
    parser.add_argument("--output", metavar="FILE", type=Path, help="default: feedback-ASSIGNMENT.zip in the course")


def run(args: argparse.Namespace) -> None:
    course = find_course()

    from attngrade.returning.feedback import feedback_zip  # here, so that --help need not wait for nbgrader

    content, notes = feedback_zip(course, args.assignment)
    write_output(args.output or course / f"feedback-{args.assignment}.zip", content, notes)
