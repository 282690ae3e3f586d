# %% [markdown]
# # 09 · Long context: why does long text cost so much?
#
# A model's **context** is the T tokens that it can read at once. Every query meets every key, so twice the context
# makes four times the scores. You will measure that **quadratic wall**, and build two ideas that large models use to
# live with it. Neither changes the result. This notebook is optional.
#
# - **You will build** a memory estimate, attention that never holds all its scores, and a key-value cache.
# - **Time** about 60 minutes.
# - **You need** softmax's shift by the maximum from [notebook 04](04_softmax_peakiness.ipynb), heads from
#   [notebook 06](06_multi_head.ipynb), and slopes and FLOPs from [notebook 08](08_vocab_bottleneck.ipynb).
#
# An exercise on tensors keeps its input's dtype and device (give any tensor that you create `device=x.device`), lets
# gradients flow, and leaves its inputs unchanged; `...` is any number of leading dimensions, none included. Stuck? Run
# `hint(name)`.

# %% tags=["setup"]
import math
import statistics
import time
from collections.abc import Callable
from functools import partial

import matplotlib.pyplot as plt
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from attnlab import check, hint, plots, timing

Cache = tuple[Tensor, Tensor]

# %% [markdown]
# ## 1. Measure the wall
#
# "the cat sat" makes 3 × 3 = 9 scores, and "the cat sat on the mat" makes 36. To see what that costs, we need attention
# as you wrote it in notebook 03, which builds the whole T×T matrix. We call that **plain** attention. PyTorch computes
# it that way when asked for its `MATH` method.
#
# **Predict.** On log axes, a cost proportional to $T^p$ is a line of slope $p$. What is the slope for plain attention's
# time? And for its peak memory?
#
# <details><summary>Answer</summary>
#
# About 2 for both, once T is large enough for the T×T matrix to outweigh everything else.
#
# </details>

# %%
LENGTHS = [256, 512, 1024, 2048, 4096]


def random_qkv(length: int, heads: int = 1) -> tuple[Tensor, ...]:
    torch.manual_seed(0)
    return torch.randn(3, 1, heads, length, 64).unbind()  # three of (B, H, T, d)


def plain_attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    with sdpa_kernel(SDPBackend.MATH):
        return F.scaled_dot_product_attention(q, k, v)


def median_ms(fn: Callable[[], object]) -> float:
    return 1000 * statistics.median(timing.benchmark(fn, repeats=3))


def peak_mib(fn: Callable[[], object]) -> float:
    return timing.peak_bytes(fn) / 2**20


def measure(attend: Callable[[Tensor, Tensor, Tensor], Tensor]) -> dict[str, list[float]]:
    calls = [partial(attend, *random_qkv(length)) for length in LENGTHS]
    return {"length": LENGTHS, "median_ms": [*map(median_ms, calls)], "peak_mib": [*map(peak_mib, calls)]}


def draw_costs(title: str, methods: dict[str, dict[str, list[float]]]) -> None:
    axes = plots.panels(2, width=4.8, height=3.7)
    for ax, cost, ylabel in zip(axes, ("median_ms", "peak_mib"), ("time (ms)", "peak memory (MiB)"), strict=True):
        for (name, costs), marker in zip(methods.items(), "os^", strict=False):
            slope = timing.slope(costs["length"][-3:], costs[cost][-3:])  # over the three longest
            ax.loglog(costs["length"], costs[cost], marker=marker, label=f"{name}: slope {slope:.1f}")
        ax.set_xticks(costs["length"], [f"{length:,}" for length in costs["length"]])
        ax.yaxis.set_major_formatter("{x:,g}")
        ax.minorticks_off()
        ax.set(xlabel="length T", ylabel=ylabel)
        ax.legend(loc="upper left")
    ax.figure.suptitle(title, fontsize=11)
    plt.show()


# %% tags=["varies"]
ON_CPU = "Your CPU: float32, one head, d = 64, median of 3"

plain = measure(plain_attention)
draw_costs(ON_CPU, {"plain": plain})

# %% [markdown]
# The slopes are fitted to the three longest lengths. Each doubling of T takes about four times the memory and four
# times the time. (The time's slope is only roughly 2: it rises where the matrix outgrows the processor's small, fast
# memory, and wobbles on a busy machine.) And this is one head of one layer.
#
# ### Exercise: `attention_matrix_bytes`
#
# Training keeps every attention matrix for the backward pass. How much memory is that?
#
# The check asks for:
# - one T×T matrix, where T is `length`, for each example of the batch, each head and each layer;
# - `bytes_per_value` bytes for each entry (4 in `float32`), with no saving for the causal mask;
# - the total in bytes, as a Python `int`.


# %% tags=["answer"]
def attention_matrix_bytes(batch: int, heads: int, length: int, layers: int, bytes_per_value: int) -> int:
    """The bytes that one T×T matrix for each example, head and layer take in all."""
    ### BEGIN SOLUTION
    return batch * heads * layers * length**2 * bytes_per_value
    ### END SOLUTION


# %% [markdown]
# ### Myth check: "GPT-3's attention matrices take 1.5 GB"
#
# GPT-3 has 96 layers of 96 heads, and T = 2,048.
#
# **Predict.** Take one example, in `float32`, with plain attention in every layer. Is 1.5 GB about right?
#
# <details><summary>Answer</summary>
#
# No: it is about a hundred times too low.
#
# </details>

# %%
for heads in (1, 96):
    size = attention_matrix_bytes(1, heads, 2048, 96, 4)
    print(f"heads = {heads:2}: {size / 1e9:5.1f} GB, which is {size / 2**30:5.1f} GiB")

# %%
contexts = [2**power for power in range(9, 18)]
ax = plots.panels(width=6.4)
for name, heads, layers, marker in [("GPT-3", 96, 96, "o"), ("GPT-2 small", 12, 12, "s")]:
    sizes = [attention_matrix_bytes(1, heads, length, layers, 4) / 1e9 for length in contexts]
    ax.loglog(contexts, sizes, marker=marker, label=f"{name}: {layers} layers of {heads} heads")
ax.axhline(80, color=plots.GREY, linestyle="--", label="an H100's memory: 80 GB")
ax.xaxis.set_major_formatter("{x:,.0f}")
ax.yaxis.set_major_formatter("{x:,.7g}")
ax.set(title="The attention matrices of one example, in float32", xlabel="length T", ylabel="memory (GB)")
ax.legend()
plt.show()

# %% [markdown]
# **Verdict.** False. That figure counts one head in each layer (and is in GiB, units of 2³⁰ bytes). Every head has a
# matrix of its own, which makes 155 GB: more than a whole H100 holds. Even GPT-2 small would hit the dashed line before
# T = 16,384.
#
# ### Myth check: "Adam makes it worse, by keeping state for the attention matrix"
#
# An **optimiser** is the rule that turns gradients into a training step. The usual one, **Adam**, keeps running
# averages from one step to the next: its **state**.
#
# **Predict.** We train one attention layer for a step, at three lengths. Does Adam's state grow with T?
#
# <details><summary>Answer</summary>
#
# No. It is the same at every length.
#
# </details>


# %%
def adam_state(length: int) -> tuple[int, int]:
    """How many parameters a layer has, and how many averages Adam keeps after one step."""
    layer, x = nn.MultiheadAttention(32, 4, batch_first=True), torch.randn(1, length, 32)
    adam = torch.optim.Adam(layer.parameters())
    layer(x, x, x)[0].sum().backward()
    adam.step()
    kept = [value for state in adam.state.values() for name, value in state.items() if name != "step"]
    return sum(parameter.numel() for parameter in layer.parameters()), sum(value.numel() for value in kept)


for length in (8, 64, 512):
    print("T = {:3}: {:,} parameters, and Adam keeps {:,} numbers".format(length, *adam_state(length)))

# %% [markdown]
# **Verdict.** False. Adam keeps two numbers for each *parameter*. The attention matrix is no parameter: it is computed
# afresh from each input, and thrown away after the backward pass.
#
# ## 2. Online softmax: one block at a time
#
# We want only attention's output. Must we hold all the scores to get it? Softmax seems to need the whole row, to divide
# by its sum. But write one query's output as a fraction, with scores $s_j$ and values $v_j$:
#
# $$\text{output} = \frac{\sum_j e^{s_j - m}\, v_j}{\sum_j e^{s_j - m}}$$
#
# The numerator and the denominator are sums, and a sum can be added up a **block** of keys at a time (a few keys, not a
# transformer block). The snag is $m$, the largest score, which we subtract so that nothing overflows. Part-way along,
# we know only the largest *so far*.
#
# Try one query on four keys, in blocks of two:
#
# | | the | cat | sat | down |
# |---|---|---|---|---|
# | score | 1 | 2 | 4 | 3 |
# | value | 10 | 20 | 30 | 40 |
#
# After the first block, $m = 2$. The denominator is $e^{-1} + e^{0} = 1.368$, and the numerator is
# $10\,e^{-1} + 20\,e^{0} = 23.68$. We keep those three numbers, and forget the block.
#
# **Predict.** The second block raises $m$ to 4, so both sums were made with the wrong $m$. Can you mend them without
# seeing the first block again?
#
# <details><summary>Answer</summary>
#
# Yes. Every old term is too large by the same factor, $e^2$, and so is any sum of them.
#
# </details>

# %%
numerator = 23.68 / math.e**2 + 30 + 40 / math.e
denominator = 1.368 / math.e**2 + 1 + 1 / math.e
print(f"block by block: {numerator / denominator:.2f}")
print(f"all at once:    {F.softmax(torch.tensor([1.0, 2, 4, 3]), 0).dot(torch.tensor([10.0, 20, 30, 40])):.2f}")

# %% [markdown]
# This is **online softmax**. Every query can do it at the same time, each with its own $m$ and its own sums. Then only
# one strip of the score matrix exists at any moment. Here the hatched cells are not masked, only not in memory.

# %%
WORDS = ["the", "cat", "sat", "on", "the", "mat"]

queries, keys, _ = (tensor[0, 0] for tensor in random_qkv(6))
for block, ax in enumerate(plots.panels(3, width=3.6)):
    held, title = torch.arange(6) // 2 == block, f"Scores held in step {block + 1}"
    plots.heatmap(torch.inner(queries, keys) / 8, WORDS, WORDS, title=title, mask=held, limits=(-3, 3), ax=ax)
plt.show()

# %% [markdown]
# ### Exercise: `tiled_attention`
#
# Compute attention by online softmax. (The blocks are also called **tiles**.)
#
# The check asks for:
# - `q` of shape `(..., Tq, d)`, `k` of shape `(..., Tk, d)` and `v` of shape `(..., Tk, dv)`, where Tq may differ from
#   Tk, and dv from d;
# - only the output, `(..., Tq, dv)`, of attention that is scaled by $\sqrt{d}$ and has no mask;
# - no single tensor that holds scores for more than `block_size` keys;
# - any `block_size` from 1 upwards: it need not divide Tk, and may be larger than Tk;
# - the right result for scores anywhere between -1,000 and 1,000, even if all of a query's scores are very negative.
#
# Not allowed: PyTorch's ready-made attention, which is `F.scaled_dot_product_attention`, `nn.MultiheadAttention` with
# its functional form, and FlexAttention.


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


# %% [markdown]
# **Predict.** Is it an approximation, which gets worse as the blocks get smaller?
#
# <details><summary>Answer</summary>
#
# No. It is the same sum in another order, so it differs only by rounding.
#
# </details>

# %% tags=["varies"]
q, k, v = random_qkv(1024)
print("block size   largest difference from plain   peak memory")
for block_size in (4, 16, 64, 256, 1024):
    tiled = partial(tiled_attention, q, k, v, block_size)
    difference = (tiled() - plain_attention(q, k, v)).abs().max()
    print(f"{block_size:10,} {difference:31.0e} {peak_mib(tiled):9.1f} MiB")

# %% [markdown]
# **Predict.** We fix the blocks at 64 keys, and let T grow again. What are the two slopes now?
#
# <details><summary>Answer</summary>
#
# About 1 for memory, since a strip is T × 64. Still about 2 for time, since every score is still computed.
#
# </details>
#
# The third curve is `F.scaled_dot_product_attention` left to choose its own method. It picks a **fused kernel**: a
# single compiled routine that does all the steps.

# %% tags=["varies"]
yours = measure(lambda q, k, v: tiled_attention(q, k, v, 64))
draw_costs(ON_CPU, {"plain": plain, "yours, tiled": yours, "fused": measure(F.scaled_dot_product_attention)})

# %% [markdown]
# The wall in memory is gone, and the wall in time is not. The fused kernel uses your method inside: this is the idea
# of **FlashAttention**. (We count tensors, and cannot see the small working space inside a kernel.) It also tiles the
# queries, and computes each tile again in the backward pass. Yours would keep its tiles for that, as the chunks did in
# notebook 08.
#
# On a GPU it saves much time too, because a tile stays in fast memory on the chip. Here is a real one.


# %%
def recorded(kernel: str) -> dict[str, list[float]]:
    rows = timing.recording("length_sweep", kernel=kernel)
    return {column: [row[column] for row in rows] for column in ("length", "median_ms", "peak_mib")}


KERNELS = {"plain, causal": "by_hand_causal", "fused, no mask": "fused_full", "fused, causal": "fused_causal"}

on_h100 = {name: recorded(kernel) for name, kernel in KERNELS.items()}
draw_costs(f"Recorded: {timing.H100}\nbfloat16, 12 heads, d = 64, median of 30", on_h100)
for name, costs in on_h100.items():
    print(f"T = 16,384, {name:14}: {costs['median_ms'][-1]:5.2f} ms, {costs['peak_mib'][-1]:6,.0f} MiB")

# %% [markdown]
# The two fused kernels use the same memory, so one line hides the other. At short lengths their time is mostly the
# launch; it steepens towards a slope of 2 as T grows.
#
# ### Myth check: "fused kernels ignore the causal mask, and compute everything anyway"
#
# **Predict.** In plain attention, a mask is extra work. Is the fused kernel slower with `is_causal=True`, or faster?
#
# <details><summary>Answer</summary>
#
# Faster. A tile that lies wholly in the future can be skipped.
#
# </details>

# %% tags=["varies"]
q, k, v = random_qkv(2048, heads=4)
for name, causal in {"no mask": False, "causal": True}.items():
    ms = median_ms(partial(F.scaled_dot_product_attention, q, k, v, is_causal=causal))
    print(f"Your CPU, T = 2,048, fused, {name:7}: {ms:.0f} ms")

# %% [markdown]
# **Verdict.** False. On the H100, the mask cut the time from 1.69 ms to 0.96 ms. It saves a little less than half,
# because the tiles on the diagonal must still be computed.
#
# ## 3. The KV cache: do not compute the past again
#
# A model writes one token at a time, which is called **decoding**. In notebook 07, each step ran the model on the whole
# context again, and used only the last position's logits.
#
# **Predict.** The text grows from "the cat sat" to "the cat sat on". Which of the first three tokens' keys and values
# change, in any layer? And does "on" need their queries?
#
# <details><summary>Answer</summary>
#
# None change: under a causal mask, nothing depends on a later token. And "on" needs only its own query.
#
# </details>

# %%
newest = torch.arange(6)[:, None] == 5
q, k, _ = random_qkv(6)
one_hot = torch.eye(6)[None, None]  # with these as the values, the output is the weights themselves
weights = F.scaled_dot_product_attention(q, k, one_hot, is_causal=True)[0, 0]

left, right = plots.panels(2, width=4.2)
plots.heatmap(weights, WORDS, WORDS, title="Rows computed at the sixth step", mask=weights > 0, limits=(0, 1), ax=left)
plots.heatmap(weights, WORDS, WORDS, title="The only row that is new", mask=newest, limits=(0, 1), ax=right)
plt.show()

# %% [markdown]
# So keep each layer's keys and values in a **key-value cache**, or KV cache, and compute only the newest row.
#
# ### Exercise: `decode_step`
#
# Write attention for one new token, given the cache of the `t` tokens before it.
#
# The check asks for:
# - `q`, `k` and `v` of shape `(B, H, 1, d)`, all for the newest token;
# - `cache` is `None` for the first token, and after that `(keys, values)`, each of shape `(B, H, t, d)`;
# - scores scaled by $\sqrt{d}$. The new token attends to every cached token, and to itself;
# - the tuple `(output, new_cache)`. The output is `(B, H, 1, d)`, and the new cache is `(keys, values)`, each
#   `(B, H, t + 1, d)` with the newest token last;
# - the cache that you were given is left unchanged.
#
# You may use `F.scaled_dot_product_attention`.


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


# %% [markdown]
# Here is a small model with two layers of one head. It is untrained and writes nonsense, but takes as long over it as a
# trained one would. We let it write twice, with the same random draws.


# %%
class SmallModel(nn.Module):
    def __init__(self, vocab: int = 100, width: int = 128, layers: int = 2) -> None:
        super().__init__()
        self.embed, self.read_out = nn.Embedding(vocab, width), nn.Linear(width, vocab)
        self.layers = nn.ModuleList(nn.Linear(width, 3 * width) for _ in range(layers))

    def forward(self, tokens: list[int], caches: dict[int, Cache] | None) -> Tensor:
        """The logits of the next token. With caches, one for each layer, it reads only the newest token."""
        x = self.embed(torch.tensor([[tokens if caches is None else tokens[-1:]]]))  # (1, 1, T or 1, width)
        for number, layer in enumerate(self.layers):
            q, k, v = layer(x).chunk(3, dim=-1)
            if caches is None:
                output = F.scaled_dot_product_attention(q, k, v, is_causal=True)
            else:
                output, caches[number] = decode_step(q, k, v, caches.get(number))
            x = x + output
        return self.read_out(x[0, 0, -1])


@torch.no_grad()
def write(count: int, cached: bool) -> tuple[list[int], Tensor, Tensor]:
    """The tokens written, each step's logits, and each step's milliseconds."""
    torch.manual_seed(0)
    model, caches = SmallModel(), {} if cached else None
    tokens, logits, times = [0], [], []
    for _ in range(count):
        start = time.perf_counter()
        logits.append(model(tokens, caches))
        times.append(1000 * (time.perf_counter() - start))
        tokens.append(int(torch.distributions.Categorical(logits=logits[-1]).sample()))
    return tokens, torch.stack(logits), torch.tensor(times)


# %% [markdown]
# **Predict.** With the cache, does the 500th token take as long as the first?
#
# <details><summary>Answer</summary>
#
# Hardly longer: just one query meets the 500 keys. Without the cache, 500 queries do.
#
# </details>

# %% tags=["varies"]
slow_tokens, slow_logits, slow_ms = write(500, cached=False)
fast_tokens, fast_logits, fast_ms = write(500, cached=True)
print("The same tokens:", slow_tokens == fast_tokens)
print(f"Largest difference in a logit: {(slow_logits - fast_logits).abs().max():.0e}")

ax = plots.panels(width=6.4)
for name, times, style in [("no cache", slow_ms, "o-"), ("your cache", fast_ms, "s-")]:
    medians = times.view(-1, 25).median(dim=1).values  # of 25 steps at a time
    ax.plot(range(13, 500, 25), medians, style, label=f"{name}: {times.sum():,.0f} ms in all")
ax.set(title="The time to write one more token", xlabel="tokens so far", ylabel="time (ms)", ylim=(0, None))
ax.legend()
plt.show()

# %% [markdown]
# The same text, for much less work. The price is memory again, though it grows only as T does: one key and one value
# for each token, in each head of each layer.
#
# ## 4. When does the wall matter?
#
# ### Myth check: "attention outweighs the feed-forward as soon as T > C"
#
# A layer's FLOPs come in three parts: the two T×T products, attention's four projections, and the feed-forward, which
# widens to 4C. We let PyTorch count them, on the `meta` device, whose tensors have shapes and no numbers.
#
# **Predict.** GPT-3 has C = 12,288 and T = 2,048. What share of a layer's FLOPs do the T×T products take?
#
# <details><summary>Answer</summary>
#
# Under 3%.
#
# </details>

# %%
from torch.utils.flop_counter import FlopCounterMode


def layer_shares(length: int, width: int) -> dict[str, float]:
    """Each part's percentage of one layer's FLOPs."""
    with torch.device("meta"):
        x = torch.empty(1, length, width)
        parts = {
            "T×T products": lambda x: plain_attention(x, x, x),
            "four projections": nn.Sequential(*(nn.Linear(width, width) for _ in range(4))),
            "feed-forward": nn.Sequential(nn.Linear(width, 4 * width), nn.Linear(4 * width, width)),
        }
    flops = {}
    for name, part in parts.items():
        with FlopCounterMode(display=False) as counter:
            part(x)
        flops[name] = counter.get_total_flops()
    return {name: 100 * count / sum(flops.values()) for name, count in flops.items()}


print(f"GPT-3: the T×T products are {layer_shares(2048, 12_288)['T×T products']:.1f}% of a layer")

# %%
ratios = [1 / 8, 1 / 4, 1 / 2, 1, 2, 4, 8, 16, 32]
shares = [layer_shares(int(ratio * 768), 768) for ratio in ratios]

ax = plots.panels(width=6.4)
ax.semilogx(ratios, [100 - share["feed-forward"] for share in shares], "s-", label="attention, with its projections")
ax.semilogx(ratios, [share["T×T products"] for share in shares], "o-", label="the T×T products alone")
ax.semilogx(ratios, [share["feed-forward"] for share in shares], "^-", color=plots.GREY, label="feed-forward")
ax.set_xticks(ratios, ["C/8", "C/4", "C/2", "C", "2C", "4C", "8C", "16C", "32C"])
ax.minorticks_off()
ax.set(title="Where a layer's FLOPs go", xlabel="length T", ylabel="share of the FLOPs (%)", ylim=(0, 100))
ax.legend(loc="upper left", fontsize=9)
plt.show()

# %% [markdown]
# **Verdict.** False. At T = C the feed-forward is still the largest part. Attention draws level with it at T = 2C, and
# the T×T products alone only at T = 4C. Beyond that they do take over, and tiling does not help.
#
# ### Computing fewer scores
#
# To get past the wall in time, you must change what attention computes. **Sparse attention** lets each query see only
# some keys: a **window** of its neighbours, say, and perhaps a few **global** tokens that see and are seen by all.

# %%
positions = torch.arange(10)
window = (positions[:, None] - positions).abs() <= 1
patterns = {
    "Every key": torch.ones(10, 10, dtype=torch.bool),
    "A window": window,
    "And a global token": window | (positions == 0) | (positions[:, None] == 0),
}
for ax, (title, mask) in zip(plots.panels(3, width=3.9), patterns.items(), strict=True):
    plots.heatmap(mask, title=f"{title}: {mask.sum()} scores", mask=mask, limits=(0, 2), ax=ax)
plt.show()

# %% [markdown]
# These are masks, drawn as in notebook 02. A window's scores grow only as T does, provided that the kernel
# skips the hidden ones. What you lose is reach: a far token can be read only in several hops, through several layers.
#
# **Linear attention** drops the softmax instead. Without it, $(Q K^\top) V$ equals $Q (K^\top V)$, and $K^\top V$ is
# only d × dv, at any length.

# %%
q, k, v = (tensor[0, 0].double() for tensor in random_qkv(1000))
large, small = torch.inner(q, k), torch.inner(k.T, v.T)
print(f"the product in brackets:      {tuple(large.shape)} or {tuple(small.shape)}")
print("the two orders agree:        ", torch.allclose(large.mm(v), q.mm(small)))
print("they equal softmax attention:", torch.allclose(q.mm(small), plain_attention(q, k, v)))

# %% [markdown]
# Real versions make the scores positive and normalise them, but the bargain is the same: the whole past is squeezed
# into one matrix of fixed size. Both kinds are *different models*, which have to be trained that way. Tiling and the
# cache are not.
#
# ## In PyTorch
#
# `F.scaled_dot_product_attention` tiles for you. PyTorch has no built-in cache, but decoding token by token must agree
# with one causal call on the whole text.

# %%
q, k, v = random_qkv(10, heads=2)
built_in = F.scaled_dot_product_attention(q, k, v)
print("PyTorch agrees with you on tiling:", torch.allclose(tiled_attention(q, k, v, 4), built_in, atol=1e-5))

cache, whole = None, F.scaled_dot_product_attention(q, k, v, is_causal=True)
agree = []
for t in range(10):
    output, cache = decode_step(q[:, :, [t]], k[:, :, [t]], v[:, :, [t]], cache)
    agree.append(torch.allclose(output, whole[:, :, [t]], atol=1e-5))
print("PyTorch agrees with you on caching:", all(agree))

# %% [markdown]
# ## Questions
#
# <details><summary>1. You double T. What happens to tiled attention's memory, and to its arithmetic?</summary>
#
# The memory doubles, and the arithmetic is four times as much.
#
# </details>
#
# <details><summary>2. Why can a fused kernel not return the attention weights cheaply?</summary>
#
# The weights are the T×T matrix, which is the very thing that it avoids holding.
#
# </details>
#
# <details><summary>3. Why does a decoding step need no causal mask?</summary>
#
# Its only query is the newest token, so no key is in its future. `is_causal=True` would even be wrong: PyTorch would
# take the single query for position 0, and show it only the first key.
#
# </details>
#
# <details><summary>4. Would a KV cache work in an encoder, where every token sees every other?</summary>
#
# No. A new token changes the earlier tokens' outputs, and so their keys and values in every layer after the first.
#
# </details>
#
# ## In your own words
#
# A friend says: "FlashAttention approximates attention so that its cost is linear in the length." Say what is wrong
# and what is right in that, and explain how a softmax can be computed without holding a whole row of scores. Three or
# four sentences are enough.

# %% [markdown] tags=["written"]
# ### BEGIN SOLUTION
# It is no approximation: it gives the same output, up to rounding. Its memory is linear in the length, but it still
# computes every score, so its time is quadratic. For each query it keeps the largest score so far, a running sum of
# exponentials and a running weighted sum of values. When a block raises the maximum it rescales both sums, and at the
# end it divides one by the other.
#
# **Rubric (2 points).**
# - 1: says that it is exact, and that the memory becomes linear while the arithmetic stays quadratic.
# - 1: describes running sums over blocks, which are rescaled when the maximum changes.
# ### END SOLUTION

# %% [markdown]
# ## Further reading
#
# - Milakov and Gimelshein, [Online normalizer calculation for softmax](https://arxiv.org/abs/1805.02867) (2018).
# - Dao and others, [FlashAttention](https://arxiv.org/abs/2205.14135) (2022).
# - Beltagy and others, [Longformer](https://arxiv.org/abs/2004.05150) (2020), on windows and global tokens.
# - Katharopoulos and others, [Transformers are RNNs](https://arxiv.org/abs/2006.16236) (2020), on linear attention.
#
# **Next:** [10 · Inside GPT-2](10_inside_gpt2.ipynb)
