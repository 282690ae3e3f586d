"""Attention Lab's helpers: `check` says whether an answer is right and why not, and `hint` gives a nudge."""

from attnlab import unsolved
from attnlab.checking import CheckFailed, check, hint
from attnlab.unsolved import progress

__all__ = ["CheckFailed", "check", "hint", "progress"]

unsolved.explain_in_notebooks()
