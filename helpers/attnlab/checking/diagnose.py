"""Name the cause of a fault in a sentence or two, with no value from any case and none of the learner's text."""

import itertools
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from attnlab.checking import exceptions, relations
from attnlab.checking.answer_key import AnswerKey, Case, Seen
from attnlab.checking.compare import Fault, as_tensor, close, layout, parts
from attnlab.checking.known_mistakes import fingerprint, recognise
from attnlab.checking.probes import probe_named

SAYS = {
    "banned": "Your answer calls {about}, which would do the exercise for you. Build it from simpler operations.",
    "changed": "Your code changes its input `{about}` in place (`+=`, `x[...] =`, a method that ends in `_`). "
    "The caller still needs it: make a new tensor.",
    "zeros": "A hidden entry gets a tiny weight, but it must get exactly 0.",
    "device": "Your values are right, but you create a tensor without saying on which device. "
    "With inputs on a GPU it would stay behind on the CPU: give it the input's `device`.",
    "no_gradient": "Your values are right, but the gradient stops before it reaches `{about}`, so nothing could learn "
    "from it. `.detach()`, `.data`, `.item()`, `no_grad` and wrapping in a new tensor or layer all cut it.",
    "gradient": "Your values are right, but the gradient for `{about}` is not: part of the computation is cut off "
    "from it, as by `.detach()`, `.data`, `.item()` or `no_grad`.",
    "nan_gradient": "Your values are right, but the gradient for `{about}` holds NaN. "
    "A NaN that is covered up afterwards still spoils the backward pass: keep it from arising.",
}


def diagnose(key: AnswerKey, cases: list[Seen], faults: list[Fault | None]) -> tuple[str, bool]:
    """What to say about the first fault on the ladder, and whether that names a cause."""
    rung, fault = next((rung, fault) for rung, fault in enumerate(faults) if fault)
    known, fit = recognise(key, list(map(fingerprint, faults, cases)))
    sure = fit == "whole" or (fit == "likely" and not probe_named(key.task["probe"]).exact)
    if known and sure and fault.kind != "banned":
        return known, True
    if fault.kind == "rule":
        by_count = fault.about == "size" and "chunk" in cases[rung]["operations"]
        return key.rules[fault.about] + " (`chunk` takes the number of pieces, not their size.)" * by_count, True
    if fault.kind in SAYS:
        return SAYS[fault.kind].format(about=fault.about), True
    if known and fit == "likely":
        return f"A likely cause: {known[0].lower()}{known[1:]}", True
    if known:
        return f"{known} There may be more to mend after that.", True
    cause = _general_cause(key, cases, rung, fault)
    until = f"Your answer is right until {key.cases[rung].adds}." if rung else ""
    if cause:
        return f"{cause} {until}".strip(), True
    if "error" in fault.kind:
        return f"Your code raises an error. {until}".strip(), bool(until)
    got, want = as_tensor(fault.got), as_tensor(fault.want)
    symptom = "has the right shape, but other values than expected"
    if not want.ndim:
        symptom = "is too large" if got > want else "is too small"
    return f"{until} {_subject(key, fault)} {symptom}.".strip(), bool(until)


def _general_cause(key: AnswerKey, cases: list[Seen], rung: int, fault: Fault) -> str | None:
    seen, subject = cases[rung], _subject(key, fault)
    if "error" in fault.kind:
        return exceptions.explain((seen.get("error") or seen["backward_error"])["message"])
    if fault.got is None and fault.kind == "layout":
        return "Your function returns nothing. Is a `return` missing?"
    if fault.kind == "layout":
        if not isinstance(fault.want, list):
            return "You return several things, or a list, where one result belongs."
        return f"You do not return the parts that the task asks for: {_spelled(fault.want, iter(key.returns))}."
    if fault.kind == "type":
        wanted = "a tensor" if isinstance(fault.want, Tensor) else f"a Python {type(fault.want).__name__}"
        return f"{subject} should be {wanted}, but it is {_kind_of(fault.got)}."
    if fault.kind == "dtype":
        wanted = f"be {fault.want.dtype}"
        if any(isinstance(value, Tensor) for value in key.cases[rung].args.values()):
            wanted = "be bool" if fault.want.dtype == torch.bool else "keep the input's dtype"
        return f"{subject} has the right values, but it is {fault.got.dtype}: it must {wanted}."
    got, want = parts(seen["result"]), parts(key.expected[rung]["result"])
    if len(got) > 1 and all(isinstance(part, Tensor) for part in got):
        if _in_another_order(got, want):
            return f"You return the parts in the wrong order. The order is {', '.join(key.returns)}."
        rest = zip(key.returns, got, want, strict=True)
        right = [f"`{name}`" for name, *pair in rest if name != fault.about and close(pair[0], pair[1], 1e-4)]
        subject = f"Your {' and '.join(right)} came out right, but y{subject[1:]}" if right else subject
    if fault.kind == "shape":
        axes = key.shapes.get(fault.about)
        relation = relations.shape_relation(as_tensor(fault.got), as_tensor(fault.want))
        return f"{subject} {relation}." + (
            "" if axes is None else f" It should be ({axes})." if axes else " It should be one number."
        )
    if as_tensor(fault.got).isnan().any():
        return f"{subject} holds NaN, as from 0/0, 0 × inf, inf - inf, the mean of an empty slice or a negative root."
    if as_tensor(fault.got).isinf().any():
        return f"{subject} holds infinity: you divide by 0 (does a count start at 0?), or something overflows."
    if "einsum" in seen["lines"]:
        return "Your einsum has two different letters for the axis that its inputs share, so it sums each separately."
    if "caret" in seen["lines"] and as_tensor(fault.want).gt(1).any():
        return "Your code uses `^`, which in Python is exclusive or, not a power."
    if seen["facts"].get("random"):
        return f"{subject} depends on random numbers, as from dropout, sampling or a newly made layer. It should not."
    if special := probe_named(key.task["probe"]).explain([one["result"] for one in cases if "result" in one]):
        return special
    if idle := _without_effect(key, cases):
        return f"`{idle}` has no effect on your result: it is never used, or what is computed from it is thrown away."
    pairs = _pairs(key, cases, key.returns.index(fault.about))
    words = relations.relation(list(pairs.values()), pairs[rung])
    if words is None and subject != _subject(key, fault):
        words = "is not: the mistake lies in how that part is made"
    return words and f"{subject} {words}."


def _in_another_order(got: list[Tensor], want: list[Tensor]) -> bool:
    """Would the values fit if the parts were reordered? Or the shapes, which do not fit as they stand?"""

    def shapes(tensors: Iterable[Tensor]) -> list[Any]:
        return [tensor.shape for tensor in tensors]

    return any(
        all(close(a, b, 1e-3) for a, b in zip(order, want, strict=True)) or shapes(order) == shapes(want) != shapes(got)
        for order in itertools.permutations(got)
    )


def _subject(key: AnswerKey, fault: Fault) -> str:
    return f"Your `{fault.about}`" if len(key.returns) > 1 else "Your result"


def _spelled(result: Any, names: Any) -> str:
    return f"({', '.join(_spelled(item, names) for item in result)})" if isinstance(result, list) else next(names)


def _kind_of(value: Any) -> str:
    if isinstance(value, str):
        return {"ndarray": "a NumPy array", "function": "a function that was never called"}.get(value, "something else")
    return "a tensor" if isinstance(value, Tensor) else "None" if value is None else f"a Python {type(value).__name__}"


def _without_effect(key: AnswerKey, cases: list[Seen]) -> str | None:
    """An argument that moved nothing wherever it was nudged."""
    trials: dict[str, list[bool]] = {}
    for case, seen in zip(key.cases, cases, strict=True):
        for name in case.nudge if "no_effect" in seen else ():
            trials.setdefault(name, []).append(name in seen["no_effect"])
    return next((name.split(".")[0] if name.endswith("weight") else name for name in trials if all(trials[name])), None)


def _pairs(key: AnswerKey, cases: list[Seen], part: int) -> dict[int, relations.Pair]:
    pairs = {}
    for rung, (case, seen, expected) in enumerate(zip(key.cases, cases, key.expected, strict=True)):
        if "result" in seen and layout(seen["result"]) == layout(expected["result"]):
            got, want = parts(seen["result"])[part], as_tensor(parts(expected["result"])[part])
            if isinstance(got, Tensor | int | float) and as_tensor(got).shape == want.shape:
                tolerance = 1e-9 if isinstance(expected["result"], int) else min(case.tolerance, 0.03)
                pairs[rung] = relations.Pair(as_tensor(got), want, _sizes(key, case), tolerance)
    return pairs


def _sizes(key: AnswerKey, case: Case) -> dict[str, float]:
    """The numbers of a case that have a name: its plain arguments, and its tensors' axes."""
    sizes: dict[str, float] = {}
    for name, value in (case.args | case.options).items():
        if isinstance(value, Tensor):
            axes = [axis for axis in key.shapes.get(name, "").split(", ") if axis.isalpha()]
            sizes |= dict(zip(axes[::-1], value.shape[::-1], strict=False))
        elif isinstance(value, int | float) and not isinstance(value, bool):
            sizes[name] = value
    return sizes
