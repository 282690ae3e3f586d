"""The course's pictures: one colour-blind-safe style, heat maps with words on their axes, and sliders."""

from collections.abc import Callable, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator
from torch import Tensor

__all__ = ["BLUE", "GREEN", "GREY", "ORANGE", "PINK", "RED", "heatmap", "panels", "slider"]

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
BLUE, ORANGE, GREEN, RED, PINK, GREY = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#666666"


def panels(count: int = 1, *, width: float = 4.4, height: float = 3.4, **options: Any) -> Any:
    """A new figure with `count` panels in a row: one Axes, or an array of them. White, so a dark theme can read it."""
    size = (width * count, height)
    figure, axes = plt.subplots(1, count, figsize=size, layout="constrained", facecolor="white", **options)
    for ax in figure.axes:
        ax.set_prop_cycle(color=[BLUE, ORANGE, GREEN, RED, PINK, GREY])
        ax.spines[["top", "right"]].set_visible(False)
    return axes


def heatmap(
    matrix: Tensor,
    rows: Sequence[str] | None = None,
    columns: Sequence[str] | None = None,
    *,
    title: str = "",
    ylabel: str = "query",
    xlabel: str = "key",
    mask: Tensor | None = None,
    limits: tuple[float, float] | None = None,
    ax: Axes | None = None,
) -> None:
    """Draw a matrix. Cells where `mask` is False are hatched, so that hidden never looks like a weight of zero."""
    ax = ax or panels()
    values = matrix.detach().cpu().double().numpy()
    shown = np.ones(values.shape, bool) if mask is None else torch.broadcast_to(mask != 0, values.shape).cpu().numpy()
    finite = values[shown & np.isfinite(values)]
    largest = float(np.abs(finite).max(initial=0)) or 1.0
    low, high = limits or (-largest if (finite < 0).any() else 0.0, largest)
    colours = plt.get_cmap("PuOr" if low < 0 else "Blues").with_extremes(bad=(0, 0, 0, 0))
    image = ax.imshow(np.ma.masked_where(~shown, values), cmap=colours, vmin=low, vmax=high, aspect="auto")
    if not shown.all():  # the hatching lies behind the image, and shows through its hidden cells
        ax.add_patch(Rectangle((0, 0), 1, 1, transform=ax.transAxes, fc="0.85", ec="0.55", hatch="///", zorder=-1))
    if max(values.shape) <= 10:
        whole = bool((finite == finite.round()).all())
        for i, j in np.argwhere(shown):
            dark = np.isfinite(values[i, j]) and sum(colours(image.norm(values[i, j]))[:3]) < 1.5
            text = f"{values[i, j] + 0.0:.{0 if whole else 2}f}"
            ax.text(j, i, text, ha="center", va="center", fontsize=8, color="white" if dark else "black")
    else:
        ax.figure.colorbar(image, ax=ax)
    for axis, words in ((ax.yaxis, rows), (ax.xaxis, columns)):
        if words is None:
            axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        else:
            axis.set_ticks(range(len(words)), words, parse_math=False)  # a "$" in a token is no formula
    if columns is not None and len(columns) * max(map(len, columns)) > 36:
        ax.tick_params(axis="x", labelrotation=90)
    ax.set(title=title, xlabel=xlabel, ylabel=ylabel)


def slider(draw: Callable[..., None], **choices: Sequence[Any]) -> None:
    """Call `draw` again whenever a slider moves. Each keyword names an argument of `draw` and lists its values."""
    import ipywidgets  # only here, so that everything else works without Jupyter
    from IPython.display import display

    style = {"description_width": "initial"}
    sliders = {
        name: ipywidgets.SelectionSlider(options=list(values), description=name, continuous_update=False, style=style)
        for name, values in choices.items()
    }
    display(ipywidgets.VBox([*sliders.values(), ipywidgets.interactive_output(draw, sliders)]))
