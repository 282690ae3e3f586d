"""Run nbgrader's own generate_assignment, which takes the solutions out of the source notebooks."""

import copy
import glob
import logging
import os
import shutil
import sysconfig
from collections.abc import Iterable
from logging.handlers import BufferingHandler
from pathlib import Path

from nbgrader.converters import GenerateAssignment, NbGraderException
from nbgrader.coursedir import CourseDirectory
from traitlets.config import Config

from attngrade.course.opening import open_course
from attngrade.errors import CourseError


def own_config(course: Path) -> Config:
    """A new course's settings without the user's global ones, so that it comes out the same for everyone."""
    return open_course(course, with_user_settings=False).config


def generate(config: Config, assignments: Iterable[str], database: bool = True) -> None:
    """Write each assignment's release folder, and record its cells and points in the gradebook."""
    config = copy.deepcopy(config)
    config.GenerateAssignment.force = True
    config.GenerateAssignment.no_database = not database
    config.SaveCells.enabled = database
    if not shutil.which("alembic"):  # a new gradebook runs this command, and the environment may not be activated
        os.environ["PATH"] = os.pathsep.join([os.environ.get("PATH", os.defpath), sysconfig.get_path("scripts")])
    for assignment in assignments:
        # nbgrader gives the cause of a failure only to its log.
        errors, log = BufferingHandler(capacity=1000), logging.Logger("generate_assignment", logging.ERROR)
        log.addHandler(errors)
        config.CourseDirectory.assignment_id = glob.escape(assignment)
        try:
            GenerateAssignment(coursedir=CourseDirectory(config=config), config=config, log=log).start()
        except NbGraderException as error:
            tracebacks = [record.getMessage() for record in errors.buffer if "Traceback" in record.getMessage()]
            cause = tracebacks[0].strip().splitlines()[-1] if tracebacks else error
            raise CourseError(f"nbgrader could not generate {assignment}: {cause}") from error
