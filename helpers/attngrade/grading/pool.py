"""Grade many students at once, and survive a worker that dies."""

import itertools
import multiprocessing
import signal
import sys
from collections.abc import Iterable, Iterator
from concurrent import futures

from attngrade.grading.sandbox.confine import die_with_parent
from attngrade.grading.worker import Graded, Grader

_grader: Grader  # workers inherit it, with the keys and the template already read


def graded_in_parallel(grader: Grader, students: Iterable[str], jobs: int) -> Iterator[Graded]:
    """In the order that they finish. Only a few are under way at a time, so memory does not grow with the class."""
    global _grader
    _grader, waiting = grader, iter(students)
    while True:
        running: dict[futures.Future[Graded], str] = {}
        try:
            yield from _until_broken(waiting, jobs, running)
            return
        except futures.BrokenExecutor:
            for student in running.values():  # one of these killed its worker: find out which
                try:
                    yield from _until_broken(iter([student]), 1, {})
                except futures.BrokenExecutor:
                    yield Graded(student, error="the process that was grading it died")


def _until_broken(waiting: Iterator[str], jobs: int, running: dict[futures.Future[Graded], str]) -> Iterator[Graded]:
    pool = _new_pool(jobs)
    try:
        while True:
            for student in itertools.islice(waiting, 2 * jobs - len(running)):
                running[placeholder := futures.Future()] = student  # `submit` raises if the pool is broken already
                running[pool.submit(_grade, student)] = running[placeholder]
                del running[placeholder]
            if not running:
                break
            for future in futures.wait(running, return_when=futures.FIRST_COMPLETED).done:
                yield future.result()
                del running[future]
    except BaseException:
        for worker in multiprocessing.active_children():
            worker.kill()
        raise
    finally:
        pool.shutdown(wait=sys.platform == "linux", cancel_futures=True)


def _new_pool(jobs: int) -> futures.Executor:
    if sys.platform != "linux":  # where forking this process is not safe; the children still use every core
        return futures.ThreadPoolExecutor(jobs)
    return futures.ProcessPoolExecutor(jobs, multiprocessing.get_context("fork"), _enter_worker)


def _enter_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    die_with_parent()


def _grade(student: str) -> Graded:
    return _grader.grade(student)
