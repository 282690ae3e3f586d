"""Recognise a known mistake by its fingerprints: a few numbers for each case that sum up how it goes wrong there."""

from typing import Any

from torch import Tensor

from attnlab.checking.answer_key import AnswerKey, Case, Seen
from attnlab.checking.compare import Fault, as_tensor, parts
from attnlab.checking.exceptions import explain
from attnlab.checking.observation import pattern
from attnlab.checking.probes import probe_named

Fingerprint = (
    list[Any] | None
)  # None where the case passes; otherwise the kind of fault, a description and some numbers
SIMILAR_ERROR, SAME_FAULT, SAME_NUMBERS = 1, 2, 4  # how much one case counts as evidence


def fingerprint(fault: Fault | None, seen: Seen) -> Fingerprint:
    if fault is None:
        return None
    if fault.kind == "error":
        return ["error", seen["error"]["message"][:120], []]
    words, numbers = [fault.about] if fault.kind in ("rule", "changed") else [], []
    for part in parts(seen.get("result")):
        if not isinstance(part, Tensor | int | float):
            words.append(str(part))
            continue
        values = as_tensor(part)
        finite = values.nan_to_num(0, 0, 0)
        words.append(f"{list(values.shape)}" + ("" if values.isfinite().all() else "nan"))
        numbers += [finite.norm(), (finite * pattern(finite)).sum(), (finite * pattern(finite, 1.5)).sum()]
    return [fault.kind, " ".join(words), [float(f"{number:.7g}") for number in numbers]]


def _agree(mine: Fingerprint, theirs: Fingerprint, case: Case, expected: Seen) -> bool:
    if mine is None or theirs is None:
        return mine is theirs
    if mine[0] == theirs[0] == "error":  # one mistake can raise in different words, depending on how it is written
        return True
    exact = isinstance(expected["result"], int)
    slack = (1e-6 if exact else case.tolerance) * max(map(abs, theirs[2]), default=0)
    return mine[:2] == theirs[:2] and all(abs(a - b) <= slack for a, b in zip(mine[2], theirs[2], strict=True))


def recognise(key: AnswerKey, prints: list[Fingerprint]) -> tuple[str | None, str]:
    """The known mistake that follows these fingerprints furthest up the ladder, and how well it fits.

    The fit is "whole" when it follows them to the top, "partial" when it stops short, and "likely" on weak evidence.
    """
    matches = []
    for mistake in key.mistakes:
        agree = list(map(_agree, prints, mistake["prints"], key.cases, key.expected))
        reach = (agree + [False]).index(False)
        evidence = [_weight(a, b, key) for a, b in zip(prints[:reach], mistake["prints"], strict=False) if a]
        # Any two wrong answers may both raise, or both give zeros. Matching numbers are strong evidence,
        # and so is failing alike after passing alike.
        passed, best = reach - len(evidence), max(evidence, default=0)
        strong = best == SAME_NUMBERS or (best == SAME_FAULT and passed >= 2)
        if reach == len(prints) and (best >= SAME_FAULT or (best and passed >= 2)):
            matches.append((reach, sum(agree) + sum(evidence), "whole" if strong else "likely", mistake))
        elif strong and "pair" not in mistake and any(one and one[0] != "error" for one in prints[:reach]):
            # The first case is the simplest, and different mistakes can coincide on it.
            matches.append((reach, sum(agree) + sum(evidence), "partial" if reach > 1 else "likely", mistake))
    if not matches:
        return None, ""
    *_, fit, mistake = max(matches, key=lambda match: match[:2])
    if "pair" in mistake:
        return "There are two mistakes. " + " ".join(key.mistakes[index]["says"] for index in mistake["pair"]), fit
    return mistake["says"], fit


def _weight(mine: list[Any], theirs: list[Any], key: AnswerKey) -> int:
    if mine[0] == "error":
        return SAME_FAULT if mine[1] == theirs[1] else SIMILAR_ERROR * (explain(mine[1]) == explain(theirs[1]))
    return SAME_NUMBERS if is_telling(mine, key) else SAME_FAULT


def is_telling(one: list[Any], key: AnswerKey) -> bool:
    """Does this fingerprint hold numbers that no other mistake is likely to give?"""
    exact = probe_named(key.task["probe"]).exact
    return exact and one[0] in ("values", "shape") and "nan" not in one[1] and any(one[2])
