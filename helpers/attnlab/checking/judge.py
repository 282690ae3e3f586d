"""The judge: from a key and what a probe saw, to a verdict. In grading it runs where no student's code does."""

from collections.abc import Mapping
from typing import Any

from attnlab.checking.diagnose import diagnose
from attnlab.checking.example import describe
from attnlab.checking.faults import Fault, find_fault
from attnlab.checking.key import Key, Seen
from attnlab.checking.verdict import Verdict

FINER_POINTS = {"dtype": 1, "gradient": 2, "no_gradient": 2, "device": 3}  # in the order in which they are raised
UNREADABLE = "The check could not make sense of what your code did."


def judge(key: Key, observed: Any, earlier: Mapping[str, Verdict] | None = None) -> Verdict:
    """`earlier` holds the verdicts on the same learner's other answers, which this one may call."""
    try:
        return _judge(key, observed, earlier or {})
    except Exception:  # a student's code can send anything in the probe's place, and that must never pass
        return Verdict(key.name, "failed", UNREADABLE)


def find_faults(key: Key, cases: list[Seen]) -> list[Fault | None]:
    faults = [find_fault(key, *trio) for trio in zip(key.cases, cases, key.expected, strict=True)]
    # Right values come first. Until every case has them, the finer points would only distract.
    ranks = [FINER_POINTS.get(fault.kind, 0) if fault else None for fault in faults]
    first = min((rank for rank in ranks if rank is not None), default=0)
    return [fault if rank == first else None for fault, rank in zip(faults, ranks, strict=True)]


def _judge(key: Key, observed: Any, earlier: Mapping[str, Verdict]) -> Verdict:
    cases = observed["cases"]
    faults = find_faults(key, cases)
    if not any(faults):
        return Verdict(key.name, "passed", f"All {len(cases)} cases are right. Well done.")
    unwritten = all(seen.get("error", {}).get("unwritten") for seen in cases)
    for name, other in earlier.items():
        if name != key.name and name in observed["calls"] and other.status != "passed":
            if other.status == "not_attempted":
                status = "not_attempted" if unwritten else "failed"
                return Verdict(key.name, status, f"This calls `{name}`, which is not written yet. Start there.")
            says = f"This calls `{name}`, which fails its own check, so mend that first. {other.says}"
            return Verdict(key.name, "failed", says, f"check({name}) shows an example.", other.named)
    if unwritten:
        says = "Not attempted yet. Put your code in place of `raise NotImplementedError()`, and run its cell again."
        return Verdict(key.name, "not_attempted", says)
    says, named = diagnose(key, cases, faults)
    rung, fault = next((rung, fault) for rung, fault in enumerate(faults) if fault)
    return Verdict(key.name, "failed", says, describe(key, rung, cases[rung], fault), named)
