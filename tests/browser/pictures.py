"""`make pictures`: draw the README's pictures, from a real JupyterLab and from the lessons' own cells."""

import contextlib
import io
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt

from attngrade.authoring.lessons import code_cells
from attnlab import plots, timing
from browser.lab import browser_page, jupyter, run_cell, wait_until_idle
from support import ROOT, lesson, lesson_path, references

PICTURES = ROOT / "docs/pictures"


def failed_check():
    """Only the check's cell is in the picture: even a wrong answer would give most of the right one away."""
    with (
        tempfile.TemporaryDirectory() as home,
        jupyter(["attnlab", "start", "work"], home, Path(home)) as (address, token),
        browser_page(scale=2) as page,
    ):
        page.set_viewport_size({"width": 1100, "height": 1000})
        page.goto(f"{address}/lab/tree/01_queries_keys_values.ipynb?token={token}")
        wait_until_idle(page)
        run_cell(page, "setup")
        run_cell(page, "attention_weights", references("01")["attention_weights"].replace("dim=-1", "dim=-2"))
        feedback = run_cell(page, "check_attention_weights")
        page.locator(".jp-Notebook h1").click()  # takes the selection's blue frame away
        feedback.screenshot(path=PICTURES / "check.png")


def run_until(number, words):
    """Run a lesson up to the cell that holds these words, whose figure is then the current one."""
    namespace = {}
    for cell in code_cells(lesson_path(number)):
        plt.close("all")
        with contextlib.redirect_stdout(io.StringIO()):
            exec(cell.source, namespace)
        if words in cell.source:
            return
    raise LookupError(f"No cell of lesson {number} holds {words!r}.")


def save(name):
    assert plt.get_fignums(), f"The cell for {name} drew nothing."
    plt.savefig(PICTURES / name, dpi=130)
    plt.close("all")


if __name__ == "__main__":
    plt.switch_backend("Agg")
    failed_check()
    run_until("03", "draw_divisors(1024)")
    save("scaling.png")
    lab = lesson("08")
    timing.plot_sweep(lab.recorded_sweep(), f"{lab.RECORDED}, median of 30", ax=plots.panels(width=6.4, height=4))
    save("vocabulary.png")
    run_until("10", "The repeat is shaded")
    save("induction.png")
