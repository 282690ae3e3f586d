"""`attngrade init`."""

import argparse
from pathlib import Path

from attngrade.errors import CourseError

CHECKOUT_SOLUTIONS = Path(__file__).parents[3] / "solutions"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("directory", metavar="DIR", type=Path, help="a new or empty folder")
    parser.add_argument("--solutions", metavar="PATH", type=Path, help="the solutions folder of an Attention Lab clone")
    parser.add_argument("--stock", action="store_true", help="grade with nbgrader's own preprocessors only")


def run(args: argparse.Namespace) -> None:
    if args.solutions is None and not (CHECKOUT_SOLUTIONS / "checks").is_dir():
        raise CourseError("The installed package holds no solutions. Add --solutions PATH, a clone's solutions folder.")
    solutions = args.solutions or CHECKOUT_SOLUTIONS
    if (solutions / "solutions").is_dir():  # the clone itself was named
        solutions /= "solutions"

    from attngrade.authoring.create import create_course  # here, so that --help need not wait for torch

    course = create_course(args.directory, solutions, stock=args.stock)
    print(f"Made a course in {course}. Keep it private: source/ holds the solutions, and keys/ the hidden checks.")
    print("From inside it, run `attngrade handout DIR`, or `nbgrader release_assignment NAME` to use the exchange.")
