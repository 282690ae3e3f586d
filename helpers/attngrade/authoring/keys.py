"""Make keys: draw an exercise's cases, and record what the probe sees of its reference and of each known mistake."""

import dataclasses
import inspect
import itertools
import math
import re
import runpy
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import Tensor

from attngrade.authoring.lessons import lesson_paths, reference_namespace, reference_sources
from attngrade.authoring.mistakes import wrong_sources
from attngrade.authoring.spec import Draw, Exercise
from attngrade.errors import CourseError
from attnlab.checking import codec
from attnlab.checking.answer_key import KEY_FORMAT, AnswerKey, Case, Seen
from attnlab.checking.compare import close, find_faults
from attnlab.checking.known_mistakes import Fingerprint, fingerprint, is_telling, recognise
from attnlab.checking.observation import has_effect, observe_case, undisturbed
from attnlab.checking.probes import probe_named

DRAWS = 12  # an unlucky draw can hide a mistake, so there are several tries


class WeakKey(CourseError):
    """These cases let a known mistake pass, or cannot tell two apart."""


@dataclass
class Reference:
    name: str
    source: str
    namespace: dict[str, Any]  # its lesson's set-up and other references

    def compile(self, source: str | None = None) -> Any:
        namespace = dict(self.namespace)
        exec(compile(source or self.source, f"<{self.name}>", "exec"), namespace)
        return namespace[self.name]


def load_exercises(solutions: Path) -> dict[str, Exercise]:
    files = sorted((solutions / "checks").glob("[!_]*.py"))
    return {exercise.name: exercise for file in files for exercise in runpy.run_path(str(file))["EXERCISES"]}


def load_references(solutions: Path, names: Iterable[str] | None = None) -> dict[str, Reference]:
    references: dict[str, Reference] = {}
    for lesson in lesson_paths(solutions):
        sources = reference_sources(lesson)
        if names is None or sources.keys() & set(names):
            namespace = reference_namespace(lesson)
            references |= {name: Reference(name, source, namespace) for name, source in sources.items()}
    return references


def write_keys(solutions: Path, out_dir: Path, seed: int | None = None, names: Iterable[str] | None = None) -> None:
    """Write the visible keys, or with a seed a course's hidden ones. A file that is still right is left alone."""
    exercises = load_exercises(solutions)
    chosen = list(exercises if names is None else names)
    references = load_references(solutions, chosen)
    if missing := [name for name in chosen if name not in references or name not in exercises]:
        raise CourseError(f"{missing[0]} needs both an answer cell in a lesson and an entry in solutions/checks/.")
    out_dir.mkdir(parents=True, exist_ok=True)
    for name in chosen:
        path, data = out_dir / f"{name}.json", key_bytes(make_key(exercises[name], references[name], seed))
        if not path.exists() or not equivalent(codec.loads(path.read_bytes()), codec.loads(data)):
            path.write_bytes(data)
    if names is None and seed is None:
        for path in out_dir.glob("*.json"):
            if path.stem not in exercises:
                path.unlink()


def key_bytes(key: AnswerKey) -> bytes:
    fields = {field.name: getattr(key, field.name) for field in dataclasses.fields(key)}
    return codec.dumps({"format": KEY_FORMAT} | fields) + b"\n"


def equivalent(old: Any, new: Any) -> bool:
    """Equal, but for the last digits, which differ from one CPU to another."""
    if type(old) is not type(new):
        return False
    if isinstance(old, dict):
        return old.keys() == new.keys() and all(equivalent(old[name], new[name]) for name in old)
    if isinstance(old, list) and old and all(isinstance(item, float) for item in old + new):
        return close(old, new, 2e-3)
    if isinstance(old, list):
        return len(old) == len(new) and all(map(equivalent, old, new))
    if isinstance(old, Tensor):
        tolerance = 2e-3 if old.element_size() == 2 else 2e-5
        return old.dtype == new.dtype and (old.equal(new) or close(old, new, tolerance))
    return math.isclose(old, new, rel_tol=1e-6) if isinstance(old, float) else old == new


def make_key(exercise: Exercise, reference: Reference, seed: int | None = None) -> AnswerKey:
    for attempt in range(DRAWS):
        key = bare_key(exercise, reference, Draw(f"{exercise.name} {seed} {attempt}", hidden=seed is not None))
        try:
            _add_mistakes(key, exercise, reference)
        except WeakKey as error:
            problem = error
            continue
        if seed is None:  # pairs take most of the time, and matter only while a learner is still at work
            _add_pairs(key, exercise, reference)
        return key
    raise problem


def bare_key(exercise: Exercise, reference: Reference, draw: Draw) -> AnswerKey:
    """A key that tells right from wrong, but knows no mistakes yet."""
    fn, cases = reference.compile(), exercise.cases(draw)
    for case in cases:
        if "0" in case.args:
            case.args = dict(zip(inspect.signature(fn).parameters, case.args.values(), strict=False))
    with undisturbed():
        seen = [observe_case(fn, exercise.probe, case) for case in cases]
        if errors := [
            one.get("error") or one["backward_error"] for one in seen if {"error", "backward_error"} & one.keys()
        ]:
            raise CourseError(f"The reference of {exercise.name} raises {errors[0]['message']}")
        if probe_named(exercise.probe).nudges:
            _choose_nudges(fn, exercise.probe, cases, [one["result"] for one in seen])
    expected: list[Seen] = [{"result": one["result"], "gradients": one["gradients"]} for one in seen]
    if exercise.expect:
        for case, one in zip(cases, expected, strict=True):
            one["result"] = exercise.expect(*case.args.values(), **case.options)
    task = codec.loads(codec.dumps({"probe": exercise.probe, "cases": [vars(case) for case in cases]}))
    described = ("hints", "returns", "shapes", "bans", "rules", "any_number", "sums_to_one")
    key = AnswerKey(exercise.name, task, expected, [], **{name: getattr(exercise, name) for name in described})
    if fault := next(filter(None, find_faults(key, seen)), None):
        raise CourseError(f"The reference of {exercise.name} fails its own check: {fault.kind} {fault.about}")
    return key


def _choose_nudges(fn: Any, probe: str, cases: list[Case], results: list[Any]) -> None:
    """Have each argument nudged on the first two cases where it moves the reference's result."""
    for name in {name: None for case in cases for name in case.args | case.options}:
        given = [
            (case, result) for case, result in zip(cases, results, strict=True) if name in case.args | case.options
        ]
        usable = [pair for pair in given if (pair[0].args | pair[0].options)[name] is not None]
        if name not in ("embed_dim", "num_heads", "k_proj.bias"):  # they change shapes, or by rights change nothing
            moved = (case for case, result in usable if has_effect(fn, probe, case, name, result))
            for case in itertools.islice(moved, 2):
                case.nudge.append(name)


def _fingerprints(key: AnswerKey, fn: Any) -> list[Fingerprint]:
    with undisturbed():
        seen = [observe_case(fn, key.task["probe"], dataclasses.replace(case, nudge=[])) for case in key.cases]
        return list(map(fingerprint, find_faults(key, seen), seen))


def _add_mistakes(key: AnswerKey, exercise: Exercise, reference: Reference) -> None:
    for mistake in exercise.mistakes:
        for source in wrong_sources(reference.source, mistake):
            prints = _fingerprints(key, reference.compile(source))
            if not any(prints):
                raise WeakKey(f"{key.name}: this known mistake passes: {mistake.says}")
            if any(one and re.match("(Name|UnboundLocal)Error", one[1]) for one in prints):
                raise CourseError(f"{key.name}: this known mistake uses an undefined name: {mistake.says}")
            key.mistakes.append({"says": mistake.says, "prints": prints})
    for known in key.mistakes:
        if (says := recognise(key, known["prints"])[0]) != known["says"]:
            raise WeakKey(f"{key.name}: two known mistakes cannot be told apart:\n  {known['says']}\n  {says}")


def _opening(prints: list[Fingerprint]) -> tuple[int, list[Any]]:
    """The first rung that fails, and its fingerprint."""
    return next(((rung, one) for rung, one in enumerate(prints) if one), (len(prints), []))


def _add_pairs(key: AnswerKey, exercise: Exercise, reference: Reference) -> None:
    """Two mistakes on one rung of the ladder look like neither. Record each such pair as a mistake of its own."""
    sentences = [known["says"] for known in key.mistakes]
    openings = {known["says"]: _opening(known["prints"]) for known in reversed(key.mistakes)}
    for first, second in itertools.combinations(exercise.mistakes, 2):
        if isinstance(first.edit, str) or isinstance(second.edit, str):
            continue
        (low, opening), (high, _) = sorted((openings[first.says], openings[second.says]), key=lambda found: found[0])
        if low < high and is_telling(opening, key):  # the ladder names the lower one by itself
            continue
        try:
            with warnings.catch_warnings(action="error", category=SyntaxWarning):
                fn = reference.compile(wrong_sources(wrong_sources(reference.source, first)[0], second)[0])
        except (CourseError, SyntaxError):  # the two edit the same words
            continue
        prints = _fingerprints(key, fn)
        opening = _opening(prints)[1]
        if opening and opening[0] in ("values", "shape") and "nan" not in opening[1]:
            says, fit = recognise(key, prints)
            if fit != "whole" and says not in (first.says, second.says):
                key.mistakes.append(
                    {"pair": [sentences.index(first.says), sentences.index(second.says)], "prints": prints}
                )
