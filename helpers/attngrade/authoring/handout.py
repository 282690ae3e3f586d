"""A folder for students: the released notebooks, the learner's package, and what pip and Binder need."""

import filecmp
import importlib.metadata
import json
import re
import shutil
from collections.abc import Collection
from pathlib import Path
from string import Template
from urllib.parse import quote

from nbgrader.coursedir import CourseDirectory

import attnlab
from attngrade.authoring.lessons import choose
from attngrade.authoring.release import release_afresh
from attngrade.course.opening import folder, open_course, open_gradebook
from attngrade.course.storage import new_folder
from attngrade.errors import CourseError

TEMPLATES = Path(__file__).parent / "templates"
# A wheel carries Binder's two files beside the templates. A clone keeps them at its top.
BINDER = TEMPLATES if (TEMPLATES / "postBuild").exists() else Path(__file__).parents[3]


def write_handout(root: Path, target: Path, wanted: Collection[str] = ()) -> list[Path]:
    """Write the handout, and return the files that its notebooks/ holds."""
    course = open_course(root)
    sources = folder(course, "source", "any").parent
    available = [path for path in sorted(sources.glob("[!.]*")) if any(path.glob("*.ipynb"))]
    if not available:
        raise CourseError(f"{sources} holds no assignment.")
    if target.resolve().is_relative_to(sources.resolve()):
        raise CourseError(f"{target} lies among the solutions, in {sources}. Choose a folder elsewhere.")
    if target.name in {name for path in available for name in (path.name, path.name.split("_")[0])}:
        raise CourseError(f"Name the folder to write first, as in: attngrade handout week-1 {target.name}")
    assignments = [path.name for path in choose(available, wanted)]
    with new_folder(target) as handout:
        for assignment in assignments:
            _add_files(release_afresh(course, assignment), handout / "notebooks")
        files = sorted(path.relative_to(handout) for path in (handout / "notebooks").rglob("*") if path.is_file())
        _add_package(handout)
        first = next(path for path in files if path.suffix == ".ipynb")
        _fill(handout / "README.md", table=_table(course, assignments), first=quote(first.as_posix()))
    return files


def _add_files(release: Path, notebooks: Path) -> None:
    """All assignments share one folder, so that the notebooks' links to one another work."""
    for path in sorted(release.rglob("*")):
        name = path.relative_to(release)
        if path.is_file() and not any(part.startswith(".") for part in name.parts):
            if (notebooks / name).exists() and not filecmp.cmp(path, notebooks / name, shallow=False):
                raise CourseError(f"{release.name} and an earlier assignment each have their own {name}. Rename one.")
            (notebooks / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, notebooks / name)


def _add_package(handout: Path) -> None:
    unwanted = shutil.ignore_patterns("__pycache__", ".*", "notebooks")  # an installed package has all the notebooks
    shutil.copytree(Path(attnlab.__file__).parent, handout / "helpers/attnlab", ignore=unwanted)
    for name in ("environment.yml", "postBuild"):
        shutil.copyfile(BINDER / name, handout / name)
    (handout / "postBuild").chmod(0o755)
    ours = importlib.metadata.distribution("attention-lab")
    needs = [line.partition(";") for line in ours.requires or []]
    _fill(
        handout / "pyproject.toml",
        version=ours.version,
        python=ours.metadata["Requires-Python"],
        dependencies=json.dumps([need for need, _, extra in needs if not extra]),
        gpt2=json.dumps([need for need, _, extra in needs if "gpt2" in extra]),
    )


def _table(course: CourseDirectory, assignments: list[str]) -> str:
    rows = []
    with open_gradebook(course) as gradebook:
        for assignment in map(gradebook.find_assignment, assignments):
            due = f"{assignment.duedate:%Y-%m-%d %H:%M} UTC" if assignment.duedate else ""
            for notebook in assignment.notebooks:
                title = re.sub(r"([\\`*\[\]<>|&])", r"\\\1", notebook.name)
                rows.append(f"| [{title}](notebooks/{quote(notebook.name)}.ipynb) | {notebook.max_score:g} | {due} |")
    return "\n".join(rows)


def _fill(path: Path, **values: str) -> None:
    template = Template((TEMPLATES / f"{path.name}.in").read_text(encoding="utf-8"))
    path.write_text(template.substitute(values), encoding="utf-8", newline="\n")
