"""Boxes, arrows and grids for the lessons' diagrams. A sheet is 100 units wide, and y counts downwards."""

import io
from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure
from matplotlib.patches import Circle, FancyArrowPatch, FancyBboxPatch, Rectangle
from PIL import Image

Point = tuple[float, float]

INK, FAINT, ACCENT = "#1A1A1A", "#666666", "#D55E00"
BLUE, ORANGE, GREEN, PINK, GREY = "#CFE4F3", "#FBE3B0", "#C5EBDD", "#F2D9E7", "#EEEEEE"


class Sheet:
    """Black ink on a white card, which reads the same in a light theme and a dark one."""

    def __init__(self, height: float) -> None:
        self.figure = Figure(figsize=(10, height / 10), dpi=150, facecolor="white")
        self.ax = self.figure.add_axes((0, 0, 1, 1), xlim=(0, 100), ylim=(height, 0))
        self.ax.axis("off")

    def text(self, x: float, y: float, words: str, size: float = 10, colour: str = INK, **style: Any) -> None:
        self.ax.text(x, y, words, fontsize=size, color=colour, **{"ha": "center", "va": "center", **style})

    def shape(self, x: float, y: float, sizes: str) -> None:
        self.text(x, y, sizes, size=9, colour=FAINT, family="monospace")

    def box(
        self, x: float, y: float, width: float, height: float, words: str, fill: str = GREY, here: bool = False
    ) -> None:
        """Centred on (x, y). `here` outlines it as the part that a lesson is about."""
        line: dict[str, Any] = {"ec": ACCENT, "lw": 2.5} if here else {"ec": FAINT, "lw": 0.8}
        corner = (x - width / 2, y - height / 2)
        self.ax.add_patch(FancyBboxPatch(corner, width, height, "round,pad=0,rounding_size=0.7", fc=fill, **line))
        self.text(x, y, words, size=9.5)

    def frame(self, left: float, top: float, right: float, bottom: float, colour: str = FAINT) -> None:
        self.ax.add_patch(Rectangle((left, top), right - left, bottom - top, fill=False, ec=colour, ls="--", lw=0.9))

    def plus(self, x: float, y: float) -> None:
        self.ax.add_patch(Circle((x, y), 1.2, facecolor="white", edgecolor=INK, zorder=3))
        self.text(x, y, "+", size=11, zorder=4)

    def arrow(self, *points: Point, colour: str = INK) -> None:
        """Straight lines through the points, with a head at the last."""
        self.ax.plot(*zip(*points[:-1], strict=True), color=colour, linewidth=1.1)
        head: dict[str, Any] = {"arrowstyle": "-|>", "mutation_scale": 10, "shrinkA": 0, "shrinkB": 0}
        self.ax.add_patch(FancyArrowPatch(points[-2], points[-1], color=colour, linewidth=1.1, **head))

    def grid(self, x: float, y: float, fills: Sequence[Sequence[str]], cell: float = 1.6) -> None:
        """A tensor, centred on (x, y), from a colour for each of its cells."""
        left, top = x - cell * len(fills[0]) / 2, y - cell * len(fills) / 2
        for row, colours in enumerate(fills):
            for column, fill in enumerate(colours):
                corner = (left + column * cell, top + row * cell)
                self.ax.add_patch(Rectangle(corner, cell, cell, facecolor=fill, edgecolor=FAINT, linewidth=0.5))

    def image(self) -> Image.Image:
        """With few colours, since every notebook carries its diagrams inside it."""
        drawn = io.BytesIO()
        self.figure.savefig(drawn, format="png")
        return Image.open(drawn).convert("RGB").quantize(96, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
