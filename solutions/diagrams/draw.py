"""Write each diagram beside this file, as NN_name.png. Arguments such as 03 choose the lessons."""

import importlib
import sys
from collections.abc import Callable
from pathlib import Path

from sheet import Sheet

HERE = Path(__file__).parent


def diagrams() -> dict[str, Callable[[], Sheet]]:
    """Every other module here names its drawings in DIAGRAMS."""
    modules = [importlib.import_module(path.stem) for path in HERE.glob("*.py") if path.stem not in ("draw", "sheet")]
    return {name: drawing for module in modules for name, drawing in module.DIAGRAMS.items()}


if __name__ == "__main__":
    for name, drawing in diagrams().items():
        if name.startswith(tuple(number.zfill(2) for number in sys.argv[1:]) or ""):
            drawing().image().save(HERE / f"{name}.png", optimize=True)
