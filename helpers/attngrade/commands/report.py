"""`attngrade report`."""

import argparse
from pathlib import Path

from attngrade.collecting.files import write_output
from attngrade.course.folder import find_course


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("assignment", metavar="ASSIGNMENT", nargs="?", help="default: all that have been handed in")
    parser.add_argument("--output", metavar="FILE", type=Path, help="default: report.html in the course")


def run(args: argparse.Namespace) -> None:
    course = find_course()

    from attngrade.course.opening import is_stock, open_course
    from attngrade.returning.report import report_page  # here, so that --help need not wait for nbgrader
    from attngrade.returning.standings import read_standings

    page = report_page(read_standings(course, args.assignment), course.name, is_stock(open_course(course)))
    write_output(args.output or course / "report.html", page.encode(errors="replace"))
