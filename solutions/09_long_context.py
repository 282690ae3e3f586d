# %% [markdown]
# # 09_long_context

# %% tags=["setup"]
import math

import matplotlib.pyplot as plt
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from attnlab import check, hint, plots

Cache = tuple[Tensor, Tensor]


# %% tags=["answer"]
def attention_matrix_bytes(batch: int, heads: int, length: int, layers: int, bytes_per_value: int) -> int:
    """The bytes that one T×T matrix for each example, head and layer take in all."""
    ### BEGIN SOLUTION
    return batch * heads * layers * length**2 * bytes_per_value
    ### END SOLUTION


# %% tags=["answer"]
def tiled_attention(q: Tensor, k: Tensor, v: Tensor, block_size: int) -> Tensor:
    """The output, (..., Tq, dv), of scaled, unmasked attention, scoring at most block_size keys at a time."""
    ### BEGIN SOLUTION
    top = q.new_full((*q.shape[:-1], 1), -math.inf)  # (..., Tq, 1): the highest score so far
    total = torch.zeros_like(top)
    mixed = q.new_zeros(*q.shape[:-1], v.shape[-1])  # (..., Tq, dv)
    for start in range(0, k.shape[-2], block_size):
        block = slice(start, start + block_size)
        scores = q @ k[..., block, :].transpose(-2, -1) / math.sqrt(q.shape[-1])  # (..., Tq, block_size)
        new_top = torch.maximum(top, scores.amax(dim=-1, keepdim=True))
        rescale = (top - new_top).exp()  # restates the earlier sums against the new maximum
        exps = (scores - new_top).exp()
        total = total * rescale + exps.sum(dim=-1, keepdim=True)
        mixed = mixed * rescale + exps @ v[..., block, :]
        top = new_top
    return mixed / total
    ### END SOLUTION


# %% tags=["answer"]
def decode_step(q: Tensor, k: Tensor, v: Tensor, cache: Cache | None) -> tuple[Tensor, Cache]:
    """Scaled attention for the newest token, whose q, k and v are (B, H, 1, d). Return (output, new_cache)."""
    ### BEGIN SOLUTION
    keys, values = k, v
    if cache is not None:
        keys = torch.cat([cache[0], k], dim=2)  # (B, H, t+1, d)
        values = torch.cat([cache[1], v], dim=2)
    return F.scaled_dot_product_attention(q, keys, values), (keys, values)
    ### END SOLUTION
