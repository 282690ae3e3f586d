# %% [markdown]
# # 06 · Multi-head attention: is it more than a reshape?
#
# So far each token has had one query, and so one row of weights. A transformer gives it several, called **heads**, and
# the code for that is little more than a reshape. Can a reshape really make a model able to do more?
#
# - **You will build** the split into heads, the merge back, and a complete attention layer.
# - **Time** about 60 minutes.
# - **You need** `transpose` and `view` from [notebook 00](00_start_here.ipynb), masks from
#   [notebook 02](02_masking.ipynb), and scaled attention from [notebook 03](03_scaling.ipynb).
#
# Every exercise keeps its input's dtype and device (give any tensor that you create `device=x.device`), lets gradients
# flow, and leaves its inputs unchanged. Stuck? Run `hint(name)`.

# %% tags=["setup"]
import math

import matplotlib.pyplot as plt
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from attnlab import check, hint, plots, training

# %% [markdown]
# ## 1. Two questions, one row of weights
#
# The word "chased" has two things to find out: who chased, and who was chased? Give each animal a value with two
# features: [1, 0] for "cat" and [0, 1] for "dog".
#
# **Predict.** With one row of weights, "chased" can give half to the word before it and half to the word after. What
# does it read in "cat chased dog"? And in "dog chased cat"?
#
# <details><summary>Answer</summary>
#
# [0.5, 0.5], both times. It learns which animals took part, but not which did what.
#
# </details>

# %%
VALUES = {"cat": [1.0, 0.0], "chased": [0.0, 0.0], "dog": [0.0, 1.0]}
SENTENCES = ["cat chased dog", "dog chased cat"]


def read_by_chased(rows: list[list[float]]) -> Tensor:
    """What each row of weights reads, side by side, with one line for each sentence."""
    values = torch.tensor([[VALUES[word] for word in sentence.split()] for sentence in SENTENCES])  # (2, 3, 2)
    return torch.cat([(torch.tensor(row)[:, None] * values).sum(dim=1) for row in rows], dim=-1)


left, right = plots.panels(2, height=2.4, width_ratios=[1, 2], sharey=True)
labels = {"ylabel": "sentence", "xlabel": 'feature that "chased" reads', "limits": (0, 1)}
plots.heatmap(read_by_chased([[0.5, 0, 0.5]]), SENTENCES, ["cat", "dog"], title="One row of weights", ax=left, **labels)
features = ["cat\nbefore", "dog\nbefore", "cat\nafter", "dog\nafter"]
plots.heatmap(read_by_chased([[1, 0, 0], [0, 0, 1]]), SENTENCES, features, title="Two rows", ax=right, **labels)
right.set_ylabel("")
right.tick_params(axis="x", labelrotation=0)
plt.show()

# %% [markdown]
# One row of weights makes one blend, and the same weights apply to every feature. Two rows can look in two places, and
# keep what they find **side by side**. Each row is a head.
#
# We chose these weights by hand, and a trained model might find a cleverer way with one head. Section 6 lets it try.
#
# ## 2. Split and merge
#
# Heads do not make the layer wider. With H heads, the C features of every query, key and value are shared out, so that
# each head gets d = C / H of them. Head 0 takes the first d features, head 1 the next d, and so on.
#
# Here are T = 3 tokens with C = 6 features, to be shared among H = 2 heads. As in notebook 00, the tens digit names the
# token (here from 1) and the units digit names the feature. The colour shows which head each feature is meant for.

# %%
WORDS = ["cat", "chased", "dog"]
NUMBERED = torch.tensor([[[10.0 * token + feature for feature in range(6)] for token in (1, 2, 3)]])  # (1, 3, 6)


def draw_features(table: Tensor, title: str, ax: plt.Axes) -> None:
    plots.heatmap(table, WORDS, title=title, ylabel="token", xlabel="feature", limits=(0, math.inf), ax=ax)
    for row, column in torch.ones_like(table).nonzero().tolist():
        colour = plots.BLUE if table[row, column] % 10 < 3 else plots.ORANGE
        ax.add_patch(plt.Rectangle((column - 0.5, row - 0.5), 1, 1, facecolor=colour, edgecolor="white", alpha=0.45))


draw_features(NUMBERED[0], "Blue is for head 0, orange for head 1", plots.panels(height=2.4))
plt.show()

# %% [markdown]
# Attention works on the last two dimensions, tokens and features, and treats all those in front as a batch. So if the
# heads stand in front, in the shape `(B, H, T, d)`, they all get their own attention in one call.
#
# **Predict.** Which three numbers should head 1 hold for "chased"?
#
# <details><summary>Answer</summary>
#
# 23, 24 and 25: the second half of that token's own features.
#
# </details>
#
# ### Exercise: `split_heads`
#
# Share out each token's features among `num_heads` heads.
#
# The check asks for:
# - `x` of shape `(B, T, C)`, to `(B, H, T, d)`, where H is `num_heads` and d = C / H. H always divides C here;
# - head h holds features `h * d` to `(h + 1) * d - 1` of every token, in their order.


# %% tags=["answer"]
def split_heads(x: Tensor, num_heads: int) -> Tensor:
    """(B, T, C) to (B, H, T, C/H): head h gets the h-th contiguous slice of every token's features."""
    ### BEGIN SOLUTION
    B, T, C = x.shape
    sliced = x.reshape(B, T, num_heads, C // num_heads)  # (B, T, H, d)
    return sliced.transpose(1, 2)  # (B, H, T, d)
    ### END SOLUTION


# %% [markdown]
# It is tempting just to ask for the shape that you want, with `x.view(B, H, T, d)`. Here is your split, and under it
# that bare `view`.

# %%
for name, heads in {"Your split": split_heads(NUMBERED, 2), "A bare view": NUMBERED.view(1, 2, 3, 3)}.items():
    for head, ax in enumerate(plots.panels(2, width=3.2, height=2.2)):
        draw_features(heads[0, head], f"{name}: head {head}", ax)
    plt.show()

# %% [markdown]
# In your split each head has one colour, and each row has one tens digit. The bare `view` has the right shape and the
# wrong contents: it deals the numbers out in reading order. Head 0's row for "chased" holds half of "cat", and head 1's
# row for "cat" holds half of "chased", a *later* token. No causal mask can repair that, and nothing raises an error.
#
# After attention, the heads' outputs go back side by side.
#
# ### Exercise: `merge_heads`
#
# Undo `split_heads`.
#
# The check asks for:
# - `x` of shape `(B, H, T, d)`, to `(B, T, H * d)`;
# - each token holds its features from head 0, then those from head 1, and so on;
# - `x` may or may not be **contiguous**, which means stored in reading order. A transposed tensor usually is not.


# %% tags=["answer"]
def merge_heads(x: Tensor) -> Tensor:
    """(B, H, T, d) to (B, T, H*d): the inverse of split_heads. x may be contiguous or not."""
    ### BEGIN SOLUTION
    B, H, T, d = x.shape
    return x.transpose(1, 2).reshape(B, T, H * d)  # (B, T, H, d), then (B, T, C)
    ### END SOLUTION


# %%
heads = split_heads(NUMBERED, 2)
left, right = plots.panels(2, height=2.4)
draw_features(merge_heads(heads)[0], "Your merge", left)
draw_features(heads.reshape(1, 3, 6)[0], "A bare reshape", right)
plt.show()

# %% [markdown]
# Your merge gives every token its own features back. The bare `reshape` mixes the tokens up again.
#
# ## 3. All heads at once
#
# The plainest way to run several heads is a loop: take one head's slice of the features, attend, and store the result
# in the same slice. The usual way is to split, attend once, and merge.
#
# You will also meet a third way. `torch.einsum` names each dimension with a letter, multiplies its inputs, and sums
# over the letters that are missing after the arrow. Here `i` counts queries and `j` counts keys.


# %%
def by_loop(q: Tensor, k: Tensor, v: Tensor, num_heads: int) -> Tensor:
    output = torch.empty_like(q)
    for own in torch.arange(q.shape[-1]).chunk(num_heads):  # the numbers of one head's features
        output[..., own] = F.scaled_dot_product_attention(q[..., own], k[..., own], v[..., own])
    return output


def batched(q: Tensor, k: Tensor, v: Tensor, num_heads: int) -> Tensor:
    return merge_heads(F.scaled_dot_product_attention(*(split_heads(part, num_heads) for part in (q, k, v))))


def by_einsum(q: Tensor, k: Tensor, v: Tensor, num_heads: int) -> Tensor:
    q, k, v = (part.unflatten(-1, (num_heads, -1)) for part in (q, k, v))  # (B, T, H, d)
    weights = F.softmax(torch.einsum("bihd,bjhd->bhij", q, k) * q.shape[-1] ** -0.5, -1)  # (B, H, T, T)
    return torch.einsum("bhij,bjhd->bihd", weights, v).flatten(-2)


# %% [markdown]
# **Predict.** Do the three agree? And do 4 heads give the same output as 1, from the same queries, keys and values?
#
# <details><summary>Answer</summary>
#
# The three agree. But 4 heads differ from 1, because each head has a softmax of its own.
#
# </details>

# %%
torch.manual_seed(0)
queries, keys, values = torch.randn(3, 2, 6, 32)  # (B, T, C) each
yours = batched(queries, keys, values, 4)
for name, way, count in [
    ("a loop over 4 heads", by_loop, 4),
    ("einsum, 4 heads", by_einsum, 4),
    ("1 head", batched, 1),
]:
    print(f"Your 4 heads agree with {name}: {torch.allclose(yours, way(queries, keys, values, count), atol=1e-5)}")

# %% [markdown]
# So the reshape is only bookkeeping. What it buys is **H softmaxes in place of one**.
#
# ## 4. A mask needs a head axis
#
# The scores now have the shape `(B, H, Tq, Tk)`. The masks of notebook 02 know nothing of heads.
#
# ### Myth check: "a mask with too few dimensions raises an error"
#
# **Predict.** A batch has two examples of four tokens, and a mask for each example: `(2, 4, 4)`. You add it to scores
# of shape `(2, H, 4, 4)`, as some code does with a mask of 0 and -inf. What happens with 1 head, with 2, and with 3?
#
# <details><summary>Answer</summary>
#
# Only 3 heads raise an error. Line the shapes up from the back, and see what the mask's B meets.
#
# </details>

# %%
for count in (1, 2, 3):
    shape = (2, count, 4, 4)
    try:
        print(f"{shape} + (2, 4, 4) gives {tuple((torch.zeros(shape) + torch.zeros(2, 4, 4)).shape)}")
    except RuntimeError:
        print(f"{shape} + (2, 4, 4) raises a RuntimeError")

# %% [markdown]
# **Verdict.** False. The mask's *examples* line up with the scores' *heads*. With one head, a second head appears from
# nowhere. With as many heads as examples, even the shape looks right. Here is what that does to a batch in which only
# the second example is padded:

# %%
PADDED = [["the", "cat", "sat", "down"], ["dogs", "ran", "<pad>", "<pad>"]]
REAL_KEYS = torch.tensor([[[True, True, True, True]], [[True, True, False, False]]])  # (B, 1, Tk)

applied = REAL_KEYS.expand(2, 2, 4, 4)  # what broadcasting makes of it: (B, H, Tq, Tk)
for index, ax in enumerate(plots.panels(4, width=2.9, height=2.7)):
    example, head = divmod(index, 2)
    words, visible = PADDED[example], applied[example, head]
    plots.heatmap(visible, words, words, title=f"Example {example}, head {head}", mask=visible, limits=(0, 2), ax=ax)
plt.show()

# %% [markdown]
# Each *head* got one example's mask. In example 0, head 1 cannot see two real words. In example 1, head 0 reads the
# pads. A mask that belongs to an example needs a dimension of size 1 where the scores have their heads.
#
# ## 5. The whole layer
#
# A multi-head layer projects its input to queries, keys and values, runs scaled attention in each head, and merges the
# heads. Then comes one new step. After the merge, each head's findings sit in features of their own, so a last linear
# layer, the **output projection**, lets every output feature draw on every head.
#
# The layer has one more use. In **self-attention**, queries, keys and values all come from `x`. In **cross-attention**,
# the queries come from `x`, and the keys and values from another sequence, the **context**. That is how a translation
# reads its original.
#
# A layer with parameters is a subclass of `nn.Module`. Its `__init__` makes the parts and stores them on `self`, which
# is how PyTorch finds their parameters. Its `forward` does the work, and runs when you call the layer.
#
# ### Exercise: `MultiHeadAttention`
#
# Write both methods. Use your `split_heads` and `merge_heads`. Get it right with no mask and no context first.
#
# Of `__init__`, the check asks for:
# - the integer attributes `embed_dim` (C), `num_heads` (H) and `head_dim` (d);
# - four separate `nn.Linear` layers from C to C features, each with a bias, named `q_proj`, `k_proj`, `v_proj` and
#   `out_proj`, and no other parameters;
# - a `ValueError` when `num_heads` does not divide `embed_dim`.
#
# Of `forward`, it asks for:
# - `x` of shape `(B, Tq, C)`, to one tensor of the same shape: the output, without the weights;
# - keys and values from `context`, `(B, Tk, C)`, when it is given, and otherwise from `x`. Tk may differ from Tq;
# - heads that share out the features as `split_heads` does, and scores divided by the root of *one head's* key size;
# - `mask` is `None`, or has the shape `(Tq, Tk)`, `(B, 1, Tk)` or `(B, Tq, Tk)`, and applies to every head;
# - a mask is bool, or holds 0 and 1 in any dtype, integer or float. True or 1 means "may attend";
# - a hidden key gets a weight of exactly 0. Every query has a visible key.
#
# You may use `F.scaled_dot_product_attention`, but remember what it does with a float mask (notebook 03).
#
# Not allowed: `nn.MultiheadAttention` and its functional form, `F.multi_head_attention_forward`.


# %% tags=["answer"]
class MultiHeadAttention(nn.Module):
    """Scaled attention with several heads, for self-attention and cross-attention."""

    def __init__(self, embed_dim: int, num_heads: int) -> None:
        super().__init__()
        ### BEGIN SOLUTION
        if embed_dim % num_heads != 0:
            raise ValueError(f"{num_heads} heads do not divide {embed_dim} features")
        self.embed_dim = embed_dim
        self.num_heads = num_heads
        self.head_dim = embed_dim // num_heads
        self.q_proj = nn.Linear(embed_dim, embed_dim)
        self.k_proj = nn.Linear(embed_dim, embed_dim)
        self.v_proj = nn.Linear(embed_dim, embed_dim)
        self.out_proj = nn.Linear(embed_dim, embed_dim)
        ### END SOLUTION

    def forward(self, x: Tensor, mask: Tensor | None = None, context: Tensor | None = None) -> Tensor:
        """x, (B, Tq, C), attends to context, (B, Tk, C), or to itself if there is none. Return (B, Tq, C)."""
        ### BEGIN SOLUTION
        source = x if context is None else context
        q = split_heads(self.q_proj(x), self.num_heads)  # (B, H, Tq, d)
        k = split_heads(self.k_proj(source), self.num_heads)  # (B, H, Tk, d)
        v = split_heads(self.v_proj(source), self.num_heads)  # (B, H, Tk, d)
        scores = q @ k.transpose(-2, -1) / math.sqrt(self.head_dim)  # (B, H, Tq, Tk)
        if mask is not None:
            hidden = mask.unsqueeze(-3) == 0  # one mask for all heads
            scores = scores.masked_fill(hidden, -math.inf)
        weights = scores.softmax(dim=-1)
        return self.out_proj(merge_heads(weights @ v))
        ### END SOLUTION


# %% [markdown]
# **Predict.** A layer with C = 64 goes from 1 head to 8. How many times as many parameters does it have?
#
# <details><summary>Answer</summary>
#
# Just as many as before. The four projections are C by C, with C biases each, however their outputs are shared out.
#
# </details>

# %%
for count in (1, 2, 8, 64):
    layer = MultiHeadAttention(64, count)
    print(f"H = {count:2}, d = {layer.head_dim:2}: {sum(p.numel() for p in layer.parameters()):,} parameters")

# %% [markdown]
# Your layer keeps its attention weights to itself. PyTorch's `nn.MultiheadAttention` can report them, so to look inside
# we copy your parameters into one. It stores the first three projections as one tall matrix.


# %%
def as_built_in(layer: MultiHeadAttention) -> nn.MultiheadAttention:
    built_in = nn.MultiheadAttention(layer.embed_dim, layer.num_heads, batch_first=True)
    parts = (layer.q_proj, layer.k_proj, layer.v_proj)
    with torch.no_grad():
        built_in.in_proj_weight.copy_(torch.cat([part.weight for part in parts]))  # (3C, C)
        built_in.in_proj_bias.copy_(torch.cat([part.bias for part in parts]))
    built_in.out_proj.load_state_dict(layer.out_proj.state_dict())
    return built_in


def head_weights(layer: MultiHeadAttention, x: Tensor, context: Tensor) -> Tensor:
    return as_built_in(layer)(x, context, context, average_attn_weights=False)[1]  # (B, H, Tq, Tk)


# %% [markdown]
# **Predict.** Three French tokens read six English ones, by cross-attention. What shape is one head's table of weights?
# How many tokens come out?
#
# <details><summary>Answer</summary>
#
# 3 by 6, and three tokens come out. There is always one output for each query.
#
# </details>

# %%
FRENCH, ENGLISH = ["le", "chat", "dort"], ["the", "cat", "is", "asleep", "right", "now"]
torch.manual_seed(0)
layer = MultiHeadAttention(embed_dim=16, num_heads=2)
french, english = 2 * torch.randn(1, 3, 16), 2 * torch.randn(1, 6, 16)

for head, (ax, table) in enumerate(
    zip(plots.panels(2, height=2.6), head_weights(layer, french, english)[0], strict=True)
):
    plots.heatmap(table, FRENCH, ENGLISH, title=f"Cross-attention, untrained: head {head}", limits=(0, 1), ax=ax)
plt.show()
print("output:", tuple(layer(french, context=english).shape))

# %% [markdown]
# The table is no longer square, and each head has a pattern of its own. The layer is untrained, so these patterns mean
# nothing yet.
#
# ### Myth check: "each head runs on its own GPU stream"
#
# A **stream** is a queue of work for a GPU, and the claim is that PyTorch starts a separate job for each head. The
# next cell listens in on the operations that really run. It notes each `bmm`, the product of two *batches* of matrices.
# You need not follow how it listens.
#
# **Predict.** One head needs two products, one for the scores and one to mix the values. How many do 8 heads need?
#
# <details><summary>Answer</summary>
#
# Still two.
#
# </details>

# %%
from collections.abc import Callable

from torch.utils._python_dispatch import TorchDispatchMode


def batched_products(num_heads: int) -> list[str]:
    """The products that PyTorch's layer runs on one example of 10 tokens with 64 features."""
    x, products = torch.zeros(1, 10, 64), []

    class Listener(TorchDispatchMode):
        def __torch_dispatch__(self, run: Callable, types: tuple, args: tuple, kwargs: dict | None = None) -> object:
            if run is torch.ops.aten.bmm.default:
                products.append(f"{tuple(args[0].shape)} @ {tuple(args[1].shape)}")
            return run(*args, **(kwargs or {}))

    with Listener():
        nn.MultiheadAttention(64, num_heads, batch_first=True)(x, x, x)
    return products


for count in (1, 2, 8):
    print(f"H = {count}:", ",  then ".join(batched_products(count)))

# %% [markdown]
# **Verdict.** False. There are two products at any number of heads, and the heads are just their batch dimension. A
# GPU is handed the same two operations, and spreads each over its cores as it would any large product.
#
# ## 6. Two heads solve what one cannot
#
# Back to the question of section 1, and this time the model may learn whatever it likes. Eight tokens stand in a ring,
# and each is 4 random numbers. Every token must report its left neighbour's numbers, and then its right neighbour's.
#
# Attention has no sense of position, so the model adds a learned vector for each position to its tokens. The loss is
# the **mean squared error**, the mean of (answer − truth)²: 0 is perfect, and always answering 0 scores 1.


# %%
def neighbour_batch(size: int = 32) -> tuple[Tensor, Tensor]:
    tokens = torch.randn(size, 8, 4)
    return tokens, torch.cat([tokens.roll(1, dims=1), tokens.roll(-1, dims=1)], dim=-1)  # (B, 8, 4) and (B, 8, 8)


class Neighbours(nn.Module):
    def __init__(self, num_heads: int) -> None:
        super().__init__()
        self.widen, self.answer = nn.Linear(4, 32), nn.Linear(32, 8)
        self.positions = nn.Parameter(torch.randn(8, 32))
        self.attend = MultiHeadAttention(32, num_heads)

    def embed(self, tokens: Tensor) -> Tensor:
        return self.widen(tokens) + self.positions  # (B, 8, 32)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.answer(self.attend(self.embed(tokens)))


def train_neighbours(num_heads: int, steps: int = 300, seed: int = 0) -> tuple[Neighbours, list[float]]:
    torch.manual_seed(seed)
    model = Neighbours(num_heads)
    label = f"H = {num_heads}"
    return model, training.train(model, neighbour_batch, F.mse_loss, steps=steps, learning_rate=1e-2, label=label)


# %% [markdown]
# **Predict.** Both models have the same number of parameters, and start from the same values. One has a head of 32
# features, the other two heads of 16. Where does each loss end up?
#
# <details><summary>Answer</summary>
#
# Two heads reach almost 0. One head gets about half of the way.
#
# </details>

# %% tags=["varies"]
runs = {"One head": train_neighbours(1), "Two heads": train_neighbours(2)}
training.plot_losses(
    {f"{name}: ends at {losses[-1]:.4f}": losses for name, (_, losses) in runs.items()}, ylabel="mean squared error"
)
plt.show()

# %% [markdown]
# Now see where the heads look, on average over 200 new examples.


# %%
def mean_weights(model: Neighbours) -> Tensor:
    x = model.embed(neighbour_batch(200)[0])
    return head_weights(model.attend, x, x).mean(dim=0)  # (H, 8, 8)


# %% tags=["varies"]
tables = [*mean_weights(runs["One head"][0]), *mean_weights(runs["Two heads"][0])]
titles = ["One head", "Two heads: head 0", "Two heads: head 1"]
for ax, title, table in zip(plots.panels(3, width=3.9), titles, tables, strict=True):
    plots.heatmap(table, title=title, ylabel="query position", xlabel="key position", limits=(0, 1), ax=ax)
plt.show()

# %% [markdown]
# The two heads have shared out the work, although nobody told them to: one reads the left neighbour and the other the
# right. The lone cell in a corner is where the ring closes.
#
# The single head has one blend with which to answer two questions. It can read one neighbour and know nothing of the
# other, or read both and not know which gave what. Which of the two it settles on depends on the seed. Either way about
# half of the answer is lost, and the error stays near 0.5.
#
# So heads are more than a reshape. They add no parameters, and they let a token read from several places and keep the
# results apart.
#
# ## In PyTorch
#
# `nn.MultiheadAttention` is your layer, with three differences. It needs `batch_first=True` to take `(B, T, C)`. It is
# handed the sources of its queries, keys and values separately. And in its masks True *blocks*, as notebook 02 showed.

# %%
torch.manual_seed(0)
layer = MultiHeadAttention(embed_dim=32, num_heads=4)
built_in = as_built_in(layer)
x, context = torch.randn(2, 3, 32), torch.randn(2, 4, 32)
blocked = ~REAL_KEYS[:, 0]  # (B, Tk)

for name, yours, (theirs, _) in [
    ("self-attention", layer(x), built_in(x, x, x)),
    ("cross-attention", layer(x, context=context), built_in(x, context, context)),
    ("padding", layer(x, mask=REAL_KEYS, context=context), built_in(x, context, context, key_padding_mask=blocked)),
]:
    print(f"PyTorch agrees with you on {name}: {torch.allclose(yours, theirs, atol=1e-5)}")

# %% [markdown]
# ## Questions
#
# <details><summary>1. A layer has C = 768 and 12 heads. What does it divide its scores by?</summary>
#
# By 8. Each head's keys have 768 / 12 = 64 features.
#
# </details>
#
# <details><summary>2. Does head 0 see only the first d features of the layer's input?</summary>
#
# No. The split comes *after* the projections, and every projected feature is made from all C input features. Each head
# has its own small view of the whole token.
#
# </details>
#
# <details><summary>3. Heads add no parameters. Why not use as many as there are features?</summary>
#
# Each head would have keys and values of a single number, which can match on little and carry little. And each head
# has its own T by T table of weights, so their memory grows with H.
#
# </details>
#
# <details><summary>4. You split with a bare view and merge with a bare view. Does a round trip reveal it?</summary>
#
# No. The second mistake undoes the first, so you get `x` back. But the attention between them would work on scrambled
# tokens. Test the split itself, on numbers that you can follow.
#
# </details>
#
# ## In your own words
#
# A friend says: "One head of 32 features has the same parameters as two heads of 16, so it can do the same things."
# Explain what is different, and use the neighbours experiment as evidence. Three or four sentences are enough.

# %% [markdown] tags=["written"]
# ### BEGIN SOLUTION
# The parameters are the same, but two heads take two softmaxes, so each token has two rows of weights. One head applies
# a single row to all 32 features, so whatever it reads from two tokens is blended. Two heads can read different tokens,
# and the merge keeps their results in separate features. In the experiment one head stayed at an error near 0.5, while
# two reached almost 0, with one head on each neighbour.
#
# **Rubric (2 points).**
# - 1: says that each head has its own softmax, or its own weights, where one head uses the same weights for every
#   feature. Not for "more heads have more parameters".
# - 1: links this to the experiment: one head blends or loses a neighbour, and two heads take one each.
# ### END SOLUTION

# %% [markdown]
# ## Further reading
#
# - Vaswani and others, [Attention Is All You Need](https://arxiv.org/abs/1706.03762) (2017). Section 3.2.2 introduces
#   the heads.
# - Michel, Levy and Neubig, [Are Sixteen Heads Really Better than One?](https://arxiv.org/abs/1905.10650) (2019). Many
#   heads of a trained model can be removed, and a few cannot.
# - PyTorch's page on
#   [`nn.MultiheadAttention`](https://pytorch.org/docs/stable/generated/torch.nn.MultiheadAttention.html).
#
# **Next:** [07 · A tiny language model](07_tiny_language_model.ipynb)
