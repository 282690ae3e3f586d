# %% [markdown]
# # 10 · Inside GPT-2: what does trained attention look at?
#
# The attention that you have built is not a simplified version. To prove it, you will put your own function inside a
# real, trained language model and let it write. Then you will search its heads for two that have a job, and test
# whether the model needs them. This notebook is optional.
#
# - **You will build** GPT-2's attention layer, and two scores that recognise a kind of head.
# - **Time** about 50 minutes.
# - **You need** heads from [notebook 06](06_multi_head.ipynb), and the language model of
#   [notebook 07](07_tiny_language_model.ipynb).
# - **Download** 353 MB, once, in section 3. All the exercises come before it, and their checks need no download.
#
# Every exercise keeps its input's dtype and device (give any tensor that you create `device=x.device`), lets gradients
# flow, and leaves its inputs unchanged; `...` is any number of leading dimensions, none included. Stuck? Run
# `hint(name)`.

# %% tags=["setup"]
import math
from collections.abc import Callable, Collection

import matplotlib.pyplot as plt
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from attnlab import check, gpt2, hint, plots

# %% [markdown]
# ## 1. GPT-2's attention
#
# A **checkpoint** is a file of trained parameters (no relation of notebook 08's function). To use one, your code must
# read every number just as its authors' code did. GPT-2's attention is the causal multi-head attention of notebook 06,
# stored with two quirks:
#
# - Its matrices are **`(in, out)`**, the other way round from `nn.Linear`'s.
# - The query, key and value projections are **one matrix**, `w_qkv`, with 3C outputs. The first C are the query, the
#   next C the key, and the last C the value. Within each, every head has its own slice of C / H, in order.
#
# Here is that matrix for C = 4 and two heads, coloured by what each column makes.

# %%
ax = plots.panels(width=8, height=2.8)
for part, (name, colour) in enumerate({"query": plots.BLUE, "key": plots.ORANGE, "value": plots.GREEN}.items()):
    for head in range(2):
        column = 4 * part + 2 * head
        ax.axvspan(column - 0.5, column + 1.5, facecolor=colour, edgecolor="black", alpha=0.3 + 0.25 * head)
        ax.text(column + 0.5, 1.5, f"{name}\nhead {head}", ha="center", va="center")
ax.set(title="w_qkv, of shape (C, 3C)", xlabel="output feature", ylabel="input feature")
ax.set(xticks=range(12), yticks=range(4), xlim=(-0.5, 11.5), ylim=(3.5, -0.5))
plt.show()

# %% [markdown]
# **Predict.** The output projection, `w_out`, is `(C, C)`. If you use it the wrong way round, what error do you get?
#
# <details><summary>Answer</summary>
#
# None. A square matrix fits either way. In section 3 you will see what it does to the model's writing.
#
# </details>
#
# ### Exercise: `gpt2_attention`
#
# Write the whole layer, from its input to its output projection. Your functions from notebook 06 do not exist here.
#
# The check asks for:
# - `x` of shape `(B, T, C)`, and `num_heads`, H, which divides C;
# - `w_qkv` of shape `(C, 3C)` with its bias `b_qkv`, `(3C,)`, laid out as in the picture;
# - `w_out` of shape `(C, C)`, also `(in, out)`, with its bias `b_out`, `(C,)`, applied to the heads' merged outputs;
# - scores divided by the square root of one head's key size, C / H;
# - a causal mask: a token sees itself and those before it, and a later key gets a weight of exactly 0;
# - the tuple `(output, weights)`, of shapes `(B, T, C)` and `(B, H, T, T)`.
#
# Not allowed: PyTorch's ready-made attention, which is `F.scaled_dot_product_attention`, `nn.MultiheadAttention` with
# its functional form, and FlexAttention.


# %% tags=["answer"]
def gpt2_attention(
    x: Tensor, w_qkv: Tensor, b_qkv: Tensor, w_out: Tensor, b_out: Tensor, num_heads: int
) -> tuple[Tensor, Tensor]:
    """GPT-2's scaled, causal attention on x, (B, T, C), with (in, out) matrices. Return (output, weights)."""
    ### BEGIN SOLUTION
    B, T, C = x.shape
    d = C // num_heads
    parts = (x @ w_qkv + b_qkv).chunk(3, dim=-1)  # three of (B, T, C)
    q, k, v = (part.reshape(B, T, num_heads, d).transpose(1, 2) for part in parts)  # (B, H, T, d)
    scores = q @ k.transpose(-2, -1) / math.sqrt(d)  # (B, H, T, T)
    allowed = torch.ones(T, T, dtype=torch.bool, device=x.device).tril()
    weights = scores.masked_fill(~allowed, -math.inf).softmax(dim=-1)
    merged = (weights @ v).transpose(1, 2).reshape(B, T, C)  # (B, T, C)
    return merged @ w_out + b_out, weights
    ### END SOLUTION


# %% [markdown]
# Before we load anything, here is your layer with **random** parameters. These are heads with no job: any pattern that
# you see in them is chance.

# %%
WORDS = ["the", "cat", "sat", "on", "the", "mat"]


def random_layer(width: int = 16) -> list[Tensor]:
    """x, w_qkv, b_qkv, w_out and b_out, all random."""
    torch.manual_seed(1)
    shapes = [(width, 3 * width), (3 * width,), (width, width), (width,)]
    return [torch.randn(1, 6, width), *(torch.randn(shape) / math.sqrt(width) for shape in shapes)]


def visible(length: int) -> Tensor:
    """For the pictures: the cells that a causal mask leaves."""
    return nn.Transformer.generate_square_subsequent_mask(length).isfinite()


_, untrained = gpt2_attention(*random_layer(), 2)
for head, ax in enumerate(plots.panels(2, width=4)):
    title = f"Random parameters, head {head}"
    plots.heatmap(untrained[0, head], WORDS, WORDS, title=title, mask=visible(6), limits=(0, 1), ax=ax)
plt.show()

# %% [markdown]
# ## 2. Two jobs for a head
#
# **Predict.** "red fox ran red fox ..." What comes next, and how did you know?
#
# <details><summary>Answer</summary>
#
# "ran". You looked for the earlier "fox", and copied the word *after* it. That needs no knowledge of foxes.
#
# </details>
#
# A transformer can do this with two heads, in different layers:
#
# 1. A **previous-token head** has each token read the one before it. Now "ran" carries a note: "I follow fox".
# 2. In a later layer, an **induction head** at the second "fox" asks "who follows fox?". It finds that note in the key
#    of "ran", and copies "ran" as its prediction.
#
# Here are both, drawn by hand, on a text that repeats every 3 tokens. That distance is its **period**. With nothing to
# find yet, the first three queries of the induction head rest on the first token.

# %%
REPEATED = ["red", "fox", "ran", "red", "fox", "ran"]
IDEAL = {  # the key that each query reads
    "A previous-token head": F.one_hot(torch.tensor([0, 0, 1, 2, 3, 4]), 6).float(),
    "An induction head": F.one_hot(torch.tensor([0, 0, 0, 1, 2, 3]), 6).float(),
}

for ax, (title, weights) in zip(plots.panels(2, width=4), IDEAL.items(), strict=True):
    plots.heatmap(weights, REPEATED, REPEATED, title=title, mask=visible(6), ax=ax)
plt.show()

# %% [markdown]
# A real model has too many heads to look through. So we give each head two scores, from 0 to 1, for how much of its
# weight lies on each of these patterns. These scores rate a whole head, and are not attention's scores of keys.
#
# ### Exercise: `previous_token_score`
#
# How much weight does a query put on the token just before it, on average?
#
# The check asks for:
# - `weights` of shape `(..., T, T)`, with T at least 2, and one score for each matrix: a tensor of shape `(...)`;
# - the mean over queries 1 to T - 1. Query 0 has no token before it, and does not count.


# %% tags=["answer"]
def previous_token_score(weights: Tensor) -> Tensor:
    """(..., T, T) to (...): the mean weight on the token just before, over queries 1..T-1."""
    ### BEGIN SOLUTION
    return weights.diagonal(offset=-1, dim1=-2, dim2=-1).mean(dim=-1)
    ### END SOLUTION


# %% [markdown]
# ### Exercise: `induction_score`
#
# In a text that repeats every `period` tokens, query $t$ last saw its own token at position $t - \text{period}$. An
# induction head reads the position after that one.
#
# The check asks for:
# - `weights` of shape `(..., T, T)`, and one score for each matrix: a tensor of shape `(...)`;
# - the mean weight from query `t` to key `t - period + 1`, over queries `period` to T - 1, and no earlier ones;
# - any `period` from 1 to T - 1: the text need not be exactly two periods long.


# %% tags=["answer"]
def induction_score(weights: Tensor, period: int) -> Tensor:
    """(..., T, T) to (...): the mean weight from query t to key t-period+1, over queries period..T-1."""
    ### BEGIN SOLUTION
    queries = torch.arange(period, weights.shape[-1], device=weights.device)
    return weights[..., queries, queries - period + 1].mean(dim=-1)
    ### END SOLUTION


# %%
print("                        previous-token   induction")
for name, weights in (IDEAL | {"Random parameters": untrained[0, 0]}).items():
    print(f"{name:23} {previous_token_score(weights):14.2f} {induction_score(weights, 3):11.2f}")

# %% [markdown]
# Each ideal head scores 1 on its own measure. (The induction head's 0.20 is its second query, for which the first token
# happens to be the previous one.) The random head scores a little on both, as it spreads its weight over a few keys.
#
# ## 3. Run the real model
#
# The second cell below downloads **distilgpt2, 353 MB**, from Hugging Face, and keeps it for next time. It is a version
# of GPT-2 with 6 layers of 12 heads. You can choose `"gpt2"` itself (548 MB, 12 layers), or name a folder that holds a
# checkpoint's `config.json`, `tokenizer.json` and `model.safetensors`. The text describes what distilgpt2 shows.
#
# If you are offline, that cell says what to do. The rest of sections 3 to 5 need the model, and will tell you so, but
# you can go on from "In PyTorch", and you lose no marks.

# %% tags=["practice"]
MODEL = "distilgpt2"


def need_model() -> None:
    if "model" not in globals():
        raise gpt2.LoadError(
            "○ This cell needs the model. Run the cell with `gpt2.load`, then run the cells from there to here.\n"
            'If you cannot download it, go on from "In PyTorch".'
        )


# %% tags=["download"]
model = gpt2.load(MODEL)
print(f"{model.layers} layers of {model.heads} heads")
print("w_qkv of layer 0:", tuple(model.tensors["h.0.attn.c_attn.weight"].shape))
print(model.words(model.encode("The cat sat on the doormat.")))

# %% [markdown]
# GPT-2's tokens are words and pieces of words, and most begin with their space.
#
# `gpt2.forward(model, token_ids, attention)` is the rest of the model: embeddings, norms, feed-forwards and the
# projection, much as in notebook 07. It is one page long, and `gpt2.forward??` in a new cell shows it. It has no
# attention of its own, and calls yours in every layer. We take the likeliest token each time. Change the prompt as you
# like.

# %% tags=["practice"]
PROMPT = "Once upon a time, there was a"


# %% tags=["download"]
need_model()


def continue_text(model: gpt2.Model, prompt: str, attention: Callable, count: int = 11) -> str:
    token_ids = model.encode(prompt)  # (1, T)
    for _ in range(count):
        likeliest = gpt2.forward(model, token_ids, attention).argmax(-1)
        token_ids = torch.cat([token_ids, likeliest[:, -1:]], dim=1)
    return model.decode(token_ids)


print(continue_text(model, PROMPT, gpt2_attention))

# %% [markdown]
# That is English, if not wisdom, and every attention weight behind it was computed by your code. Now the mistake that
# raises no error: the same function, with `w_out` the wrong way round.


# %% tags=["download"]
need_model()


def wrong_way_round(x: Tensor, w_qkv: Tensor, b_qkv: Tensor, w_out: Tensor, b_out: Tensor, num_heads: int) -> tuple:
    return gpt2_attention(x, w_qkv, b_qkv, w_out.T, b_out, num_heads)


print(continue_text(model, PROMPT, wrong_way_round))

# %% [markdown]
# ### Look at the heads
#
# Heads are named *layer.head*, both counted from 0. Here are three, on a sentence that you can change.

# %% tags=["practice"]
SENTENCE = "The cat sat on the mat, and then the cat sat down."

# %% tags=["download"]
need_model()
sentence_ids = model.encode(SENTENCE)
sentence_weights = gpt2.head_weights(model, sentence_ids, gpt2_attention)[0]  # (layers, H, T, T)


def draw_heads(weights: Tensor, heads: list[tuple[int, int]], words: list[str] | None = None) -> None:
    axes = plots.panels(len(heads), width=4.2, height=3.9, squeeze=False)[0]
    for ax, (layer, head) in zip(axes, heads, strict=True):
        title, mask = f"Head {layer}.{head}", visible(weights.shape[-1])
        plots.heatmap(weights[layer, head], words, words, title=title, mask=mask, limits=(0, 1), ax=ax)
    plt.show()


draw_heads(sentence_weights, [(0, 1), (1, 0), (model.layers - 1, 1)], model.words(sentence_ids))

# %% [markdown]
# Head 0.1 looks for its own word, in its own place or earlier. Head 1.0 spreads its weight widely. Head 5.1 reads
# little but the first token. Explore the others: can you find a previous-token head by eye?


# %% tags=["download"]
need_model()


def draw_head(layer: int, head: int) -> None:
    draw_heads(sentence_weights, [(layer, head)], model.words(sentence_ids))


plots.slider(draw_head, layer=range(model.layers), head=range(model.heads))

# %% [markdown]
# ### Myth check: "the token with the most weight is the most important word"
#
# Many heads put most of their weight on the first token.
#
# **Predict.** We replace the first token with a comma, which means next to nothing there. Does its weight fall?
#
# <details><summary>Answer</summary>
#
# Hardly at all.
#
# </details>


# %% tags=["download"]
need_model()


def weight_on_first(model: gpt2.Model, text: str) -> float:
    weights = gpt2.head_weights(model, model.encode(text), gpt2_attention)[0]
    return weights[model.layers // 2 :, :, 1:, 0].mean().item()  # the later half of the layers; query 0 has no choice


for first in ("Mary", "The", ","):
    text = f"{first} sat on the mat, and then went to sleep in the sun."
    print(f"{weight_on_first(model, text):.0%} of the later layers' weight is on the first token of: {text}")

# %% [markdown]
# **Verdict.** False. A row of weights must sum to 1, even when the head has nothing to look for. So heads learn to rest
# on the one position that every query can see, whatever stands there. It is called an **attention sink**. A weight
# shows where a head looks, and not how much that matters.
#
# ## 4. Find the heads
#
# Now search with your scores. The text is 25 *random* tokens, and then the same 25 again. Knowing English cannot help
# the model here: only copying can.
#
# **Predict.** Will the induction heads be in earlier layers than the best previous-token head, or in later ones?
#
# <details><summary>Answer</summary>
#
# In later ones. They read the note that it writes.
#
# </details>

# %% tags=["download"]
need_model()
PERIOD = 25


def repeated_tokens(seed: int) -> Tensor:
    torch.manual_seed(seed)
    return torch.randint(1000, 20_000, (1, PERIOD)).repeat(1, 2)  # (1, 2 × PERIOD)


def ranked(scores: Tensor) -> list[tuple[int, int]]:
    """Every (layer, head), from the highest score to the lowest."""
    return [divmod(index, scores.shape[1]) for index in scores.flatten().argsort(descending=True).tolist()]


repeat_weights = gpt2.head_weights(model, repeated_tokens(seed=0), gpt2_attention)[0]  # (layers, H, T, T)
previous, induction = previous_token_score(repeat_weights), induction_score(repeat_weights, PERIOD)  # (layers, H)

for ax, name, scores in zip(
    plots.panels(2, width=5), ("Previous-token", "Induction"), (previous, induction), strict=True
):
    plots.heatmap(scores, title=f"{name} score", xlabel="head", ylabel="layer", limits=(0, 1), ax=ax)
    best = [f"{layer}.{head} ({scores[layer, head]:.2f})" for layer, head in ranked(scores)[:5]]
    print(f"{name} heads:", ", ".join(best))
plt.show()

# %% [markdown]
# One head stands out on the left, and a handful on the right, all after its layer. Here are the two winners, in the
# same order. Compare them with the ones that we drew by hand.

# %% tags=["download"]
need_model()
draw_heads(repeat_weights, [ranked(previous)[0], ranked(induction)[0]])

# %% [markdown]
# Nobody programmed this. Both patterns came from training on next-token prediction alone.
#
# ## 5. Does the model need them?
#
# The myth check warned that looking is not the same as mattering. The real test is an **ablation**: set a head's output
# to zero, and see what breaks. We measure the loss at each position, on new random tokens, so as not to test the heads
# on the text that chose them. As a **control**, we also zero five other heads from the same layers.
#
# **Predict.** What happens to the loss when the repeat begins? And with the top five induction heads zeroed?
#
# <details><summary>Answer</summary>
#
# It drops steeply, since each token can now be copied. Without those five heads, it drops far less.
#
# </details>


# %% tags=["download"]
need_model()


def losses(model: gpt2.Model, token_ids: Tensor, zeroed: Collection[tuple[int, int]] = ()) -> Tensor:
    """How surprised the model is by the token after each position. After the last, the text would start again."""
    prediction = torch.distributions.Categorical(logits=gpt2.forward(model, token_ids, gpt2_attention, zeroed))
    return -prediction.log_prob(token_ids.roll(-1))[0]


def others_beside(chosen: list[tuple[int, int]], heads: int, seed: int) -> list[tuple[int, int]]:
    """For each chosen head, another one drawn at random from the same layer."""
    torch.manual_seed(seed)
    others: list[tuple[int, int]] = []
    for layer, _ in chosen:
        drawn = [(layer, head) for head in torch.randperm(heads).tolist()]
        others.append(next(head for head in drawn if head not in chosen + others))
    return others


def ablations(model: gpt2.Model, top: list[tuple[int, int]], seed: int) -> dict[str, Tensor]:
    choices = {
        "nothing": [],
        "five other heads": others_beside(top, model.heads, seed),
        "top five induction heads": top,
    }
    return {name: losses(model, repeated_tokens(seed), zeroed) for name, zeroed in choices.items()}


top_five = ranked(induction)[:5]
trials = [ablations(model, top_five, seed) for seed in (1, 2, 3)]

ax = plots.panels(width=7.6, height=3.8)
for name, style, colour in zip(trials[0], ("-", ":", "--"), (plots.BLUE, plots.GREEN, plots.RED), strict=True):
    each = torch.stack([trial[name] for trial in trials])  # (texts, T)
    ax.plot(each.mean(0), style, color=colour, linewidth=2, label=name)
    print(f"zeroed: {name:24} loss on each repeat:", *(f"{loss:4.1f}" for loss in each[:, PERIOD:].mean(1)))
ax.axvspan(PERIOD - 0.5, 2 * PERIOD - 1, color="0.92", zorder=-1)
ax.set(title="The repeat is shaded; mean of three texts", xlabel="position", ylabel="loss on the next token")
ax.legend(title="zeroed", loc="lower left")
plt.show()

# %% [markdown]
# In the first half the tokens cannot be predicted, and the three lines agree. A few tokens into the repeat, the intact
# model's loss falls almost to 0: it copies. So does the model without five other heads. Without the five that *your
# score* picked, the loss only halves. A loss of 6 gives the right token a probability of $e^{-6}$, or 1 in 400.
#
# ### Myth check: "if zeroing a head changes little, that head does nothing"
#
# **Predict.** We zero each of the five alone. Does each do a fifth of the damage?
#
# <details><summary>Answer</summary>
#
# Much less than a fifth.
#
# </details>

# %% tags=["download"]
need_model()
choices = {"none": [], **{f"{layer}.{head}": [(layer, head)] for layer, head in top_five}, "all five": top_five}
damage = [losses(model, repeated_tokens(seed=1), zeroed)[PERIOD:].mean() for zeroed in choices.values()]

ax = plots.panels(width=6.4, height=3)
ax.bar_label(ax.bar(list(choices), damage, color=[plots.BLUE, *5 * [plots.GREY], plots.RED]), fmt="%.1f")
ax.set(title="One head at a time", xlabel="heads zeroed", ylabel="loss on the repeat", ylim=(0, 1.15 * max(damage)))
plt.show()

# %% [markdown]
# **Verdict.** False. The five do the same job, so the others cover for any one of them. Had you tested heads only one
# at a time, you would have missed the mechanism.
#
# ## In PyTorch
#
# `nn.MultiheadAttention` also keeps its three projections in one matrix, though as `(out, in)`. Given the same random
# parameters, it agrees with your layer. This cell needs no download.

# %%
x, w_qkv, b_qkv, w_out, b_out = random_layer()
layer = nn.MultiheadAttention(16, 2, batch_first=True)
layer.load_state_dict(
    {"in_proj_weight": w_qkv.T, "in_proj_bias": b_qkv, "out_proj.weight": w_out.T, "out_proj.bias": b_out}
)

built_in = layer(x, x, x, attn_mask=~visible(6), average_attn_weights=False)  # here True means hidden
yours = gpt2_attention(x, w_qkv, b_qkv, w_out, b_out, 2)
for name, a, b in zip(("outputs", "weights"), yours, built_in, strict=True):
    print(f"PyTorch agrees with you on the {name}: {torch.allclose(a, b, atol=1e-5)}")

# %% [markdown]
# ## Questions
#
# <details><summary>1. Why does an induction head read the token after the earlier copy, and not the copy?</summary>
#
# The model must predict what comes *next*. The copy would only tell it the token that it already has.
#
# </details>
#
# <details><summary>2. Why is there no induction head in layer 0?</summary>
#
# In layer 0 a key knows only its own token and position. To say "I follow fox", it needs an earlier layer to have
# read the token before it.
#
# </details>
#
# <details><summary>3. Why did we search with random tokens, and not with a repeated English sentence?</summary>
#
# In English, the model can predict much from grammar and memory, and heads attend for many reasons. With random tokens,
# a low loss can come only from copying.
#
# </details>
#
# <details><summary>4. A head always reads 24 positions back, whatever the tokens are. It too would score 1 with a
# period of 25. How could you tell it from an induction head?</summary>
#
# Change the period. An induction head follows the tokens, and keeps its score.
#
# </details>
#
# ## In your own words
#
# A friend shows you the picture of one head, and says: "Look at that stripe. This head is how the model copies." What
# does the picture show, and what does it not? Describe an experiment that would test the claim, with its control. Three
# or four sentences are enough, and you can answer without the download.

# %% [markdown] tags=["written"]
# ### BEGIN SOLUTION
# The picture shows where the head looks, but not whether the model's predictions depend on what it reads. To test
# that, zero its output and measure the loss on the second half of repeated random tokens. As a control, zero as many
# other heads, to show that not just any damage has that effect. Several heads may share the job, so zero those with
# the same pattern together: one alone may barely matter.
#
# **Rubric (2 points).**
# - 1: says that a pattern of weights does not show that the output depends on the head.
# - 1: proposes zeroing the head or heads and measuring copying, compared with zeroing other heads.
# ### END SOLUTION

# %% [markdown]
# ## Further reading
#
# - Elhage and others,
#   [A Mathematical Framework for Transformer Circuits](https://transformer-circuits.pub/2021/framework/index.html)
#   (2021), which describes induction heads.
# - Olsson and others, [In-context Learning and Induction Heads](https://arxiv.org/abs/2209.11895) (2022).
# - Xiao and others, [Efficient Streaming Language Models with Attention Sinks](https://arxiv.org/abs/2309.17453)
#   (2023).
#
# This is the end of the course. You began with a look-up in a table of three animals, and the same few lines have now
# run a real language model.
#
# **Back to** [the map of the course](00_start_here.ipynb)
