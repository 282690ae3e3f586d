"""The two steps of grading, as nbgrader preprocessors."""

import functools
import hashlib
import json
import tempfile
from pathlib import Path
from typing import Any

from nbconvert.exporters import NotebookExporter
from nbformat import NotebookNode
from nbformat.v4 import new_notebook
from nbgrader.coursedir import CourseDirectory
from nbgrader.preprocessors import NbGraderPreprocessor
from traitlets import Bool, Float, Integer, List, Unicode

from attngrade.course.opening import folder, open_gradebook
from attngrade.errors import CourseError
from attngrade.grading import config, files
from attngrade.grading.finding import find_submission
from attngrade.grading.marks import MarkBook
from attngrade.grading.outputs import show_note
from attngrade.grading.reading import NotGradable
from attngrade.grading.record import Record, record_of, store
from attngrade.grading.repair import rebuild
from attngrade.grading.template import Template, load_template
from attngrade.sandbox.launch import launcher

Resources = dict[str, Any]


class Reader(NotebookExporter):
    """nbgrader parses a file before any preprocessor sees it. This leaves the reading to Repair, which is kinder."""

    optimistic_validation = Bool(True).tag(config=True)  # once, and not after each preprocessor

    def from_file(self, file_stream: Any, resources: Any = None, **options: Any) -> Any:
        if self._preprocessors and isinstance(self._preprocessors[0], Repair):
            launcher()  # so that it warms up meanwhile
            return self.from_notebook_node(new_notebook(), resources, **options)
        return super().from_file(file_stream, resources, **options)


class Step(NbGraderPreprocessor):
    @functools.cached_property
    def course(self) -> CourseDirectory:
        owner = self.parent
        while owner is not None and not hasattr(owner, "coursedir"):
            owner = owner.parent
        return owner.coursedir if owner else CourseDirectory(config=self.config)

    def template(self, resources: Resources) -> Template:
        return load_template(self.course, resources["nbgrader"]["assignment"], resources["nbgrader"]["notebook"])

    def folder(self, step: str, resources: Resources) -> Path:
        return folder(self.course, step, resources["nbgrader"]["assignment"], resources["nbgrader"]["student"])


class Repair(Step):
    """Rebuild a submission from the instructor's notebook and the student's code and written answers."""

    file_mb = Float(config.FILE_MB, min=0, help="A larger notebook is refused unread.").tag(config=True)

    def preprocess(self, nb: NotebookNode, resources: Resources) -> tuple[NotebookNode, Resources]:
        """`nb` is set aside: the submitted file is read afresh, along with any other notebook beside it."""
        names = resources["nbgrader"]
        files.remove_copies_of_links(self.folder("submitted", resources), self.folder("autograded", resources))
        try:
            return self.repaired(resources), resources
        except NotGradable:
            with open_gradebook(self.course) as gradebook:
                MarkBook(gradebook, self.course, names["assignment"]).withdraw(names["student"], names["notebook"])
                gradebook.db.commit()
            raise

    def repaired(self, resources: Resources) -> NotebookNode:
        template, submitted = self.template(resources), self.folder("submitted", resources)
        digest = files.digest(submitted)  # first: if the folder changes from here on, the record will not fit it
        found = find_submission(submitted, template, self.file_mb)
        notebook, repairs = rebuild(found.submission, template)
        record = Record(digest, repairs, found.review, points=template.points)
        store(record, notebook)
        show_note(record, notebook)
        return notebook


class Run(Step):
    """Run the answers in a confined process, and judge what they did in this one."""

    seconds = Float(config.SECONDS, min=0.1, help="The time for one statement or one check.").tag(config=True)
    memory_mb = Float(config.MEMORY_MB, min=16, help="Memory beyond what Python and PyTorch take.").tag(config=True)
    output_chars = Integer(config.OUTPUT_CHARS, min=1, help="How much of a test's output is kept.").tag(config=True)
    confine = Bool(True, help="Keep students' code from files, processes and the network.").tag(config=True)
    readable = List(Unicode(), help="Further folders that students' code may read.").tag(config=True)

    warning = ""  # the line that says that the last notebook ran unconfined

    def preprocess(self, nb: NotebookNode, resources: Resources) -> tuple[NotebookNode, Resources]:
        self.mark(nb, resources)
        if self.warning:
            warn_once(self.log, self.warning)
        return nb, resources

    def mark(self, notebook: NotebookNode, resources: Resources) -> None:
        # Imported here, because nbgrader loads its configuration for every command and these need PyTorch.
        from attngrade.grading.marking import mark
        from attngrade.sandbox.session import Limits, Session

        template, record = self.template(resources), record_of(notebook)
        if record is None:
            raise CourseError("Run needs Repair: put attngrade.grading.Repair in c.Autograde.sanitize_preprocessors.")
        limits = Limits(self.seconds, self.memory_mb, self.output_chars, self.confine, *self.paths)
        data = {path: file for path, file in self.data_files(resources).items() if str(path) not in files.BOOKKEEPING}
        session = Session(limits, data)
        try:
            mark(notebook, template, record, session)
        finally:
            session.close()
        self.warning, record.rules = session.warning, self.rules(template)
        store(record, notebook)
        show_note(record, notebook)

    def data_files(self, resources: Resources) -> dict[Path, Path]:
        """The files beside the notebook. As in nbgrader, the instructor's replace the student's."""
        assignment = resources["nbgrader"]["assignment"]
        students = files.data_files(self.folder("submitted", resources), self.course.ignore)
        kept = self.config.Autograde.get("exclude_overwriting", {}).get(assignment, [])
        given = files.given_files(folder(self.course, "source", assignment), self.course.ignore)
        return students | {path: file for path, file in given.items() if path.as_posix() not in kept}

    @functools.cached_property
    def paths(self) -> tuple[list[str], list[str]]:
        """What students' code may read besides Python's libraries, and what it may not even if it lies among them."""
        root, steps = Path(self.course.root), ("source", "submitted", "autograded", "feedback")
        secret = [".", "keys", self.course.db_url.removeprefix("sqlite:///"), tempfile.gettempdir()]
        secret += [getattr(self.course, f"{step}_directory") for step in steps]
        return [str(root / Path(path).expanduser()) for path in self.readable], [str(root / path) for path in secret]

    def rules(self, template: Template) -> str:
        """Changes whenever the same submission might earn other marks."""
        keys = [files.file_digest(path) for path in template.keys.values()]
        given = files.given_files(folder(self.course, "source", template.assignment), self.course.ignore)
        data = sorted((path.as_posix(), files.file_digest(file)) for path, file in given.items())
        limits = [self.seconds, self.memory_mb, self.output_chars, self.confine, self.readable]
        return hashlib.sha256(json.dumps([template.digest, keys, data, limits]).encode()).hexdigest()


@functools.cache
def warn_once(log: Any, line: str) -> None:
    log.warning(line)
