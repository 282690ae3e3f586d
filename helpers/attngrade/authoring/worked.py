"""The worked solutions: each lesson as a notebook, storing the text outputs that nbval compares."""

import copy
import re
import tempfile
from pathlib import Path

from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from nbformat import NotebookNode
from nbformat.v4 import new_output

from attngrade.authoring.lessons import answer_sources
from attngrade.authoring.notebooks import source_notebook, write_notebook
from attngrade.errors import CourseError

HIDDEN_TESTS = re.compile(r"\n### BEGIN HIDDEN TESTS\n.*### END HIDDEN TESTS", re.DOTALL)
SOLUTION_MARKS = re.compile(r"^ *### (BEGIN|END) SOLUTION *(\n|\Z)", re.MULTILINE)
NOT_COMPARED = "nbval-ignore-output"
WIDGET = "application/vnd.jupyter.widget-view+json"


def worked_notebook(lesson: Path) -> NotebookNode:
    """The source notebook without anything that is there for grading, and with no outputs yet."""
    notebook = source_notebook(lesson, dict.fromkeys(answer_sources(lesson), 0), worked=True)
    for cell in notebook.cells:
        cell.source = SOLUTION_MARKS.sub("", HIDDEN_TESTS.sub("", cell.source)).strip("\n")
        cell.metadata = {name: value for name, value in cell.metadata.items() if name not in ("nbgrader", "attnlab")}
        tags = cell.metadata.get("tags", [])
        if cell.cell_type == "code" and ({"varies", "download"} & set(tags) or "slider(" in cell.source):
            cell.metadata["tags"] = [*tags, NOT_COMPARED]
    return notebook


def write_worked(notebook: NotebookNode, path: Path) -> None:
    """Run the notebook, and write it with the outputs that are the same on every run."""
    cells, ran = _code_cells(notebook), _code_cells(_run(notebook, path.stem))
    for count, (cell, done) in enumerate(zip(cells, ran, strict=True), start=1):
        cell.execution_count = count  # nbval does not compare a cell that looks as if it never ran
        if NOT_COMPARED not in cell.metadata.get("tags", []):
            if any(output.get("name") == "stderr" or WIDGET in output.get("data", {}) for output in done.outputs):
                raise CourseError(
                    f"{path.stem}: this cell warns or shows a widget. Mend it, or tag it `varies`:\n{cell.source}"
                )
            cell.outputs = [_text_only(output, count) for output in done.outputs]
    write_notebook(notebook, path)


def _code_cells(notebook: NotebookNode) -> list[NotebookNode]:
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def _run(notebook: NotebookNode, name: str) -> NotebookNode:
    with tempfile.TemporaryDirectory() as folder:
        client = NotebookClient(
            copy.deepcopy(notebook),
            skip_cells_with_tag="download",  # their outputs are not stored, so the build needs no network
            coalesce_streams=True,
            resources={"metadata": {"path": folder}},
        )
        try:
            return client.execute()
        except CellExecutionError as error:
            raise CourseError(f"{name} does not run with its own solutions. {error}") from error


def _text_only(output: NotebookNode, count: int) -> NotebookNode:
    if output.output_type == "stream":
        return output
    if output.output_type == "error":
        return new_output("error", ename=output.ename, evalue=output.evalue, traceback=[output.evalue])
    text = {kind: value for kind, value in output.data.items() if kind.startswith("text/")}
    numbered = {"execution_count": count} if output.output_type == "execute_result" else {}
    return new_output(output.output_type, data=text, **numbered)
