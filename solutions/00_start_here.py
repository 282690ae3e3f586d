# %% [markdown]
# # 00 · Start here: how does this course work?
#
# Attention is the step in a transformer where each word reads the words around it. In this course you write it
# yourself, a few lines at a time, and then run experiments on what you wrote. This first notebook shows you how your
# work is checked, and warms up the four tensor skills that the rest relies on.
#
# - **You will build** one practice function, by mending a broken one. Nothing here is graded.
# - **Time** about 20 minutes.
# - **You need** Python and a little PyTorch. You do not need a GPU.
#
# Press **Shift + Enter** to run a cell and move to the next. Go from top to bottom, starting with the imports. Most
# cells only draw a picture: you need to run their code, but not to study it.

# %% tags=["setup"]
import matplotlib.pyplot as plt
import torch
from torch import Tensor

from attnlab import CheckFailed, check, hint, plots

# %% [markdown]
# ## 1. A mistake on purpose
#
# An exercise is a task, a cell for your answer, and a check. In later notebooks the answer cell holds
# `raise NotImplementedError()`, which you replace with your code. Here we have answered for you, and got it wrong.
#
# ### Practice: `row_means`
#
# Return the mean of each row of `x`. The rows `[1, 2, 3]` and `[10, 20, 30]` should give `[2, 20]`.
#
# The check asks for:
# - shape `(..., rows, columns)` to `(..., rows)`, where `...` is any number of leading dimensions, none included;
# - a result with the **dtype** (number format) and **device** (CPU or GPU) of `x`;
# - **gradients that flow**: PyTorch can trace the result back to `x`, which it needs in order to train a model. Tensor
#   operations keep that trail, and `.item()`, `.detach()` and NumPy cut it;
# - `x` left unchanged.
#
# The last three hold all through the course, and ordinary PyTorch code meets them without trying.
#
# Run the next three cells as they stand, even if you can already see the mistake.


# %% tags=["practice"]
def row_means(x: Tensor) -> Tensor:
    """The mean of each row of x: (..., rows, columns) to (..., rows)."""
    return x.mean(dim=-2)


# %%
try:
    check(row_means)
except CheckFailed as feedback:
    print(feedback)

# %% [markdown]
# The check ran your function on several inputs. Its feedback names the mistake first, and then shows a small example
# with your result beside the expected one. When that is not enough, ask for a hint. Each run of this cell goes one
# step further, and the last hint still leaves the code to you.

# %%
hint(row_means)

# %% [markdown]
# **Now mend it.** Edit `row_means`, run its cell again, and then run the check again, until it passes. If you edit a
# cell and forget to run it, the check still sees the old function.
#
# Three things to know about the real exercises:
#
# - A real check is just `check(name)`. When it fails it stops the run, so that you do not build on a wrong answer. We
#   caught the failure here only so that *Run All Cells* reaches the end of this notebook.
# - An exercise that you have not started is "not attempted", not wrong. A cell that needs it tells you so.
# - Loops, `print` and helper functions are all welcome. Keep a helper in the same cell as the answer that uses it.


# %% tags=["reference"]
def row_means(x: Tensor) -> Tensor:  # noqa: F811
    """The mean of each row of x: (..., rows, columns) to (..., rows)."""
    return x.mean(dim=-1)


# %% [markdown]
# ## 2. Shapes
#
# A model cuts text into pieces called **tokens**. Ours will mostly be whole words. Each token is described by a list
# of numbers, its **features**, so a sentence is a matrix with one row for each token.
#
# To make the numbers easy to follow, each one gives its own place, counting from 0: 21 is token 2, feature 1.

# %%
WORDS = ["the", "cat", "sat", "on", "the", "mat"]
SENTENCE = torch.tensor([[10.0 * token + feature for feature in range(3)] for token in range(6)])

plots.heatmap(SENTENCE, WORDS, title="One sentence: shape (6, 3)", ylabel="token", xlabel="feature")
plt.show()

# %% [markdown]
# Models work on several sentences at once. Such a stack is a **batch**, and each sentence in it is an **example**.
# The whole course writes its shape as `(B, T, C)`:
#
# | letter | counts | from the front | from the back |
# |---|---|---|---|
# | B | examples in the batch | `dim=0` | `dim=-3` |
# | T | tokens in each example | `dim=1` | `dim=-2` |
# | C | features of each token | `dim=2` | `dim=-1` |
#
# A dimension is also called an **axis**, as it is in the hints. Get used to counting from the back. `dim=-1` means the
# features with or without a batch in front, while `dim=1` changes its meaning.
#
# **Predict.** A batch has the shape `(4, 6, 3)`. What shape is left after summing over `dim=-2`?
#
# <details><summary>Answer</summary>
#
# `(4, 3)`. The dimension that you name is the one that disappears. With `keepdim=True` it stays, with size 1.
#
# </details>

# %%
batch = torch.stack([SENTENCE] * 4)
print("the batch:           ", tuple(batch.shape))
print("summed over tokens:  ", tuple(batch.sum(dim=-2).shape))
print("with keepdim=True:   ", tuple(batch.sum(dim=-2, keepdim=True).shape))

# %% [markdown]
# ## 3. Broadcasting
#
# You can add, multiply or compare tensors of different shapes. PyTorch lines the shapes up **from the back**, and
# repeats a tensor along each dimension that is missing or has size 1. This is **broadcasting**. Any other difference
# in size is an error.
#
# ```
# (4, 6, 3)      (4, 6, 3)      (4, 6, 3)
#       (3,)        (6, 1)            (6,)
# ---------      ---------      ---------
# (4, 6, 3)      (4, 6, 3)      error: 3 against 6
# ```
#
# **Predict.** Three tokens have three features each, all 0. You want to add 10 to the first token, 20 to the second
# and 30 to the third, so you add `tensor([10, 20, 30])`. Does that work?
#
# <details><summary>Answer</summary>
#
# It runs, and it is wrong. The shape `(3,)` lines up with the last dimension, so each *feature* gets its own number.
# For each *token* to get one, the shape must be `(3, 1)`. Indexing with `None` inserts a dimension of size 1, and so
# does `unsqueeze`.
#
# </details>

# %%
blank = torch.zeros(3, 3)
BONUS = torch.tensor([10.0, 20.0, 30.0])

left, right = plots.panels(2, height=2.6)
plots.heatmap(blank + BONUS, WORDS[:3], title="(3, 3) + (3,)", ylabel="token", xlabel="feature", ax=left)
plots.heatmap(blank + BONUS[:, None], WORDS[:3], title="(3, 3) + (3, 1)", ylabel="token", xlabel="feature", ax=right)
plt.show()

# %% [markdown]
# With six tokens the same slip would have raised an error. It went unnoticed because two sizes happened to be equal.
# So when you try out your own code, **give every dimension a different size**.
#
# ## 4. The matrix product, `@`
#
# The **dot product** of two vectors multiplies them entry by entry and adds up the results:
#
# $$(2, 1, 1) \cdot (3, 3, 2) = 2 \times 3 + 1 \times 3 + 1 \times 2 = 11$$
#
# `a @ b` is a table of dot products: its cell (i, j) is **row i of `a`** with **column j of `b`**. Below, `a` counts
# the words in two phrases and `b` lists two facts about each word. Their product totals the facts for each phrase.
# Find the 11, and the row and the column that made it.

# %%
COUNTS = torch.tensor([[1.0, 1.0, 0.0], [2.0, 1.0, 1.0]])
FACTS = torch.tensor([[3.0, 0.0], [3.0, 1.0], [2.0, 0.0]])
phrases, words, facts = ["the cat", "the cat on the"], ["the", "cat", "on"], ["letters", "nouns"]

first, second, product = plots.panels(3, width=3.4, height=2.6)
plots.heatmap(COUNTS, phrases, words, title="a: (2, 3)", ylabel="phrase", xlabel="word", ax=first)
plots.heatmap(FACTS, words, facts, title="b: (3, 2)", ylabel="word", xlabel="fact", ax=second)
plots.heatmap(COUNTS @ FACTS, phrases, facts, title="a @ b: (2, 2)", ylabel="phrase", xlabel="fact", ax=product)
plt.show()

# %% [markdown]
# The inner sizes must match, and they are summed away: `(n, m) @ (m, p)` gives `(n, p)`. Only the last two dimensions
# take part. Any in front of them broadcast, so one `@` does a whole batch of products.

# %%
print("one matrix for all examples:", tuple((batch @ torch.ones(3, 5)).shape))
print("one matrix for each example:", tuple((batch @ torch.ones(4, 3, 5)).shape))

# %% [markdown]
# ## 5. `transpose` against `view`
#
# Sometimes the sizes that should match are in the wrong places. Two methods will turn `(6, 3)` into `(3, 6)`.
#
# **Predict.** Do `transpose(0, 1)` and `view(3, 6)` give the same matrix?
#
# <details><summary>Answer</summary>
#
# No, only the same shape. In the picture, look for the numbers of "cat": 10, 11 and 12.
#
# </details>

# %%
left, right = plots.panels(2, height=2.6)
plots.heatmap(SENTENCE.transpose(0, 1), None, WORDS, title="transpose(0, 1)", ylabel="feature", xlabel="token", ax=left)
plots.heatmap(SENTENCE.view(3, 6), title="view(3, 6)", ylabel="row", xlabel="column", ax=right)
plt.show()

# %% [markdown]
# `transpose` swaps two dimensions. Each token was a row and is now a column, with its numbers still together.
#
# `view` reads the numbers out in order and cuts them into rows of a new length. Now each column holds pieces of three
# different tokens, and nothing warned you. `reshape` does the same. Use these two to split or join neighbouring
# dimensions, never to swap them.
#
# For a plain matrix, `.T` is short for `transpose(0, 1)`. Do not use it on a batch, where it reverses *all* the
# dimensions.
#
# ## 6. The map of the course
#
# Each notebook answers one question and needs no other notebook's code. The ideas do build on one another, so take
# them in order.
#
# | notebook | its question |
# |---|---|
# | [00 · Start here](00_start_here.ipynb) | How does this course work? |
# | [01 · Queries, keys and values](01_queries_keys_values.ipynb) | How does a token choose what to read? |
# | [02 · Masking](02_masking.ipynb) | How do we stop it from looking? |
# | [03 · Scaling](03_scaling.ipynb) | Why divide by a square root? |
# | [04 · Softmax peakiness](04_softmax_peakiness.ipynb) | What goes wrong without it? |
# | [05 · Normalisation](05_normalization.ipynb) | LayerNorm or BatchNorm? |
# | [06 · Multi-head attention](06_multi_head.ipynb) | Is it more than a reshape? |
# | [07 · A tiny language model](07_tiny_language_model.ipynb) | How do the parts add up to a model that writes? |
# | [08 · The vocabulary bottleneck](08_vocab_bottleneck.ipynb) | Where does the time go? |
# | [09 · Long context](09_long_context.ipynb) (optional) | Why does long text cost so much? |
# | [10 · Inside GPT-2](10_inside_gpt2.ipynb) (optional; the only download) | What does trained attention look at? |
#
# You will often be asked to **predict** before you run a cell. Settle on a guess before you open the answer: a wrong
# guess shows you exactly what there is to learn. A **myth check** does the same for a claim that you may have read
# elsewhere.
#
# ## 7. Saving and submitting
#
# > **Binder forgets your work.** It shuts down after a short time without activity, and saving does not keep your
# > files. Use *File → Download* before every break. To carry on later, drag that file into the file browser on the
# > left.
#
# On your own computer, saving is enough. If you are learning on your own, there is nothing to submit.
#
# If you are in a class, each of notebooks 01 to 10 is an assignment. The exercises are graded by the same checks that
# you run, on other numbers. One written answer in each notebook is marked by your instructor:
# double-click its cell to type in it.
#
# 1. Choose *Kernel → Restart Kernel and Run All Cells*. This shows that your answers work from a fresh start.
# 2. Save the notebook. Keep its name, and keep each answer in the cell that was made for it.
# 3. Hand it in the way that your instructor chose:
#    - **With nbgrader:** open *Nbgrader → Assignment List*, where you fetched the assignment, and press *Submit*.
#    - **With Canvas or Moodle:** use *File → Download*, and upload the `.ipynb` file there.
#
# ## Questions
#
# <details><summary>1. What shape do you get from adding <code>(6, 1)</code> and <code>(1, 3)</code>?</summary>
#
# `(6, 3)`. Both tensors are repeated: the first across 3 columns, the second down 6 rows.
#
# </details>
#
# <details><summary>2. Does <code>(4, 6, 3) @ (4, 6, 3)</code> run?</summary>
#
# No. The matrices are `(6, 3)` and `(6, 3)`, and their inner sizes, 3 and 6, do not match.
#
# </details>
#
# <details><summary>3. Your result has the right shape. Is it right?</summary>
#
# Not necessarily. The broadcast in section 3 and the `view` in section 5 both gave the right shape and no error. Try an
# input so small that you can work out the numbers by hand.
#
# </details>
#
# ## Further reading
#
# - PyTorch's notes on [broadcasting](https://pytorch.org/docs/stable/notes/broadcasting.html) and on
#   [tensor views](https://pytorch.org/docs/stable/tensor_view.html).
#
# **Next:** [01 · Queries, keys and values](01_queries_keys_values.ipynb)
