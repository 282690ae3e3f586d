"""What grading writes into the autograded notebook. nbgrader reads the marks from it, and students their feedback."""

import html
from typing import Any

from nbformat import NotebookNode, from_dict

from attngrade.grading.reading import text_of
from attngrade.grading.record import Record
from attngrade.terminal import printable

NOTE_ID = "attngrade-note"


def failure(*lines: str) -> NotebookNode:
    """No marks."""
    text = [text_of(line) for line in lines if line]
    return NotebookNode(output_type="error", ename="CheckFailed", evalue=text[-1], traceback=text)


def printed(text: str) -> NotebookNode:
    """Full marks, if nothing else follows."""
    return NotebookNode(output_type="stream", name="stdout", text=text_of(text))


def result(text: str) -> NotebookNode:
    """Partial credit, if it is a number."""
    data: dict[str, Any] = {"text/plain": text_of(text)}
    return from_dict({"output_type": "execute_result", "execution_count": None, "metadata": {}, "data": data})


def show_note(record: Record, notebook: NotebookNode) -> None:
    """Open the notebook with its repairs, for Formgrader and the feedback page. They may quote a file's name."""
    notebook.cells = [cell for cell in notebook.cells if cell.id != NOTE_ID]
    if lines := record.review + record.repairs:
        items = "".join(f"<li>{html.escape(printable(line)).replace('$', '&#36;')}</li>" for line in lines)
        heading = "<b>How this notebook was repaired for grading.</b> The submitted file is unchanged."
        note = f"<div>{heading}<ul>{items}</ul></div>"
        notebook.cells.insert(0, from_dict({"id": NOTE_ID, "cell_type": "markdown", "metadata": {}, "source": note}))
