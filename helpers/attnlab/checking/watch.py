"""Watch every PyTorch operation that an answer runs, under whatever name it was imported."""

import math
import sys
import traceback
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from attnlab.checking.learner_code import own_line

# A GPU lets these mix its own tensors with the CPU's; the result stays where the first argument is.
MIXES_DEVICES = ("getitem", "setitem", "copy", "index_put", "tensor_split", "expand_as", "view_as", "reshape_as")


def tensors_in(value: Any) -> list[Tensor]:
    if isinstance(value, list | tuple):
        return [tensor for item in value for tensor in tensors_in(item)]
    return [value] if isinstance(value, Tensor) else []


def operation_name(func: Any) -> str:
    name = getattr(func, "__name__", "")
    if name == "__get__":  # a property, such as .T or .data
        name = getattr(func.__self__, "__name__", "")
    return name.split(".")[0].strip("_")


def left_on_cpu(tensor: Tensor) -> bool:
    return vars(tensor).get("simulated_device") == "cpu"


class Watch(TorchFunctionMode):
    def __init__(self, inputs: dict[str, Any], size_limit: dict[str, Any] | None, find_nan: bool = False) -> None:
        super().__init__()
        self.inputs, self.size_limit, self.find_nan = inputs, size_limit, find_nan
        self.operations: set[str] = set()
        self.lines: dict[str, str] = {}  # what was noticed -> the learner's line where it first happened
        for tensor in tensors_in(list(inputs.values())):
            vars(tensor)["simulated_device"] = "input"

    def __torch_function__(self, func: Callable, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        name = operation_name(func)
        self.operations.add(name)
        result = func(*args, **kwargs)
        used, made = tensors_in([args, list(kwargs.values())]), tensors_in(result)
        if name == "einsum" and isinstance(args[0], str) and _sums_separately(args[0]):
            self.notice("einsum")
        if made:
            self.follow_device(name, [*args[1:], *kwargs.values()], used, made, kwargs.get("device") is not None)
        if self.size_limit:
            self.follow_size(used, made, **self.size_limit)
        if self.find_nan and used and "empty" not in name and any(tensor.isnan().any() for tensor in made):
            self.notice("nan")
        return result

    def notice(self, what: str) -> None:
        if what not in self.lines:
            self.lines[what] = own_line(traceback.walk_stack(sys._getframe()))

    def follow_device(self, name: str, rest: list[Any], used: list[Tensor], made: list[Tensor], placed: bool) -> None:
        """Pretend that the inputs are on a GPU, and notice where a tensor made with no `device` would meet them."""
        moved = name == "to" and any(isinstance(value, torch.device | str | Tensor) for value in rest)
        devices = [vars(tensor).get("simulated_device") for tensor in used]
        if placed or moved or name in ("type", "type_as") or name.startswith("broadcast"):
            device: str | None = None if name.startswith("broadcast") else "input"
        elif name in MIXES_DEVICES or name.startswith("new_"):
            device = devices[0]
        elif "input" in devices:
            device = "input"
            if any(left_on_cpu(tensor) and tensor.ndim > 0 for tensor in used):
                self.notice("device")
        else:
            device = "cpu" if all(device == "cpu" for device in devices) else None
        for tensor in made:
            vars(tensor)["simulated_device"] = device

    def follow_size(
        self, used: list[Tensor], made: list[Tensor], of: list[str], ignoring: list[int], most: int, later: list[int]
    ) -> None:
        """Notice a tensor computed from all the arguments in `of` that is larger than `most`, some axes aside.

        The sizes in `later` are allowed too, but not in the operation where those arguments first meet.
        """
        sources = {self.inputs[name].grad_fn for name in of}
        for tensor in made:
            # A stride of 0 is an expanded axis, which takes no memory.
            axes = zip(tensor.shape, tensor.stride(), strict=True)
            size = math.prod(n for n, stride in axes if stride and n not in ignoring)
            excused = size in later and any(sources <= _ancestors(earlier) for earlier in used)
            if size > most and not excused and sources <= _ancestors(tensor):
                self.notice("size")


def _sums_separately(equation: str) -> bool:
    """Do two inputs of this einsum each have a letter that appears nowhere else?"""
    inputs, arrow, _ = equation.partition("->")
    lonely = [any(letter.isalpha() and equation.count(letter) == 1 for letter in part) for part in inputs.split(",")]
    return bool(arrow) and sum(lonely) > 1


def _ancestors(tensor: Tensor) -> set[Any]:
    found, pending = set(), [tensor.grad_fn]
    while pending:
        if (node := pending.pop()) is not None and node not in found:
            found.add(node)
            pending += [parent for parent, _ in node.next_functions]
    return found
