# %% [markdown]
# # 01_queries_keys_values

# %% tags=["setup"]
import math

import matplotlib.pyplot as plt
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from attnlab import check, hint, plots


# %% tags=["answer"]
def project_qkv(x: Tensor, w_q: Tensor, w_k: Tensor, w_v: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Project tokens x, (..., T, C), to (q, k, v). Each matrix is (out, C), and there is no bias."""
    ### BEGIN SOLUTION
    q = x @ w_q.T
    k = x @ w_k.T
    v = x @ w_v.T
    return q, k, v
    ### END SOLUTION


# %% tags=["answer"]
def attention_scores(q: Tensor, k: Tensor) -> Tensor:
    """Score each query, (..., Tq, d), against each key, (..., Tk, d): raw dot products, (..., Tq, Tk)."""
    ### BEGIN SOLUTION
    return q @ k.transpose(-2, -1)
    ### END SOLUTION


# %% tags=["answer"]
def attention_weights(scores: Tensor) -> Tensor:
    """Turn each query's scores, (..., Tq, Tk), into softmax weights over the keys."""
    ### BEGIN SOLUTION
    return scores.softmax(dim=-1)
    ### END SOLUTION


# %% tags=["answer"]
def mix_values(weights: Tensor, v: Tensor) -> Tensor:
    """Give each query its weighted sum of the values: (..., Tq, Tk) and (..., Tk, dv) to (..., Tq, dv)."""
    ### BEGIN SOLUTION
    return weights @ v
    ### END SOLUTION


# %% tags=["answer"]
def self_attention(x: Tensor, w_q: Tensor, w_k: Tensor, w_v: Tensor) -> tuple[Tensor, Tensor]:
    """Let the tokens x, (..., T, C), attend to one another, unscaled and unmasked. Return (output, weights)."""
    ### BEGIN SOLUTION
    q, k, v = project_qkv(x, w_q, w_k, w_v)
    scores = attention_scores(q, k)  # (..., T, T)
    weights = attention_weights(scores)
    return mix_values(weights, v), weights
    ### END SOLUTION
