"""PyTorch's built-ins, dressed as the course's exercises, for `mine` to use when it finds no answer."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

__all__ = ["MultiHeadAttention", "causal_mask", "head_weights", "layer_norm", "scaled_dot_product_attention"]


def causal_mask(length: int) -> Tensor:
    return nn.Transformer.generate_square_subsequent_mask(length) == 0


def scaled_dot_product_attention(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None = None) -> tuple[Tensor, Tensor]:
    one_hot = torch.eye(k.shape[-2]).to(k)  # mixing these values gives the weights themselves
    mask = None if mask is None else mask.bool()
    return F.scaled_dot_product_attention(q, k, v, mask), F.scaled_dot_product_attention(q, k, one_hot, mask)


def layer_norm(x: Tensor, gamma: Tensor, beta: Tensor, eps: float = 1e-5) -> Tensor:
    return F.layer_norm(x, gamma.shape, gamma, beta, eps)


class MultiHeadAttention(nn.Module):
    def __init__(self, embed_dim: int, num_heads: int) -> None:
        super().__init__()
        self.num_heads = num_heads
        self.q_proj, self.k_proj, self.v_proj, self.out_proj = (nn.Linear(embed_dim, embed_dim) for _ in range(4))

    def forward(self, x: Tensor, mask: Tensor | None = None, context: Tensor | None = None) -> Tensor:
        return _run_built_in(self, x, mask, context)[0]


def head_weights(
    layer: MultiHeadAttention, x: Tensor, mask: Tensor | None = None, context: Tensor | None = None
) -> Tensor:
    """The attention weights, (B, H, Tq, Tk), that a learner's layer or the stand-in keeps to itself."""
    return _run_built_in(layer, x, mask, context)[1]


def _run_built_in(
    layer: MultiHeadAttention, x: Tensor, mask: Tensor | None, context: Tensor | None
) -> tuple[Tensor, Tensor]:
    parts, out = (layer.q_proj, layer.k_proj, layer.v_proj), layer.out_proj
    weight, bias = torch.cat([part.weight for part in parts]), torch.cat([part.bias for part in parts])
    # PyTorch wants the tokens first, and a mask for each example and head in which True blocks.
    queries, source = x.transpose(0, 1), (x if context is None else context).transpose(0, 1)
    if mask is not None:
        mask = mask.logical_not().expand(len(x), len(queries), -1).repeat_interleave(layer.num_heads, dim=0)
    settings = (x.shape[-1], layer.num_heads, weight, bias, None, None, False, 0.0, out.weight, out.bias)
    output, weights = F.multi_head_attention_forward(
        queries, source, source, *settings, attn_mask=mask, average_attn_weights=False
    )
    assert weights is not None
    return output.transpose(0, 1), weights
