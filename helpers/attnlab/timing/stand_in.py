"""A stand-in for a GPU's queue. It is no GPU, and no faster than the CPU: it only makes you wait in the same places."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from attnlab.device import device_name, synchronize


@dataclass(frozen=True)
class Pending:
    """A tensor that may not have been computed yet. As on a GPU, only asking for a value waits."""

    result: Callable[[], Tensor]

    def __getitem__(self, index: Any) -> "Pending":
        return Pending(lambda: self.result()[index])

    def item(self) -> float:
        return self.result().item()


class StandIn:
    """Runs real work, in order, on a worker thread. With `depth` jobs unfinished, the next launch has to wait."""

    name = "Stand-in (a CPU thread)"

    def __init__(self, depth: int = 128) -> None:
        self._worker = ThreadPoolExecutor(max_workers=1, thread_name_prefix="stand-in")
        self._room = threading.Semaphore(depth)
        self._error: BaseException | None = None

    def launch(self, work: Callable[[], Tensor]) -> Pending:
        """Queue the work, and return without waiting for it."""
        self._room.acquire()
        job = self._worker.submit(work)
        job.add_done_callback(self._finished)
        return Pending(job.result)

    def synchronize(self) -> None:
        """Wait until the queue is empty. As on a GPU, this is where an error in queued work comes to light."""
        self._worker.submit(lambda: None).result()
        error, self._error = self._error, None
        if error:
            raise error

    def _finished(self, job: Future[Tensor]) -> None:
        self._error = self._error or job.exception()
        self._room.release()


class RealGpu:
    """The stand-in's two methods, for a device that has a queue of its own."""

    def __init__(self, device: torch.device) -> None:
        self.device, self.name = device, device_name(device)

    def launch(self, work: Callable[[], Tensor]) -> Tensor:
        return work()

    def synchronize(self) -> None:
        synchronize(self.device)


def gpu_or_stand_in(device: torch.device) -> RealGpu | StandIn:
    return StandIn() if device.type == "cpu" else RealGpu(device)
