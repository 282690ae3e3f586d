"""Turn a known mistake into wrong source code, by editing the reference."""

import re
import textwrap

from attngrade.authoring.spec import Mistake
from attngrade.errors import CourseError

SOLUTION = re.compile(r"( *)### BEGIN SOLUTION\n.*### END SOLUTION", re.DOTALL)


def wrong_sources(source: str, mistake: Mistake) -> list[str]:
    """The source with the mistake made in it, once for each way of making it."""
    if isinstance(mistake.edit, str):
        body = textwrap.dedent(mistake.edit).strip("\n")
        return [_replace_solution(source, body)]
    if isinstance(mistake.edit, list):
        for old, new in mistake.edit:
            source = _replace(source, old, new)
        return [source]
    old, *ways = mistake.edit
    return [_replace(source, old, new) for new in ways]


def _replace_solution(source: str, body: str) -> str:
    if not SOLUTION.search(source):
        raise CourseError(f"There is no solution to replace in:\n{source}")
    return SOLUTION.sub(lambda found: textwrap.indent(body, found[1]), source)


def _replace(source: str, old: str, new: str) -> str:
    if old not in source:
        raise CourseError(f"A known mistake edits {old!r}, which is no longer in:\n{source}")
    return source.replace(old, new)
