import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from attngrade.collecting.roster import Student
from attngrade.errors import CourseError
from attngrade.grading.results import Result
from attngrade.returning.export import as_text
from attngrade.returning.filling import fill_sheet
from attngrade.returning.sheet import read_sheet
from attngrade.returning.standings import Standings

LAB = "03_scaling"
NAMES = ["Ash Tree", "Ash Tree", "Épicéa O'Wood", "Ива Белая", "Oak Tree", "Yew Tree"]
SCORES = [7.5, 0, 10, 3.25, None, None]
STATUSES = ["graded", "graded", "repaired", "graded", "unreadable", "missing"]
BEFORE, AFTER = ["", "", "2", "", "", "4.00"], ["7.5", "0", "10", "3.25", "", "4.00"]
ENGLISH = ["Identifier", "Full name", "Email address", "Status", "Grade", "Maximum Grade", "Feedback comments"]


def standings(system, assignments=(LAB,)):
    roster = {f"s{id}": Student(name, system) for id, name in enumerate(NAMES, start=11)}
    for id, student in roster.items():
        student.canvas_id = id[1:] if system == "canvas" else ""
        student.moodle_ids = {LAB: id[1:]} if system == "moodle" else {}
    rows = list(zip(roster, STATUSES, SCORES, strict=True))
    results = [Result(id, name, status, score, 10) for name in assignments for id, status, score in rows]
    return Standings(results, roster)


def canvas(marks=BEFORE, title=f"{LAB} (72)", other="Quiz on scaling (71)", points="10.00"):
    return [
        ["Student", "ID", "SIS User ID", "SIS Login ID", "Section", other, title, "Final Score"],
        ["", "", "", "", "", "", "Manual Posting", ""],
        ["    Points Possible", "", "", "", "", "5.00", points, "(read only)"],
        *(
            [", ".join(name.split()[::-1]), str(id), f"00{id}", f"s{id}@example.org", 'A; "B"', "1.50", mark, "30.00"]
            for id, (name, mark) in enumerate(zip(NAMES, marks, strict=True), start=11)
        ),
        ["Student, Test", "99", "", "", "", "", "", ""],
    ]


def moodle(marks=BEFORE, headers=ENGLISH, word="Participant ", first=11):
    people = enumerate(zip(NAMES, marks, strict=True), start=first)
    return [headers, *([f"{word}{id}", name, "", "Sent", mark, "10.00", "a,\nb"] for id, (name, mark) in people)]


def saved(rows, encoding="utf-8", top="", point=".", **dialect):
    text = io.StringIO()
    local = [[cell.replace(".", point) if cell[:1].isdigit() else cell for cell in row] for row in rows]
    csv.writer(text, **dialect).writerows(local)
    return (top + text.getvalue()).encode(encoding, "replace")


@pytest.fixture
def fill(tmp_path):
    def fill(content, standings, **options):
        (tmp_path / "sheet.csv").write_bytes(content)
        sheet = read_sheet(tmp_path / "sheet.csv")
        filled = fill_sheet(sheet, standings, **options)
        return sheet.table.with_changes(filled.cells), "\n".join(filled.notes)

    return fill


@pytest.mark.parametrize("sheet", [canvas, moodle])
@pytest.mark.parametrize(
    "style",
    [
        {"lineterminator": "\n"},
        {"lineterminator": "\r", "quoting": csv.QUOTE_ALL},
        {"point": ",", "encoding": "utf-8-sig"},
        {"point": ",", "encoding": "utf-8-sig", "delimiter": ";"},
        {"point": ",", "encoding": "cp1252", "delimiter": ";", "top": "sep=;\r\n"},
        {"point": ",", "encoding": "cp1251", "delimiter": ";"},
        {"encoding": "shift_jis"},
        {"encoding": "utf-16", "delimiter": "\t"},
        {"delimiter": ";", "top": "Marks, week 3;;;\r\n;;;\r\n"},
    ],
    ids=str,
)
def test_however_it_was_saved_only_the_marks_change(fill, sheet, style):
    content, notes = fill(saved(sheet(), **style), standings(sheet.__name__))
    assert content == saved(sheet(AFTER), **style)
    assert "Left as it was, unreadable" in notes and "Left as it was, missing" in notes and "with 10)" in notes


@pytest.mark.parametrize(
    ("word", "headers"),
    [
        ("Teilnehmer/in", "ID|Vollständiger Name|E-Mail-Adresse|Status|Bewertung|Bestwertung|Feedback als Kommentar"),
        ("Participant", "Identifiant|Nom complet|Adresse de courriel|Statut|Note|Note maximale|Commentaires"),
        ("参加者", "ID|フルネーム|メールアドレス|ステータス|評点|最大評点|コメント"),
        ("Katılımcı ", "Tanımlayıcı|Tam adı|E-posta|Durum|Not|En yüksek not|Yorumlar"),
    ],
)
def test_a_worksheet_may_be_in_any_language(fill, word, headers):
    local = {"headers": headers.split("|"), "word": word}
    assert fill(saved(moodle(**local)), standings("moodle"))[0] == saved(moodle(AFTER, **local))


@pytest.mark.parametrize("title", ["Lab 3: Scaling (72)", "Scaling (72)", "03 scaling (notebook) (72)"])
def test_a_canvas_column_is_found_by_its_title(fill, title):
    assert fill(saved(canvas(title=title)), standings("canvas"))[0] == saved(canvas(AFTER, title))


@pytest.mark.parametrize(
    ("titles", "cause"),
    [({"other": f"{LAB} (71)"}, "ambiguous"), ({"title": "Homework (72)"}, "No column is plainly for")],
)
def test_a_doubtful_column_is_never_guessed_and_can_be_chosen(fill, titles, cause):
    with pytest.raises(CourseError, match=cause):
        fill(saved(canvas(**titles)), standings("canvas"))
    assert fill(saved(canvas(**titles)), standings("canvas"), chosen="72")[0] == saved(canvas(AFTER, **titles))


def test_one_export_fills_every_assignment_that_has_a_column(fill):
    content, notes = fill(saved(canvas(other="02_masking (71)")), standings("canvas", ["01_other", "02_masking", LAB]))
    assert list(csv.reader(io.StringIO(content.decode())))[3][5:7] == ["7.5", "7.5"]
    assert "No column is plainly for 01_other" in notes


def test_another_maximum_is_reported_and_scaled_only_on_request(fill):
    sheet = saved(canvas(points="100"))
    content, notes = fill(sheet, standings("canvas"))
    assert content == saved(canvas(AFTER, points="100")) and "NOT scaled" in notes
    scaled = canvas(["75", "0", "100", "32.5", "", "4.00"], points="100")
    assert fill(sheet, standings("canvas"), scale=True)[0] == saved(scaled)


def test_an_excused_student_stays_excused_and_one_without_a_row_is_named(fill):
    rows = canvas(["EX", *BEFORE[1:]])
    del rows[5]
    content, notes = fill(saved(rows), standings("canvas"))
    assert b",EX," in content and "Unmatched with any row of the sheet: s13 (mark 10)" in notes


def test_another_assignment_s_worksheet_gets_nobody_s_marks(fill):
    with pytest.raises(CourseError, match="Participant 13 is Ива Белая in the sheet"):
        fill(saved(moodle(first=13)[:1] + moodle(first=10)[3:]), standings("moodle"))


def test_a_worksheet_s_numbers_tell_its_assignment_or_we_ask(fill):
    two = standings("moodle", ["02_masking", LAB])
    assert fill(saved(moodle()), two)[1].startswith(LAB)
    for student in two.roster.values():
        student.moodle_ids["02_masking"] = student.moodle_ids[LAB]
    with pytest.raises(CourseError, match="Which assignment"):
        fill(saved(moodle()), two)


def test_students_from_folders_match_by_login_or_by_a_name_that_is_theirs_alone(fill):
    assert fill(saved(canvas()), standings("folder"))[0] == saved(canvas(AFTER))
    content, notes = fill(saved(moodle()), standings("folder"))
    assert content == saved(moodle(["", "", *AFTER[2:]]))
    assert "s11 is ambiguous" in notes and "by name alone" in notes


@pytest.mark.parametrize(
    ("content", "cause"), [(b"", "neither"), (b"a,b\n1,2\n", "neither"), (b"PK\x03\x04", "Save the sheet as CSV")]
)
def test_what_is_no_sheet_gets_a_message(fill, content, cause):
    with pytest.raises(CourseError, match=cause):
        fill(content, standings("canvas"))


@settings(derandomize=True, database=None, deadline=None)
@given(st.text('=+-@;\t\r\n "a1', max_size=8))
def test_no_part_of_a_name_can_be_a_formula(name):
    cell = as_text(name)
    assert cell.replace("'", "") == name
    assert not any(part.lstrip(' \t\r\n"').startswith(tuple("=+-@")) for part in cell.split(";"))
