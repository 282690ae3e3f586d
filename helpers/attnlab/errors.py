"""Keep errors that are no fault of the learner's code short, or stop them from happening."""

import importlib
import textwrap
from concurrent.futures import ThreadPoolExecutor


class PlainError(ValueError):
    """An error whose sentence says everything, so that a notebook shows it with no traceback."""

    def _render_traceback_(self) -> list[str]:
        # Jupyter would break a long line in the middle of a word.
        return [textwrap.fill(line, 80, break_long_words=False) for line in str(self).splitlines()]


def finish_importing_torch() -> None:
    """Import the part of PyTorch that the first optimizer needs, where the Stop button cannot reach it.

    That takes a second or two. Stopped half-way, it stays broken until the kernel restarts. Stop interrupts only the
    main thread, so another thread does the work.
    """
    with ThreadPoolExecutor(max_workers=1) as other_thread:
        other_thread.submit(importlib.import_module, "torch._dynamo").result()
