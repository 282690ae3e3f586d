"""The warm parent: it imports PyTorch once, and forks a child for each channel that it is sent.

It is started afresh and reads no message, so it never holds a key or a submission for a child to find in memory.
When the grader goes, however suddenly, it ends its children and removes their files.
"""

import gc
import importlib
import os
import signal
import socket
import sys
from contextlib import suppress

from attngrade.sandbox import confine, scratch, selftest

PRELOADED = ["matplotlib.pyplot", "numpy.testing", "statistics", "attnlab.plots", "attnlab.training", "attnlab.text"]


def warm_up() -> None:
    """Pay here for what PyTorch and the probe do only the first time."""
    import torch

    from attnlab.checking import codec
    from attnlab.checking.observation import observe

    torch.set_num_threads(1)  # a pool of threads would not survive the fork
    for name in PRELOADED:
        with suppress(ImportError):
            importlib.import_module(name)
    layer = torch.nn.Linear(3, 3)

    def exercise(x: torch.Tensor) -> torch.Tensor:
        y = torch.func.functional_call(layer, {"weight": x[0], "bias": x[0, 0]}, (x,))
        return torch.einsum("...ij,...jk->...ik", y, (x @ x).softmax(-1)).masked_fill(x > 0, 0.0)

    cases = [{"adds": "", "args": {"x": torch.ones(2, 3, 3)}, "nudge": ["x"]}]
    codec.loads(codec.dumps(observe(exercise, {"probe": "function", "cases": cases})))


def main(control: socket.socket, folder: str, children: set[int]) -> None:
    guards = selftest.working_guards(folder)
    warm_up()
    from attngrade.sandbox import child, notebook
    from attngrade.sandbox.libraries import Libraries

    notebook.install()
    libraries = Libraries()
    gc.collect()
    gc.freeze()  # or each child's collector would copy every page of ours
    while channels := socket.recv_fds(control, 1, 1)[1]:
        if (pid := os.fork()) == 0:
            try:
                control.close()
                os.setsid()
                confine.die_with_parent()
                child.serve(socket.socket(fileno=channels[0]), guards, libraries)
            finally:
                os._exit(0)
        os.close(channels[0])
        children -= {each for each in children if os.waitpid(each, os.WNOHANG)[0]}
        children.add(pid)


def end(children: set[int]) -> None:
    for pid in children:
        for kill in (os.killpg, os.kill):
            with suppress(OSError):
                kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)


if __name__ == "__main__":
    started: set[int] = set()
    try:
        with suppress(ConnectionError):
            main(socket.socket(fileno=int(sys.argv[1])), sys.argv[2], started)
    finally:
        end(started)
        scratch.remove(sys.argv[2])
    os._exit(0)  # unloading PyTorch takes half a second
