"""Recognise a known mistake by its fingerprints: a few numbers for each case that sum up how it goes wrong there."""

from typing import Any

from torch import Tensor

from attnlab.checking.faults import Fault, as_tensor, parts
from attnlab.checking.key import Case, Key, Seen
from attnlab.checking.probe import pattern

Print = list[Any] | None  # None where the case passes; otherwise the kind of fault, a description and some numbers


def fingerprint(fault: Fault | None, seen: Seen) -> Print:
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


def _agree(mine: Print, theirs: Print, case: Case, expected: Seen) -> bool:
    if mine is None or theirs is None:
        return mine is theirs
    if mine[0] == theirs[0] == "error":  # one mistake can raise in different words, depending on how it is written
        return True
    exact = isinstance(expected["result"], int)
    slack = (1e-6 if exact else case.tolerance) * max(map(abs, theirs[2]), default=0)
    return mine[:2] == theirs[:2] and all(abs(a - b) <= slack for a, b in zip(mine[2], theirs[2], strict=True))


def recognise(key: Key, prints: list[Print]) -> tuple[str | None, bool]:
    """The known mistake that follows these fingerprints furthest up the ladder, and whether it does so to the top."""
    best, best_score = None, (0, 0)
    for mistake in key.mistakes:
        agree = list(map(_agree, prints, mistake["prints"], key.cases, key.expected))
        reach = (agree + [False]).index(False)
        shared = [(a, b) for a, b in zip(prints[:reach], mistake["prints"], strict=False) if a]
        # Any two wrong answers may both raise, or both give zeros: only matching numbers are strong evidence.
        evidence = sum(_weight(mine, theirs, key) for mine, theirs in shared)
        if reach == len(prints):
            enough = evidence > 0
        else:
            enough = evidence >= 2 and "pair" not in mistake and any(a[0] != "error" for a, _ in shared)
        if enough and (score := (reach, sum(agree) + evidence)) > best_score:
            best, best_score = mistake, score
    if best is None:
        return None, False
    says = best.get("says") or "There are two mistakes. " + " ".join(key.mistakes[i]["says"] for i in best["pair"])
    return says, best_score[0] == len(prints)


def _weight(mine: list[Any], theirs: list[Any], key: Key) -> int:
    if mine[0] == "error":
        return int(mine[1] == theirs[1])
    exact = key.task["probe"] not in ("timer", "sampler")  # there, different mistakes can give one number
    telling = exact and mine[0] in ("values", "shape") and "nan" not in mine[1] and any(mine[2])
    return 2 if telling else 1
