# %% [markdown]
# # 04_softmax_peakiness

# %% tags=["setup"]
import math

import matplotlib.pyplot as plt
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from attnlab import check, hint, plots


# %% tags=["answer"]
def stable_softmax(x: Tensor, dim: int = -1, temperature: float = 1.0) -> Tensor:
    """Softmax of x along dim at the given temperature, right even for scores as large as ±10,000."""
    ### BEGIN SOLUTION
    shifted = x - x.amax(dim=dim, keepdim=True)
    exps = (shifted / temperature).exp()
    return exps / exps.sum(dim=dim, keepdim=True)
    ### END SOLUTION


# %% tags=["answer"]
def attention_entropy(weights: Tensor) -> Tensor:
    """The entropy in nats of each row of weights: (..., Tk) to (...). A weight of 0 adds 0."""
    ### BEGIN SOLUTION
    # A zero weight is read as 1 inside the logarithm, so that its term is 0 * 0 and not 0 * -inf.
    logs = weights.masked_fill(weights == 0, 1.0).log()
    return -(weights * logs).sum(dim=-1)
    ### END SOLUTION


# %% tags=["answer"]
def softmax_jacobian(p: Tensor) -> Tensor:
    """From softmax's output p, (n,), the (n, n) matrix whose entry [i, j] is dp_i / dscore_j."""
    ### BEGIN SOLUTION
    return torch.diag(p) - torch.outer(p, p)
    ### END SOLUTION
