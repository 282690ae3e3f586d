"""Pictures of a trained model's causal heads, from their weights, (layers, H, T, T)."""

import math
from collections.abc import Sequence

import matplotlib.pyplot as plt
import torch
from torch import Tensor

from attnlab import plots
from attnlab.errors import PlainError

__all__ = ["MOST_TOKENS", "draw_heads", "draw_layer"]

MOST_TOKENS = 60  # with more, a picture that fits the page has no room for its words
_INCHES_A_WORD = 0.15


def draw_heads(weights: Tensor, heads: Sequence[tuple[int, int]], words: Sequence[str] | None = None) -> None:
    """Each (layer, head), side by side. With many words, each head gets a larger picture of its own."""
    layers, count, length, _ = weights.shape
    if not heads or any(layer not in range(layers) or head not in range(count) for layer, head in heads):
        raise PlainError(f"Choose pairs of a layer from 0 to {layers - 1} and a head from 0 to {count - 1}: {heads}.")
    side = max(3.9, 1.5 + _INCHES_A_WORD * len(words or ()))
    in_a_row = 3 if side == 3.9 else 1
    past = torch.arange(length)[:, None] >= torch.arange(length)
    for start in range(0, len(heads), in_a_row):
        row = heads[start : start + in_a_row]
        axes = plots.panels(len(row), width=1.08 * side, height=side, squeeze=False)[0]
        for ax, (layer, head) in zip(axes, row, strict=True):
            title = f"Head {layer}.{head}"
            plots.heatmap(weights[layer, head], words, words, title=title, mask=past, limits=(0, 1), ax=ax)
        plt.show()


def draw_layer(weights: Tensor, layer: int) -> None:
    """Every head of one layer, small and without words."""
    rows = math.ceil(weights.shape[1] / 6)
    _, axes = plt.subplots(rows, 6, figsize=(9, 1.7 * rows), layout="constrained", facecolor="white")
    for head, ax in enumerate(axes.flat):
        ax.set(xticks=[], yticks=[], visible=head < weights.shape[1])
        if ax.get_visible():
            ax.imshow(weights[layer, head], cmap="Blues", vmin=0, vmax=1)
            ax.set_title(f"{layer}.{head}", fontsize=10)
    plt.show()
