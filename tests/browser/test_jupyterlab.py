"""The course in a real browser: as a self-learner, as a student in a class, and as their instructor."""

import getpass
import urllib.error
import urllib.request

import pytest
from nbgrader.api import Gradebook
from playwright.sync_api import expect

from attngrade.authoring.create import create_course
from browser.lab import browser_page, cell, jupyter, menu, run_cell, wait_until_idle
from support import SOLUTIONS, references, run, student_settings, user_environment

NAME = "01_queries_keys_values"
LONG_MESSAGES = (
    "from attnlab import check, hint; [hint('gpt2_attention') for _ in 'ab']; "
    "check(lambda scores, mask: scores.exp() * 0, 'masked_softmax')"
)
LINES_THE_BROWSER_BROKE = """all => all.map(pre => {
    const lineHeight = parseFloat(getComputedStyle(pre).lineHeight), shown = pre.offsetHeight;
    pre.style.whiteSpace = "pre";
    return Math.max(0, Math.round((shown - pre.offsetHeight) / lineHeight));
})"""
LAB = ["jupyter-lab", "--allow-root"]


@pytest.fixture
def page():
    with browser_page() as page:
        yield page


def test_attnlab_start_opens_notebook_00_behind_a_token_and_without_instructor_menus(page, tmp_path):
    with jupyter(["attnlab", "start", "my-notebooks"], tmp_path, tmp_path) as (address, token):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with pytest.raises(urllib.error.HTTPError, match="403"):
            direct.open(f"{address}/api/contents")
        page.goto(f"{address}/?token={token}")
        expect(page.locator(".jp-Notebook h1")).to_contain_text("Start here")
        expect(page.get_by_role("button", name="Validate")).to_be_visible()
        expect(page.get_by_role("menubar")).to_contain_text("Kernel")
        expect(page.get_by_role("menubar")).not_to_contain_text("Nbgrader")
        expect(page.locator(".lm-TabBar-tab[title*='Assignment']")).to_have_count(0)
        expect(cell(page, "setup").locator(".cm-lineWrapping")).to_be_visible()  # a long docstring is not cut off
        wait_until_idle(page)
        run_cell(page, "setup", typed=LONG_MESSAGES)
        outputs = cell(page, "setup").locator(".jp-OutputArea-output pre")
        expect(outputs.last).to_contain_text("Stuck?")
        assert outputs.evaluate_all(LINES_THE_BROWSER_BROKE) == [0, 0]


def test_a_student_solves_and_submits_and_the_instructor_marks(page, tmp_path):
    course = create_course(tmp_path / "course", SOLUTIONS, only=[NAME])
    run("nbgrader", "release_assignment", NAME, cwd=course, env=user_environment(tmp_path / "instructor"))
    home = tmp_path / "student"
    (home / "work").mkdir(parents=True)
    (home / "JUPYTER_CONFIG_DIR").mkdir()
    (home / "JUPYTER_CONFIG_DIR/nbgrader_config.py").write_text(student_settings(course))
    with jupyter(LAB, home / "work", home) as (address, token):
        page.goto(f"{address}/lab?token={token}")
        fetch(page)
        solve(page)
        move_the_slider(page)
        validate_and_submit(page)
        page.goto("about:blank")

    (tmp_path / "instructor").mkdir(exist_ok=True)
    with jupyter(LAB, course, tmp_path / "instructor") as (address, token):
        page.goto(f"{address}/lab?token={token}")
        autograde_and_mark(page)
    with Gradebook(f"sqlite:///{course}/gradebook.db", "attention-lab") as gradebook:
        submission = gradebook.find_submission(NAME, getpass.getuser())
        assert submission.code_score == submission.max_code_score > 0
        assert (submission.written_score, submission.needs_manual_grade) == (1.5, False)


def fetch(page):
    menu(page, "Nbgrader", "Assignment List")
    page.get_by_role("button", name="Fetch", exact=True).click()
    page.locator("#fetched_assignments_list").get_by_text(NAME).first.click()
    page.locator("#fetched_assignments_list .list_item .list_item").get_by_text(NAME).click()
    wait_until_idle(page)


def solve(page):
    right = references("01")
    run_cell(page, "setup")
    run_cell(page, "attention_weights", right["attention_weights"].replace("dim=-1", "dim=-2"))
    feedback = run_cell(page, "check_attention_weights").locator(".jp-OutputArea")
    expect(feedback).to_contain_text("✗ attention_weights")
    expect(feedback).to_contain_text("column")
    expect(feedback).not_to_contain_text("Traceback")
    for name, source in right.items():
        run_cell(page, name, source)
        expect(run_cell(page, f"check_{name}").locator(".jp-OutputArea")).to_contain_text(f"✓ {name}")
    run_cell(page, "written", "The scores would be symmetric.")


def move_the_slider(page):
    menu(page, "Run", "Run All Cells")
    shown = page.locator(".jp-OutputArea figure:visible")
    expect(shown).to_have_text("query = sat")
    wait_until_idle(page)
    page.locator(".jp-OutputArea input[type=range]").press("ArrowLeft")
    expect(shown).to_have_text("query = cat")


def validate_and_submit(page):
    page.get_by_role("button", name="Validate").click()  # it saves first
    expect(page.get_by_role("dialog")).to_contain_text("Success! Your notebook passes all the tests.")
    page.get_by_role("dialog").get_by_role("button", name="Ok").click()
    menu(page, "Nbgrader", "Assignment List")
    page.get_by_role("button", name="Submit", exact=True).click()
    expect(page.locator("#submitted_assignments_list")).to_contain_text(NAME)


def autograde_and_mark(page):
    menu(page, "Nbgrader", "Formgrader")
    formgrader = page.frame_locator("iframe")
    formgrader.locator("td.collect a").click()
    expect(formgrader.locator("#success-modal")).to_contain_text("Successfully collected")
    formgrader.locator("#success-modal .modal-footer button").click()
    formgrader.locator("td.num-submissions a").click()
    formgrader.locator("td.autograde a").click()
    expect(formgrader.locator("#success-modal")).to_contain_text("Successfully autograded")
    formgrader.locator("#success-modal .modal-footer button").click()
    expect(formgrader.locator("td.status")).to_have_text("needs manual grading")
    formgrader.locator("td.student-name a").click()
    formgrader.locator("td.name a").click()
    written = formgrader.locator(".nbgrader_cell", has=formgrader.locator("#written"))
    expect(written).to_contain_text("The scores would be symmetric.")
    expect(formgrader.locator("#check_self_attention")).not_to_have_attribute("placeholder", "")
    with page.expect_response(lambda response: response.request.method == "PUT" and "/api/grade/" in response.url):
        formgrader.locator("#written").fill("1.5")
        formgrader.locator("#written").press("Tab")
