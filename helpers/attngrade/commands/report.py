"""`attngrade report`."""

import argparse
from pathlib import Path

from attngrade.commands import write_output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("assignment", metavar="ASSIGNMENT", nargs="?", help="default: all that have been handed in")
    parser.add_argument("--output", metavar="FILE", type=Path, help="default: report.html in the course")


def run(args: argparse.Namespace) -> None:
    course = args.course

    from attngrade.course.opening import is_stock, open_course
    from attngrade.returning.report import report_page
    from attngrade.returning.standings import read_standings

    page = report_page(
        read_standings(course, [args.assignment] if args.assignment else []), course.name, is_stock(open_course(course))
    )
    write_output(args.output or course / "report.html", page.encode(errors="replace"))
