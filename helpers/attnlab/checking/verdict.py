"""What a check concludes, and how that reads."""

import re
from dataclasses import dataclass


def without_colour(text: str) -> str:
    return re.sub(r"\x1b\[[0-9;]*m", "", text)


@dataclass(frozen=True)
class Verdict:
    name: str
    status: str  # "passed", "failed" or "not_attempted"
    says: str  # the cause: no value from any case, so it is safe to show for a hidden key
    details: str = ""  # the example, with its heat maps' colours: never shown for a hidden key
    named: bool = False  # whether `says` points at a cause

    @property
    def heading(self) -> str:
        """Of a verdict that is no pass."""
        return f"{'✗' if self.status == 'failed' else '○'} {self.name}"

    def text(self, colour: bool = False) -> str:
        if self.status == "passed":
            return f"✓ {self.name}: {self.says}"
        pieces = [f"\x1b[1m{self.heading}\x1b[0m\n{self.says}", self.details, f"Stuck? hint({self.name})"]
        text = "\n\n".join(piece for piece in pieces if piece)
        return text if colour else without_colour(text)
