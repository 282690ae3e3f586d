"""The grader's side of a child: give it jobs, hold it to its limits, and replace it when it dies."""

import json
import os
import signal
import socket
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from attngrade.errors import CourseError
from attngrade.grading import files
from attngrade.grading.config import MB
from attngrade.sandbox import scratch, wire
from attngrade.sandbox.launch import launcher
from attnlab.checking import codec

TICK = 0.1  # seconds between looks at a child that has not answered
MAX_WAIT = 10  # times a step's allowance by the wall clock, however busy the machine is
DISK_MB, DISK_FILES = 500, 2_000


@dataclass(frozen=True)
class Limits:
    seconds: float
    memory_mb: float
    output_chars: int
    confine: bool
    readable: Sequence[str]
    secret: Sequence[str]


class Stopped(Exception):
    """The child did not finish its job. `cause` is time, memory, disk or exit, and `step` is where it had got to."""

    def __init__(self, cause: str, step: int) -> None:
        self.cause, self.step = cause, step


class Session:
    """Runs the jobs of one submission, in a folder that holds a copy of its data files."""

    def __init__(self, limits: Limits, data: dict[Path, Path]) -> None:
        self.limits, self.data = limits, data
        self.most_bytes = DISK_MB * MB + sum(path.stat().st_size for path in data.values())
        self.most_files = DISK_FILES + sum(len(path.parts) for path in data)
        self.child: psutil.Process | None = None
        self.warning = ""  # the line to show if children are not confined
        self.spent = 0.0  # seconds, over all jobs
        self.jobs = 0  # that the present child has been given

    def run(self, job: dict[str, Any], task: bytes, allowances: list[float]) -> dict[str, Any]:
        """`allowances` holds the seconds for each of the job's statements, and then for its check."""
        is_used = self.child is not None
        try:
            return self._run(job, task, allowances)
        except Stopped as stopped:
            self.close()
            if is_used and stopped.cause != "time":  # an earlier job may be to blame
                return self.run(job, task, allowances)
            raise

    def _run(self, job: dict[str, Any], task: bytes, allowances: list[float]) -> dict[str, Any]:
        if self.child is None:
            self._start()
        self.jobs, self.looked = self.jobs + 1, time.monotonic()
        self._begin(0, allowances[0])
        try:
            job = job | {"id": self.jobs, "output_chars": self.limits.output_chars}
            wire.send(self.channel, json.dumps(job).encode(), self._watch)
            wire.send(self.channel, task, self._watch)
            while "step" in (reply := codec.loads(wire.receive(self.channel, self._watch))):
                if reply["id"] == self.jobs and self.step < reply["step"] < len(allowances):  # no winding back
                    self._begin(reply["step"], allowances[reply["step"]])
            if reply["id"] != self.jobs:
                raise wire.Broken
        except (wire.Broken, psutil.Error, ValueError, LookupError, TypeError, RecursionError):
            raise Stopped("exit", self.step) from None
        if reply.get("spoilt", True):
            self.close()
        return reply

    def _start(self) -> None:
        starter = launcher()
        self.folder = tempfile.mkdtemp(dir=starter.folder)
        files.copy_files(self.data, Path(self.folder))
        try:
            self.channel: socket.socket = starter.start_child()
            wire.send(self.channel, json.dumps(vars(self.limits) | {"folder": self.folder}).encode())
            hello = json.loads(wire.receive(self.channel))
        except (wire.Broken, OSError):
            hello = {"error": "it ended at once; any message above says why"}
        if hello["error"]:
            raise CourseError(f"The process that runs students' code did not start: {hello['error']}.")
        self.channel.settimeout(TICK)
        self.child, self.warning, self.jobs = psutil.Process(hello["pid"]), hello["warning"], 0
        self.most_memory = self.child.memory_info().rss + self.limits.memory_mb * MB
        self.cpu = sum(self.child.cpu_times()[:2])

    def _begin(self, step: int, allowance: float) -> None:
        self.step, self.left = step, allowance
        self.deadline = time.monotonic() + MAX_WAIT * allowance

    def _watch(self) -> None:
        """Count the time that the child computes or sleeps, but not the time that it waits for a processor."""
        now = time.monotonic()
        if self.child is None or now - self.looked < TICK:
            return
        with self.child.oneshot():
            status, memory, cpu = self.child.status(), self.child.memory_info().rss, sum(self.child.cpu_times()[:2])
        is_queued = status == psutil.STATUS_RUNNING and sys.platform == "linux"  # elsewhere the status tells little
        used = cpu - self.cpu if is_queued else min(now - self.looked, 2 * TICK)
        self.looked, self.cpu, self.left, self.spent = now, cpu, self.left - used, self.spent + used
        if status == psutil.STATUS_ZOMBIE:
            raise Stopped("exit", self.step)
        if memory > self.most_memory:
            raise Stopped("memory", self.step)
        if self.left < 0 or now > self.deadline:
            raise Stopped("time", self.step)
        if scratch.is_overfull(self.folder, self.most_bytes, self.most_files):
            raise Stopped("disk", self.step)

    def close(self) -> None:
        if self.child is None:
            return
        doomed = [self.child]
        if self.warning:  # only an unconfined child can have started others
            with suppress(psutil.Error):
                doomed += self.child.children(recursive=True)
            with suppress(OSError, AttributeError):
                os.killpg(self.child.pid, signal.SIGKILL)
        for process in doomed:
            with suppress(psutil.Error):
                process.kill()
        self.channel.close()
        scratch.remove(self.folder)
        self.child = None
