# %% [markdown]
# # 05_normalization

# %% tags=["setup"]
import math

import matplotlib.pyplot as plt
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from attnlab import check, hint, plots


# %% tags=["answer"]
def layer_norm(x: Tensor, gamma: Tensor, beta: Tensor, eps: float = 1e-5) -> Tensor:
    """Normalise each token of x, (..., C), over its own features; then scale by gamma and shift by beta."""
    ### BEGIN SOLUTION
    mean = x.mean(dim=-1, keepdim=True)
    var = x.var(dim=-1, keepdim=True, correction=0)
    return (x - mean) / torch.sqrt(var + eps) * gamma + beta
    ### END SOLUTION


# %% tags=["answer"]
def batch_norm(x: Tensor, gamma: Tensor, beta: Tensor, eps: float = 1e-5) -> Tensor:
    """Normalise each feature of x, (N, C) or (B, T, C), over all other dimensions; then scale and shift."""
    ### BEGIN SOLUTION
    others = tuple(range(x.ndim - 1))
    mean = x.mean(dim=others, keepdim=True)
    var = x.var(dim=others, keepdim=True, correction=0)
    return (x - mean) / torch.sqrt(var + eps) * gamma + beta
    ### END SOLUTION


# %% tags=["answer"]
def update_running_stats(x: Tensor, running_mean: Tensor, running_var: Tensor, momentum: float = 0.1) -> tuple[Tensor, Tensor]:
    """The new (mean, var), each (C,), that nn.BatchNorm1d would keep after seeing the batch x, (N, C)."""
    ### BEGIN SOLUTION
    mean = (1 - momentum) * running_mean + momentum * x.mean(dim=0)
    var = (1 - momentum) * running_var + momentum * x.var(dim=0)
    return mean, var
    ### END SOLUTION


# %% tags=["answer"]
def rms_norm(x: Tensor, gamma: Tensor, eps: float = 1e-5) -> Tensor:
    """Bring each token of x, (..., C), to a root mean square of 1; then scale by gamma."""
    ### BEGIN SOLUTION
    mean_square = x.square().mean(dim=-1, keepdim=True)
    return x / torch.sqrt(mean_square + eps) * gamma
    ### END SOLUTION
