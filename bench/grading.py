"""Seconds a submission on notebook 01, start-up included, against a stock course. Exits 1 if a target is missed."""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from attngrade.authoring.create import create_course
from attngrade.authoring.keys import load_exercises
from attngrade.authoring.lessons import answer_sources
from attngrade.authoring.mistakes import wrong_sources
from attngrade.grading.results import class_results

SOLUTIONS = Path(__file__).parent.parent / "solutions"
ASSIGNMENT = "01_queries_keys_values"
GRADE, AUTOGRADE = ("attngrade", "grade", ASSIGNMENT, "--jobs", "2"), ("nbgrader", "autograde", ASSIGNMENT)
GRADE_TARGET, AUTOGRADE_TARGET = 30, 8  # times as fast as stock
FEEDBACK_SECONDS = 60  # for 300
MOST_SLOWDOWN, MOST_GROWTH = 1.3, 1.15  # from 300 submissions to 3,000: time a submission, and memory


@dataclass
class Run:
    count: int
    seconds: float
    memory_mb: float
    marks: dict[str, tuple[float | None, list[bool]]]

    @property
    def each(self) -> float:
        return self.seconds / self.count


def submit_class(course: Path, count: int) -> None:
    """A made-up class, the same on every run. No two notebooks share an answer's text; one answer in six is wrong."""
    exercises, references = load_exercises(SOLUTIONS), answer_sources(SOLUTIONS / f"{ASSIGNMENT}.py")
    released = (course / "release" / ASSIGNMENT / f"{ASSIGNMENT}.ipynb").read_text(encoding="utf-8")
    for number in range(count):
        notebook, chance = json.loads(released), random.Random(number)
        for cell in notebook["cells"]:
            if (name := cell["id"]) in references and (luck := chance.random()) > 0.03:
                source = references[name]
                if luck < 0.17:
                    source = chance.choice(wrong_sources(source, chance.choice(exercises[name].mistakes)))
                source = source.replace("### BEGIN SOLUTION", f"student_{number} = {chance.random()}")
                cell["source"] = source.replace("### END SOLUTION", "")
            elif name == "written":
                cell["source"] = f"The written answer of student {number}."
        scratch = {"cell_type": "code", "id": "scratch", "metadata": {}, "outputs": [], "execution_count": None}
        notebook["cells"].append(scratch | {"source": f"print(torch.arange({number}).sum())"})
        folder = course / "submitted" / f"student{number:04}" / ASSIGNMENT
        folder.mkdir(parents=True)
        (folder / f"{ASSIGNMENT}.ipynb").write_text(json.dumps(notebook), encoding="utf-8")


def timed(command: tuple[str, ...], course: Path, watch_memory: bool = False) -> tuple[float, float]:
    """Seconds, and the peak in MB of all the command's processes, with shared pages counted once."""
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    with tempfile.TemporaryFile("w+") as log:
        started, peak = time.perf_counter(), 0.0
        process = psutil.Popen(command, cwd=course, env=os.environ | {"PATH": path}, stdout=log, stderr=log)
        while watch_memory and process.poll() is None:
            with suppress(psutil.Error):
                sizes = [each.memory_full_info() for each in [process, *process.children(recursive=True)]]
                peak = max(peak, sum(getattr(size, "pss", size.uss) for size in sizes) / 2**20)
            with suppress(psutil.TimeoutExpired, subprocess.TimeoutExpired):
                process.wait(1)
        if process.wait():
            log.seek(0)
            sys.exit(f"{' '.join(command)} failed:\n{log.read()[-3000:]}")
        return time.perf_counter() - started, peak


def measure(command: tuple[str, ...], empty: Path, count: int, watch_memory: bool = False) -> Run:
    course = Path(shutil.copytree(empty, empty.with_name(f"{empty.name}-{count}")))
    submit_class(course, count)
    seconds, memory = timed(command, course, watch_memory)
    results = class_results(course, ASSIGNMENT)
    if len(results) != count or any(result.status != "graded" for result in results):
        sys.exit(f"{' '.join(command)} did not grade every submission.")
    marks = {
        each.student: (each.score, [one.status == "passed" for one in each.exercises.values()]) for each in results
    }
    return Run(count, seconds, memory, marks)


def report(line: str, is_met: bool) -> bool:
    print(f"{line}: {'met' if is_met else 'MISSED'}", flush=True)
    return is_met


def against_stock(ours: Path, stock_count: int) -> list[bool]:
    stock = measure(AUTOGRADE, create_course(ours.with_name("stock"), SOLUTIONS, True, [ASSIGNMENT]), stock_count)
    # A small sample would charge stock too much for starting up. A second run, with nothing to do, measures that part.
    start_up, _ = timed(AUTOGRADE, ours.with_name(f"stock-{stock_count}"))
    steady = (stock.seconds - start_up) / stock_count
    print(f"stock, {stock_count} submissions: {steady:.2f} s each, and {start_up:.1f} s to start", flush=True)
    met, runs = [], [stock]
    for command, count, target in [(GRADE, 300, GRADE_TARGET), (AUTOGRADE, 60, AUTOGRADE_TARGET)]:
        runs.append(run := measure(command, ours, count))
        ratio = (steady + start_up / count) / run.each
        line = f"{' '.join(command[:2])}, {count} submissions: {run.each:.3f} s each, {ratio:.1f} times stock"
        met.append(report(f"{line} (target {target})", ratio >= target))
    is_same = all(runs[1].marks[student] == marks for run in runs for student, marks in run.marks.items())
    seconds, _ = timed(("attngrade", "feedback", ASSIGNMENT), ours.with_name("ours-300"))
    met.append(report(f"feedback for 300: {seconds:.0f} s (target {FEEDBACK_SECONDS})", seconds < FEEDBACK_SECONDS))
    return [*met, report("identical marks from all three", is_same)]


def at_scale(ours: Path) -> list[bool]:
    small, large = (measure(GRADE, ours, count, watch_memory=True) for count in (300, 3000))
    slowdown, growth = large.each / small.each, large.memory_mb / small.memory_mb
    times = f"{small.each:.3f} s each at 300, {large.each:.3f} s at 3,000: {slowdown:.2f} times"
    memory = f"{small.memory_mb:.0f} MB at 300, {large.memory_mb:.0f} MB at 3,000: {growth:.2f} times"
    return [
        report(f"{times} (at most {MOST_SLOWDOWN})", slowdown <= MOST_SLOWDOWN),
        report(f"{memory} (at most {MOST_GROWTH})", growth <= MOST_GROWTH),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", action="store_true", help="instead, compare 3,000 submissions with 300")
    parser.add_argument("--stock-sample", type=int, choices=range(1, 301), default=12, metavar="N", help="default 12")
    args = parser.parse_args()
    if hasattr(os, "sched_setaffinity"):  # the targets are for two cores
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    with tempfile.TemporaryDirectory() as scratch:
        ours = create_course(Path(scratch, "ours"), SOLUTIONS, only=[ASSIGNMENT])
        return 0 if all(at_scale(ours) if args.large else against_stock(ours, args.stock_sample)) else 1


if __name__ == "__main__":
    sys.exit(main())
