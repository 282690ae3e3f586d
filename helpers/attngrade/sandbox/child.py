"""The process that runs one student's code. It is given inputs, and never an expected value."""

import json
import os
import socket
import sys
import tempfile
import threading
import warnings
from contextlib import suppress
from typing import Any

import psutil
import torch

from attngrade.grading.config import MB
from attngrade.sandbox import confine, notebook, selftest, wire
from attngrade.sandbox.libraries import Libraries
from attnlab.checking import codec
from attnlab.checking.observation import observe

ADDRESS_SLACK_MB = 512  # threads and libraries reserve addresses that they never fill
MAX_FILE_MB = 64
MAX_OPEN_FILES = 64


def serve(channel: socket.socket, guards: list[str], libraries: Libraries) -> None:
    """Confine this process, then do one job after another until the grader hangs up."""
    order = json.loads(wire.receive(channel))
    guards = guards if order["confine"] else []
    hello = {"pid": os.getpid(), "warning": selftest.warning(guards), "error": ""}
    try:
        enter(order, guards)
    except Exception as error:
        hello["error"] = repr(error)
    wire.send(channel, json.dumps(hello).encode())
    while not hello["error"]:
        job = json.loads(wire.receive(channel))
        task = wire.receive(channel)
        os.chdir(order["folder"])
        out_of_memory = json.dumps({"id": job["id"], "raised": "MemoryError"}).encode()
        try:
            reply = do(job, task, channel, libraries)
        except MemoryError:
            reply = out_of_memory
        if os.getpid() != hello["pid"]:  # unconfined code has forked, and only one of us may answer
            os._exit(0)
        wire.send(channel, reply)


def serve_cold(channel: socket.socket) -> None:
    """Where there is no fork, each child starts from nothing."""
    torch.set_num_threads(1)
    notebook.install()
    with suppress(wire.Broken):
        serve(channel, [], Libraries())


def enter(order: dict[str, Any], guards: list[str]) -> None:
    folder = tempfile.tempdir = order["folder"]
    os.environ.update(HOME=folder, USER="student", TMPDIR=folder, MPLBACKEND="Agg", NBGRADER_EXECUTION="autograde")
    sys.dont_write_bytecode = True
    warnings.simplefilter("ignore")
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(nowhere, stream)
    if sys.platform != "win32":
        import resource

        addresses = psutil.Process().memory_info().vms + int((order["memory_mb"] + ADDRESS_SLACK_MB) * MB)
        for limit, most in [
            (resource.RLIMIT_AS, addresses),
            (resource.RLIMIT_FSIZE, MAX_FILE_MB * MB),
            (resource.RLIMIT_NOFILE, MAX_OPEN_FILES),
            (resource.RLIMIT_CORE, 0),
        ]:
            with suppress(ValueError, OSError):  # it is lower already, or macOS has no such limit
                resource.setrlimit(limit, (most, most))
    if "files" in guards:
        confine.restrict_files(confine.readable_paths(order["readable"], order["secret"]), folder)
    sys.path.append(folder)
    if "calls" in guards:
        confine.restrict_calls()


def do(job: dict[str, Any], task: bytes, channel: socket.socket, libraries: Libraries) -> bytes:
    """Run the job's statements in a new namespace; then probe its answer, or run its test."""
    namespace, depth = notebook.new_namespace(), sys.getrecursionlimit()
    reply: dict[str, Any] = {"id": job["id"], "errors": []}

    def announce(step: int) -> None:
        wire.send(channel, b'{"id":%d,"step":%d}' % (job["id"], step))

    def attempt(step: int) -> str:
        try:
            notebook.run(job["statements"][step], namespace, f"statement-{job['id']}-{step}")
        except ModuleNotFoundError as error:
            return f"ModuleNotFoundError: {error}"
        except BaseException as error:
            return type(error).__name__
        return ""

    errors = {}
    for step in range(len(job["statements"])):
        announce(step)
        errors[step] = attempt(step)
    announce(len(job["statements"]))
    for step in errors:
        if errors[step] == "NameError" and step in job["again"]:  # the cells may have been run in another order
            errors[step] = attempt(step)
    reply["errors"] = [error for error in errors.values() if error]
    spoilt = libraries.restore()
    try:
        if job["test"]:
            reply["test"] = notebook.run_test(job["test"], namespace, job["output_chars"])
        elif job["name"] in namespace:
            reply["observed"] = observe(namespace[job["name"]], codec.loads(task))
    except BaseException as error:
        reply["raised"] = type(error).__name__
    spoilt |= libraries.restore()
    reply["spoilt"] = spoilt or threading.active_count() > 1 or sys.getrecursionlimit() != depth
    return codec.dumps(reply)
