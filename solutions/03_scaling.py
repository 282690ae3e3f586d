# %% [markdown]
# # 03_scaling

# %% tags=["setup"]
import math

import matplotlib.pyplot as plt
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from attnlab import check, hint, plots


# %% tags=["answer"]
def dot_product_variance(d_k: int, n_samples: int, scaled: bool = False) -> float:
    """Estimate the variance of q·k from n_samples independent pairs of standard normal d_k-vectors."""
    ### BEGIN SOLUTION
    q = torch.randn(n_samples, d_k)
    k = torch.randn(n_samples, d_k)
    dots = (q * k).sum(dim=-1)  # (n_samples,)
    if scaled:
        dots = dots / math.sqrt(d_k)
    return dots.var().item()
    ### END SOLUTION


# %% tags=["answer"]
def scaled_dot_product_attention(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Scaled attention of q, (..., Tq, d), on k, (..., Tk, d), and v, (..., Tk, dv). Return (output, weights)."""
    ### BEGIN SOLUTION
    scores = q @ k.transpose(-2, -1) / math.sqrt(q.shape[-1])  # (..., Tq, Tk)
    if mask is not None:
        scores = scores.masked_fill(mask == 0, -math.inf)
    weights = scores.softmax(dim=-1)
    return weights @ v, weights
    ### END SOLUTION
