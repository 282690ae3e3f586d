"""Rebuild a submission: the instructor's notebook, holding the student's code and written answers."""

import re
from typing import Any

from nbformat import NotebookNode, from_dict

from attngrade.grading.matching import Piece, gap, match
from attngrade.grading.outputs import failure
from attngrade.grading.python import Claim, cell_claim, defined_names, statements
from attngrade.grading.reading import Submission
from attngrade.grading.template import Slot, Template

NO_VERDICT = "This has not been checked."


def rebuild(submission: Submission, template: Template) -> tuple[NotebookNode, list[str]]:
    """The rebuilt notebook and its repairs. Each code cell's metadata holds its role, and its place for the student."""
    pieces, repairs = match(submission.cells, template)
    repairs = [*submission.repairs, *repairs, *damage(pieces, template)]
    places = {id(piece): float(place) for place, piece in enumerate(pieces)}
    cells = [from_dict(slot.cell) for slot in template.slots]
    used: set[int] = set()

    place = -1.0
    for index, (slot, cell) in enumerate(zip(template.slots, cells, strict=True)):
        own = [piece for piece in pieces if piece.slot == index]
        # Just before the student's copy of the cell; or, if that is gone, just after the cell before it.
        cell_place = places[id(own[0])] - 0.25 if own else place + 0.25
        place = places[id(own[-1])] if own else place
        if slot.role == "answer" and (piece := choose_answer(slot, index, pieces, repairs)):
            if id(piece) in used:
                cell.source = f"# {slot.name} is defined in an earlier answer's cell."
            else:
                cell.source, cell_place = kept_if_changed(piece.cell.source, slot), places[id(piece)]
            used.add(id(piece))
        elif slot.role == "written":
            used.update(map(id, fill_written(cell, slot, index, pieces, template, repairs)))
        elif slot.role in ("check", "test"):
            cell.outputs = [failure(NO_VERDICT)]  # nbgrader gives full marks to a test with no output
        if cell.cell_type == "code":
            cell.metadata["attngrade"] = {"role": slot.role, "place": -2.0 if slot.role == "setup" else cell_place}

    extras: dict[int, list[NotebookNode]] = {}
    anchor = 0
    for piece in pieces:
        anchor = anchor if piece.slot is None else piece.slot
        if id(piece) not in used and is_students_own(piece, template):
            extras.setdefault(anchor, []).append(extra_cell(piece, places[id(piece)]))
    ordered = [each for index, cell in enumerate(cells) for each in (cell, *extras.get(index, []))]
    notebook = NotebookNode(nbformat=4, nbformat_minor=5, metadata=from_dict(template.metadata), cells=ordered)
    return notebook, list(dict.fromkeys(repairs))


def damage(pieces: list[Piece], template: Template) -> list[str]:
    """What has happened to the cells that grading relies on. Demos and prose are the student's to play with."""
    found: dict[str, list[str]] = {}
    for index, slot in enumerate(template.slots):
        own = [piece for piece in pieces if piece.slot == index]
        if slot.role not in ("setup", "answer", "check", "test", "written"):
            continue
        if not own:
            found.setdefault("These cells were missing, and were put back", []).append(slot.grade_id)
        elif len(own) > 1:
            found.setdefault("These cells had been duplicated or split", []).append(slot.grade_id)
        elif slot.grade_id and not own[0].labelled:
            found.setdefault("These cells had lost their metadata, and were recognised", []).append(slot.grade_id)
        if slot.role in ("setup", "check", "test") and any(is_students_own(piece, template) for piece in own):
            found.setdefault("These cells had been edited, and were put back", []).append(slot.grade_id)
    return [f"{what}: {', '.join(names)}." for what, names in found.items()]


def choose_answer(slot: Slot, index: int, pieces: list[Piece], repairs: list[str]) -> Piece | None:
    """The cell to show as the answer: the last with the best claim to be it."""
    code = [piece for piece in pieces if piece.cell.kind == "code"]
    own = [piece for piece in code if piece.slot == index]
    written = [piece for piece in own if piece.cell.source.strip() not in ("", slot.released.strip())]
    touched = [piece for piece in code if piece.cell.source.strip() != slot.released.strip()]
    mentioning = [piece for piece in touched if slot.name and slot.name in piece.cell.source]
    functions = {name for piece in touched for name in defined_names(piece.cell.source)}
    claims = [(cell_claim(piece.cell.source, slot.name, functions), piece) for piece in mentioning]
    best = max((claim for claim, _ in claims), default=Claim.NONE)
    if best < Claim.BROKEN and (written or best < Claim.VALUE):
        return next(reversed(written or own), None)
    rivals = [piece for claim, piece in claims if claim == best]
    if len({piece.cell.source for piece in rivals}) > 1:
        repairs.append(f"{slot.name} is defined more than once, and the last definition was graded.")
    elif rivals[-1].slot != index:
        repairs.append(f"The answer {slot.name} was found outside its own cell.")
    return rivals[-1]


def fill_written(
    cell: NotebookNode, slot: Slot, index: int, pieces: list[Piece], template: Template, repairs: list[str]
) -> list[Piece]:
    """Gather all that the student wrote for this question. Returns the cells that it came from."""
    own = [piece for piece in pieces if piece.slot == index]
    texts = [piece.cell.source for piece in own]
    if all(text.strip() in ("", slot.released.strip()) for text in texts):
        beside = gap(pieces, index) + (gap(pieces, index + 1) if own else [])
        beside = [piece for piece in beside if piece.cell.kind != "code" or not statements(piece.cell.source)]
        texts = [piece.cell.source for piece in beside]
        for piece in pieces:  # or typed into the question's own cell, or the next
            if piece.slot in (index - 1, index + 1) and (prose := template.slots[piece.slot]).role == "prose":
                texts.append(added_to(prose.released, piece.cell.source))
        if any(text.strip() for text in texts):
            repairs.append(f"The written answer {slot.grade_id} was found outside its own cell.")
        own += beside
    answers = dict.fromkeys(text.strip() for text in texts if text.strip() not in ("", slot.released.strip()))
    if answers:
        cell.source = as_text("\n\n".join(answers))
        if pictures := {name: data for piece in own for name, data in piece.cell.pictures.items()}:
            cell["attachments"] = pictures
    return own


def added_to(released: str, text: str) -> str:
    """What was typed into a cell of prose. If any of the prose has gone, it is more likely an older edition."""
    if released in text:
        return text.replace(released, "")
    old, new = set(released.splitlines()), text.splitlines()
    return "\n".join(line for line in new if line not in old) if old <= set(new) else ""


def kept_if_changed(source: str, slot: Slot) -> str:
    """nbgrader knows an unanswered cell by its checksum, so a stub must stay exactly as it was."""
    return slot.released if source.strip() in ("", slot.released.strip()) else source


def is_students_own(piece: Piece, template: Template) -> bool:
    text = piece.cell.source.strip()
    if piece.slot is None or not text:
        return bool(text)
    slot = template.slots[piece.slot]
    return text != slot.released.strip() and (piece.cell.kind == "code" or slot.role != "prose")


def extra_cell(piece: Piece, place: float) -> NotebookNode:
    cell: dict[str, Any] = {"id": f"student-cell-{place:.0f}", "metadata": {}}
    if piece.cell.kind == "code":
        cell |= {"cell_type": "code", "source": piece.cell.source, "outputs": [], "execution_count": None}
        cell["metadata"]["attngrade"] = {"role": "scratch", "place": place}
    else:
        cell |= {"cell_type": "markdown", "source": as_text(piece.cell.source), "attachments": piece.cell.pictures}
    return from_dict(cell)


def as_text(markdown: str) -> str:
    """Formgrader would run a student's HTML. An invisible space after `<` leaves code and maths looking the same."""
    return re.sub(r"<(?=[A-Za-z/!?])", "<\u200b", markdown)
