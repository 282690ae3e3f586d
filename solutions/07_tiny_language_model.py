# %% [markdown]
# # 07_tiny_language_model

# %% tags=["setup"]
import math
from collections.abc import Callable

import matplotlib.pyplot as plt
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from attnlab import check, hint, plots

Layer = Callable[[Tensor], Tensor]


# %% tags=["answer"]
def sinusoidal_positions(length: int, d_model: int) -> Tensor:
    """A float32 (T, d_model) table: columns 2i and 2i+1 hold sine and cosine of t / 10000**(2i / d_model)."""
    ### BEGIN SOLUTION
    positions = torch.arange(length, dtype=torch.float32)[:, None]  # (T, 1)
    even = torch.arange(0, d_model, 2, dtype=torch.float32)
    angles = positions / 10000 ** (even / d_model)  # (T, d_model / 2)
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)  # (T, d_model)
    ### END SOLUTION


# %% tags=["answer"]
def transformer_block(x: Tensor, norm1: Layer, attend: Layer, norm2: Layer, feed_forward: Layer) -> Tensor:
    """One pre-norm block on x, (B, T, C): attention, then the feed-forward, each as a residual step."""
    ### BEGIN SOLUTION
    x = x + attend(norm1(x))
    return x + feed_forward(norm2(x))
    ### END SOLUTION


# %% tags=["answer"]
def lm_logits(token_ids: Tensor, token_table: Tensor, position_table: Tensor, body: Layer, w_out: Tensor) -> Tensor:
    """The whole model: token ids, (B, T), to raw logits, (B, T, V)."""
    ### BEGIN SOLUTION
    length = token_ids.shape[1]
    x = token_table[token_ids] + position_table[:length]  # (B, T, C)
    return body(x) @ w_out.T  # (B, T, V)
    ### END SOLUTION


# %% tags=["answer"]
def next_token_loss(logits: Tensor, token_ids: Tensor) -> Tensor:
    """The mean cross-entropy, a scalar, of each position's logits, (B, T, V), against the token after it."""
    ### BEGIN SOLUTION
    guesses = logits[:, :-1]  # (B, T-1, V): nothing follows the last position
    targets = token_ids[:, 1:]  # (B, T-1)
    return F.cross_entropy(guesses.flatten(0, 1), targets.flatten())
    ### END SOLUTION


# %% tags=["answer"]
def next_token_distribution(logits: Tensor, temperature: float = 1.0, top_k: int | None = None) -> Tensor:
    """From logits, (B, T, V), the probabilities, (B, V), of the token that comes after the last."""
    ### BEGIN SOLUTION
    last = logits[:, -1] / temperature  # (B, V)
    if top_k is not None:
        lowest_kept = last.topk(min(top_k, last.shape[-1])).values[:, -1:]  # (B, 1)
        last = last.masked_fill(last < lowest_kept, -math.inf)
    return last.softmax(dim=-1)
    ### END SOLUTION
