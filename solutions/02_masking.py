# %% [markdown]
# # 02_masking

# %% tags=["setup"]
import math

import matplotlib.pyplot as plt
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from attnlab import check, hint, plots


# %% tags=["answer"]
def causal_average(x: Tensor) -> Tensor:
    """For x, (..., T, C), return the same shape with position t holding the mean of positions 0..t."""
    ### BEGIN SOLUTION
    length = x.shape[-2]
    counts = torch.arange(1, length + 1, dtype=x.dtype, device=x.device)
    return x.cumsum(dim=-2) / counts[:, None]
    ### END SOLUTION


# %% tags=["answer"]
def causal_mask(length: int) -> Tensor:
    """A bool (T, T) mask, on the CPU: True where a query may attend, which is to itself and to its past."""
    ### BEGIN SOLUTION
    return torch.ones(length, length, dtype=torch.bool).tril()
    ### END SOLUTION


# %% tags=["answer"]
def padding_mask(token_ids: Tensor, pad_id: int) -> Tensor:
    """From token ids, (B, T), a bool (B, 1, T) mask that hides every pad key, wherever it stands."""
    ### BEGIN SOLUTION
    return (token_ids != pad_id).unsqueeze(1)  # (B, 1, T)
    ### END SOLUTION


# %% tags=["answer"]
def combine_masks(causal: Tensor, padding: Tensor) -> Tensor:
    """From bool masks (T, T) and (B, 1, T), the bool (B, T, T) mask that obeys the two of them."""
    ### BEGIN SOLUTION
    return causal & padding
    ### END SOLUTION


# %% tags=["answer"]
def masked_softmax(scores: Tensor, mask: Tensor) -> Tensor:
    """Softmax over the keys that the bool mask allows. Hidden keys, and rows with no key, get exactly 0."""
    ### BEGIN SOLUTION
    # The lowest finite number fits every dtype, and keeps a row with no key free of NaN.
    fill = torch.finfo(scores.dtype).min
    weights = scores.masked_fill(~mask, fill).softmax(dim=-1)
    return weights * mask
    ### END SOLUTION


# %% tags=["answer"]
def mask_and_renormalize(weights: Tensor, mask: Tensor) -> Tensor:
    """Set the weights that the bool mask hides to 0, and rescale each row so that it sums to 1 again."""
    ### BEGIN SOLUTION
    kept = weights * mask
    return kept / kept.sum(dim=-1, keepdim=True)
    ### END SOLUTION
