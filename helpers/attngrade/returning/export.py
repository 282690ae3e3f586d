"""The marks as our own CSV."""

import csv
import io
import re

from attngrade.returning.standings import Standings

COLUMNS = ["student", "assignment", "score", "max_score", "status", "name", "late", "needs_manual_grade", "notes"]


def marks_csv(standings: Standings) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(COLUMNS)
    for result in standings.results:
        writer.writerow(
            [
                as_text(result.student),
                as_text(result.assignment),
                "" if result.score is None else mark(result.score),
                mark(result.max_score),
                result.status,
                as_text(standings.roster[result.student].name),
                "yes" if result.delay.seconds else "no",
                "yes" if result.needs_manual else "no",
                as_text(" ".join(result.reasons + result.repairs)),
            ]
        )
    return text.getvalue().encode(errors="replace")


def mark(score: float, places: int = 4) -> str:
    return f"{score:.{places}f}".rstrip("0").rstrip(".")


def as_text(cell: str) -> str:
    """A spreadsheet runs a cell that starts like a formula. Where it splits at semicolons, so may any part of one."""
    return re.sub(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@＝＋－＠])", r"\1'", cell)
