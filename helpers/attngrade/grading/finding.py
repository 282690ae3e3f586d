"""Pick the notebook to grade from a student's folder, whatever it is called."""

from dataclasses import dataclass
from pathlib import Path

from attngrade.course.lateness import read_timestamp
from attngrade.grading import files
from attngrade.grading.config import FILE_MB
from attngrade.grading.python import Claim, cell_claim
from attngrade.grading.reading import NotGradable, Submission, read_notebook
from attngrade.grading.template import Template
from attngrade.terminal import printable

MAX_NOTEBOOKS = 20


@dataclass
class Found:
    submission: Submission
    review: list[str]


def find_submission(folder: Path, template: Template, file_mb: float = FILE_MB) -> Found:
    expected = f"{template.name}.ipynb"
    readable, review = [], []
    for path in notebook_paths(folder, template):
        try:
            readable.append(read_notebook(path, file_mb))
        except NotGradable as error:
            review.append(str(error))
    if not readable:
        raise NotGradable(" ".join(review))

    fitting = [each for each in readable if fits(each, template)]
    review += [not_this_assignment(each, template) for each in readable if each not in fitting]
    if not fitting:
        raise NotGradable(" ".join(review), "needs_review")

    chosen = fitting[0]
    if len(fitting) > 1:
        chosen = max(fitting, key=lambda each: (answers_given(each, template), each.name == expected))
    review += [f"{each.name} is a different notebook." for each in fitting if work_in(each) != work_in(chosen)]
    if review:
        review = [f"There is more than one notebook, and {chosen.name} was graded. {' '.join(review)}"]
    if chosen.name != expected or not (folder / expected).exists():
        chosen.repairs.insert(0, f"The file {chosen.name} was renamed or moved, and was graded as {expected}.")
    try:
        read_timestamp(folder)
    except ValueError:
        review.append("timestamp.txt holds no date, so it is not known whether this was late.")
    return Found(chosen, review)


def notebook_paths(folder: Path, template: Template) -> list[Path]:
    if folder.is_symlink():
        raise NotGradable("The submitted folder is a link, and was not followed.")
    paths = [path for path in files.entries(folder) if path.name not in {"timestamp.txt", *template.siblings}]
    notebooks = [path for path in paths if path.suffix.lower() == ".ipynb"]
    # A browser may save a notebook as x.ipynb.txt or x.json.
    notebooks = notebooks or [path for path in paths if path.name.lower().endswith((".ipynb.txt", ".json"))]
    if not notebooks:
        others = ", ".join(printable(path.name) for path in paths[:5])
        raise NotGradable(f"No notebook was submitted for {template.name}" + (f", only {others}." if others else "."))
    if len(notebooks) > MAX_NOTEBOOKS:
        raise NotGradable(f"There are {len(notebooks)} notebooks: leave the one to grade.", "needs_review")
    return notebooks


def fits(submission: Submission, template: Template) -> bool:
    """Whether this is a notebook of this assignment. What it holds counts for more than what it is called."""
    answers = [slot for slot in template.slots if slot.role == "answer"]
    for cell in submission.cells:
        for slot in answers:
            if cell.grade_id == slot.grade_id or (slot.name and cell_claim(cell.source, slot.name)):
                return True
    return not template.keys and submission.name == f"{template.name}.ipynb" and not is_another(submission, template)


def is_another(submission: Submission, template: Template) -> bool:
    return submission.assignment not in ("", template.assignment)


def not_this_assignment(submission: Submission, template: Template) -> str:
    if is_another(submission, template):
        return f"{submission.name} is the notebook of another assignment, {printable(submission.assignment[:80])}."
    return f"{submission.name} holds none of the exercises of {template.name}: it may be another assignment's."


def answers_given(submission: Submission, template: Template) -> int:
    return sum(any(cell_claim(cell.source, name) > Claim.STUB for cell in submission.cells) for name in template.keys)


def work_in(submission: Submission) -> list[str]:
    return [cell.source.strip() for cell in submission.cells if cell.source.strip()]
