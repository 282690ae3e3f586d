# %% [markdown]
# # 06_multi_head

# %% tags=["setup"]
import math

import matplotlib.pyplot as plt
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from attnlab import check, hint, plots


# %% tags=["answer"]
def split_heads(x: Tensor, num_heads: int) -> Tensor:
    """(B, T, C) to (B, H, T, C/H): head h gets the h-th contiguous slice of every token's features."""
    ### BEGIN SOLUTION
    B, T, C = x.shape
    sliced = x.reshape(B, T, num_heads, C // num_heads)  # (B, T, H, d)
    return sliced.transpose(1, 2)  # (B, H, T, d)
    ### END SOLUTION


# %% tags=["answer"]
def merge_heads(x: Tensor) -> Tensor:
    """(B, H, T, d) to (B, T, H*d): the inverse of split_heads. x may be contiguous or not."""
    ### BEGIN SOLUTION
    B, H, T, d = x.shape
    return x.transpose(1, 2).reshape(B, T, H * d)  # (B, T, H, d), then (B, T, C)
    ### END SOLUTION


# %% tags=["answer"]
class MultiHeadAttention(nn.Module):
    """Scaled attention with several heads, for self-attention and cross-attention."""

    def __init__(self, embed_dim: int, num_heads: int) -> None:
        super().__init__()
        ### BEGIN SOLUTION
        if embed_dim % num_heads != 0:
            raise ValueError(f"{num_heads} heads do not divide {embed_dim} features")
        self.embed_dim = embed_dim
        self.num_heads = num_heads
        self.head_dim = embed_dim // num_heads
        self.q_proj = nn.Linear(embed_dim, embed_dim)
        self.k_proj = nn.Linear(embed_dim, embed_dim)
        self.v_proj = nn.Linear(embed_dim, embed_dim)
        self.out_proj = nn.Linear(embed_dim, embed_dim)
        ### END SOLUTION

    def forward(self, x: Tensor, mask: Tensor | None = None, context: Tensor | None = None) -> Tensor:
        """x, (B, Tq, C), attends to context, (B, Tk, C), or to itself if there is none. Return (B, Tq, C)."""
        ### BEGIN SOLUTION
        source = x if context is None else context
        q = split_heads(self.q_proj(x), self.num_heads)  # (B, H, Tq, d)
        k = split_heads(self.k_proj(source), self.num_heads)  # (B, H, Tk, d)
        v = split_heads(self.v_proj(source), self.num_heads)  # (B, H, Tk, d)
        scores = q @ k.transpose(-2, -1) / math.sqrt(self.head_dim)  # (B, H, Tq, Tk)
        if mask is not None:
            hidden = mask.unsqueeze(-3) == 0  # one mask for all heads
            scores = scores.masked_fill(hidden, -math.inf)
        weights = scores.softmax(dim=-1)
        return self.out_proj(merge_heads(weights @ v))
        ### END SOLUTION
