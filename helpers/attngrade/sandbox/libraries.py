"""Undo what students' code does to the libraries that a check relies on, such as `torch.allclose = ...`.

This stops accidents and cheap tricks. What makes a mark safe is that the judge is in another process.
"""

import sys
from operator import is_
from typing import Any

import torch

from attnlab.checking.watch import Watch

MODULES = "builtins math json base64 numpy numpy.testing torch torch.nn torch.nn.functional torch.testing torch.func"


class Libraries:
    def __init__(self) -> None:
        self.modules = dict(sys.modules)
        ours = [name for name in sys.modules if name.startswith(("attnlab", "attngrade"))]
        owners: list[Any] = [sys.modules[name] for name in [*MODULES.split(), *ours] if name in sys.modules]
        owners += [torch.Tensor, torch.nn.Module, torch.nn.Linear, Watch]
        self.saved: list[tuple[Any, dict[str, Any]]] = [(owner, dict(vars(owner))) for owner in owners]

    def restore(self) -> bool:
        """Whether anything had been replaced. What was merely added stays: an answer may rely on it."""
        changed = False
        for owner, saved in self.saved:
            now = vars(owner)
            if len(now) == len(saved) and all(map(is_, now.values(), saved.values())):
                continue
            for name, value in saved.items():
                if now.get(name) is not value and not name.startswith("__warning"):
                    setattr(owner, name, value)
                    changed = True
            for name in now.keys() - saved.keys() if isinstance(owner, type) else ():
                if any(hasattr(base, name) for base in owner.__bases__):
                    delattr(owner, name)
                    changed = True
        for name in ("torch", "numpy", "math", "attnlab", "builtins"):
            changed |= sys.modules.get(name) is not self.modules[name]
        if changed or len(sys.modules) < len(self.modules):
            sys.modules.update(self.modules)
            return True
        return False
