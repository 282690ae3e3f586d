# %% [markdown]
# # 08_vocab_bottleneck

# %% tags=["setup"]
import math
import statistics
from collections.abc import Callable

import matplotlib.pyplot as plt
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from attnlab import check, hint, plots


# %% tags=["answer"]
def time_call(fn: Callable[[], object], synchronize: Callable[[], None], clock: Callable[[], float], warmup: int = 3, repeats: int = 10) -> float:
    """The seconds that one fn() takes to finish on an asynchronous device: a median, after warming up."""
    ### BEGIN SOLUTION
    for _ in range(warmup):
        fn()
    samples = []
    for _ in range(repeats):
        synchronize()  # start on an idle device
        start = clock()
        fn()
        synchronize()  # wait for the work
        samples.append(clock() - start)
    return statistics.median(samples)
    ### END SOLUTION


# %% tags=["answer"]
def attention_flops(batch: int, length: int, d_model: int) -> int:
    """The FLOPs of one attention layer: its four projections and its two T×T products."""
    ### BEGIN SOLUTION
    projections = 4 * length * d_model * d_model
    products = 2 * length * length * d_model
    return 2 * batch * (projections + products)
    ### END SOLUTION


# %% tags=["answer"]
def projection_flops(batch: int, length: int, d_model: int, vocab: int) -> int:
    """The FLOPs of projecting the hidden state to the vocabulary, at every position."""
    ### BEGIN SOLUTION
    return 2 * batch * length * d_model * vocab
    ### END SOLUTION


# %% tags=["answer"]
def crossover_vocab(length: int, d_model: int, layers: int) -> int:
    """The vocabulary size at which the projection costs as many FLOPs as `layers` attention layers."""
    ### BEGIN SOLUTION
    return layers * (4 * d_model + 2 * length)
    ### END SOLUTION


# %% tags=["answer"]
def chunked_cross_entropy(hidden: Tensor, w_out: Tensor, targets: Tensor, chunk_size: int) -> Tensor:
    """The mean loss of hidden, (N, C), through w_out, (V, C), with at most chunk_size rows of logits at a time."""
    ### BEGIN SOLUTION
    losses = []
    for start in range(0, len(hidden), chunk_size):
        rows = slice(start, start + chunk_size)
        logits = hidden[rows] @ w_out.T  # (chunk_size, V)
        losses.append(F.cross_entropy(logits, targets[rows], reduction="sum"))
    return torch.stack(losses).sum() / len(hidden)
    ### END SOLUTION
