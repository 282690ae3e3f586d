"""Attention Lab's helpers: `check` says whether an answer is right and why not, and `hint` gives a nudge."""

from attnlab import unsolved
from attnlab.checking import CheckFailed, check, hint

__all__ = ["CheckFailed", "check", "hint"]

unsolved.explain_in_notebooks()
