"""One module for each `attngrade` command, with `add_arguments(parser)` and `run(args)`.

`args.course` is the course's folder. A command imports the rest inside `run`, so that --help need not wait for it.
"""

from collections.abc import Iterable
from pathlib import Path

from attngrade.course.storage import write_whole
from attngrade.terminal import printable


def say(lines: Iterable[str]) -> None:
    for line in lines:
        print(printable(line))


def write_output(path: Path, content: bytes, notes: Iterable[str] = ()) -> None:
    """Write what a command made, and say so."""
    write_whole(path, content)
    say([*notes, f"Wrote {path}"])
