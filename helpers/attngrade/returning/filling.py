"""Put the marks into the instructor's own sheet. A cell that we have no sure mark for stays as it was."""

from collections import defaultdict
from dataclasses import dataclass, field

from attngrade.errors import CourseError
from attngrade.grading.results import Result
from attngrade.returning.export import mark
from attngrade.returning.matching import match_people, worksheet_assignment
from attngrade.returning.sheet import Sheet, canvas_columns, find_column
from attngrade.returning.standings import Standings
from attngrade.returning.table import number
from attngrade.terminal import printable


@dataclass
class Filled:
    cells: dict[tuple[int, int], str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def fill_sheet(sheet: Sheet, standings: Standings, chosen: str | None = None, scale: bool = False) -> Filled:
    handed_in, filled = standings.by_assignment(), Filled()
    if not handed_in:
        raise CourseError("There are no marks to fill in: nothing has been collected.")
    names = [worksheet_assignment(sheet, standings.roster, handed_in)] if sheet.system == "moodle" else [*handed_in]
    if chosen is not None and len(names) > 1:
        raise CourseError(f"Name the assignment that --column is for: {' or '.join(names)}.")
    columns: dict[int, str] = {}
    for name in names:
        column = find_column(sheet, name, chosen)
        if column is None:
            listed = ", ".join(f'"{sheet.headers[each]}"' for each in canvas_columns(sheet)) or "none"
            filled.notes.append(
                f"No column is plainly for {name}. Choose one: attngrade export {name} --sheet FILE --column HEADER. "
                f"The sheet's assignments: {listed}."
            )
        elif columns.setdefault(column, name) != name:
            raise CourseError(
                f'"{sheet.headers[column]}" is ambiguous: it fits {columns[column]} and {name}. Name the assignment.'
            )
    for column, name in columns.items():
        _fill_column(sheet, column, handed_in[name], standings, scale, filled)
    if not filled.cells:
        raise CourseError("\n".join(map(printable, [f"No mark could be put into {sheet.path.name}.", *filled.notes])))
    return filled


def _fill_column(
    sheet: Sheet, column: int, results: list[Result], standings: Standings, scale: bool, filled: Filled
) -> None:
    assignment, ours, theirs = results[0].assignment, results[0].max_score, sheet.maximum(column)
    # Someone who handed nothing in must not compete for a row with a namesake who did.
    roster = {each.student: standings.roster[each.student] for each in results if each.status != "missing"}
    matches, notes = match_people(sheet, roster, assignment)
    if scale and not (ours and theirs):
        raise CourseError(f'Cannot scale {assignment}: it, or "{sheet.headers[column]}", has no maximum above 0.')
    if theirs is None:
        notes.insert(0, f"The sheet gives no one maximum. Check that it is {ours:g}.")
    elif theirs != ours:
        outcome = "The marks were scaled to fit." if scale else "The marks were NOT scaled: add --scale for that."
        notes.insert(0, f"The sheet is out of {theirs:g}, and the assignment is out of {ours:g}. {outcome}")
    factor, point = theirs / ours if scale and theirs else 1, sheet.decimal_mark()

    by_student, groups, count = {result.student: result for result in results}, defaultdict(list), 0
    for person in sheet.people:
        result, old = by_student.pop(matches.get(person, ""), None), sheet.table.at(person.row, column)
        who = person.name or f"row {person.row + 1}"
        if result is None:
            groups["Left as it was, missing or unmatched with any work here"].append(who)
        elif result.score is None:
            groups[f"Left as it was, {result.status}"].append(who)
        elif old.casefold() in ("ex", "excused"):
            groups["Left as it was, excused"].append(who)
        else:
            new = mark(result.score * factor, places=2)
            filled.cells[person.row, column] = old if number(old) == float(new) else new.replace(".", point)
            count += 1
            if old not in ("", "-") and number(old) != float(new):
                groups["Replaced an earlier mark"].append(f"{who} ({old} with {new})")
            if result.status == "needs_review":
                groups["Filled in, but needs_review (see `attngrade report`)"].append(who)
            if result.needs_manual:
                groups["Filled in, with answers still to mark by hand, which count 0 until you do"].append(who)
            if result.delay.seconds:
                groups["Late"].append(who)
    for result in by_student.values():
        if result.status != "missing":
            has = result.status if result.score is None else f"mark {mark(result.score)}"
            groups["Unmatched with any row of the sheet"].append(f"{result.student} ({has})")
    notes += [f"{heading}: {'; '.join(people)}." for heading, people in groups.items()]
    filled.notes += [f'{assignment}: {count} filled in under "{sheet.headers[column]}".', *(f"  {n}" for n in notes)]
