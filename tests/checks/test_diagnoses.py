"""The general diagnoses: with every known mistake taken out of the key, a wrong answer still gets a useful sentence."""

import dataclasses

import pytest

from attngrade.authoring.mistakes import wrong_sources
from attngrade.authoring.spec import Mistake
from attnlab.checking import judge, verdict_of
from attnlab.checking.answer_key import visible_key
from attnlab.checking.observation import observe
from sample_answers import REFERENCES

ATTENTION = "scaled_dot_product_attention"


def edited(name, edit):
    reference = REFERENCES[name]
    return reference.compile(wrong_sources(reference.source, Mistake(edit, ""))[0])


@pytest.mark.parametrize(
    ("name", "edit", "words"),
    [
        ("causal_mask", (".tril()", ".triu()"), "transposed"),
        ("causal_mask", (".tril()", ".triu(1)"), "inverted"),
        ("merge_heads", (".transpose(1, 2)", ""), "wrong order"),
        ("attention_entropy", ("return -", "return "), "negated"),
        ("attention_entropy", (".log()", ".log2()"), "divided by ln 2"),
        (
            "causal_average",
            ("return x.cumsum(dim=-2) / counts[:, None]", "return (x.cumsum(-2) / counts[:, None]).roll(1, -2)"),
            "shifted",
        ),
        ("projection_flops", ("2 * batch", "batch"), "divided by 2"),
        ("attention_scores", ("-1)", "-1) / q.shape[-1]"), "divided by d"),
        ("attention_scores", ("-1)", "-1) * q.shape[-1] ** 0.5"), "multiplied by √d"),
        ("mix_values", ("@ v", "@ v * v.shape[-2] / (v.shape[-2] - 1)"), "Tk/(Tk-1)"),
        (ATTENTION, ("/ math.sqrt(q.shape[-1])", ""), "scores wrongly multiplied by √d"),
        (ATTENTION, ("weights @ v, weights", "weights, weights @ v"), "wrong order"),
        (ATTENTION, ("weights @ v, weights", "weights @ v"), "(output, weights)"),
        (ATTENTION, ("mask == 0", "~mask"), "right until the mask holds the integers 0 and 1"),
        ("mix_values", ("return ", ""), "returns nothing"),
        ("layer_norm", (" + beta", ""), "`beta` has no effect"),
        ("layer_norm", ("return (x - mean)", "x -= mean\n    return x"), "changes its input `x`"),
        ("mix_values", ("@ v", "@ v.detach()"), "gradient stops before it reaches `v`"),
        ("mix_values", ("weights @ v", "(weights @ v).double()"), "torch.float64"),
        ("mix_values", ("weights @ v", "F.dropout(weights) @ v"), "random numbers"),
        ("attention_entropy", ("weights == 0", "weights < 0"), "NaN"),
        ("causal_average", (", device=x.device", ""), "on which device"),
        ("attention_weights", ("dim=-1", "dim=-2"), "columns sum to 1"),
        (
            "attention_scores",
            "return q @ (k.T if k.ndim == 2 else k.transpose(1, 2))",
            "until the batch has two dimensions",
        ),
        ("merge_heads", (".reshape", ".view"), "contiguous"),
        ("attention_scores", "return torch.mm(q, k.T)", "fixed number of axes"),
        ("masked_softmax", ("torch.finfo(scores.dtype).min", "-1e9"), "float16 ends at 65,504"),
        ("split_heads", ("//", "/"), "`/` always gives a float"),
    ],
)
def test_an_unforeseen_mistake_is_described(name, edit, words):
    key = dataclasses.replace(visible_key(name), mistakes=[])
    assert words in judge(key, observe(edited(name, edit), key.task)).says


SCALE = [("math.sqrt(q.shape[-1])", "1"), ("math.sqrt(q.shape[-1])", "math.sqrt(v.shape[-1])")]
OTHER = [("dim=-1", "dim=-2"), ("mask == 0", "mask != 0"), ("-math.inf", "0"), ("q @ k.transpose(-2, -1)", "k @ q.mT")]


@pytest.mark.parametrize("first", SCALE)
@pytest.mark.parametrize("second", OTHER)
def test_of_two_mistakes_one_is_named(first, second):
    both, *alone = (verdict_of(edited(ATTENTION, edit), ATTENTION).says for edit in ([first, second], first, second))
    assert any(says in both for says in alone)


def test_a_fault_in_an_earlier_exercise_is_blamed_on_that_one():
    fn = REFERENCES["self_attention"].compile()
    fn.__globals__["attention_weights"] = edited("attention_weights", ("dim=-1", "dim=-2"))
    says = verdict_of(fn, "self_attention").says
    assert "`attention_weights`" in says
    assert "over the queries" in says
