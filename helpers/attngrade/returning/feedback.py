"""Gather nbgrader's feedback pages into one zip, under the names by which Canvas and Moodle hand them back."""

import glob
import io
import logging
import zipfile
from pathlib import Path

from nbgrader.converters import GenerateFeedback, NbGraderException

from attngrade.collecting.names import safe_name
from attngrade.collecting.roster import Student
from attngrade.course.opening import folder, open_course
from attngrade.errors import CourseError
from attngrade.returning.standings import read_standings


def feedback_zip(root: Path, assignment: str) -> tuple[bytes, list[str]]:
    """The zip, and what the instructor should know. Pages are written afresh, so they hold the latest marks."""
    standings, course = read_standings(root, [assignment]), open_course(root)
    marked = [result for result in standings.results if result.score is not None]
    if not marked:
        raise CourseError(f"Nobody has marks for {assignment}. Collect it, and run `attngrade grade {assignment}`.")
    assignment = marked[0].assignment  # in full, if only its number was given
    print(f"Writing feedback for {len(marked)} of {len(standings.results)} students...", flush=True)
    course.assignment_id = glob.escape(assignment)
    try:
        log = logging.Logger("generate_feedback", logging.ERROR)
        GenerateFeedback(coursedir=course, config=course.config, log=log, force=True).start()
    except NbGraderException as error:
        raise CourseError(f"nbgrader could not write the feedback for {assignment}: {error}") from error

    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for result in marked:
            prefix = _prefix(result.student, standings.roster[result.student], assignment)
            # A page for each graded notebook: any other page in the folder came from the student.
            for notebook in sorted(folder(course, "autograded", assignment, result.student).glob("*.ipynb")):
                page = folder(course, "feedback", assignment, result.student) / f"{notebook.stem}.html"
                archive.write(page, f"{prefix}{notebook.stem}_feedback.html")
    notes = [
        f"None for {result.student}, {result.status}: {' '.join(result.reasons)}"
        for result in standings.results
        if result.score is None
    ]
    if unmarked := [result.student for result in marked if result.needs_manual]:
        notes.append(f"Answers still to mark by hand show as 0 for: {', '.join(unmarked)}.")
    return content.getvalue(), notes


def _prefix(id: str, student: Student, assignment: str) -> str:
    # Both systems split a name at its underscores and read the numbers.
    name = safe_name(student.name).replace("_", " ").strip()
    if assignment in student.canvas_uploads:
        return f"{'student' if name.isdigit() else name}_{student.canvas_id}_{student.canvas_uploads[assignment]}_"
    if assignment in student.moodle_ids:
        return f"{name}_{student.moodle_ids[assignment]}_assignsubmission_file_/"
    return f"{id}/"
