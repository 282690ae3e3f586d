# %% [markdown]
# # 10_inside_gpt2

# %% tags=["setup"]
import math

import matplotlib.pyplot as plt
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from attnlab import check, hint, plots


# %% tags=["answer"]
def gpt2_attention(x: Tensor, w_qkv: Tensor, b_qkv: Tensor, w_out: Tensor, b_out: Tensor, num_heads: int) -> tuple[Tensor, Tensor]:
    """GPT-2's scaled, causal attention on x, (B, T, C), with (in, out) matrices. Return (output, weights)."""
    ### BEGIN SOLUTION
    B, T, C = x.shape
    d = C // num_heads
    parts = (x @ w_qkv + b_qkv).chunk(3, dim=-1)  # three of (B, T, C)
    q, k, v = (part.reshape(B, T, num_heads, d).transpose(1, 2) for part in parts)  # (B, H, T, d)
    scores = q @ k.transpose(-2, -1) / math.sqrt(d)  # (B, H, T, T)
    allowed = torch.ones(T, T, dtype=torch.bool, device=x.device).tril()
    weights = scores.masked_fill(~allowed, -math.inf).softmax(dim=-1)
    merged = (weights @ v).transpose(1, 2).reshape(B, T, C)  # (B, T, C)
    return merged @ w_out + b_out, weights
    ### END SOLUTION


# %% tags=["answer"]
def previous_token_score(weights: Tensor) -> Tensor:
    """(..., T, T) to (...): the mean weight on the token just before, over queries 1..T-1."""
    ### BEGIN SOLUTION
    return weights.diagonal(offset=-1, dim1=-2, dim2=-1).mean(dim=-1)
    ### END SOLUTION


# %% tags=["answer"]
def induction_score(weights: Tensor, period: int) -> Tensor:
    """(..., T, T) to (...): the mean weight from query t to key t-period+1, over queries period..T-1."""
    ### BEGIN SOLUTION
    queries = torch.arange(period, weights.shape[-1], device=weights.device)
    return weights[..., queries, queries - period + 1].mean(dim=-1)
    ### END SOLUTION
