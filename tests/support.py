"""What several test folders share."""

import ast
import functools
from pathlib import Path
from types import SimpleNamespace

from attngrade.authoring.lessons import code_cells, lesson_paths, reference_namespace

ROOT = Path(__file__).parent.parent
SOLUTIONS = ROOT / "solutions"


def lesson_path(number):
    (path,) = (path for path in lesson_paths(SOLUTIONS) if path.name.startswith(number))
    return path


def is_definition(node):
    if isinstance(node, ast.Assign):
        return all(name.id.isupper() for name in ast.walk(node.targets[0]) if isinstance(name, ast.Name))
    return isinstance(node, ast.FunctionDef | ast.ClassDef | ast.Import | ast.ImportFrom)


@functools.cache
def lesson(number):
    """A lesson's set-up, references, and the functions, classes and CONSTANTS of its demos. No demo is run."""
    path = lesson_path(number)
    namespace = reference_namespace(path)
    for cell in code_cells(path):
        if not {"setup", "answer"} & set(cell.tags):
            definitions = [node for node in ast.parse(cell.source).body if is_definition(node)]
            exec(compile(ast.Module(definitions, []), path.name, "exec"), namespace)
    return SimpleNamespace(**namespace)
