"""Notebook 03: its references against theory and PyTorch, and the conclusion of each experiment."""

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

from support import lesson

scaling = lesson("03")

three_seeds = pytest.mark.parametrize("seed", range(3))
sizes = st.integers(1, 6)


@settings(derandomize=True, database=None, deadline=None, max_examples=30)
@given(
    lead=st.lists(sizes, max_size=2),
    shape=st.tuples(sizes, sizes, sizes, sizes),
    mask_dtype=st.sampled_from([None, torch.bool, torch.int64, torch.float32]),
)
def test_attention_agrees_with_pytorch_at_any_size_and_with_any_kind_of_mask(lead, shape, mask_dtype):
    tq, tk, d, dv = shape
    torch.manual_seed(0)
    q, k, v = (torch.randn(*lead, *size, dtype=torch.float64) for size in [(tq, d), (tk, d), (tk, dv)])
    visible = torch.rand(tq, tk) < (0.5 if mask_dtype else 1)
    visible[:, -1] = True
    output, weights = scaling.scaled_dot_product_attention(q, k, v, mask=mask_dtype and visible.to(mask_dtype))
    assert_close(output, F.scaled_dot_product_attention(q, k, v, attn_mask=visible))
    assert_close(weights, F.scaled_dot_product_attention(q, k, torch.eye(tk).double(), attn_mask=visible))
    assert not weights.masked_select(~visible).any()


def test_pytorch_adds_a_float_mask_and_so_hides_nothing():
    q, k, _ = scaling.random_qkv(16)
    mask = torch.tensor([[1.0, 1, 1, 1, 0, 0]])
    assert (F.scaled_dot_product_attention(q, k, torch.eye(6), attn_mask=mask) > 0).all()


def test_dot_product_variance_is_a_float_that_comes_from_sampling():
    torch.manual_seed(0)
    estimates = [scaling.dot_product_variance(16, 10) for _ in range(20)]
    assert {type(estimate) for estimate in estimates} == {float}
    assert min(estimates) < 12 and max(estimates) > 20


@three_seeds
def test_the_variance_is_d_k_and_scaling_brings_it_to_one(seed):
    assert scaling.measured_variances(False, seed) == pytest.approx(scaling.SIZES, rel=0.15)
    assert scaling.measured_variances(True, seed) == pytest.approx([1] * len(scaling.SIZES), rel=0.15)


@three_seeds
def test_most_coin_walks_end_within_the_square_root(seed):
    ends = scaling.coin_walks(60, 100, seed)[-1]
    assert 0.5 < (ends.abs() <= 10).float().mean() < 0.9


@three_seeds
def test_only_the_square_root_keeps_attention_equally_sharp_at_every_size(seed):
    unscaled, by_root, by_size = (scaling.largest_weights(name, seed) for name in scaling.three_divisors(1))
    assert unscaled == sorted(unscaled) and unscaled[-1] > 0.9
    assert by_root[1:] == pytest.approx([0.11] * 5, abs=0.04)  # at d_k = 1, one lucky key sways every row
    assert by_size[-1] == pytest.approx(1 / 64, rel=0.1)


@three_seeds
def test_the_divisor_never_changes_the_favourite(seed):
    favourites = {tuple(weights.argmax(-1).tolist()) for weights in scaling.three_divisors(1024, seed=seed).values()}
    assert len(favourites) == 1


@three_seeds
def test_scaling_by_the_width_leaves_a_variance_of_one_eighth(seed):
    assert scaling.head_variance(256, seed) == pytest.approx(1 / 8, abs=0.004)
    assert scaling.head_variance(32, seed) == pytest.approx(1, abs=0.03)


@three_seeds
def test_scaling_fails_when_keys_equal_queries_or_inputs_are_large(seed):
    scores = [scaling.own_and_others(*pair) for pair in scaling.three_inputs(500, seed).values()]
    assert [own.mean().item() for own, _ in scores] == pytest.approx([0, 8, 0], abs=0.5)
    assert [others.var().item() for _, others in scores] == pytest.approx([1, 1, 16], rel=0.05)

    usual, equal, large = (
        scaling.scaled_dot_product_attention(q, k, torch.eye(6))[1] for q, k in scaling.three_inputs(6, seed).values()
    )
    assert equal.diagonal().min() > 0.9
    assert (large.amax(-1) > usual.amax(-1)).all()
