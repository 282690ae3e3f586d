# %% [markdown]
# # 05 · Normalisation: LayerNorm or BatchNorm?
#
# Scaling works only if queries and keys have features of about size 1, and nothing so far keeps them there. A
# normalisation layer, or **norm**, does. The two best-known norms use the same formula and differ only in *which
# numbers they average*. Why do transformers choose LayerNorm?
#
# - **You will build** LayerNorm, BatchNorm with its running statistics, and RMSNorm.
# - **Time** about 50 minutes.
# - **You need** broadcasting from [notebook 00](00_start_here.ipynb), masks from [notebook 02](02_masking.ipynb), and
#   variance from [notebook 03](03_scaling.ipynb).
#
# Every exercise keeps its input's dtype and device (give any tensor that you create `device=x.device`), lets gradients
# flow, and leaves its inputs unchanged; `...` is any number of leading dimensions, none included. Stuck? Run
# `hint(name)`.

# %% tags=["setup"]
import math
from collections.abc import Callable

import matplotlib.pyplot as plt
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from attnlab import check, hint, plots

Norm = Callable[[Tensor, Tensor, Tensor], Tensor]  # takes x, gamma and beta

# %% [markdown]
# ## 1. One formula, two directions
#
# To **normalise** a group of numbers, subtract their mean and divide by their standard deviation. Take [1, 1, 1, 5].
# The mean is 2, which leaves [-1, -1, -1, 3]. The **variance** is the mean of the squares of those, 12 / 4 = 3. Divide
# by its root, and you have [-0.58, -0.58, -0.58, 1.73]: mean 0, variance 1.
#
# Both norms do just that, and then let the model choose a new size $\gamma$ (gamma) and a new centre $\beta$ (beta) for
# each feature:
#
# $$y = \frac{x - \text{mean}}{\sqrt{\text{variance} + \varepsilon}} \cdot \gamma + \beta$$
#
# The tiny $\varepsilon$ (`eps`) saves you from dividing by 0 when all the numbers are equal. The mean and the variance
# together are called the **statistics**.
#
# So which numbers form a group? Here is a batch of B = 2 sentences, each of T = 3 tokens with C = 4 features. The
# pictures stack the sentences, one token to a row. The coloured cells are the group that holds the first feature of
# "cat".

# %%
WORDS = ["the", "cat", "sat", "a", "dog", "ran"]
BATCH = torch.tensor(
    [
        [[2.0, 0, 3, 7], [1, 1, 1, 5], [10, 10, 10, 50]],  # the cat sat
        [[4.0, 2, 0, 6], [11, 11, 11, 15], [8, 3, 5, 4]],  # a dog ran
    ]
)


def draw_batch(batch: Tensor, title: str, ax: plt.Axes, limits: tuple[float, float] = (-2.5, 2.5)) -> None:
    plots.heatmap(batch.flatten(0, 1), WORDS, title=title, xlabel="feature", ylabel="token", limits=limits, ax=ax)
    ax.axhline(2.5, color="black")  # between the two sentences


# %%
groups = {
    "LayerNorm: one token's features": (-0.5, 0.5, 4, 1),
    "BatchNorm: one feature, every token": (-0.5, -0.5, 1, 6),
}
for ax, (title, (left, top, width, height)) in zip(plots.panels(2), groups.items(), strict=True):
    draw_batch(BATCH, title, ax, limits=(0, math.inf))  # numbers on a plain background
    ax.add_patch(plt.Rectangle((left, top), width, height, color=plots.ORANGE, alpha=0.5))
plt.show()

# %% [markdown]
# **LayerNorm** works along a row, so each token is on its own. **BatchNorm** works down a column, through every token
# of every sentence. Everything else in this notebook follows from that picture.
#
# ## 2. LayerNorm
#
# **Predict.** "sat" is 10 times "cat", and "dog" is "cat" plus 10. How will the three rows compare after LayerNorm?
#
# <details><summary>Answer</summary>
#
# They come out the same. Subtracting the mean removes the "plus 10", and dividing by the standard deviation removes the
# "10 times". Only the pattern within the token is left.
#
# </details>
#
# ### Exercise: `layer_norm`
#
# Apply the formula to each token, with the statistics of that token's own C features.
#
# The check asks for:
# - `(..., C)` in, and the same shape out; `gamma` and `beta` are `(C,)`;
# - the variance as in the example above: divided by C, not by C - 1;
# - the given `eps`, added to the variance under the root.
#
# Not allowed: PyTorch's layer, batch, group, instance and RMS norms, as functions or as modules.


# %% tags=["answer"]
def layer_norm(x: Tensor, gamma: Tensor, beta: Tensor, eps: float = 1e-5) -> Tensor:
    """Normalise each token of x, (..., C), over its own features; then scale by gamma and shift by beta."""
    ### BEGIN SOLUTION
    mean = x.mean(dim=-1, keepdim=True)
    var = x.var(dim=-1, keepdim=True, correction=0)
    return (x - mean) / torch.sqrt(var + eps) * gamma + beta
    ### END SOLUTION


# %%
GAMMA, BETA = torch.ones(4), torch.zeros(4)  # how a new layer starts: no scaling, no shift
before, plain, adjusted = plots.panels(3, width=3.5)
draw_batch(BATCH, "input", before, limits=(0, 50))
draw_batch(layer_norm(BATCH, GAMMA, BETA), "LayerNorm", plain)
own_gamma, own_beta = torch.tensor([2.0, 1, 1, 0]), torch.tensor([0.0, 0, 0, 1])
draw_batch(layer_norm(BATCH, own_gamma, own_beta), "γ = [2, 1, 1, 0], β = [0, 0, 0, 1]", adjusted)
plt.show()

# %% [markdown]
# In the middle, every row has mean 0 and variance 1, and "cat", "sat" and "dog" are alike. However large a token
# arrives, attention now sees it at a standard size.
#
# On the right, gamma doubles feature 0 and wipes out feature 3, which beta then sets to 1. The statistics belong to a
# *token*, but gamma and beta belong to a *feature*: all tokens share them, and training learns them.
#
# ### Myth check: "`x.var()` is the variance that LayerNorm uses"
#
# **Predict.** By hand, the variance of "cat", [1, 1, 1, 5], was 3. What does PyTorch say?
#
# <details><summary>Answer</summary>
#
# It says 4, as it divides the same 12 by 3.
#
# </details>

# %%
cat = BATCH[0, 1]
print(f"cat.var() = {cat.var():.2f}")
print(f"last feature, normalised with it: {(5 - 2) / cat.var().sqrt():.2f}")
print(f"last feature, by your layer_norm: {layer_norm(cat, GAMMA, BETA)[-1]:.2f}")

# %% [markdown]
# **Verdict.** False. For n numbers, `var()` and `std()` divide by n - 1 unless you tell them otherwise. That is the
# right way to *estimate* the variance of a larger population from a sample. LayerNorm estimates nothing: it has the
# whole token, and divides by n. At C = 4 the slip moves this output by 0.23. At C = 768 it is under a thousandth of the
# output, small enough to go unnoticed.
#
# ## 3. BatchNorm
#
# ### Exercise: `batch_norm`
#
# Apply the same formula to each *feature*, with statistics from every token in the batch. This is how BatchNorm behaves
# during training.
#
# The check asks for:
# - `(B, T, C)` or a plain list of N tokens, `(N, C)`, in, and the same shape out; `gamma` and `beta` are `(C,)`;
# - one mean and one variance for each feature, taken over all the other dimensions together;
# - the variance divided by the number of tokens, not by one less;
# - the given `eps`, added to the variance under the root.
#
# Not allowed: PyTorch's layer, batch, group, instance and RMS norms, as functions or as modules.


# %% tags=["answer"]
def batch_norm(x: Tensor, gamma: Tensor, beta: Tensor, eps: float = 1e-5) -> Tensor:
    """Normalise each feature of x, (N, C) or (B, T, C), over all other dimensions; then scale and shift."""
    ### BEGIN SOLUTION
    others = tuple(range(x.ndim - 1))
    mean = x.mean(dim=others, keepdim=True)
    var = x.var(dim=others, keepdim=True, correction=0)
    return (x - mean) / torch.sqrt(var + eps) * gamma + beta
    ### END SOLUTION


# %% [markdown]
# **Predict.** Replace the second sentence and leave "the cat sat" alone. Under which norm does "the cat sat" come out
# differently?
#
# <details><summary>Answer</summary>
#
# Under BatchNorm. Its columns run through both sentences, so a token's output depends on whatever else happens to be in
# the batch.
#
# </details>

# %%
other_company = BATCH.clone()
other_company[1] *= 10
left, right = plots.panels(2)
draw_batch(batch_norm(BATCH, GAMMA, BETA), "BatchNorm", left)
draw_batch(batch_norm(other_company, GAMMA, BETA), 'BatchNorm, with "a dog ran" × 10', right)
plt.show()

for name, norm in (("LayerNorm", layer_norm), ("BatchNorm", batch_norm)):
    moved = (norm(other_company, GAMMA, BETA) - norm(BATCH, GAMMA, BETA))[0].abs().max()
    print(f'{name}: "the cat sat" moved by up to {moved:.2f}')

# %% [markdown]
# Now every *column* has mean 0 and variance 1, and the top three rows differ between the pictures although their input
# is the same. For text, that dependence on the batch causes trouble in three ways. The first two are quick to see.
#
# **Padding gets into the statistics.** A padding mask hides pad tokens from attention, but nobody tells the norm. Pad
# "the cat sat" with tokens of zeros, and watch one feature of "cat".


# %%
def cat_after_padding(norm: Norm, pads: int) -> float:
    padded = torch.cat([BATCH[:1], torch.zeros(1, pads, 4)], dim=1)  # (1, 3 + pads, 4)
    return norm(padded, GAMMA, BETA)[0, 1, 0].item()


ax = plots.panels(width=6, height=3)
for name, norm, style in (("LayerNorm", layer_norm, "o-"), ("BatchNorm", batch_norm, "s--")):
    ax.plot([cat_after_padding(norm, pads) for pads in range(21)], style, label=name)
ax.set(
    title="The same sentence, padded", xlabel="pad tokens added", ylabel='feature 0 of "cat"', xticks=range(0, 21, 5)
)
ax.legend()
plt.show()

# %% [markdown]
# With enough padding, BatchNorm even changes the feature's sign.
#
# **A batch of one has no statistics.** A model that is writing text may be handed a single new token.
#
# **Predict.** What does BatchNorm make of a batch that holds only "cat"?
#
# <details><summary>Answer</summary>
#
# Each column holds one number, which is its own mean. Every feature becomes 0, plus beta, whatever the token was.
#
# </details>

# %%
alone = BATCH[0, 1:2]  # (1, 4)
for name, norm in (("LayerNorm", layer_norm), ("BatchNorm", batch_norm)):
    print(f"{name}:", *(f"{value:5.2f}" for value in norm(alone, GAMMA, BETA)[0]))

# %% [markdown]
# ## 4. BatchNorm needs a memory
#
# To cope with that, BatchNorm has two modes. In **training mode** it normalises with the batch's statistics, as yours
# does, and keeps a slowly moving average of them, the **running statistics**. In **evaluation mode** it ignores the
# batch's statistics and uses the running ones.
#
# After each training batch, the running mean and the running variance move a fraction $m$, the **momentum**, of the way
# towards the batch's:
#
# $$\text{new} = (1 - m) \cdot \text{old} + m \cdot \text{the batch's}$$
#
# There is one twist. The running variance is meant as an *estimate* for all the data, from a sample. So BatchNorm
# normalises with the variance that divides by N, but records the one that divides by N - 1.
#
# ### Exercise: `update_running_stats`
#
# Return the running statistics after one more batch.
#
# The check asks for:
# - a tuple `(mean, var)`, each `(C,)`, from `x` of shape `(N, C)` with N at least 2;
# - the given `momentum`, as the share of the *new* batch;
# - the batch's variance divided by N - 1, with no `eps`;
# - new tensors: `running_mean` and `running_var` stay as they were. Gradients are not judged.
#
# Not allowed: PyTorch's layer, batch, group, instance and RMS norms, as functions or as modules.


# %% tags=["answer"]
def update_running_stats(
    x: Tensor, running_mean: Tensor, running_var: Tensor, momentum: float = 0.1
) -> tuple[Tensor, Tensor]:
    """The new (mean, var), each (C,), that nn.BatchNorm1d would keep after seeing the batch x, (N, C)."""
    ### BEGIN SOLUTION
    mean = (1 - momentum) * running_mean + momentum * x.mean(dim=0)
    var = (1 - momentum) * running_var + momentum * x.var(dim=0)
    return mean, var
    ### END SOLUTION


# %% [markdown]
# Feed it batches of one feature whose true mean is 5 and whose true variance is 4. As in PyTorch, the running mean
# starts at 0 and the running variance at 1.


# %%
def track_statistics(seed: int = 0) -> tuple[Tensor, Tensor]:
    """60 batches of 16 tokens, (60, 16, 1), and the running mean and variance after each, (60, 2)."""
    torch.manual_seed(seed)
    batches = 5 + 2 * torch.randn(60, 16, 1)
    mean, var, history = torch.zeros(1), torch.ones(1), []
    for batch in batches:
        mean, var = update_running_stats(batch, mean, var)
        history.append([mean.item(), var.item()])
    return batches, torch.tensor(history)


# %%
batches, history = track_statistics()
columns = zip(("mean", "variance"), (5, 4), (batches.mean((1, 2)), batches.var((1, 2))), history.T, strict=True)
for ax, (name, truth, each_batch, running) in zip(plots.panels(2), columns, strict=True):
    ax.plot(range(1, 61), running, label="running", linewidth=2)
    ax.plot(range(1, 61), each_batch, ".", label="each batch's own")
    ax.axhline(truth, color=plots.GREY, linestyle=":", label="true")
    ax.set(title=f"The running {name}", xlabel="batches seen", ylabel=name, ylim=(0, None))
    ax.legend(loc="lower right", ncols=3, fontsize=8)
plt.show()

# %% [markdown]
# The running values smooth out the batches' noise, but they take dozens of batches to arrive. Until then, the two modes
# give quite different outputs for the same input. Here is PyTorch's layer, after one batch and after all 60:

# %%
built_in = nn.BatchNorm1d(1)
for seen, batch in enumerate(batches, start=1):
    in_training = built_in.train()(batch)
    if seen in (1, 60):
        gap = (built_in.eval()(batch) - in_training).abs().mean()
        print(f"On batch {seen:>2}, the two modes' outputs differ by {gap:.2f} on average")

# %% [markdown]
# The gap shrinks, but it never closes: a small batch's own statistics are never quite the running ones. LayerNorm has
# no memory and no modes. It computes the same function in training and in use.
#
# ## 5. BatchNorm leaks the future
#
# The third trouble is the worst. A model that predicts the next token must not see later tokens, and notebook 02's
# causal mask guarantees that attention does not. But the mask guards only attention.
#
# Build one step of a transformer: normalise, attend under a causal mask, and add the result to the input. Run it on 4
# sentences of 8 tokens. Then replace just the *last* token of sentence 0, run it again, and measure how far each output
# moved.


# %%
def movement(norm: Norm, seed: int = 0) -> Tensor:
    """How far each token's output moves, (B, T), when the last token of sentence 0 is replaced."""
    torch.manual_seed(seed)
    original = torch.randn(4, 8, 16)
    edited = original.clone()
    edited[0, -1] = torch.randn(16)
    outputs = []
    for x in (original, edited):
        normed = norm(x, torch.ones(16), torch.zeros(16))
        outputs.append(x + F.scaled_dot_product_attention(normed, normed, normed, is_causal=True))
    return (outputs[1] - outputs[0]).abs().amax(dim=-1)  # the feature that moved most


# %% [markdown]
# **Predict.** There are 32 outputs. How many *should* move? How many will, under each norm?
#
# <details><summary>Answer</summary>
#
# Only one should: the replaced token's own. That is what happens under LayerNorm. Under BatchNorm all 32 move.
#
# </details>

# %%
for ax, name, norm in zip(plots.panels(2, width=5), ("LayerNorm", "BatchNorm"), (layer_norm, batch_norm), strict=True):
    moved = movement(norm)
    labels = {"title": f"{name}: how far each output moved", "xlabel": "position", "ylabel": "sentence"}
    plots.heatmap(moved, limits=(0, 0.5), ax=ax, **labels)
    earlier = moved[0, :-1].max()
    print(f"{name}: {(moved > 1e-5).sum()} of 32 moved; earlier tokens of sentence 0 by up to {earlier:.2f}")
plt.show()

# %% [markdown]
# Follow the leak. The last token is part of each column's mean and variance. Those statistics normalise *every* token,
# the first included. So the future has reached the past before attention begins, and the mask has nothing left to stop.
#
# In training, a model can learn to use that glimpse of the answer. When it writes text there is no future to glimpse.
# LayerNorm never looks outside one token, so it cannot leak.
#
# ## 6. RMSNorm: LayerNorm with less
#
# Many recent language models, Llama among them, drop the mean and beta. They divide each token by its **root mean
# square**: the root of the mean of its squared features.
#
# $$y = \frac{x}{\sqrt{\text{mean}(x^2) + \varepsilon}} \cdot \gamma$$
#
# **Predict.** LayerNorm made "cat", "sat" (10 times "cat") and "dog" ("cat" plus 10) all the same. Which of them does
# RMSNorm make the same?
#
# <details><summary>Answer</summary>
#
# Only "cat" and "sat". RMSNorm removes a token's size, but not a shift.
#
# </details>
#
# ### Exercise: `rms_norm`
#
# Apply the formula to each token, over its own C features.
#
# The check asks for:
# - `(..., C)` in, and the same shape out; `gamma` is `(C,)`;
# - no mean subtracted;
# - the given `eps`, added under the root.
#
# Not allowed: PyTorch's layer, batch, group, instance and RMS norms, as functions or as modules.


# %% tags=["answer"]
def rms_norm(x: Tensor, gamma: Tensor, eps: float = 1e-5) -> Tensor:
    """Bring each token of x, (..., C), to a root mean square of 1; then scale by gamma."""
    ### BEGIN SOLUTION
    mean_square = x.square().mean(dim=-1, keepdim=True)
    return x / torch.sqrt(mean_square + eps) * gamma
    ### END SOLUTION


# %%
left, right = plots.panels(2)
draw_batch(layer_norm(BATCH, GAMMA, BETA), "LayerNorm", left)
draw_batch(rms_norm(BATCH, GAMMA), "RMSNorm", right)
plt.show()

# %% [markdown]
# RMSNorm's rows are not centred on 0, but they are all of one size, and size is what saturates softmax. It still works
# on one token at a time, so it has all of LayerNorm's safety:
#
# | | LayerNorm | RMSNorm | BatchNorm |
# |---|---|---|---|
# | averages over | one token | one token | every token in the batch |
# | subtracts the mean | yes | no | yes |
# | same in training and evaluation | yes | yes | no |
# | unmoved by padding and by other sentences | yes | yes | not in training |
# | keeps the future hidden | yes | yes | not in training |
#
# ## In PyTorch
#
# The modules hold gamma as `weight` and beta as `bias`, which start at 1 and 0. Beware that `nn.BatchNorm1d` looks for
# the features in dimension 1, not in the last. Give it the tokens as one list, `(B * T, C)`.


# %%
tokens = BATCH.flatten(0, 1)  # (6, 4)
built_in = nn.BatchNorm1d(4)
mean, var = update_running_stats(tokens, torch.zeros(4), torch.ones(4))
for name, yours, theirs in [
    ("LayerNorm", layer_norm(BATCH, GAMMA, BETA), nn.LayerNorm(4)(BATCH)),
    ("RMSNorm", rms_norm(BATCH, GAMMA), nn.RMSNorm(4, eps=1e-5)(BATCH)),
    ("BatchNorm", batch_norm(BATCH, GAMMA, BETA).flatten(0, 1), built_in(tokens)),
    ("the running mean", mean, built_in.running_mean),
    ("the running variance", var, built_in.running_var),
]:
    print(f"PyTorch agrees with you on {name}: {torch.allclose(yours, theirs, atol=1e-5)}")

# %% [markdown]
# ## Questions
#
# <details><summary>1. For a batch of shape (8, 128, 512), how many means does each norm compute?</summary>
#
# LayerNorm computes one mean for each token, 8 × 128 = 1,024. BatchNorm computes one for each feature, 512. Both learn
# 512 gammas and 512 betas.
#
# </details>
#
# <details><summary>2. Does BatchNorm leak the future in evaluation mode?</summary>
#
# No. The running statistics are fixed numbers, so each token is treated on its own. But the model was *trained* with
# the leak, and now has to do without it.
#
# </details>
#
# <details><summary>3. Is it safe for a causal model to normalise each sentence over all its cells?</summary>
#
# No. Other sentences stay out, but later tokens of the same sentence are in the statistics. `nn.LayerNorm((T, C))` does
# just this: it is the group that matters, not the name of the layer.
#
# </details>
#
# <details><summary>4. What does LayerNorm return for the token [7, 7, 7, 7]? And without eps?</summary>
#
# It returns beta: subtracting the mean leaves zeros. The variance is 0 too, so without `eps` it would compute 0 / 0,
# which is NaN.
#
# </details>
#
# ## In your own words
#
# A colleague swaps LayerNorm for BatchNorm in a model that predicts the next token, and says: "It is safe, because the
# causal mask is still there." Explain why it is not, describe an experiment that would show them, and name one other
# problem that they will meet. Three to five sentences are enough.

# %% [markdown] tags=["written"]
# ### BEGIN SOLUTION
# In training, BatchNorm takes each feature's mean and variance over every token of the batch, later tokens included, so
# the future reaches earlier positions through the statistics, where the mask has no say. To show it, change only the
# last token and compare the earlier outputs in training mode: they move under BatchNorm, and not under LayerNorm, which
# uses one token's features alone. They will also find that the model computes a different function in evaluation, when
# running statistics replace the batch's.
#
# **Rubric (2 points).**
# - 1: the statistics include later tokens, and the mask restricts only attention.
# - 1: an experiment that changes a later token and watches earlier outputs, and one other problem: padding, a
#   batch of one, other sentences, or training against evaluation.
# ### END SOLUTION

# %% [markdown]
# ## Further reading
#
# - Ioffe and Szegedy, [Batch Normalization](https://arxiv.org/abs/1502.03167) (2015).
# - Ba, Kiros and Hinton, [Layer Normalization](https://arxiv.org/abs/1607.06450) (2016).
# - Zhang and Sennrich, [Root Mean Square Layer Normalization](https://arxiv.org/abs/1910.07467) (2019).
# - Wu and Johnson, [Rethinking "Batch" in BatchNorm](https://arxiv.org/abs/2105.07576) (2021). More ways in which a
#   batch leaks.
#
# **Next:** [06 · Multi-head attention](06_multi_head.ipynb)
